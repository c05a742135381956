package e2e

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

const bothSubnetSets = "subnets: {private: {us-east-1a: subnet-0a, us-east-1b: subnet-0b}, other: {us-east-1a: subnet-0000001a, us-east-1b: subnet-0000001b}}"

// journey is a group of one unit that is taken from file A to file B and back.
type journey struct {
	platform, place string
	foreign         foreign
	// shape is what both a made and an adopted group say, and made is what only the first does.
	shape, made string
}

var journeys = []journey{
	{"gce", "gce: {project: demo, region: us-west1}", foreignRegionalMIG(), "zones: [us-west1-a, us-west1-b, us-west1-c], size: {min: 2, max: 6}",
		"machineTypes: [n2-standard-2], image: projects/debian-cloud/global/images/family/debian-12, userData: first"},
	{"gke", "gke: {project: demo, location: us-west1, cluster: main}", foreignPool(), "zones: [us-west1-a, us-west1-b], sizePerZone: {min: 1, max: 4}", "machineTypes: [n2-standard-4]"},
	{"aws", "aws: {region: us-east-1, " + bothSubnetSets + "}\nkubernetes: {cluster: main}", foreignASG("LaunchTemplate.LaunchTemplateName=old LaunchTemplate.Version=1"),
		"zones: [us-east-1a, us-east-1b], size: {min: 1, max: 8}", "machineTypes: [m5.large], image: ami-1, userData: '{{drover.labels}}'"},
	{"eks", "eks: {region: us-east-1, cluster: main, nodeRole: 'arn:aws:iam::123456789012:role/nodes', " + bothSubnetSets + "}", foreignNodeGroup(),
		"zones: [us-east-1a, us-east-1b], size: {min: 1, max: 6}", "machineTypes: [m5.large]"},
}

// file lays the fields over the defaults, as a group's own.
func (j journey) file(adopts bool, fields string) string {
	defaults, group := j.shape+", "+j.made, "name: old"
	if adopts {
		defaults, group = j.shape, group+", adopt: [old]"
	}
	return "apiVersion: drover/v1\nkind: Fleet\nname: shop\n" + j.place + "\ndefaults: {layout: regional, " + defaults + "}\ngroups: [{" + group + ", " + fields + "}]\n"
}

func (j journey) edits() []string {
	edits := slices.Clone(otherValues[j.platform].common)
	for _, fields := range otherValues[j.platform].block {
		edits = append(edits, j.platform+": {"+fields+"}")
	}
	return edits
}

// A then B then A equals A, for every key, on every platform, whether drover made the unit or adopted it.
func TestGoingBack(t *testing.T) {
	t.Parallel()
	for _, j := range journeys {
		for origin, adopts := range map[string]bool{"made": false, "adopted": true} {
			t.Run(j.platform+"/"+origin, func(t *testing.T) {
				t.Parallel()
				j.travel(t, adopts)
			})
		}
	}
}

func (j journey) travel(t *testing.T, adopts bool) {
	var w *world
	var first string
	var before fleet.Labels
	flags := []string{"--no-drain", "--allow-loss"}
	for _, edit := range j.edits() {
		// A successor would hide how the first unit takes the next edit.
		if w == nil || w.units("old")[0].Name != first {
			if w = newWorld(t, quick); adopts {
				j.foreign.make(w)
				w.machines("old")
			}
			w.apply(j.file(adopts, ""), flags...)
			first, before = w.units("old")[0].Name, j.settings(w)
		}
		w.apply(j.file(adopts, edit), flags...)
		w.apply(j.file(adopts, ""), flags...)
		w.wantEmptyPlan()
		after := j.settings(w)
		for _, path := range changedPaths(before, after) {
			t.Errorf("%s: %s was %q, and is %q", edit, path, before[path], after[path])
		}
		before = after
	}
}

func TestGoingBackCoversEveryKey(t *testing.T) {
	t.Parallel()
	for _, j := range journeys {
		edits := strings.Join(j.edits(), " ")
		for _, key := range slices.Sorted(maps.Keys(keysOf(parseFleet(t, j.file(false, j.platform+": {}"))))) {
			if !strings.Contains(edits, key[strings.LastIndex(key, ".")+1:]+": ") && key != refused && !slices.Contains(staysPut, key) {
				t.Errorf("%s: give it a value in otherValues", key)
			}
		}
	}
}

// identity matches what a successor cannot share with the unit that it follows: names, ids, times and marks.
var identity = regexp.MustCompile(`(?i)(^|\.)(id|selfLink|creationTimestamp|createdAt|CreatedTime|\w*ARN|ResourceId|AutoScalingGroupName|nodegroupName|resources|follows|launchTemplate\.(name|version))(\.|$)|` +
	`drover[/-]|eks:nodegroup-name|^(mig|scaler|pool)\.(name|description|target|baseInstanceName|instanceGroup|initialNodeCount)$`)

// offByDefault matches the switches that a cloud shows only once they have been set.
var offByDefault = regexp.MustCompile(`(CapacityRebalance|respectPdbDuringNodePoolDeletion|nodeRepairConfig.enabled)=false$|allowChangingZone=NO$`)

// settings returns what the cloud keeps of the group's one unit.
func (j journey) settings(w *world) fleet.Labels {
	units := w.units("old")
	if len(units) != 1 {
		w.t.Fatalf("want one unit, got %v", units)
	}
	name, state := units[0].Name, doc.Obj(nil)
	switch j.platform {
	case "gce":
		const region = demoCompute + "/regions/us-west1"
		state.Set(w.callAPI(http.MethodGet, region+"/instanceGroupManagers/"+name, ""), "mig")
		link := state.Get("mig", "instanceTemplate").String()
		state.Set(w.callAPI(http.MethodGet, link[strings.Index(link, "/compute/"):], "").Get("properties"), "vm")
		state.Set(w.callAPI(http.MethodGet, region+"/autoscalers", "").Get("items", "0"), "scaler")
		state.Set(doc.Count(len(w.callAPI(http.MethodGet, demoCompute+"/global/backendServices/sample-web", "").Get("backends").Elements())), "backends")
	case "gke":
		state.Set(w.callAPI(http.MethodGet, demoCluster+"/nodePools/"+name, ""), "pool")
	case "aws":
		state = w.stateOfASG(name)
		state.Set(w.callAWS("DescribeLifecycleHooks", "AutoScalingGroupName="+name).Get("DescribeLifecycleHooksResult"), "hooks")
		state.Set(w.callAWS("DescribeScheduledActions", "AutoScalingGroupName="+name).Get("DescribeScheduledActionsResult"), "actions")
		// A mixed policy of one type, all on demand, says what a template alone would.
		if mix := state.Get("asg", "MixedInstancesPolicy"); mix.Get("InstancesDistribution", "OnDemandPercentageAboveBaseCapacity").String() == "100" &&
			len(mix.Get("LaunchTemplate", "Overrides").Elements()) == 1 {
			state.Set(mix.Get("LaunchTemplate", "Overrides", "0", "InstanceType"), "vm", "instanceType")
			delete(state.Get("asg").Fields, "MixedInstancesPolicy")
		}
	case "eks":
		state = w.stateOfNodeGroup(name)
	}
	settings := flatten(state, "", fleet.Labels{})
	maps.DeleteFunc(settings, func(path, value string) bool {
		return identity.MatchString(path) || offByDefault.MatchString(path+"="+value)
	})
	return settings
}
