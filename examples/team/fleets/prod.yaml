apiVersion: drover/v1
kind: Fleet
name: prod
extends: base.yaml
gce:
  project: demo-prod
groups:
  - name: web
    size: {min: 4, max: 20}
    rollout:
      maxSurge: 25%
      soak: 10m
