# Managed instance groups on Compute Engine.
# It works as it is on the built-in cloud: drover apply --sandbox
# For a real account, edit each line marked CHANGE, then run: drover plan
# Credentials come from: gcloud auth application-default login
apiVersion: drover/v1
kind: Fleet
name: demo # CHANGE before the first real apply: a renamed fleet is a new fleet
gce:
  project: my-project # CHANGE
  region: us-west1 # CHANGE

# What every group gets, unless it says otherwise.
defaults:
  zones: [us-west1-b, us-west1-c] # CHANGE to zones of the region
  # A family is pinned when first used; --upgrade-images moves to its newest image.
  image: projects/debian-cloud/global/images/family/debian-12
  gce:
    # The network must exist. Machines get no public address unless you add publicIP: true.
    nics: [{network: default}] # CHANGE, or name a subnetwork

groups:
  # One regional MIG. Between min and max the size is the autoscaler's, and drover
  # never resets it. A plain number, as in size: 2, is a size that drover holds.
  - name: web
    size: {min: 2, max: 6}
    autoscaler: {cpu: 0.6}
    machineTypes: [e2-small]
    userData: |
      #!/bin/sh
      echo "a machine of {{drover.group}} has started"

  # Take the comment signs off for spot machines, from any zone and type that has them.
  # - name: batch
  #   size: 2
  #   spot: true
  #   machineTypes: [e2-standard-2, n2-standard-2]
