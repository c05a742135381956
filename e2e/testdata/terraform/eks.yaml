# Every field of an eks fleet that Terraform can express.
apiVersion: drover/v1
kind: Fleet
name: every
eks:
  region: us-west-2
  cluster: every
  nodeRole: arn:aws:iam::123456789012:role/nodes
  subnets:
    private: {us-west-2a: subnet-0000000a, us-west-2b: subnet-0000000b}
    public: {us-west-2a: subnet-0000001a, us-west-2b: subnet-0000001b}
defaults:
  zones: [us-west-2a, us-west-2b]
  layout: regional
  machineTypes: [m6i.large]
groups:
  - name: batch
    layout: per-zone
    sizePerZone: {min: 0, max: 7}
    machineTypes: [c7g.xlarge, c6g.xlarge]
    spot: true
    disk: {sizeGB: 80, type: gp3, iops: 3500, throughput: 200}
    labels: {pool: batch}
    taints: ["batch=true:NoSchedule", "slow:PreferNoSchedule"]
    tags: {team: "café 日本", cost centre: "a=b/c@d"}
    rollout: {maxUnavailable: 3, timeout: 90m}
    userData: |
      MIME-Version: 1.0
      Content-Type: multipart/mixed; boundary="B"

      --B
      Content-Type: text/x-shellscript

      echo "${HOME}" '%{x}' é 日本 🐑
      --B--
    eks: {releaseVersion: 1.33.0-20260101, autoRepair: true}
  - name: custom
    size: {min: 1, max: 3}
    image: ssm:/images/custom
    userData: "#!/bin/sh\njoin {{drover.labels}}\n"
    eks:
      nodeRole: arn:aws:iam::123456789012:role/custom
      subnets: public
      publicIP: true
      securityGroups: [sg-0000000a]
      keyPair: ops
      diskKmsKey: "arn:aws:kms:us-west-2:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab"
      reservation: any
      placementGroup: spread
      tenancy: dedicated
      metadataHopLimit: 2
      autoRepair: false
  - name: block
    zones: [us-west-2a]
    size: 1
    machineTypes: [p5.48xlarge]
    eks: {reservation: cr-0123456789abcdef1, capacityBlock: true}
  - name: rocket
    size: 2
    disk: {sizeGB: 50}
    eks:
      amiType: BOTTLEROCKET_x86_64
      version: "1.33"
      diskEncrypted: false
      raw:
        Monitoring: {Enabled: true}
        BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: 4}}]
        TagSpecifications: [{ResourceType: instance, Tags: [{Key: note, Value: "\"${x}\"\n"}]}]
