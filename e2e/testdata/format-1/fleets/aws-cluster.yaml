# A self-managed Kubernetes cluster on AWS. Try it: drover apply --sandbox -f aws-cluster.yaml
apiVersion: drover/v1
kind: Fleet
name: lab
aws:
  region: us-west-2
  subnets:
    private: {us-west-2a: subnet-0aaa000a, us-west-2b: subnet-0aaa000b, us-west-2c: subnet-0aaa000c}
    public: {us-west-2a: subnet-0bbb000a, us-west-2b: subnet-0bbb000b, us-west-2c: subnet-0bbb000c}
kubernetes:
  cluster: lab.example.org
  requireOneNode: true
defaults:
  zones: [us-west-2a, us-west-2b, us-west-2c]
  # Pinned when first used; --upgrade-images moves to a newer one.
  image: ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
  disk: {sizeGB: 40}
  tags: {kubernetes.io/cluster/lab.example.org: owned}
  aws: {instanceProfile: lab-node, securityGroups: [sg-0ccc0001]}
  userData: |
    #!/bin/sh
    exec /usr/local/bin/join-cluster --labels '{{drover.labels}}' --taints '{{drover.taints}}'
groups:
  # One Auto Scaling group for each member. The first two are on demand.
  - name: control
    role: control-plane
    size: 3
    machineTypes: [m6i.large, m6a.large]
    spot: {onDemandBase: 2}
    aws:
      instanceProfile: lab-control
      targetGroups: ["arn:aws:elasticloadbalancing:us-west-2:123456789012:targetgroup/lab-api/0123456789abcdef"]

  # One group in each zone, tagged so that cluster-autoscaler finds it and can start it from zero.
  - name: apps
    sizePerZone: {min: 0, max: 8}
    machineTypes: [m6i.xlarge, m6a.xlarge, m5.xlarge]
    spot: {onDemandPercent: 20}
    labels: {workload: apps}

  - name: search
    sizePerZone: {min: 0, max: 2}
    machineTypes: [r6i.xlarge]
    disk: {sizeGB: 200, iops: 6000, throughput: 500}
    labels: {workload: search}
    taints: ["workload=search:NoSchedule"]

  - name: jump
    role: bastion
    size: 1
    machineTypes: [t3.micro]
    disk: {sizeGB: 10}
    userData: ""
    aws: {subnets: public, publicIP: true, keyPair: lab-admin, instanceProfile: null}
