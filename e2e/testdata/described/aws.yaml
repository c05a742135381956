# Every signal and look-up, and all that hangs on a group.
apiVersion: drover/v1
kind: Fleet
name: described
aws:
  region: eu-west-1
  account: "123456789012"
  subnets: {private: {tags: {tier: private}}}
kubernetes: {cluster: main}
defaults: {zones: [eu-west-1a, eu-west-1b], size: {min: 2, max: 8}, machineTypes: [m6i.large]}
groups:
  - name: nodes
    aws: {bootstrap: nodeadm, instanceProfile: sample-nodes, securityGroups: [default, {tags: {tier: web}}]}
  - name: queue
    role: bastion
    image: ami-0123456789abcdef0
    autoscaler:
      metrics:
        - {name: ApproximateNumberOfMessagesVisible, namespace: AWS/SQS, labels: {QueueName: 'say "${hi}"'}, backlog: 15}
        - {name: Jobs, namespace: Shop, target: 2.5}
      raw:
        network:
          PolicyType: TargetTrackingScaling
          TargetTrackingConfiguration: {TargetValue: 1000, PredefinedMetricSpecification: {PredefinedMetricType: ASGAverageNetworkIn}}
    aws:
      targetGroups: [{tags: {tier: web}}]
  - name: warm
    role: bastion
    layout: per-zone
    image: ami-0123456789abcdef0
    schedules: [{name: holiday, cron: 0 0 29 2 *, duration: 23h, max: 1, timeZone: Europe/Dublin}]
    aws:
      targetGroups: [sample-web]
      hooks:
        - name: drain
          event: terminate
          timeout: 30s
          defaultResult: CONTINUE
          notificationTarget: arn:aws:sqs:eu-west-1:123456789012:hooks
          role: arn:aws:iam::123456789012:role/hooks
          metadata: '{"team": "shop"}'
      warmPool: {min: 3, maxPrepared: 7, state: Running, reuse: true}
      groupRaw: {DefaultCooldown: 60, InstanceMaintenancePolicy: {MinHealthyPercentage: 100, MaxHealthyPercentage: 150}}
