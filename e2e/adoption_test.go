package e2e

import (
	"net/http"
	"strings"
	"testing"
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
				wantText(t, out, "no place for a mark")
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
