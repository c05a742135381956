package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud/doc"
)

func TestAnAdoptedGroupCanBecomeWhollyDrovers(t *testing.T) {
	t.Parallel()
	for _, j := range journeys {
		t.Run(j.platform, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, quick)
			j.foreign.make(w)
			machines := w.machines("old")
			file := w.importLive(append(strings.Fields(j.foreign.flags), "--name", "shop")...).File
			before := j.settings(w)
			out := w.apply(file, "--mark-adopted").stdout.String()
			if j.platform == "gke" {
				wantText(t, out, "replace the nodes to mark")
				return
			}

			file = strings.Replace(file, "    adopt: [old]\n", "", 1)
			w.write(file)
			w.wantEmptyPlan()
			w.wantMachines("old", len(machines), machines)
			after := j.settings(w)
			for _, path := range changedPaths(before, after) {
				if !strings.HasPrefix(path, "mig.namedPorts.") {
					t.Errorf("%s was %q, and is %q", path, before[path], after[path])
				}
			}

			w.write(file[:strings.Index(file, "groups:")] + "groups: []\n")
			w.run(3, "apply", "--yes", "--prune", "--no-drain")
			w.run(0, "apply", "--yes", "--prune", "--no-drain", "--allow-loss")
			if left := w.units("old"); len(left) > 0 {
				t.Errorf("--prune left %v", left)
			}
		})
	}
}

func (w *world) makeMIG(scope, name string) {
	if len(w.units("")) == 0 {
		w.callAPI(http.MethodPost, demoCompute+"/global/instanceTemplates", `{"name": "theirs", "properties": {"machineType": "e2-small",
			"disks": [{"boot": true, "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"}}], "networkInterfaces": [{}]}}`)
	}
	w.callAPI(http.MethodPost, demoCompute+scope+"/instanceGroupManagers",
		`{"name": "`+name+`", "baseInstanceName": "vm", "targetSize": 2, "instanceTemplate": "global/instanceTemplates/theirs"}`)
}

func adoptingMIGs(zones, names string) string {
	return "apiVersion: drover/v1\nkind: Fleet\nname: shop\ngce: {project: demo, region: us-west1}\n" +
		"groups: [{name: web, layout: per-zone, sizePerZone: 2, zones: [" + zones + "], adopt: [" + names + "]}]\n"
}

func TestAnAmbiguousNameInAdoptIsAnError(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.makeMIG("/zones/us-west1-b", "web")
	w.makeMIG("/regions/us-west1", "web")
	machines := w.machines("web")
	w.tap.take()
	w.write(adoptingMIGs("us-west1-b", "web"))
	for _, command := range []string{"apply", "destroy"} {
		wantText(t, w.run(1, command, "--yes", "--allow-loss").stderr.String(), "us-west1-b/web", "us-west1/web")
	}
	w.wantNoWrites()

	w.write(adoptingMIGs("us-west1-b", "us-west1-b/web"))
	w.wantEmptyPlan()
	w.wantMachines("web", 4, machines)
}

func TestAZoneLeavesAnAdoptedGroupAsALoss(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.makeMIG("/zones/us-west1-b", "web-b")
	w.makeMIG("/zones/us-west1-c", "web-c")
	kept := w.machines("web-b")
	w.write(adoptingMIGs("us-west1-b", "web-b, web-c"))
	w.run(3, "apply", "--yes")
	w.run(0, "apply", "--yes", "--max-loss", "2")
	w.wantMachines("web", 2, kept)
	w.wantEmptyPlan()
}

// withoutAdopt takes the list out of a file that is in flow style.
func withoutAdopt(file string) string {
	return regexp.MustCompile(`adopt: \[.*?\],?`).ReplaceAllString(file, "")
}

