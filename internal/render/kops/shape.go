package kops

import (
	"maps"
	"strings"
)

// shape is the type of a value in an InstanceGroup's spec.
type shape struct {
	kind   kind
	fields map[string]*shape
	// item is the shape of a list's items or a map's values.
	item *shape
}

// kind is the kind of a value. Its text completes the message "PATH must be ...".
type kind string

const (
	kindText        kind = "text"
	kindFlag        kind = "true or false"
	kindInt32       kind = "a whole number of 32 bits"
	kindInt64       kind = "a whole number"
	kindCountOrText kind = "a whole number or text"
	kindObject      kind = "a map of fields"
	kindMap         kind = "a map"
	kindList        kind = "a list"
)

var (
	text        = &shape{kind: kindText}
	flag        = &shape{kind: kindFlag}
	count       = &shape{kind: kindInt32}
	bigCount    = &shape{kind: kindInt64}
	countOrText = &shape{kind: kindCountOrText}
	texts       = listOf(text)
	labels      = mapOf(text)
)

// fields maps field names to shapes. A key may list several names that have the same shape, separated by white space.
type fields map[string]*shape

func listOf(item *shape) *shape { return &shape{kind: kindList, item: item} }
func mapOf(item *shape) *shape  { return &shape{kind: kindMap, item: item} }
func object(f fields) *shape    { return (&shape{}).with(f) }

// with returns a copy of the object with the given fields added. A nil shape removes the field.
func (s *shape) with(f fields) *shape {
	out := &shape{kind: kindObject, fields: map[string]*shape{}}
	maps.Copy(out.fields, s.fields)
	for names, field := range f {
		for name := range strings.FieldsSeq(names) {
			if out.fields[name] = field; field == nil {
				delete(out.fields, name)
			}
		}
	}
	return out
}

// specV2 is the spec of kops.k8s.io/v1alpha2, as of kops 1.37.
var specV2 = object(fields{
	`role manager machineType image maxPrice gcpProvisioningModel cpuCredits tenancy securityGroupOverride updatePolicy
	instanceInterruptionBehavior maxInstanceLifetime rootVolumeType rootVolumeEncryptionKey`: text,
	`associatePublicIp autoscale capacityRebalance compressUserData detailedInstanceMonitoring instanceProtection
	rootVolumeDeleteOnTermination rootVolumeEncryption rootVolumeOptimization`: flag,
	"minSize maxSize autoscalePriority rootVolumeSize rootVolumeIops rootVolumeThroughput":     count,
	"subnets zones taints additionalSecurityGroups suspendProcesses packages sysctlParameters": texts,

	"spotDurationInMinutes":  bigCount,
	"cloudLabels nodeLabels": labels,
	"kubelet":                kubelet,
	"containerd":             containerd,
	"hooks":                  listOf(hook),
	"iam":                    object(fields{"profile": text}),
	"additionalUserData":     listOf(object(fields{"name type content": text})),
	"externalLoadBalancers":  listOf(object(fields{"loadBalancerName targetGroupArn": text})),
	"fileAssets":             listOf(object(fields{"name path content mode": text, "isBase64": flag, "roles": texts})),
	"guestAccelerators":      listOf(object(fields{"acceleratorType": text, "acceleratorCount": bigCount})),
	"instanceMetadata":       object(fields{"httpTokens": text, "httpPutResponseHopLimit": bigCount}),
	"rollingUpdate":          object(fields{"maxSurge maxUnavailable": countOrText, "drainAndTerminate": flag}),
	"volumeMounts":           listOf(object(fields{"device filesystem path": text, "formatOptions mountOptions": texts})),
	"volumes":                listOf(object(fields{"device type key": text, "size iops throughput": bigCount, "deleteOnTermination encrypted": flag})),
	"warmPool":               object(fields{"minSize maxSize": bigCount, "enableLifecycleHook": flag, "lifecycleHookTimeout": count, "additionalImages": texts}),
	"mixedInstancesPolicy": object(fields{
		"instances": texts, "onDemandAllocationStrategy spotAllocationStrategy": text, "onDemandBase onDemandAboveBase spotInstancePools": bigCount,
		"instanceRequirements": object(fields{"cpu memory": object(fields{"min max": countOrText}), "excludedInstanceTypes": texts}),
	}),
})

