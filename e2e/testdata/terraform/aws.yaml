# Every field of an aws fleet that Terraform can express.
apiVersion: drover/v1
kind: Fleet
name: all
aws:
  region: eu-west-1
  subnets:
    private: {eu-west-1a: subnet-0000000a, eu-west-1b: subnet-0000000b}
    public: {eu-west-1a: subnet-0000001a, eu-west-1b: subnet-0000001b}
kubernetes: {cluster: all.example.com}
defaults:
  zones: [eu-west-1a, eu-west-1b]
  image: ami-0123456789abcdef0
  machineTypes: [m6i.large]
groups:
  - name: api
    role: control-plane
    size: 2
    spot: {onDemandBase: 1}
    aws: {instanceProfile: "arn:aws:iam::123456789012:instance-profile/api", reservation: none, diskEncrypted: false}
  - name: front
    role: bastion
    size: {min: 1, max: 8}
    autoscaler: {cpu: 0.45, cooldown: 90s, mode: only-scale-out}
    image: ssm:/aws/service/example/image_id
    disk: {sizeGB: 64, type: gp3, iops: 4000, throughput: 250}
    rollout: {timeout: 20m}
    tags:
      'say "${hi}"': "%{ if x }$${y}\\ \"é\" 日本 🐑"
      lines: "one\ntwo\n"
      empty: ""
    userData: "#!/bin/sh\n  echo \"${HOME}\" '%{x}' $${y} \\n é 日本 🐑\n\nEOT\n"
    aws:
      subnets: public
      publicIP: true
      securityGroups: [sg-0000000b, sg-0000000a]
      instanceProfile: front
      keyPair: ops
      diskKmsKey: "arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab"
      reservation: cr-0123456789abcdef0
      placementGroup: spread
      tenancy: dedicated
      metadataHopLimit: 2
      loadBalancers: [front]
      targetGroups: ["arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/front/0123456789abcdef"]
      healthCheck: ELB
      terminationPolicies: [OldestLaunchTemplate, OldestInstance]
      suspendProcesses: [ScheduledActions]
  - name: block
    zones: [eu-west-1a]
    size: 1
    machineTypes: [p5.48xlarge]
    aws: {reservation: cr-0123456789abcdef1, capacityBlock: true}
  - name: idle
    role: bastion
    size: {min: 1, max: 3}
    autoscaler: {mode: "off"}
    machineTypes: [t3.large, t3a.large]
    # Neither CRLF nor a combining accent survives in a heredoc.
    userData: "one\r\ncafe\u0301"
    aws:
      healthCheckGrace: 45s
      reservation: any
      raw:
        CreditSpecification: {CpuCredits: standard}
        NetworkInterfaces: null
        SecurityGroupIds: [sg-0000000c]
  - name: jobs
    sizePerZone: {min: 0, max: 6}
    machineTypes: [c6i.xlarge, c6a.xlarge]
    spot: {maxPrice: 0.25, onDemandBase: 3, onDemandPercent: 20}
    disk: {sizeGB: 100, type: io2, iops: 2000}
    labels: {pool: jobs, example.com/tier: ""}
    taints: ["jobs=true:NoSchedule"]
    userData: |
      #!/bin/sh
      join --labels={{drover.labels}} --taints={{drover.taints}} --group={{drover.group}}
    aws: {spotStrategy: lowest-price, capacityRebalance: true}
  - name: raw
    layout: regional
    size: {min: 1, max: 4}
    disk: {sizeGB: 30}
    aws:
      raw:
        EbsOptimized: true
        DisableApiStop: true
        DisableApiTermination: true
        InstanceInitiatedShutdownBehavior: terminate
        KernelId: aki-0000000a
        RamDiskId: ari-0000000a
        BlockDeviceMappings:
          - {DeviceName: /dev/xvda, Ebs: {DeleteOnTermination: false, VolumeType: null}}
          - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 500, SnapshotId: snap-0000000a, VolumeInitializationRate: 100}}
          - {DeviceName: /dev/sdg, VirtualName: ephemeral0}
        NetworkInterfaces:
          - DeviceIndex: 0
            Description: the "first" ${one}
            PrimaryIpv6: true
            Ipv6AddressCount: 1
            Ipv4PrefixCount: 2
            Ipv6PrefixCount: 1
            SecondaryPrivateIpAddressCount: 3
            ConnectionTrackingSpecification: {TcpEstablishedTimeout: 600, UdpStreamTimeout: 90, UdpTimeout: 45}
            EnaSrdSpecification: {EnaSrdEnabled: true, EnaSrdUdpSpecification: {EnaSrdUdpEnabled: true}}
          - NetworkCardIndex: 1
            DeviceIndex: 1
            InterfaceType: efa
            Groups: [sg-0000000d]
            AssociateCarrierIpAddress: false
            PrivateIpAddresses: [{PrivateIpAddress: 10.0.0.8}]
            Ipv4Prefixes: [{Ipv4Prefix: 10.0.1.0/28}]
            Ipv6Addresses: [{Ipv6Address: "2001:db8::1"}]
            Ipv6Prefixes: [{Ipv6Prefix: "2001:db8:1::/80"}]
        SecondaryInterfaces:
          - {NetworkCardIndex: 2, DeviceIndex: 1, InterfaceType: secondary, SecondarySubnetId: ss-0000000a, PrivateIpAddressCount: 1, DeleteOnTermination: true}
        MetadataOptions: {HttpEndpoint: enabled, HttpProtocolIpv6: enabled, InstanceMetadataTags: enabled}
        Placement: {GroupId: pg-0000000a, PartitionNumber: 2, Affinity: default, SpreadDomain: rack}
        CapacityReservationSpecification:
          CapacityReservationTarget: {CapacityReservationResourceGroupArn: "arn:aws:resource-groups:eu-west-1:123456789012:group/held"}
        CpuOptions: {CoreCount: 1, ThreadsPerCore: 1, AmdSevSnp: disabled, NestedVirtualization: enabled}
        EnclaveOptions: {Enabled: true}
        HibernationOptions: {Configured: false}
        LicenseSpecifications: [{LicenseConfigurationArn: "arn:aws:license-manager:eu-west-1:123456789012:license-configuration:lic-0a"}]
        MaintenanceOptions: {AutoRecovery: disabled}
        Monitoring: {Enabled: true}
        NetworkPerformanceOptions: {BandwidthWeighting: vpc-1}
        PrivateDnsNameOptions: {HostnameType: resource-name, EnableResourceNameDnsARecord: true, EnableResourceNameDnsAAAARecord: true}
        TagSpecifications: [{ResourceType: volume, Tags: [{Key: "${team}", Value: "\"é\"\n"}]}]
