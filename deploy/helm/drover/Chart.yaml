apiVersion: v2
name: drover
description: cluster-autoscaler's externalgrpc provider, with spot fallback
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
