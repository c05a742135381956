apiVersion: drover/v1
kind: Fleet
name: shop
gce: {project: demo-project, region: us-west1}
kubernetes: {cluster: shop, requireOneNode: true}
defaults:
  zones: [us-west1-a, us-west1-b]
  machineTypes: [n1-standard-4]
  image: projects/debian-cloud/global/images/family/debian-12
groups:
  - name: door
    role: bastion
    size: {min: 2, max: 4}
    autoscaler: {cpu: 0.75, cooldown: 2m, mode: only-scale-out}
    machineTypes: [n4-standard-2]
    disk: {sizeGB: 40, type: hyperdisk-balanced, iops: 3000, throughput: 140}
    rollout: {maxSurge: 2, maxUnavailable: 2, timeout: 10m}
    gce:
      shape: EVEN
      redistribute: true
      repairChangesZone: false
      preemptible: true
      nics: [{network: edge, publicIP: true}]
      namedPorts: [{name: http, port: 80}]
      autoHealing: {healthCheck: alive, initialDelay: 90s}
      targetPools: [front]
      raw: {advancedMachineFeatures: {threadsPerCore: 1}}
  - name: nodes
    sizePerZone: {min: 0, max: 3}
    labels: {team: ml}
    taints: ["gpu=true:NoSchedule", {key: slow, effect: PreferNoSchedule}]
    tags: {équipe: données}
    userDataFile: boot.sh
    gce:
      nics: [{subnetwork: main}, {network: transit, subnetwork: transit}]
      canIpForward: true
      networkTags: [web]
      serviceAccount: nodes@demo-project.iam.gserviceaccount.com
      scopes: [logging.write]
      gpus: {type: nvidia-tesla-t4, count: 1}
      localSSDs: 2
      minCpuPlatform: Intel Skylake
      shielded: {secureBoot: true, vtpm: true, integrityMonitoring: false}
      reservation: gpus
      diskKmsKey: projects/demo-project/locations/us-west1/keyRings/main/cryptoKeys/disks
      userDataKey: boot
      metadata: {version: 1.10}
