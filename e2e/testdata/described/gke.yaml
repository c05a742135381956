# A pool that follows its cluster.
apiVersion: drover/v1
kind: Fleet
name: described
gke: {project: demo-project, location: us-west1, cluster: main}
groups:
  - {name: follows, zones: [us-west1-a], size: 1, machineTypes: [e2-standard-2], gke: {version: control-plane}}
