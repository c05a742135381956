package e2e

import (
	"os"
	"path/filepath"
	"strings"
)

// frozenFleet returns a fleet in one zone, named for its platform. Each group is the inside of a flow map.
func frozenFleet(platform string, groups ...string) string {
	const subnets = "subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}"
	header := map[string]string{
		"gce": "gce: {project: demo-project, region: us-west1}\ndefaults: {zones: [us-west1-b], machineTypes: [e2-small], image: golden}",
		"gke": "gke: {project: demo-project, location: us-west1-b, cluster: main}\ndefaults: {zones: [us-west1-b], machineTypes: [e2-medium]}",
		"aws": "aws: {region: us-east-1, " + subnets + "}\ndefaults: {zones: [us-east-1a], machineTypes: [m5.large], image: ami-0123456789abcdef0}",
		"eks": "eks: {region: us-east-1, cluster: main, nodeRole: 'arn:aws:iam::123456789012:role/nodes', " + subnets + "}\ndefaults: {zones: [us-east-1a], machineTypes: [m5.large]}",
	}[platform]
	return "---\napiVersion: drover/v1\nkind: Fleet\nname: " + platform + "\n" + header + "\ngroups:\n  - {" + strings.Join(groups, "}\n  - {") + "}\n"
}

// applyAsRival makes units that bear no mark of drover's.
func (w *world) applyAsRival(fleet string) {
	w.tap.disguise(true)
	defer w.tap.disguise(false)
	w.apply(fleet)
}

const (
	frozenWeb    = "name: web, size: {min: 2, max: 4}"
	frozenScaled = frozenWeb + ", autoscaler: {cpu: 0.5}"
	// Either of these asks for a successor.
	asZonal, asSpot = ", layout: per-zone", ", spot: true"
	largerDisk      = ", disk: {sizeGB: 50}"
)

// stopped is a case in which a later build finishes what this one began.
func stopped(name, about string, prepare func(*world), holds ...string) recipe {
	return recipe{name, about, prepare, holds, []string{"exit 0: apply --yes --no-drain", "exit 0: plan --prune --detailed-exitcode", "exit 0: status"}}
}

func recipes() []recipe {
	asNodes := strings.NewReplacer("defaults:", "kubernetes: {cluster: main}\ndefaults:").Replace
	return []recipe{
		{"every-field", "The fleets folder, applied.", func(w *world) { w.run(0, "apply", "--yes", "-f", "fleets") }, nil, []string{
			"exit 0: plan -f fleets --prune --detailed-exitcode",
		}},
		atRest(),
		{"offline", "The commands that need no cloud, and those of the sandbox.", func(w *world) { w.apply(asNodes(frozenFleet("aws", frozenWeb))) }, nil, []string{
			"exit 0: version", "exit 0: schema", "exit 0: init gce -f starter.yaml",
			"exit 0: validate", "exit 1: validate -f inputs/faulty.yaml", "exit 1: scale web 9",
			"exit 0: render terraform", "exit 0: render kops -f inputs/offline.yaml", "exit 0: render autoscaler",
			"exit 0: import kops inputs/kops.yaml", "exit 0: import eksctl inputs/eksctl.yaml", "exit 2: check inputs/plan.json",
			"exit 0: discover --node-group-auto-discovery asg:tag=k8s.io/cluster-autoscaler/enabled",
			"exit 0: serve --insecure --listen 127.0.0.1:0", "exit 0: sandbox serve --listen 127.0.0.1:0",
			"exit 0: sandbox scale aws-web-us-east-1a 3", "exit 0: sandbox stockout us-east-1a --spot", "exit 0: sandbox reset",
		}},
		stopped("gce-roll", "A machine's replacement has been started, under a name that follows from the old one's.", func(w *world) {
			w.apply(frozenFleet("gce", frozenWeb))
			w.stopApply(frozenFleet("gce", frozenWeb+largerDisk), "/createInstances")
		}),
		stopped("gce-updater", "Google's updater is on, and a named port holds the policy to go back to.", func(w *world) {
			w.apply(frozenFleet("gce", frozenScaled))
			w.stopApply(frozenFleet("gce", frozenScaled+largerDisk), `PATCH .*"type":"PROACTIVE"`)
		}, "drover-roll-"),
		stopped("gce-handover", "An adopted MIG hands over. Its autoscaler's description holds the mode to go back to.", func(w *world) {
			w.applyAsRival(frozenFleet("gce", frozenScaled+asZonal))
			w.stopApply(frozenFleet("gce", frozenWeb+", adopt: [gce-web-us-west1-b], zones: [us-west1-b, us-west1-c]"), `POST \S*/instanceGroupManagers\?`)
		}, "drover-resume=on", "origin=adopted"),
		stopped("gke-handover", "A pool's successor exists, and its autoscaler is not yet on.", func(w *world) {
			w.apply(frozenFleet("gke", frozenWeb))
			w.stopApply(frozenFleet("gke", frozenWeb+asSpot), `POST \S*/nodePools\?`)
		}, "web-g2"),
		stopped("aws-roll", "A node has been detached, and only its tags tell of it.", func(w *world) {
			w.apply(asNodes(frozenFleet("aws", frozenWeb)))
			w.stopApply(asNodes(frozenFleet("aws", frozenWeb+largerDisk)), "Action=DetachInstances", "--no-drain")
		}, "drover/leaves-unit"),
		stopped("aws-handover", "Two adopted groups hand over. A tag names the successor's parked copy of their policy.", stopAWSHandover, "drover/parked", "drover/inherits"),
		stopped("aws-handover-undone", "The file has gone back in mid-handover. Tags name the old groups' held policies.", func(w *world) {
			stopAWSHandover(w)
			w.write(frozenFleet("aws", frozenWeb+awsPair+asZonal))
		}, "drover/held"),
		stopped("eks-handover", "A node group's successor exists.", func(w *world) {
			w.apply(frozenFleet("eks", frozenWeb))
			w.stopApply(frozenFleet("eks", frozenWeb+asSpot), `POST \S*/node-groups `)
		}, "-g2"),
	}
}

