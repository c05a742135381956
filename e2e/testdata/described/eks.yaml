# A custom image that drover joins, in the cluster's subnets.
apiVersion: drover/v1
kind: Fleet
name: described
eks: {region: eu-west-2, cluster: main, account: "123456789012", nodeRole: "arn:aws:iam::123456789012:role/nodes"}
defaults: {layout: regional, size: {min: 1, max: 4}, machineTypes: [m6i.large]}
groups:
  - name: custom
    image: ami-0123456789abcdef0
    eks: {bootstrap: nodeadm, securityGroups: [default, {tags: {tier: web}}]}
  - name: follows
    zones: [eu-west-2a]
    eks: {version: control-plane, securityGroups: [default]}
