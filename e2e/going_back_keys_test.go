package e2e

const (
	capacityBlock = "reservation: cr-0123456789abcdef0, capacityBlock: true"
	googleKey     = "projects/demo/locations/us-west1/keyRings/main/cryptoKeys/disks"
	awsKey        = "'arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab'"
)

// onEC2 are the keys that the aws and eks blocks share.
var onEC2 = []string{
	"subnets: other", "securityGroups: [sg-0000000b]", "publicIP: true", "keyPair: ops", "diskEncrypted: false", "diskKmsKey: " + awsKey, "reservation: none",
	"placementGroup: spread", "tenancy: dedicated", "metadataHopLimit: 3",
	"raw: {Monitoring: {Enabled: false}, CpuOptions: {CoreCount: 1, ThreadsPerCore: 1}}",
}

// otherValues give each key of a group a value that neither drover's defaults nor the foreign units have.
var otherValues = map[string]struct{ common, block []string }{
	"gce": {
		common: []string{
			"machineTypes: [n2-standard-4]", "image: projects/debian-cloud/global/images/family/debian-13", "disk: {sizeGB: 77}", "disk: {type: pd-ssd}",
			"disk: {type: hyperdisk-balanced, iops: 3100, throughput: 150}", "spot: true", "tags: {team: b, tier: web}", "userData: boot",
			"userData: '{{drover.labels}} {{drover.taints}}', labels: {pool: b}, taints: ['a=b:NoSchedule']",
			"autoscaler: {cpu: 0.4, cooldown: 3m, mode: only-scale-out}", "zones: [us-west1-a, us-west1-b]",
			"autoscaler: {loadBalancing: 0.7, metrics: [{name: custom.googleapis.com/jobs, target: 2}], scaleIn: {max: 1, window: 5m}, raw: {stabilizationPeriodSec: 60}}",
			"schedules: [{name: sale, cron: 0 0 29 2 *, duration: 5m, min: 3}]",
		},
		block: []string{
			"canIpForward: true", "networkTags: [ssh]", "serviceAccount: app@demo.iam.gserviceaccount.com, scopes: [monitoring]", "preemptible: true",
			"gpus: {type: nvidia-tesla-t4, count: 1}", "localSSDs: 2", "minCpuPlatform: Intel Ice Lake", "shielded: {secureBoot: true, vtpm: true, integrityMonitoring: true}",
			"shielded: {integrityMonitoring: false}", "reservation: none", "diskKmsKey: " + googleKey, "metadata: {token: other, more: x}", "userDataKey: boot",
			"shape: ANY, redistribute: false", "shape: BALANCED, redistribute: false, repairChangesZone: false", "shape: EVEN, redistribute: true",
			"groupRaw: {listManagedInstancesResults: PAGINATED}",
			"namedPorts: [{name: http, port: 8080}], backendServices: [{name: sample-web, balancingMode: UTILIZATION, maxUtilization: 0.5, capacityScaler: 0.5, " +
				"maxRatePerInstance: 9, maxConnectionsPerInstance: null}]",
			"namedPorts: [{name: http, port: 8080}]", "autoHealing: {healthCheck: other, initialDelay: 1s}", "targetPools: [front]",
			"raw: {description: ours, advancedMachineFeatures: {threadsPerCore: 2}}", "nics: [{network: edge, subnetwork: edge, publicIP: true}]",
		},
	},
	"gke": {
		common: []string{
			"labels: {tier: api, pool: b}", "taints: ['tier=api:NoSchedule', 'a=b:NoSchedule']", "tags: {team: b, cost: ops}", "rollout: {maxSurge: 3, maxUnavailable: 2}",
			"machineTypes: [n2-standard-8]", "image: ubuntu_containerd", "disk: {sizeGB: 77}", "disk: {type: pd-standard}",
			"spot: true", "spot: true, taints: ['spot=yes:NoSchedule']",
		},
		block: []string{
			"networkTags: [ssh]", "autoRepair: true", "autoRepair: false", "autoUpgrade: false", "locationPolicy: BALANCED", "workloadMetadata: GCE_METADATA", "respectPDBs: true",
			"raw: {config: {kubeletConfig: {podPidsLimit: 2048}}}", "serviceAccount: app@demo.iam.gserviceaccount.com", "scopes: [monitoring]", "preemptible: true",
			"gpus: {type: nvidia-tesla-t4, count: 1}", "localSSDs: 1", "minCpuPlatform: Intel Ice Lake", "shielded: {secureBoot: true}", "shielded: {secureBoot: false, integrityMonitoring: false}",
			"reservation: none", "diskKmsKey: " + googleKey, "maxPodsPerNode: 32", "metadata: {token: other, more: x}", "sandbox: gvisor",
		},
	},
	"aws": {
		common: []string{
			"tags: {team: b, cost: ops}", "machineTypes: [m6i.large]", "machineTypes: [m6i.large, m6a.large]", "image: ami-2", "disk: {sizeGB: 77}",
			"disk: {type: gp3, iops: 3100, throughput: 150}", "userData: boot", "userData: '{{drover.labels}} {{drover.taints}}', labels: {tier: api}, taints: ['tier=api:NoSchedule']",
			"autoscaler: {cpu: 0.4, cooldown: 3m, mode: only-scale-out}", "spot: true", "spot: {maxPrice: 0.5, onDemandBase: 1, onDemandPercent: 20}",
			"spot: true, aws: {spotStrategy: lowest-price, capacityRebalance: true}", "aws: {" + capacityBlock + "}",
			"userData: '#!/bin/sh', aws: {bootstrap: nodeadm, instanceProfile: sample-nodes}",
			"autoscaler: {metrics: [{name: Jobs, namespace: Shop, target: 2}]}", "schedules: [{name: sale, cron: 0 0 29 2 *, duration: 5m, min: 3}]",
		},
		block: append([]string{
			"instanceProfile: app", "loadBalancers: [front]", "targetGroups: ['arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/front/0123456789abcdef'], healthCheck: ELB",
			"healthCheckGrace: 1s", "terminationPolicies: [NewestInstance]", "suspendProcesses: [ScheduledActions]",
			"hooks: [{name: h, event: terminate, timeout: 30s, defaultResult: CONTINUE, notificationTarget: 'arn:aws:sqs:us-east-1:1:q', role: 'arn:aws:iam::1:role/r', metadata: m}]",
			"warmPool: {min: 1, maxPrepared: 2, state: Running, reuse: true}", "groupRaw: {DefaultCooldown: 61, MaxInstanceLifetime: 86401}",
			"securityGroups: [{name: default}, {tags: {tier: web}}]",
		}, onEC2...),
	},
	"eks": {
		common: []string{
			"labels: {tier: api, pool: b}", "taints: ['tier=api:NoSchedule', 'a=b:NoSchedule']", "tags: {team: b, cost: ops}", "rollout: {maxUnavailable: 3}", "rollout: {maxUnavailable: 50%}",
			"disk: {sizeGB: 77}", "disk: {type: gp3, iops: 3100, throughput: 150}", "machineTypes: [m6i.large]", "machineTypes: [m7g.large]", "spot: true", "spot: false",
			"image: ami-2, userData: join", "image: ami-2, userData: '#!/bin/sh', eks: {bootstrap: nodeadm, securityGroups: [{name: default}]}", "machineTypes: [m5.large], eks: {" + capacityBlock + "}",
		},
		block: append([]string{"autoRepair: true", "nodeRole: 'arn:aws:iam::123456789012:role/other'", "amiType: AL2023_x86_64_NVIDIA"}, onEC2...),
	},
}

// staysPut are the keys that pin what the platform moves by itself, so that leaving the file only lifts the pin.
var staysPut = []string{"eks.version", "eks.releaseVersion", "gke.version"}
