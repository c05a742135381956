apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: main, region: us-east-1}
vpc: {subnets: {private: {us-east-1a: {id: subnet-0000000a}}}}
managedNodeGroups:
  - {name: apps, privateNetworking: true, minSize: 1, maxSize: 3, iam: {instanceRoleARN: "arn:aws:iam::123456789012:role/nodes"}}