func TestARenamedGroupCanBeMarkedAgainAndAgain(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gce", "aws", "eks"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s := newWorld(t, quick), subjectNamed(name)
			s.header = strings.Replace(s.header, "{{drover.labels}}", "join", 1) // a label names the group, so its machines would be replaced
			w.apply(s.fleet(group("web", 1, 2)))
			machines := w.machines("web")
			for _, renamed := range []string{"www", "front"} {
				file := s.fleet(group(renamed, 1, 2, w.adopt("web")))
				w.apply(file, "--mark-adopted")
				w.write(withoutAdopt(file))
				w.wantEmptyPlan("--prune")
				w.wantMachines("web", 2, machines)
			}
		})
	}
}

func TestTheTemplateThatKeysGoBackToIsNotSwept(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"gce": "gce: {networkTags: [%s]}", "aws": "aws: {keyPair: %s}"} {
		w, s := newWorld(t, quick), subjectNamed(name)
		w.apply(s.fleet(group("web", 1, 2, fmt.Sprintf(key, "first"))))
		adopt := w.adopt("web")
		w.apply(s.fleet(group("www", 1, 2, adopt, fmt.Sprintf(key, "second"))), "--no-drain")
		wantText(t, w.apply(s.fleet(group("www", 1, 2, adopt)), "--no-drain").stdout.String(), "second → first")
	}
}

func TestANamesakeInAnotherZoneIsNeverTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.makeMIG("/zones/us-west1-b", "web-b")
	w.makeMIG("/zones/us-west1-a", "web-c")
	machines := w.machines("web")
	w.write(adoptingMIGs("us-west1-b", "web-b, web-c"))
	wantText(t, w.run(1, "apply", "--yes", "--allow-loss").stderr.String(), "us-west1-a/web-c")
	w.wantMachines("web", 4, machines)
	w.run(0, "destroy", "--yes", "--allow-loss")
	w.wantMachines("web", 2, w.machines("web-c"))
}

func TestAMarkedUnitWhoseTemplateIsGoneKeepsItsScript(t *testing.T) {
	t.Parallel()
	j, w := journeys[0], newWorld(t, quick)
	j.foreign.make(w)
	w.apply(j.file(true, ""), "--mark-adopted")
	next := w.callAPI(http.MethodGet, demoCompute+"/global/instanceTemplates/old", "")
	next.Set(doc.Text("next"), "name")
	w.callAPI(http.MethodPost, demoCompute+"/global/instanceTemplates", string(next.JSON()))
	w.callAPI(http.MethodPost, demoCompute+"/regions/us-west1/instanceGroupManagers/old/setInstanceTemplate", `{"instanceTemplate": "global/instanceTemplates/next"}`)
	w.callAPI(http.MethodDelete, demoCompute+"/global/instanceTemplates/old", "")
	wantText(t, w.apply(j.file(true, "disk: {sizeGB: 50}"), "--no-drain").stdout.String(), "its previous template no longer exists")
	if got := j.settings(w)["vm.metadata.items.startup-script.value"]; !strings.Contains(got, secret) {
		t.Errorf("its script is %q", got)
	}
}

func TestAnAdoptedASGFollowsTheLatestVersionAgain(t *testing.T) {
	t.Parallel()
	j, w := journeys[2], newWorld(t, quick)
	foreignASG("LaunchTemplate.LaunchTemplateName=old LaunchTemplate.Version=$Latest").make(w)
	for _, fields := range []string{"aws: {keyPair: ours}", ""} {
		w.apply(j.file(true, fields), "--no-drain")
	}
	if got := w.stateOfASG("old").Get("follows").String(); got != "$Latest" {
		t.Errorf("it follows %s", got)
	}

	// No write has recorded the file's bounds, and a schedule has the same max as the group.
	w.callAWS("DeleteTags", "Tags.member.1.ResourceId=old Tags.member.1.ResourceType=auto-scaling-group Tags.member.1.Key=drover/claims")
	w.callAWS("PutScheduledUpdateGroupAction", "AutoScalingGroupName=old ScheduledActionName=day Recurrence=@daily MaxSize=8")
	wantText(t, w.apply(j.file(true, "size: {min: 1, max: 12}")).stdout.String(), "max: 8 → 12")
}
