# Machines that forward packets between two networks. Each zone has a group of
# its own with a CPU autoscaler, so a zone grows with its own traffic.
apiVersion: drover/v1
kind: Fleet
name: multinic
gce:
  project: demo-project
  region: us-west1
groups:
  - name: router
    layout: per-zone
    zones: [us-west1-b, us-west1-c]
    sizePerZone: {min: 1, max: 4}
    autoscaler:
      cpu: 0.25
      cooldown: 1m
    machineTypes: [e2-highcpu-2]
    image: projects/debian-cloud/global/images/family/debian-12
    gce:
      nics:
        - subnetwork: inside
        - subnetwork: outside
      canIpForward: true
      networkTags: [router]
    userData: |
      #!/bin/sh
      echo 1 > /proc/sys/net/ipv4/ip_forward
