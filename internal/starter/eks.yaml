# Managed node groups of an EKS cluster that exists already. Its other groups are left alone.
# It works as it is on the built-in cloud: drover apply --sandbox
# For a real account, edit each line marked CHANGE, then run: drover plan
# Credentials come as for the aws command, such as from AWS_PROFILE.
apiVersion: drover/v1
kind: Fleet
name: demo # CHANGE before the first real apply: a renamed fleet is a new fleet
eks:
  region: us-west-2 # CHANGE
  # account: "123456789012" # drover then refuses credentials for any other
  cluster: my-cluster # CHANGE
  nodeRole: arn:aws:iam::123456789012:role/my-node-role # CHANGE
  subnets:
    private: # one subnet of the cluster's VPC for each zone
      us-west-2a: subnet-0aaa000a # CHANGE
      us-west-2b: subnet-0aaa000b # CHANGE

# With a kubeconfig context, drover waits for Ready nodes and drains those that it removes.
# kubernetes: {context: my-context}

# What every group gets, unless it says otherwise.
defaults:
  zones: [us-west-2a, us-west-2b] # CHANGE to the zones of the subnets

groups:
  # One node group in each zone. Between min and max the size is cluster-autoscaler's, and
  # drover never resets it. A plain number, as in size: 2, is a size that drover holds.
  - name: web
    size: {min: 2, max: 6}
    machineTypes: [t3.medium]
    labels: {workload: web}

  # Take the comment signs off for spot nodes that start from zero.
  # - name: batch
  #   size: {min: 0, max: 10}
  #   spot: true
  #   machineTypes: [m6i.large, m6a.large]
  #   taints: ["workload=batch:NoSchedule"]
