# The node pools of a CI cluster that already exists.
# Try it: drover apply --sandbox -f examples/gke-pools.yaml
apiVersion: drover/v1
kind: Fleet
name: ci
gke: {project: acme-ci, location: us-central1, cluster: builds}
defaults:
  zones: [us-central1-a, us-central1-f]
  tags: {cost-centre: engineering}
  gke:
    serviceAccount: ci-nodes@acme-ci.iam.gserviceaccount.com
groups:
  # A fixed pool: drover owns its size, and GKE's autoscaler is off.
  - name: controllers
    size: 2
    machineTypes: [e2-standard-4]
    gke: {respectPDBs: true}

  # Bounds on the whole pool let the autoscaler use whichever zone has spot machines.
  - name: runners
    size: {min: 4, max: 40}
    machineTypes: [c2d-highcpu-16]
    spot: true
    disk: {sizeGB: 200, type: pd-ssd}
    labels: {workload: build}
    taints: ["workload=build:NoSchedule"]

  # Builds of pull requests from forks run in gVisor. GKE adds the taint for that itself.
  - name: forks
    sizePerZone: {min: 0, max: 5}
    machineTypes: [n2-standard-8]
    gke: {sandbox: gvisor}

  - name: gpu-tests
    zones: [us-central1-a]
    size: {min: 0, max: 2}
    machineTypes: [n1-standard-8]
    gke:
      gpus: {type: nvidia-tesla-t4, count: 1}
      # Any other field of the NodePool goes in raw.
      raw:
        config:
          gcfsConfig: {enabled: true}
