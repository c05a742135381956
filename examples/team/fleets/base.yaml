# What every environment has. It has no name, so it is no fleet by itself.
apiVersion: drover/v1
kind: Fleet
gce:
  region: us-west1
defaults:
  zones: [us-west1-b, us-west1-c]
  image: projects/debian-cloud/global/images/family/debian-12
groups:
  - name: api
    size: {min: 2, max: 4}
    autoscaler: {cpu: 0.6}
    machineTypes: [e2-small]
  - name: web
    size: {min: 2, max: 4}
    autoscaler: {cpu: 0.6}
    machineTypes: [e2-small]
    rollout:
      after: [api]
  - name: reports
    size: 1
    machineTypes: [e2-small]
