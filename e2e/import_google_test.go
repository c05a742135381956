package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud/doc"
)

const (
	demoCompute = "/compute/v1/projects/demo"
	demoCluster = "/container/v1/projects/demo/locations/us-west1/clusters/main"
)

// foreignMIG makes a template, a MIG in the scope and its autoscaler.
func foreignMIG(scope, properties, mig string) foreign {
	return foreign{
		flags: "gce --project demo --region us-west1",
		make: func(w *world) {
			w.callAPI(http.MethodPost, demoCompute+"/global/instanceTemplates", `{"name": "old", "properties": {`+properties+`}}`)
			w.callAPI(http.MethodPost, demoCompute+scope+"/instanceGroupManagers",
				`{"name": "old", "baseInstanceName": "vm", "targetSize": 3, "instanceTemplate": "global/instanceTemplates/old", `+mig+`}`)
			w.callAPI(http.MethodPost, demoCompute+scope+"/autoscalers", `{"name": "theirs", "description": "by hand", "target": "`+scope[1:]+`/instanceGroupManagers/old",
				"autoscalingPolicy": {"minNumReplicas": 2, "maxNumReplicas": 6, "coolDownPeriodSec": 90, "loadBalancingUtilization": {"utilizationTarget": 0.8},
				"cpuUtilization": {"utilizationTarget": 0.7, "predictiveMethod": "OPTIMIZE_AVAILABILITY"},
				"scaleInControl": {"timeWindowSec": 600, "maxScaledInReplicas": {"fixed": 1}}}}`)
		},
		state: func(w *world) *doc.Node {
			mig := w.callAPI(http.MethodGet, demoCompute+scope+"/instanceGroupManagers/old", "")
			link := mig.Get("instanceTemplate").String()
			return doc.Obj(doc.Fields{
				"mig": mig, "vm": w.callAPI(http.MethodGet, link[strings.Index(link, "/compute/"):], "").Get("properties"),
				"scaler": w.callAPI(http.MethodGet, demoCompute+scope+"/autoscalers/theirs", ""),
			})
		},
	}
}

func TestOneFieldOfAnImportedRegionalMIG(t *testing.T) { foreignRegionalMIG().test(t) }

func foreignRegionalMIG() foreign {
	f := foreignMIG("/regions/us-west1", `"machineType": "n2-standard-2", "description": "theirs", "labels": {"team": "a", "goog-terraform-provisioned": "true"}, "tags": {"items": ["web"]},
		"disks": [{"boot": true, "autoDelete": true, "deviceName": "root", "diskSizeGb": "20", "initializeParams": {"diskSizeGb": "20", "diskType": "pd-balanced",
			"sourceImage": "projects/debian-cloud/global/images/family/debian-11"}}],
		"networkInterfaces": [{"subnetwork": "regions/us-west1/subnetworks/old", "accessConfigs": [{"name": "External NAT", "type": "ONE_TO_ONE_NAT"}]}],
		"serviceAccounts": [{"email": "web@demo.iam.gserviceaccount.com", "scopes": ["https://www.googleapis.com/auth/logging.write"]}],
		"shieldedInstanceConfig": {"enableSecureBoot": false, "enableVtpm": false, "enableIntegrityMonitoring": false},
		"scheduling": {"automaticRestart": false, "onHostMaintenance": "TERMINATE"}, "keyRevocationActionType": "STOP",
		"advancedMachineFeatures": {"threadsPerCore": 1, "enableNestedVirtualization": true}, "resourceManagerTags": {"tagKeys/1": "tagValues/2"},
		"metadata": {"items": [{"key": "startup-script", "value": "login hunter2"}, {"key": "enable-oslogin", "value": "TRUE"}, {"key": "token", "value": "hunter2"}]}`,
		`"description": "theirs", "namedPorts": [{"name": "http", "port": 80}], "listManagedInstancesResults": "PAGINATED",
		"autoHealingPolicies": [{"healthCheck": "projects/demo/global/healthChecks/alive", "initialDelaySec": 120}],
		"updatePolicy": {"type": "OPPORTUNISTIC", "minimalAction": "RESTART", "maxSurge": {"fixed": 6}},
		"instanceLifecyclePolicy": {"forceUpdateOnRepair": "YES"}`)
	f.file = []string{"threadsPerCore: 1", "shape: EVEN", "redistribute: true", `enable-oslogin: "TRUE"`, "automaticRestart: false", "gce.metadata.token, userData", "Terraform made its template"}
	const boot, policy = "vm.disks.0.initializeParams.", "scaler.autoscalingPolicy."
	f.edits = []fieldEdit{
		{"max: 6", "max: 9", policy + "maxNumReplicas"},
		{"cpu: 0.7", "cpu: 0.5", policy + "cpuUtilization.utilizationTarget"},
		{"cooldown: 1m30s", "cooldown: 2m", policy + "coolDownPeriodSec"},
		{"n2-standard-2", "n2-standard-4", "vm.machineType"},
		{"sizeGB: 20", "sizeGB: 30", boot + "diskSizeGb vm.disks.0.diskSizeGb"},
		{"pd-balanced", "pd-ssd", boot + "diskType"},
		{"family/debian-11", "family/debian-12", boot + "sourceImage"},
		{"team: a", "team: b", "vm.labels.team"},
		{"[web]", "[web, ssh]", "vm.tags.items.ssh"},
		{"publicIP: true", "publicIP: false", "vm.networkInterfaces.0.accessConfigs"},
		{"web@demo", "app@demo", "vm.serviceAccounts.0.email"},
		{"secureBoot: false", "secureBoot: true", "vm.shieldedInstanceConfig.enableSecureBoot"},
		{"threadsPerCore: 1", "threadsPerCore: 2", "vm.advancedMachineFeatures.threadsPerCore"},
		{`"TRUE"`, `"FALSE"`, "vm.metadata.items.enable-oslogin.value"},
		added("userData: boot", "vm.metadata.items.startup-script.value"),
		{"port: 80", "port: 8080", "mig.namedPorts.0.port"},
		{"initialDelay: 2m", "initialDelay: 3m", "mig.autoHealingPolicies.0.initialDelaySec"},
		{"redistribute: true", "redistribute: false", "mig.updatePolicy.instanceRedistributionType"},
	}
	return f
}

