package gce

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

func TestValidatePointsAtWhatComputeWouldRefuse(t *testing.T) {
	const file = `apiVersion: drover/v1
kind: Fleet
name: f
gce: {project: p, region: us-west1}
defaults: {zones: [us-west1-a, us-west1-b], size: 2, machineTypes: [n2-standard-2], image: family/ours}
groups:
  - name: g
    `
	for fields, want := range map[string]string{
		"": "",
		"gce: {raw: {properties: {minCpuPlatform: x}}}":                      "",
		"gce: {raw: {scheduling: {automaticRestart: true}}}\n    spot: true": "need automaticRestart false",
		"size: 2001":                               "at most 2000 machines",
		"machineTypes: [m5.large]":                 "not a Google machine type",
		"image: ami/0123":                          "or a link such as",
		"disk: {type: gp3}":                        "not a GCE disk type",
		"disk: {type: hyperdisk-throughput}":       "cannot boot from",
		"disk: {sizeGB: 5}":                        "10 to 65536 GB",
		"disk: {iops: 100}":                        "needs disk.type",
		"tags: {Team: a}":                          `tag key "Team"`,
		"spot: {maxPrice: 0.1}":                    "take no cap",
		"spot: {onDemandBase: 1}":                  "all spot or all on demand",
		"gce: {preemptible: true}\n    spot: true": "not both",
		"gce: {shape: ANY}\n    layout: per-zone":  "is for regional MIGs",
		"machineTypes: [e2-small, e2-micro]\n    layout: per-zone":                      "takes one machine type",
		"machineTypes: [e2-small, e2-micro]\n    gce: {shape: even}":                    "EVEN takes one machine type",
		"gce: {redistribute: true}":                                                     "needs shape EVEN",
		"gce: {shape: EVEN, repairChangesZone: true}":                                   "needs shape BALANCED or ANY",
		"gce: {nics: [{subnetwork: a}, {subnetwork: b}, {subnetwork: c}]}":              "at most 2 NICs",
		"gce: {nics: [{subnetwork: a}, {subnetwork: a}]}":                               "a subnetwork of its own",
		"gce: {nics: [{subnetwork: regions/us-east1/subnetworks/a}]}":                   "not in region us-west1",
		"gce: {networkTags: [Web]}":                                                     "a network tag is",
		"gce: {scopes: [monitoring]}":                                                   "need a serviceAccount",
		"gce: {shielded: {vtpm: false, integrityMonitoring: true}}":                     "needs vtpm",
		"gce: {autoHealing: {healthCheck: h, initialDelay: 2h}}":                        "at most 1h",
		"gce: {metadata: {a b: c}}":                                                     `metadata key "a b"`,
		"gce: {metadata: {startup-script: a}}\n    userData: b":                         "taken by userData",
		"userData: " + strings.Repeat("x", 256<<10+1):                                   "at most 262144",
		"gce: {raw: {minCpuPlatfrom: x}}":                                               `did you mean "minCpuPlatform"`,
		"gce: {raw: {disks: [{initializeParams: {diskSizeGb: 10}}]}}":                   "must start with the boot disk",
		"gce: {raw: {scheduling: {instanceTerminationAction: DELETE}}}\n    spot: true": "DELETE",
	} {
		fleets, report := fleet.Parse("f.yaml", file+fields)
		Validate(fleets[0], report)
		got := report.Diagnostics()
		if want == "" && len(got) == 0 || len(got) == 1 && got[0].Line == 8 && report.Failed() && want != "" && strings.Contains(got[0].Message, want) {
			continue
		}
		t.Errorf("%.80s: want %q on line 8, got %v", fields, want, got)
	}
}

func TestValidateWarnsOfShapesThatGoogleAdvisesAgainst(t *testing.T) {
	const file = `{apiVersion: drover/v1, kind: Fleet, name: f, gce: {project: p, region: us-west1},
groups: [{name: g, zones: [us-west1-a], size: {min: 1, max: 2}, machineTypes: [n2-standard-2], image: family/ours, %s}]}`
	const tenant = "raw: {scheduling: {nodeAffinities: [{key: a, operator: IN, values: [b]}]}}"
	for fields, want := range map[string]string{
		"autoscaler: {cpu: 0.5}":                    "",
		"autoscaler: {cpu: 0.5}, gce: {shape: ANY}": "may refuse an autoscaler",
		"gce: {" + tenant + "}":                     "outside your sole-tenant nodes",
		"gce: {shape: EVEN, " + tenant + "}":        "",
	} {
		fleets, report := fleet.Parse("f.yaml", fmt.Sprintf(file, fields))
		Validate(fleets[0], report)
		if got := report.Diagnostics(); report.Failed() || len(got) != min(len(want), 1) || want != "" && !strings.Contains(got[0].Message, want) {
			t.Errorf("%s: want a warning of %q, got %v", fields, want, got)
		}
	}
}

func TestValidateWarnsOfTypesThatShareNoMaintenancePolicy(t *testing.T) {
	const file = `{apiVersion: drover/v1, kind: Fleet, name: f, gce: {project: p, region: us-west1},
groups: [{name: g, zones: [us-west1-a], size: 1, image: family/ours, %s}]}`
	for fields, warnings := range map[string]int{
		"machineTypes: [e2-small, g2-standard-4]":             1,
		"machineTypes: [e2-small, g2-standard-4], spot: true": 0,
		"machineTypes: [n2-standard-2, g2-standard-4]":        0,
	} {
		fleets, report := fleet.Parse("f.yaml", fmt.Sprintf(file, fields))
		if Validate(fleets[0], report); report.Failed() || len(report.Diagnostics()) != warnings {
			t.Errorf("%s: %v", fields, report.Diagnostics())
		}
	}
}
