package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// subject is one way of running a group, as the conformance suite sees it.
type subject struct {
	name string
	// fleetName is "shop" unless set, and groupPrefix goes before each group's name.
	fleetName, groupPrefix string
	// header is the fleet file up to its groups.
	header string
	zones  [2]string
	// extra is added to every group.
	extra string
	// updates are group fields that can be added in place, or for new machines only.
	updates []string
	// rolls are group fields that have the machines replaced.
	rolls []string
	// reason is part of the cloud's words for a stockout.
	reason string
	// boundless means that the cloud has nowhere to keep the bounds.
	boundless bool
	// unscalable means that the cloud refuses a resize by hand.
	unscalable bool
}

const gceHeader = `gce: {project: demo-project, region: us-west1}
defaults:
  zones: [us-west1-b, us-west1-c]
  machineTypes: [e2-small]
  image: projects/debian-cloud/global/images/family/debian-12
`

var (
	gceZones   = [2]string{"us-west1-b", "us-west1-c"}
	awsZones   = [2]string{"us-east-1a", "us-east-1b"}
	gceRolls   = []string{"disk: {sizeGB: 50}"}
	gceUpdates = []string{"tags: {team: a}", "disk: {sizeGB: 30}", "gce: {namedPorts: [{name: http, port: 80}], autoHealing: {healthCheck: alive}, targetPools: [front]}"}
)

const gceReason = "does not have enough resources"

var subjects = []subject{
	{name: "gce", header: gceHeader, zones: gceZones, extra: "layout: per-zone", updates: gceUpdates, rolls: gceRolls, reason: gceReason, boundless: true},
	{name: "gce-autoscaled", header: gceHeader, zones: gceZones, extra: "layout: per-zone, autoscaler: {cpu: 0.5}", updates: gceUpdates, rolls: gceRolls, reason: gceReason},
	{name: "gce-regional", header: gceHeader, zones: gceZones, extra: "layout: regional, autoscaler: {cpu: 0.5}", rolls: gceRolls, reason: gceReason, unscalable: true,
		updates: append([]string{"machineTypes: [e2-small, e2-medium]"}, gceUpdates...)},
	{name: "gke", zones: gceZones, extra: "layout: regional", reason: gceReason,
		header: `gke: {project: demo-project, location: us-west1, cluster: main}
defaults: {zones: [us-west1-b, us-west1-c], machineTypes: [e2-medium]}
`,
		updates: []string{"labels: {pool: a}", "taints: ['a=b:NoSchedule']", "rollout: {maxSurge: 3}", "gke: {networkTags: [web], autoUpgrade: false}"},
		rolls:   []string{"disk: {sizeGB: 50}"}},
	{name: "aws", zones: awsZones, extra: "layout: per-zone", reason: "capacity",
		header: `aws: {region: us-east-1, subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}}
kubernetes: {cluster: main}
defaults: {zones: [us-east-1a, us-east-1b], machineTypes: [m5.large], image: ami-0123456789abcdef0, userData: "{{drover.labels}} {{drover.taints}}"}
`,
		updates: []string{"tags: {team: a}", "disk: {sizeGB: 30}", "labels: {pool: a}", "machineTypes: [m5.large, m5a.large]"},
		rolls:   []string{"spot: true"}},
	{name: "eks", zones: awsZones, extra: "layout: per-zone", reason: "capacity",
		header: `eks: {region: us-east-1, cluster: main, nodeRole: "arn:aws:iam::123456789012:role/nodes", subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}}
defaults: {zones: [us-east-1a, us-east-1b], machineTypes: [m5.large]}
`,
		updates: []string{"labels: {pool: a}", "taints: ['a=b:NoSchedule']", "rollout: {maxUnavailable: 2}"},
		rolls:   []string{"disk: {sizeGB: 50}"}},
}

func subjectNamed(name string) subject {
	return subjects[slices.IndexFunc(subjects, func(s subject) bool { return s.name == name })]
}

// with returns the subject with more fields in every group.
func (s subject) with(fields string) subject {
	s.extra += ", " + fields
	return s
}

// fleet returns a fleet file. Each group is the inside of a flow map.
func (s subject) fleet(groups ...string) string {
	text := "apiVersion: drover/v1\nkind: Fleet\nname: " + cmp.Or(s.fleetName, "shop") + "\n" + s.header + "groups:\n"
	for _, g := range groups {
		text += "  - {" + strings.Replace(g, "name: ", "name: "+s.groupPrefix, 1) + ", " + s.extra + "}\n"
	}
	return text
}

// group returns a group of so many machines in each zone.
func group(name string, lowest, highest int, fields ...string) string {
	return strings.Join(append([]string{fmt.Sprintf("name: %s, sizePerZone: {min: %d, max: %d}", name, lowest, highest)}, fields...), ", ")
}

// grow plays an autoscaler that takes a group of two zones to so many machines
// in each, and returns the machines.
func (w *world) grow(name string, perZone int) []string {
	w.t.Helper()
	units := w.units(name)
	for _, u := range units {
		must(w.t, w.cloud.Scale(w.context(), u.Name, 2*perZone/len(units)))
	}
	return w.machines(name)
}

// sizeField matches every way that a request can carry a size.
var sizeField = regexp.MustCompile(`targetSize|/resize|setSize|[nN]odeCount":|DesiredCapacity|desiredSize`)

var boundField = regexp.MustCompile(`(?i)(min|max)NodeCount`)

func (w *world) wantNoSizeWritten() {
	w.t.Helper()
	writes := w.tap.takeFleetWrites()
	if i := slices.IndexFunc(writes, func(r request) bool { return sizeField.MatchString(boundField.ReplaceAllString(r.String(), "")) }); i >= 0 {
		w.t.Fatalf("a request carries a size: %v", writes[i])
	}
}

// wantMachines wants a group to have so many machines, among them all of kept.
func (w *world) wantMachines(name string, count int, kept []string) {
	w.t.Helper()
	now := w.machines(name)
	if len(now) != count || slices.ContainsFunc(kept, func(id string) bool { return !slices.Contains(now, id) }) {
		w.t.Fatalf("want %d machines in %s, among them %v; got %v", count, name, kept, now)
	}
}
