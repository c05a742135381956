package terraform

var poolForm = form{
	attributes: "version #maxPodsConstraint.maxPodsPerNode",
	blocks: []form{
		{block: "management", attributes: "autoRepair autoUpgrade", otherwise: []field{{"auto_repair", boolean(false)}, {"auto_upgrade", boolean(false)}}},
		{
			block: "upgradeSettings", attributes: "strategy maxSurge maxUnavailable",
			blocks: []form{{
				block: "blueGreenSettings", attributes: "nodePoolSoakDuration",
				blocks: []form{{block: "standardRolloutPolicy", attributes: "batchNodeCount batchPercentage batchSoakDuration"}},
			}},
		},
		{block: "nodeDrainConfig", attributes: "respectPdbDuringNodePoolDeletion"},
		{block: "placementPolicy", attributes: "type policyName tpuTopology", otherwise: []field{{"type", text("")}}},
		{block: "queuedProvisioning", attributes: "enabled"},
		{
			block:      "networkConfig",
			attributes: "subnetwork createPodRange podRange podIpv4CidrBlock enablePrivateNodes acceleratorNetworkProfile",
			blocks: []form{
				{block: "additionalNodeNetworkConfigs", attributes: "network subnetwork"},
				{block: "additionalPodNetworkConfigs", attributes: "subnetwork secondaryPodRange #maxPodsPerNode.maxPodsPerNode"},
				{block: "networkPerformanceConfig", attributes: "totalEgressBandwidthTier"},
				{block: "podCidrOverprovisionConfig", attributes: "disable=disabled"},
			},
		},
		nodeConfigForm,
	},
}

var nodeConfigForm = form{
	block: "config=node_config",
	attributes: `machineType minCpuPlatform spot preemptible flexStart maxRunDuration nodeGroup imageType diskType diskSizeGb bootDiskKmsKey
		enableConfidentialStorage storagePools localSsdCount localSsdEncryptionMode loggingConfig.variantConfig.variant=logging_variant
		serviceAccount oauthScopes tags labels resourceLabels resourceManagerTags.tags=resource_manager_tags metadata`,
	blocks: []form{
		{block: "taints=taint", attributes: "key value effect", otherwise: []field{{"value", text("")}}},
		{block: "bootDisk", attributes: "#provisionedIops #provisionedThroughput"},
		{
			block: "accelerators=guest_accelerator", attributes: "acceleratorType=type #acceleratorCount=count gpuPartitionSize",
			blocks: []form{
				{block: "gpuDriverInstallationConfig", attributes: "gpuDriverVersion"},
				{block: "gpuSharingConfig", attributes: "gpuSharingStrategy #maxSharedClientsPerGpu"},
			},
		},
		{block: "reservationAffinity", attributes: "consumeReservationType key values"},
		{block: "sandboxConfig", attributes: "type"},
		{block: "shieldedInstanceConfig", attributes: "enableSecureBoot enableIntegrityMonitoring"},
		{block: "workloadMetadataConfig", attributes: "mode"},
		{
			block: "advancedMachineFeatures", attributes: "#threadsPerCore enableNestedVirtualization performanceMonitoringUnit",
			otherwise: []field{{"threads_per_core", number(0)}},
		},
		{block: "confidentialNodes", attributes: "enabled confidentialInstanceType", otherwise: []field{{"enabled", boolean(false)}}},
		{block: "ephemeralStorageLocalSsdConfig", attributes: "localSsdCount dataCacheCount", otherwise: []field{{"local_ssd_count", number(0)}}},
		{block: "localNvmeSsdBlockConfig", attributes: "localSsdCount"},
		{block: "secondaryBootDisks", attributes: "diskImage mode"},
		{block: "fastSocket", attributes: "enabled"},
		{block: "gcfsConfig", attributes: "enabled"},
		{block: "gvnic", attributes: "enabled"},
		{block: "soleTenantConfig", attributes: "minNodeCpus", blocks: []form{{block: "nodeAffinities=node_affinity", attributes: "key operator values"}}},
		{block: "windowsNodeConfig", attributes: "osVersion=osversion"},
		kubeletForm, linuxForm, containerdForm,
	},
}

const evictionSignals = "memoryAvailable nodefsAvailable nodefsInodesFree imagefsAvailable imagefsInodesFree pidAvailable"

var kubeletForm = form{
	block: "kubeletConfig",
	attributes: `cpuManagerPolicy cpuCfsQuota cpuCfsQuotaPeriod #podPidsLimit insecureKubeletReadonlyPortEnabled allowedUnsafeSysctls
		containerLogMaxFiles containerLogMaxSize evictionMaxPodGracePeriodSeconds imageGcLowThresholdPercent imageGcHighThresholdPercent
		imageMinimumGcAge imageMaximumGcAge maxParallelImagePulls singleProcessOomKill`,
	blocks: []form{
		{block: "evictionSoft", attributes: evictionSignals},
		{block: "evictionSoftGracePeriod", attributes: evictionSignals},
		{block: "evictionMinimumReclaim", attributes: evictionSignals},
		{block: "memoryManager", attributes: "policy"},
		{block: "topologyManager", attributes: "policy scope"},
	},
}

var linuxForm = form{
	block:      "linuxNodeConfig",
	attributes: "cgroupMode transparentHugepageEnabled transparentHugepageDefrag sysctls",
	blocks: []form{
		{block: "hugepages=hugepages_config", attributes: "hugepageSize2m=hugepage_size_2m hugepageSize1g=hugepage_size_1g"},
		{block: "accurateTimeConfig", attributes: "enablePtpKvmTimeSync"},
		{block: "nodeKernelModuleLoading", attributes: "policy"},
		{block: "swapConfig", attributes: "enabled", blocks: []form{
			{block: "bootDiskProfile", attributes: "#swapSizeGib swapSizePercent"},
			{block: "ephemeralLocalSsdProfile", attributes: "#swapSizeGib swapSizePercent"},
			{block: "dedicatedLocalSsdProfile", attributes: "#diskCount"},
			{block: "encryptionConfig", attributes: "disabled"},
		}},
	},
}

const secretURI = "gcpSecretManagerSecretUri"

var containerdForm = form{
	block: "containerdConfig",
	blocks: []form{
		{block: "writableCgroups", attributes: "enabled"},
		{block: "privateRegistryAccessConfig", attributes: "enabled", otherwise: []field{{"enabled", boolean(false)}}, blocks: []form{{
			block: "certificateAuthorityDomainConfig", attributes: "fqdns",
			blocks: []form{{block: "gcpSecretManagerCertificateConfig", attributes: "secretUri"}},
		}}},
		{block: "registryHosts", attributes: "server", blocks: []form{{
			block: "hosts", attributes: "host capabilities dialTimeout overridePath",
			blocks: []form{
				{block: "header", attributes: "key value"},
				{block: "ca", attributes: secretURI},
				{block: "client", blocks: []form{{block: "cert", attributes: secretURI}, {block: "key", attributes: secretURI}}},
			},
		}}},
	},
}
