apiVersion: drover/v1
kind: Fleet
name: shop
gce: {project: demo-project, region: us-west1}
groups:
  - {name: web, zones: [us-west1-b], machineTypes: [e2-small], image: golden, size: {min: 6, max: 4}}
