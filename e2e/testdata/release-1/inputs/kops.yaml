apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: nodes, labels: {kops.k8s.io/cluster: shop.example.com}}
spec: {role: Node, minSize: 1, maxSize: 3, machineType: m5.large, image: ami-1, subnets: [us-east-1a]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: SSHCredential
metadata: {name: admin}
