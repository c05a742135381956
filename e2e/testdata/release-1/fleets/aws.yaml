apiVersion: drover/v1
kind: Fleet
name: shop
aws:
  region: eu-west-1
  subnets:
    private: {eu-west-1a: subnet-0000000a}
    public: {eu-west-1a: subnet-0000001a}
defaults:
  zones: [eu-west-1a]
  image: ami-0123456789abcdef0
  tags: {team: a, dropped: b}
groups:
  - name: front
    size: {min: 1, max: 8}
    autoscaler: {cpu: 0.45, cooldown: 90s}
    machineTypes: [m6i.large]
    image: ssm:/aws/service/example/image_id
    disk: {sizeGB: 64, type: gp3, iops: 4000, throughput: 250}
    tags: {dropped: null}
    userData: |
      #!/bin/sh
      echo "${HOME}" {{drover.group}}
    aws:
      subnets: public
      publicIP: true
      securityGroups: [sg-0000000a]
      instanceProfile: front
      keyPair: ops
      diskEncrypted: true
      diskKmsKey: "arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab"
      reservation: cr-0123456789abcdef0
      placementGroup: spread
      tenancy: dedicated
      metadataHopLimit: 2
      loadBalancers: [front]
      targetGroups: ["arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/front/0123456789abcdef"]
      healthCheck: ELB
      healthCheckGrace: 45s
      terminationPolicies: [OldestInstance]
      suspendProcesses: [ScheduledActions]
      raw: {Monitoring: {Enabled: true}}
  - &jobs
    name: jobs
    size: {min: 0, max: 6}
    machineTypes: [c6i.xlarge, c6a.xlarge]
    spot: {maxPrice: 0.25, onDemandBase: 1, onDemandPercent: 20}
    aws: {spotStrategy: lowest-price, capacityRebalance: true}
  - <<: *jobs
    name: covered
    spot: {fallback: {max: 2, returnAfter: 3m}}
