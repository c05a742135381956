# Auto Scaling groups on AWS.
# It works as it is on the built-in cloud: drover apply --sandbox
# For a real account, edit each line marked CHANGE, then run: drover plan
# Credentials come as for the aws command, such as from AWS_PROFILE.
apiVersion: drover/v1
kind: Fleet
name: demo # CHANGE before the first real apply: a renamed fleet is a new fleet
aws:
  region: us-west-2 # CHANGE
  # account: "123456789012" # drover then refuses credentials for any other
  subnets:
    private: # one subnet for each zone
      us-west-2a: subnet-0aaa000a # CHANGE
      us-west-2b: subnet-0aaa000b # CHANGE

# What every group gets, unless it says otherwise.
defaults:
  zones: [us-west-2a, us-west-2b] # CHANGE to the zones of the subnets
  # An alias is pinned when first used; --upgrade-images moves to its newest image.
  image: ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
  aws:
    # Machines get no public address unless you add publicIP: true.
    securityGroups: [sg-0ccc0001] # CHANGE

groups:
  # One Auto Scaling group. Between min and max the size is the autoscaler's, and drover
  # never resets it. A plain number, as in size: 2, is a size that drover holds.
  - name: web
    size: {min: 2, max: 6}
    autoscaler: {cpu: 0.6}
    machineTypes: [t3.small]
    userData: |
      #!/bin/sh
      echo "a machine of {{drover.group}} has started"

  # Take the comment signs off for spot machines, from any zone and type that has them.
  # - name: batch
  #   size: 2
  #   spot: true
  #   machineTypes: [m6i.large, m6a.large]
