# Managed node groups for an EKS cluster. Try it: drover apply --sandbox -f eks-nodes.yaml
apiVersion: drover/v1
kind: Fleet
name: media
eks:
  region: eu-west-1
  cluster: media
  nodeRole: arn:aws:iam::123456789012:role/media-node
  subnets:
    private: {eu-west-1a: subnet-0aaa000a, eu-west-1b: subnet-0aaa000b}
defaults:
  zones: [eu-west-1a, eu-west-1b]
  tags: {team: media}
groups:
  # One node group over both zones. Graviton types get EKS's arm64 image.
  - name: system
    layout: regional
    size: 2
    machineTypes: [m7g.large]
    eks: {autoRepair: true}

  # One node group in each zone, which cluster-autoscaler starts from zero.
  - name: encode
    sizePerZone: {min: 0, max: 12}
    machineTypes: [c7i.2xlarge, c6i.2xlarge, c6a.2xlarge]
    spot: true
    disk: {sizeGB: 100}
    labels: {workload: encode}
    taints: ["workload=encode:NoSchedule"]
    rollout: {maxUnavailable: 3}
