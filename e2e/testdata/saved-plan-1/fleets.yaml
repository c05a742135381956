apiVersion: drover/v1
kind: Fleet
name: gce
gce: {project: demo-project, region: us-west1}
groups:
  - {name: web, zones: [us-west1-b, us-west1-c], size: {min: 2, max: 4}, autoscaler: {cpu: 0.5}, machineTypes: [e2-small], image: projects/debian-cloud/global/images/family/debian-12, disk: {sizeGB: 50}}
---
apiVersion: drover/v1
kind: Fleet
name: gke
gke: {project: demo-project, location: us-west1, cluster: main}
groups:
  - {name: web, zones: [us-west1-b, us-west1-c], size: {min: 2, max: 4}, machineTypes: [e2-medium], disk: {sizeGB: 50}}
---
apiVersion: drover/v1
kind: Fleet
name: aws
aws: {region: us-east-1, subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}}
kubernetes: {cluster: own}
groups:
  - {name: web, zones: [us-east-1a, us-east-1b], size: {min: 2, max: 4}, machineTypes: [m5.large], image: "ssm:/images/web", userData: "{{drover.labels}}", disk: {sizeGB: 50}}
---
apiVersion: drover/v1
kind: Fleet
name: eks
eks: {region: us-east-1, cluster: main, nodeRole: "arn:aws:iam::123456789012:role/nodes", subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}}
groups:
  - {name: web, zones: [us-east-1a, us-east-1b], size: {min: 2, max: 4}, machineTypes: [m5.large], disk: {sizeGB: 50}}
