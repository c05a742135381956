# The fields that the sandbox alone cannot apply.
apiVersion: drover/v1
kind: Fleet
name: shop
aws: {region: us-east-1}
kubernetes: {cluster: shop.example.com, context: shop}
groups:
  - name: nodes
    adopt: [nodes.shop.example.com]
    zones: [us-east-1a]
    machineTypes: [m5.large]
    size: {min: 1, max: 3}
    kops:
      imported: true
      subnets: {us-east-1a: main}
      metadata: {labels: {team: a}, annotations: {owner: b}}
      raw: {kubelet: {maxPods: 50}}
