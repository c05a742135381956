apiVersion: drover/v1
kind: Fleet
name: dev
extends: base.yaml
gce:
  project: demo-dev
groups:
  - name: reports
    enabled: false
