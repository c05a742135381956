# Every signal, and every setting of a backend.
apiVersion: drover/v1
kind: Fleet
name: described
gce: {project: demo-project, region: us-west1}
defaults:
  zones: [us-west1-a, us-west1-b]
  size: {min: 2, max: 8}
  machineTypes: [e2-standard-2]
  image: projects/debian-cloud/global/images/debian-12-v20260101
  gce: {namedPorts: [{name: http, port: 80}]}
groups:
  - name: queue
    autoscaler:
      metrics:
        - name: pubsub.googleapis.com/subscription/num_undelivered_messages
          labels: {resource.type: pubsub_subscription, resource.labels.subscription_id: 'say "${hi}"'}
          backlog: 15
        - {name: custom.googleapis.com/jobs, target: 2.5, kind: per-minute}
      scaleIn: {max: 2, window: 5m}
    gce:
      backendServices: [{name: sample-web, balancingMode: UTILIZATION, maxUtilization: 0.7, maxConnectionsPerInstance: 50, capacityScaler: 0.5}]
      groupRaw: {listManagedInstancesResults: PAGINATED}
  - name: web
    layout: per-zone
    autoscaler: {cpu: 0.5, raw: {cpuUtilization: {predictiveMethod: OPTIMIZE_AVAILABILITY}}}
    schedules: [{name: sale, cron: 0 0 29 2 *, duration: 24h, min: 5}]
    gce:
      backendServices: [{name: sample-web, balancingMode: RATE, maxRatePerInstance: 10}]
