# Build the image from the repository's Dockerfile, and name it where you pushed it.
image:
  repository: drover
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica writes; the others stand by with a warm cache.
replicas: 2
refreshInterval: 10s

# Fleet files, by name. A change is taken up without a restart.
fleets: {}
# Or a ConfigMap of your own that holds them.
fleetsConfigMap: ""

# Groups that are in no fleet file, as cluster-autoscaler's flags of these names take them.
nodeGroupAutoDiscovery: []
nodes: []
# Where the selectors look.
region: ""
project: ""

autoscaler:
  # false leaves only spot fallback.
  enabled: true
  # A Secret with tls.crt and tls.key, and with the ca.crt that signs the
  # autoscaler's certificate. Default: the release's name, then -tls.
  tlsSecret: ""
  # Plaintext, for any caller.
  insecure: false

# Lets spot fallback drain nodes. Without it drover may touch nothing but its Lease.
# Only fleets that set kubernetes.context, to any name, are drained, and they need this.
drain: false

serviceAccount:
  # For the cloud's workload identity.
  annotations: {}

extraArgs: []
env: []
podLabels: {}
podAnnotations: {}
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
affinity: {}
