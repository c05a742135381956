# A web fleet behind a load balancer on AWS. Try it: drover apply --sandbox -f web-aws.yaml
apiVersion: drover/v1
kind: Fleet
name: storefront
aws:
  region: us-east-1
  account: "123456789012"
  # The sandbox has these subnets, and a security group and a target group named sample-web.
  subnets:
    private: {tags: {tier: private}}
groups:
  - name: web
    zones: [us-east-1a, us-east-1b, us-east-1c]
    size: {min: 3, max: 30}
    machineTypes: [m6i.large]
    image: ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
    autoscaler:
      cpu: 0.6
      # Requests a minute for each machine.
      loadBalancing: 6000
    schedules:
      - {name: office-hours, cron: 0 8 * * MON-FRI, duration: 10h, min: 6, timeZone: America/New_York}
    aws:
      securityGroups: [sample-web]
      targetGroups: [sample-web]
      healthCheck: ELB
      hooks:
        - {name: flush-logs, event: terminate, timeout: 30s, defaultResult: CONTINUE}
      groupRaw: {MaxInstanceLifetime: 2592000}
