# Node pools of a GKE Standard cluster that exists already. Its other pools are left alone.
# It works as it is on the built-in cloud: drover apply --sandbox
# For a real account, edit each line marked CHANGE, then run: drover plan
# Credentials come from: gcloud auth application-default login
apiVersion: drover/v1
kind: Fleet
name: demo # CHANGE before the first real apply: a renamed fleet is a new fleet
gke:
  project: my-project # CHANGE
  location: us-west1 # CHANGE to the cluster's region or zone
  cluster: my-cluster # CHANGE

# With a kubeconfig context, drover waits for Ready nodes and drains those that it removes.
# kubernetes: {context: my-context}

# What every group gets, unless it says otherwise.
defaults:
  zones: [us-west1-b, us-west1-c] # CHANGE to zones of the cluster's region
  gke:
    serviceAccount: nodes@my-project.iam.gserviceaccount.com # CHANGE
    workloadMetadata: GKE_METADATA # CHANGE to GCE_METADATA if the cluster has no Workload Identity

groups:
  # One pool. Between min and max the size is GKE's autoscaler's, and drover
  # never resets it. A plain number, as in size: 2, is a size that drover holds.
  - name: web
    size: {min: 2, max: 6}
    machineTypes: [e2-medium]
    labels: {workload: web}

  # Take the comment signs off for spot nodes that start from zero.
  # - name: batch
  #   size: {min: 0, max: 10}
  #   spot: true
  #   machineTypes: [e2-standard-2]
  #   taints: ["workload=batch:NoSchedule"]
