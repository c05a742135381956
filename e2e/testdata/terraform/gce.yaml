# Every field of a GCE fleet that has a Terraform form, and some that have none.
apiVersion: drover/v1
kind: Fleet
name: shop
gce: {project: demo-project, region: us-west1}
kubernetes: {cluster: shop}
defaults:
  zones: [us-west1-a, us-west1-b]
  machineTypes: [n1-standard-4]
  image: projects/debian-cloud/global/images/family/debian-12
groups:
  - name: api
    role: control-plane
    size: 2
    spot: {onDemandBase: 1}
    machineTypes: [n4-standard-2]
    disk: {sizeGB: 40, type: hyperdisk-balanced, iops: 3000, throughput: 140}
    gce: {reservation: none}
  - name: batch
    layout: regional
    size: {min: 2, max: 12}
    autoscaler: {cpu: 0.75, cooldown: 2m, mode: only-scale-out}
    machineTypes: [c3-standard-4, c3d-standard-4]
    spot: true
    rollout: {maxSurge: 1, maxUnavailable: 1, timeout: 10m}
    gce:
      shape: ANY
      repairChangesZone: true
      namedPorts: [{name: https, port: 443}, {name: http, port: 80}]
      autoHealing: {healthCheck: alive, initialDelay: 90s}
      targetPools: [front]
  - name: door
    role: bastion
    size: 2
    gce:
      shape: EVEN
      redistribute: true
      preemptible: true
      shielded: {vtpm: false}
      nics: [{network: edge, publicIP: true}]
  - name: manual
    zones: [us-west1-b]
    size: {min: 1, max: 5}
    autoscaler: {mode: "off"}
    image: golden-v3
    gce:
      raw:
        description: Made by hand
        privateIpv6GoogleAccess: INHERIT_FROM_SUBNETWORK
        advancedMachineFeatures: {threadsPerCore: 1}
        metadata: {items: [{key: enable-oslogin, value: "TRUE"}]}
        scheduling: {automaticRestart: false, localSsdRecoveryTimeout: {seconds: 3600}}
        networkInterfaces:
          - subnetwork: projects/demo-project/regions/us-west1/subnetworks/main
            nicType: GVNIC
            aliasIpRanges: [{ipCidrRange: /24, subnetworkRangeName: pods}]
        disks:
          - boot: true
            autoDelete: true
            guestOsFeatures: [{type: GVNIC}]
            initializeParams: {sourceImage: projects/demo-project/global/images/golden-v3}
          - deviceName: data
            initializeParams: {diskType: pd-ssd, diskSizeGb: 200, labels: {holds: data}}
  - name: nodes
    size: {min: 1, max: 8}
    labels: {team: ml}
    taints: ["gpu=true:NoSchedule"]
    tags: {équipe: données, for: 日本}
    userData: |
      #!/bin/sh
      echo "${HOME}" '%{ if x }' $${twice} \n é 日本 🐑
      	kubelet --node-labels={{drover.labels}} --register-with-taints={{drover.taints}}

      cat <<EOT
      EOT
    gce:
      nics: [{subnetwork: main}, {network: transit, subnetwork: transit}]
      canIpForward: true
      networkTags: [web, ssh]
      serviceAccount: nodes@demo-project.iam.gserviceaccount.com
      scopes: [logging.write, devstorage.read_only]
      gpus: {type: nvidia-tesla-t4, count: 1}
      localSSDs: 2
      minCpuPlatform: Intel Skylake
      shielded: {secureBoot: true, integrityMonitoring: false}
      reservation: gpus
      diskKmsKey: projects/demo-project/locations/us-west1/keyRings/main/cryptoKeys/disks
      userDataKey: boot
      metadata:
        windows: "say \"hi\"\r\n${var.x} %{y}\\"
        indented: "  both\n  lines\n"
        empty: ""
  - name: spare
    role: bastion
    size: 1
    gce: {repairChangesZone: false}