// specV3 is the spec of kops.k8s.io/v1alpha3, which drover reads and never writes.
var specV3 = specV2.with(fields{
	`associatePublicIp rootVolumeSize rootVolumeType rootVolumeIops rootVolumeThroughput rootVolumeOptimization
	rootVolumeEncryption rootVolumeEncryptionKey rootVolumeDeleteOnTermination`: nil,

	"associatePublicIP":     flag,
	"rootVolume":            object(fields{"size iops throughput": count, "type encryptionKey": text, "optimization encryption": flag}),
	"externalLoadBalancers": listOf(object(fields{"loadBalancerName targetGroupARN": text})),
	"hooks":                 listOf(hook.with(fields{"disabled": nil, "enabled": flag})),
	"kubelet": kubelet.with(fields{
		`allowPrivileged apiServers authenticationTokenWebhookCacheTtl babysitDaemons clientCaFile configureCbr0
		dockerDisableSharedPID enableCustomMetrics experimentalAllowedUnsafeSysctls hostnameOverride nodeLabels nvidiaGPUs
		reconcileCIDR registerSchedulable requireKubeconfig`: nil,
		"authenticationTokenWebhookCacheTTL": text,
	}),
})

var hook = object(fields{
	"name manifest": text, "disabled useRawManifest": flag, "before requires roles": texts,
	"execContainer": object(fields{"image": text, "command": texts, "environment": labels}),
})

var downloads = object(fields{"hashAmd64 hashArm64 urlAmd64 urlArm64": text})

var containerd = object(fields{
	"address configOverride logLevel root sandboxImage state version":                     text,
	"installCriCtl installNerdCtl selinuxEnabled skipInstall useECRCredentialsForMirrors": flag,

	"configAdditions": mapOf(countOrText),
	"registryMirrors": mapOf(texts),
	"packages":        downloads,
	"runc":            object(fields{"version": text, "packages": downloads}),
	"gvisor":          object(fields{"enabled": flag, "platform": text}),
	"nri":             object(fields{"enabled": flag, "pluginRegistrationTimeout pluginRequestTimeout": text}),
	"nvidiaGPU":       object(fields{"enabled": flag, "image package": text, "dcgmExporter": object(fields{"enabled": flag})}),
})

var kubelet = object(fields{
	`allowPrivileged anonymousAuth authenticationTokenWebhook babysitDaemons configureCbr0 cpuCFSQuota dockerDisableSharedPID
	enableCadvisorJsonEndpoints enableCustomMetrics enableDebuggingHandlers experimentalAllocatableIgnoreEviction failSwapOn
	kernelMemcgNotification protectKernelDefaults reconcileCIDR registerNode registerSchedulable requireKubeconfig
	rotateCertificates seccompDefault serializeImagePulls`: flag,
	`apiServers authenticationTokenWebhookCacheTtl authorizationMode bootstrapKubeconfig cgroupDriver cgroupRoot clientCaFile
	cloudProvider clusterDNS clusterDomain containerLogMaxSize cpuCFSQuotaPeriod cpuManagerPolicy
	crashLoopBackOffMaxContainerRestartPeriod enforceNodeAllocatable evictionHard evictionMinimumReclaim
	evictionPressureTransitionPeriod evictionSoft evictionSoftGracePeriod hairpinMode hostnameOverride housekeepingInterval
	imageMaximumGCAge imageMinimumGCAge imagePullProgressDeadline kubeReservedCgroup kubeconfigPath kubeletCgroups logFormat
	memorySwapBehavior networkPluginName nodeStatusUpdateFrequency nonMasqueradeCIDR podCIDR podInfraContainerImage
	podManifestPath resolvConf rootDir runtimeCgroups runtimeRequestTimeout seccompProfileRoot shutdownGracePeriod
	shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout systemCgroups systemReservedCgroup tlsCertFile tlsMinVersion
	tlsPrivateKeyFile topologyManagerPolicy volumePluginDirectory volumeStatsAggPeriod`: text,
	`containerLogMaxFiles eventBurst eventQPS eventRecordQPS evictionMaxPodGracePeriod imageGCHighThresholdPercent
	imageGCLowThresholdPercent kubeAPIQPS logLevel maxParallelImagePulls maxPods networkPluginMTU nodeLeaseDurationSeconds
	nvidiaGPUs readOnlyPort registryBurst registryPullQPS`: count,

	"allowedUnsafeSysctls experimentalAllowedUnsafeSysctls taints tlsCipherSuites": texts,
	"featureGates kubeReserved nodeLabels systemReserved":                          labels,
	"podPidsLimit": bigCount,
})