func TestOneFieldOfAnImportedZonalMIG(t *testing.T) {
	f := foreignMIG("/zones/us-west1-b", `"machineType": "n1-standard-4", "guestAccelerators": [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 1}],
		"disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-11"}},
			{"autoDelete": false, "deviceName": "data", "diskSizeGb": "500", "initializeParams": {"diskSizeGb": "500"}}],
		"networkInterfaces": [{"nicType": "GVNIC", "subnetwork": "regions/us-west1/subnetworks/old", "aliasIpRanges": [{"ipCidrRange": "/24"}]}],
		"scheduling": {"provisioningModel": "SPOT", "automaticRestart": false, "onHostMaintenance": "TERMINATE"},
		"metadata": {"items": [{"key": "kube-env", "value": "KEY: hunter2\nAUTOSCALER_ENV_VARS: os=linux;node_labels=gpu=t4,tier=batch;node_taints=gpu=:NoSchedule\n"}]}`,
		`"targetPools": ["projects/demo/regions/us-west1/targetPools/front"]`)
	f.file = []string{"kubernetes: {}", "spot: true", "gpu: t4", "gpu:NoSchedule", "nicType: GVNIC", "targetPools: [front]"}
	f.edits = []fieldEdit{
		{"min: 2", "min: 1", "scaler.autoscalingPolicy.minNumReplicas"},
		{"count: 1", "count: 2", "vm.guestAccelerators.0.acceleratorCount"},
		{`"500"`, `"600"`, "vm.disks.1.initializeParams.diskSizeGb vm.disks.1.diskSizeGb"},
		{"/24", "/25", "vm.networkInterfaces.0.aliasIpRanges.0.ipCidrRange"},
		added("tags: {team: a}", "vm.labels.team"),
		{"[front]", "[]", "mig.targetPools"},
	}
	f.test(t)
}

func TestOneFieldOfAnImportedPool(t *testing.T) { foreignPool().test(t) }

func foreignPool() foreign {
	return foreign{
		flags: "gke --project demo --location us-west1 --cluster main",
		make: func(w *world) {
			w.callAPI(http.MethodPost, demoCluster+"/nodePools", `{"nodePool": {"name": "old", "initialNodeCount": 2, "locations": ["us-west1-a", "us-west1-b"],
				"autoscaling": {"enabled": true, "minNodeCount": 1, "maxNodeCount": 4, "locationPolicy": "ANY"},
				"management": {"autoRepair": false, "autoUpgrade": true}, "upgradeSettings": {"maxSurge": 2, "maxUnavailable": 1},
				"config": {"machineType": "n2-standard-4", "diskSizeGb": 50, "diskType": "pd-ssd", "labels": {"tier": "web"}, "tags": ["web"],
					"resourceLabels": {"team": "a"}, "taints": [{"key": "tier", "value": "web", "effect": "NO_SCHEDULE"}], "metadata": {"token": "hunter2"},
					"kubeletConfig": {"cpuCfsQuota": false, "cpuManagerPolicy": "static", "podPidsLimit": "4096"}, "gvnic": {"enabled": true},
					"linuxNodeConfig": {"sysctls": {"net.core.somaxconn": "4096"}}, "advancedMachineFeatures": {"threadsPerCore": "1"}}}}`)
		},
		state: func(w *world) *doc.Node { return w.callAPI(http.MethodGet, demoCluster+"/nodePools/old", "") },
		file:  []string{"sizePerZone: {min: 1, max: 4}", "cpuCfsQuota: false", "net.core.somaxconn", "locationPolicy: ANY", "gke.metadata.token"},
		edits: []fieldEdit{
			{"max: 4", "max: 5", "autoscaling.maxNodeCount"},
			{"locationPolicy: ANY", "locationPolicy: BALANCED", "autoscaling.locationPolicy"},
			{"autoRepair: false", "autoRepair: true", "management.autoRepair"},
			{"maxSurge: 2", "maxSurge: 3", "upgradeSettings.maxSurge"},
			{"tier: web", "tier: api", "config.labels.tier"},
			{"tier=web:", "tier=api:", "config.taints.tier.value"},
			{"[web]", "[web, ssh]", "config.tags.ssh"},
			{"team: a", "team: b", "config.resourceLabels.team"},
			{"n2-standard-4", "n2-standard-8", "config.machineType"},
			{"sizeGB: 50", "sizeGB: 60", "config.diskSizeGb config.bootDisk.sizeGb"},
			{"COS_CONTAINERD", "UBUNTU_CONTAINERD", "config.imageType"},
			{`podPidsLimit: "4096"`, `podPidsLimit: "2048"`, "config.kubeletConfig.podPidsLimit"},
		},
	}
}
