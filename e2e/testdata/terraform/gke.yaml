# Every field of a GKE fleet that has a Terraform form, and some that have none.
apiVersion: drover/v1
kind: Fleet
name: shop
gke: {project: demo-project, location: us-west1, cluster: main}
defaults:
  zones: [us-west1-a, us-west1-b]
  machineTypes: [n1-standard-4]
groups:
  - name: apps
    size: {min: 3, max: 12}
    spot: true
    image: ubuntu_containerd
    labels: {team: ml, example.com/tier: "1"}
    taints: ["spot=true:NoSchedule", "dedicated:NoExecute"]
    tags: {équipe: données}
    rollout: {maxSurge: 2, maxUnavailable: 1, timeout: 1h}
    gke:
      serviceAccount: nodes@demo-project.iam.gserviceaccount.com
      scopes: [logging.write, devstorage.read_only]
      workloadMetadata: GCE_METADATA
      networkTags: [web, ssh]
      gpus: {type: nvidia-tesla-t4, count: 1}
      localSSDs: 1
      minCpuPlatform: Intel Skylake
      shielded: {secureBoot: false, integrityMonitoring: false}
      diskKmsKey: projects/demo-project/locations/us-west1/keyRings/main/cryptoKeys/disks
      maxPodsPerNode: 32
      autoRepair: false
      autoUpgrade: false
      locationPolicy: BALANCED
      respectPDBs: true
      metadata:
        windows: "say \"hi\"\r\n${var.x} %{y}\\"
        motd: "é 日本 🐑\n${HOME}\n"
  - name: guests
    layout: per-zone
    sizePerZone: {min: 0, max: 3}
    gke: {sandbox: gvisor, preemptible: true}
  - name: system
    size: 2
    machineTypes: [n4-standard-4]
    disk: {sizeGB: 50, type: hyperdisk-balanced, iops: 3000, throughput: 140}
    gke:
      reservation: steady
      raw:
        upgradeSettings:
          strategy: BLUE_GREEN
          blueGreenSettings: {nodePoolSoakDuration: 600s, standardRolloutPolicy: {batchPercentage: 0.5}}
        networkConfig: {enablePrivateNodes: true}
        config:
          consolidationDelay: 300s
          gvnic: {enabled: true}
          advancedMachineFeatures: {enableNestedVirtualization: true}
          kubeletConfig: {cpuManagerPolicy: static, podPidsLimit: 4096, insecureKubeletReadonlyPortEnabled: false}
          linuxNodeConfig: {sysctls: {net.core.somaxconn: "4096"}}
