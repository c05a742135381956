# Renderers on spot machines, taken from whichever zone and machine type has
# them, beside a small scheduler that keeps one machine in every zone.
apiVersion: drover/v1
kind: Fleet
name: farm
gce:
  project: demo-project
  region: europe-west4
defaults:
  zones: [europe-west4-a, europe-west4-b, europe-west4-c]
  image: projects/debian-cloud/global/images/family/debian-12
  tags: {team: media}
groups:
  - name: render
    layout: regional
    size: {min: 6, max: 24}
    autoscaler: {cpu: 0.7}
    spot: true
    machineTypes: [c3-standard-8, n2-standard-8]
    disk: {sizeGB: 100, type: pd-balanced}
  - name: scheduler
    layout: per-zone
    sizePerZone: 1
    machineTypes: [e2-small]