const (
	twoAWSZones = ", zones: [us-east-1a, us-east-1b]"
	awsPair     = twoAWSZones + ", adopt: [aws-web-us-east-1a, aws-web-us-east-1b]"
)

func stopAWSHandover(w *world) {
	w.applyAsRival(frozenFleet("aws", frozenScaled+asZonal+twoAWSZones))
	w.stopApply(frozenFleet("aws", frozenWeb+awsPair+", layout: regional"), "PutScalingPolicy.*Enabled=false")
}

func atRest() recipe {
	const (
		old, web = "name: old, size: 1", "name: web, size: {min: 1, max: 4}"
		api      = "name: api, role: control-plane, size: 2"
		jobs     = "name: jobs, size: {min: 1, max: 2}, spot: {fallback: true}"
	)
	adopts := func(unit string) string { return "name: kept, size: 1, tags: {team: a}, adopt: [" + unit + "]" }
	fleets := func(layout, market string) string {
		return frozenFleet("gce", adopts("gce-old"), web+layout, api, jobs) + frozenFleet("aws", adopts("aws-old"), web+layout, api, jobs) +
			frozenFleet("gke", "name: kept, size: 1, adopt: [old]", web+market) + frozenFleet("eks", adopts("old-us-east-1a"), web+market)
	}
	return recipe{"at-rest", "Adopted units, second generations, control planes and the twins of spot fallback.", func(w *world) {
		w.applyAsRival(frozenFleet("gce", old) + frozenFleet("aws", old) + frozenFleet("gke", old) + frozenFleet("eks", old))
		w.apply(fleets("", ""))
		w.apply(fleets(asZonal, asSpot))
		// A plan with every action.
		edited := frozenFleet("aws", strings.Replace(adopts("aws-old"), "size: 1", "size: 2", 1), web, api+largerDisk, "name: new, size: 1")
		must(w.t, os.WriteFile(filepath.Join(w.dir, "edited.yaml"), []byte(edited), 0o600))
	}, []string{"gce-web-us-west1-b-g2", "aws-web-us-east-1a-g2", "gce-jobs-fallback", "aws-jobs-fallback", "gce-api-1-", "aws-api-1-"}, []string{
		"exit 0: plan --prune --detailed-exitcode", "exit 0: status",
		"exit 0: import gce --project demo-project --region us-west1 --unit gce-jobs", "exit 0: import aws --region us-east-1 --unit aws-jobs",
		"exit 0: import gke --project demo-project --location us-west1-b --cluster main --unit web-g2", "exit 0: import eks --region us-east-1 --cluster main --unit web-*",
		"exit 3: apply -f edited.yaml --prune --yes", "exit 0: scale gce/web 2", "exit 0: destroy --yes --allow-loss --group web",
	}}
}
