apiVersion: drover/v1
kind: Fleet
name: shop
eks:
  region: us-west-2
  cluster: main
  nodeRole: arn:aws:iam::123456789012:role/nodes
  subnets:
    private: {us-west-2a: subnet-0000000a}
    public: {us-west-2a: subnet-0000001a}
defaults: {zones: [us-west-2a], machineTypes: [m6i.large]}
groups:
  - name: custom
    size: {min: 1, max: 3}
    image: ssm:/images/custom
    userDataFile: boot.sh
    labels: {pool: custom}
    taints: ["custom=true:NoSchedule"]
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
  - name: rocket
    size: 1
    eks:
      amiType: BOTTLEROCKET_x86_64
      version: "1.33"
      releaseVersion: 1.50.0-0123abcd
      autoRepair: true
      diskEncrypted: false
      raw: {Monitoring: {Enabled: true}}
