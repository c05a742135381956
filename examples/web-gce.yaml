# A web fleet behind a load balancer on GCE. Try it: drover apply --sandbox -f web-gce.yaml
apiVersion: drover/v1
kind: Fleet
name: storefront
gce: {project: my-project, region: us-west1}
groups:
  - name: web
    zones: [us-west1-a, us-west1-b, us-west1-c]
    size: {min: 3, max: 30}
    machineTypes: [e2-standard-2]
    image: projects/debian-cloud/global/images/family/debian-12
    autoscaler:
      cpu: 0.6
      # 80% of the rate below.
      loadBalancing: 0.8
      scaleIn: {max: 10%, window: 10m}
    schedules:
      - {name: office-hours, cron: 0 8 * * MON-FRI, duration: 10h, min: 6, timeZone: America/Los_Angeles}
    gce:
      namedPorts: [{name: http, port: 8080}]
      # The sandbox has a backend service of this name.
      backendServices:
        - {name: sample-web, balancingMode: RATE, maxRatePerInstance: 100}
