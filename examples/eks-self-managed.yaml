# Auto Scaling groups that join an EKS cluster. Try it: drover apply --sandbox -f eks-self-managed.yaml
# Their subnets are the cluster's, and their images are EKS's for the cluster's version.
apiVersion: drover/v1
kind: Fleet
name: workers
aws: {region: us-east-1, account: "123456789012"}
kubernetes: {cluster: main}
defaults:
  zones: [us-east-1a, us-east-1b]
  size: {min: 2, max: 20}
  aws: {instanceProfile: sample-nodes}
groups:
  - name: general
    machineTypes: [m6i.large]
    labels: {tier: general}
    aws: {bootstrap: nodeadm}
    userData: |
      #!/bin/sh
      sysctl -w vm.max_map_count=262144
  - name: batch
    machineTypes: [m7g.large]
    taints: ["batch=true:NoSchedule"]
    aws: {bootstrap: bottlerocket}
    userData: |
      [settings.kubernetes]
      max-pods = 58
