package gce_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/gce"
	"github.com/drover-project/drover/internal/slicesx"
)

// These tests meet what Google documents and the sandbox does not play, or what it might do instead.

const done = `{"status": "DONE"}`

func (w *world) replaceInReplies(oldNew ...string) {
	w.rewrite = func(_ *http.Request, reply *httptest.ResponseRecorder) {
		reply.Body = bytes.NewBufferString(strings.NewReplacer(oldNew...).Replace(reply.Body.String()))
	}
}

func (w *world) bodyOf(r *http.Request) string {
	body, err := io.ReadAll(r.Body)
	must(w.T, err)
	return strings.TrimSpace(string(body))
}

// flagStateful flags every MIG until its one per-instance configuration, which is on a second page, is deleted.
func (w *world) flagStateful(config string) (deleted *string) {
	deleted = new(string)
	w.replaceInReplies(`"hasStatefulConfig":false`, `"hasStatefulConfig":true`)
	w.answer = func(r *http.Request) string {
		switch method := path.Base(r.URL.Path); {
		case method == "listPerInstanceConfigs" && !r.URL.Query().Has("pageToken"):
			return `{"nextPageToken": "2"}`
		case method == "listPerInstanceConfigs":
			return `{"items": [` + config + `]}`
		case method == "deletePerInstanceConfigs":
			*deleted, w.rewrite = w.bodyOf(r), nil
			return done
		}
		return ""
	}
	return deleted
}

func TestNamesAloneDoNotKeepAMIGStateful(t *testing.T) {
	const even = regional + "size: 2, gce: {shape: even"
	for _, c := range []struct {
		before, after, name string
		dropped             bool
	}{
		{zonal + "size: 2", zonal + "size: 2, " + tagged, "shop-web-us-west1-b-0a1b2c3d4e", false},
		{zonal + "size: 2", zonal + scaled, "shop-web-us-west1-b-0a1b2c3d4e", true},
		{regional + scaled, regional + scaled + tagged, "shop-web-0a1b2c3d4e", true},
		{even + "}", even + ", redistribute: true}", "shop-web-xy234z", true},
		{regional + "size: 2", regional + scaled, "shop-web-1", false},
		{regional + "size: 2", regional + scaled, "db-master", false},
	} {
		inWorld(t, func(w *world) {
			w.apply(c.before)
			deleted := w.flagStateful(`{"name": "` + c.name + `", "preservedState": {}}`)
			w.apply(c.after)
			wantEqual(w, c.name+" is dropped for "+c.after, *deleted == `{"names":["`+c.name+`"]}`, c.dropped)
			wantEqual(w, "lowest, recreated", [2]int{w.lowest, w.calls("recreateInstances")}, [2]int{2, 0})
		})
	}
}

func TestAnAdoptedMIGKeepsEveryConfiguration(t *testing.T) {
	inWorld(t, func(w *world) {
		w.legacy("b", 2, "")
		deleted := w.flagStateful(`{"name": "old-b-master"}`)
		w.outdate(zonal + scaled + "adopt: [old-b]")
		wantEqual(w, "autoscalers added", w.calls("utoscalers.insert"), 1)
		wantEqual(w, "deleted", *deleted, "")
	})
}

func TestAConfigurationThatIsNotYetAppliedMakesAMIGStateful(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 2")
		deleted := w.flagStateful(`{"name": "db", "status": "UNAPPLIED", "preservedState": {"metadata": {"role": "primary"}}}`)
		_, err := w.tryPlan(zonal + scaled)
		w.wantText(fmt.Sprint(err), "is stateful, which rules out autoscaler")
		w.apply(zonal + "size: 2, " + tagged)
		wantEqual(w, "started by name", w.calls("createInstances"), 0)
		wantEqual(w, "deleted", *deleted, "")
	})
}

func TestATakenNameIsAConflictHoweverItIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 2")
		p, u := w.unit(zonal+"size: 2", zonalMIG)
		w.answer = func(r *http.Request) string {
			if path.Base(r.URL.Path) == "createInstances" {
				return `{"status": "DONE", "httpErrorStatusCode": 400, "error": {"errors": [{"code": "INVALID_FIELD_VALUE", "message": "No."}]}}`
			}
			return ""
		}
		refuse, order := w.answer, cloud.Order{Have: u, Machines: u.Members[:1]}
		wantEqual(w, "while the name is free", cloud.KindOf(p.Surge(w.Context(), order)), cloud.Invalid)
		w.answer = nil
		must(t, p.Surge(w.Context(), order))
		w.answer = refuse
		wantEqual(w, "once it is taken", cloud.KindOf(p.Surge(w.Context(), order)), cloud.Conflict)
	})
}

func TestShapeAnyRollsThoughRedistributionWasLeftOn(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = regional + "size: 2, gce: {shape: any}, "
		w.apply(group)
		must(t, w.Scale(w.Context(), "shop-web", 0))
		w.api(http.MethodPatch, inRegion+"instanceGroupManagers/shop-web", `{"updatePolicy": {"instanceRedistributionType": "PROACTIVE"}}`)
		w.apply(group)
		before := w.running()
		w.apply(group + tagged)
		wantEqual(w, "running, kept, lowest", [3]int{len(w.running()), w.survivors(before), w.lowest}, [3]int{2, 0, 2})
	})
}

// listAlso adds a machine to every listing.
func (w *world) listAlso(machine string, oldNew ...string) {
	w.replaceInReplies(append(oldNew, `"managedInstances":[`, `"managedInstances":[`+machine+`,`)...)
}

func TestStandbyMachinesAreLostWithTheirMIGAndNeverRolled(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 2")
		w.listAlso(`{"name": "cold", "instance": "zones/us-west1-b/instances/cold", "currentAction": "NONE", "instanceStatus": "TERMINATED",
			"targetStatus": "STOPPED", "version": {"instanceTemplate": "global/instanceTemplates/older"}}`, `"targetStoppedSize":0`, `"targetStoppedSize":1`)
		_, u := w.unit(zonal+"size: 2", zonalMIG)
		wantEqual(w, "members, outdated", [2]int{len(u.Members), u.Outdated}, [2]int{2, 0})
		wantEqual(w, "its template is in use", slices.Contains(u.MachinesUse, cloud.Resource{Kind: "template", Name: "older"}), true)
		wantEqual(w, "lost", w.lostByPruning(), 3)
	})
}

func (w *world) lostByPruning() int {
	w.options.Prune = true
	defer func() { w.options.Prune = false }()
	return w.plan("name: other, zones: [us-west1-b], size: 1").MachineCounts().Lost
}

func TestADeletionInMidRollCountsTheSurge(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = zonal + "size: 3, "
		w.apply(group)
		w.outdate(group + tagged)
		p, u := w.unit(group+tagged, zonalMIG)
		must(t, p.Surge(w.Context(), cloud.Order{Have: u, Machines: u.Members[:2]}))
		settle()
		wantEqual(w, "lost with replacements", w.lostByPruning(), 5)
	})
	inWorld(t, func(w *world) {
		w.apply(zonal + scaled)
		w.outdate(zonal + scaled + tagged)
		p, u := w.unit(zonal+scaled+tagged, zonalMIG)
		must(t, p.SetUpdater(w.Context(), u, &cloud.UpdaterLimits{Surge: 1}))
		wantEqual(w, "lost under the updater", w.lostByPruning(), 3)
	})
}

func TestASurgeThatIsTakenBackDuringAPlanIsNoLoss(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = zonal + "size: 2, " + tagged
		w.apply(zonal + "size: 2")
		w.outdate(group)
		p, u := w.unit(group, zonalMIG)
		must(t, p.Surge(w.Context(), cloud.Order{Have: u, Machines: u.Members[:1]}))
		settle()
		listsMIGs := func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "aggregated/instanceGroupManagers") }
		var earlier string
		w.rewrite = func(r *http.Request, reply *httptest.ResponseRecorder) {
			if listsMIGs(r) {
				earlier = reply.Body.String()
			}
		}
		p, u = w.unit(group, zonalMIG)
		must(t, p.Remove(w.Context(), cloud.Order{Have: u, Machines: slicesx.Filter(u.Members, func(m cloud.Machine) bool { return m.Replaces != "" })}))
		settle()
		w.answer = func(r *http.Request) string {
			if listsMIGs(r) {
				return earlier
			}
			return ""
		}
		figures := w.plan(group).MachineCounts()
		wantEqual(w, "now, lost", [2]int{figures.Now, figures.Lost}, [2]int{2, 0})
	})
}

func TestAQueuedMachineIsDeletedByNameInARequestOfItsOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 1")
		w.listAlso(`{"name": "queued", "currentAction": "CREATING"}`)
		p, u := w.unit(zonal+"size: 1", zonalMIG)
		var bodies []string
		w.answer = func(r *http.Request) string { bodies = append(bodies, w.bodyOf(r)); return done }
		must(t, p.Remove(w.Context(), cloud.Order{Have: u, Machines: u.Members}))
		wantEqual(w, "requests", len(bodies), 2)
		w.wantText(bodies[0], `"instances":["projects/demo/zones/us-west1-b/instances/shop-web-`)
		w.wantText(bodies[1], `"instances":["queued"]`)
	})
}

func TestAMIGThatNumbersItsMachinesGrowsByName(t *testing.T) {
	inWorld(t, func(w *world) {
		w.legacy("b", 0, "")
		w.api(http.MethodPost, inB+"instanceGroupManagers", `{"name": "db", "baseInstanceName": "db-###", "targetSize": 1, "instanceTemplate": "global/instanceTemplates/old-b"}`)
		_, planner := w.open(zonal + "size: {min: 1, max: 3}, adopt: [db]")
		watcher, err := gce.Watch(w.Context(), planner.Fleet, cloud.Options{Endpoint: root, Transport: w, Pace: cloud.CloudPace})
		must(t, err)
		seen, err := watcher.Look(w.Context(), cloud.WatchedUnit{Unit: &cloud.Unit{Resource: cloud.Resource{Kind: "mig", Name: "db", Zone: "us-west1-b"}}})
		must(t, err)
		wantEqual(w, "stem, machine", [2]string{seen.NamePrefix, seen.Members[0].Name}, [2]string{"db-", "db-001"})
		must(t, watcher.Resize(w.Context(), seen.Unit, 1))
		settle()
		wantEqual(w, "running", len(w.running()), 2)
	})
}

func TestADeletionThatIsUnderWayIsWaitedFor(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 1")
		p, u := w.unit(zonal+"size: 1", zonalMIG)
		reply, err := w.RoundTrip(httptest.NewRequest(http.MethodDelete, root+"/compute/v1/projects/demo/"+inB+"instanceGroupManagers/"+u.Name, nil))
		must(t, err)
		must(t, reply.Body.Close())
		job := cloud.Job{Edit: cloud.Edit{Action: cloud.Delete, Resource: zonalMIG}, Have: u, Token: "0b1f4a0e-6f0c-4b56-9d55-5d1c1f6a7e11"}
		wantEqual(w, "kind", cloud.KindOf(p.Write(w.Context(), job)), cloud.Busy)
	})
}

func TestMachinesThatCannotMigrateStopForMaintenance(t *testing.T) {
	for types, want := range map[string]string{
		"n2-standard-4": "MIGRATE", "h4d-standard-192": "TERMINATE", "ct6e-standard-4t": "TERMINATE", "n1-standard-4, g2-standard-4": "TERMINATE",
		"e2-small, g2-standard-4": "MIGRATE", "z3-highmem-44-highlssd": "MIGRATE", "z3-highmem-88-highlssd": "TERMINATE",
	} {
		inWorld(t, func(w *world) {
			w.apply(regional + "size: 1, machineTypes: [" + types + "]")
			w.wantText(w.get("global/instanceTemplates"), `"onHostMaintenance":"`+want+`"`)
		})
	}
}

func TestALaterMachineTypeChangesMaintenanceOnlyWhenItIsAdded(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = regional + "size: 1, machineTypes: [n1-standard-4, g2-standard-4"
		w.apply(group + "], gce: {raw: {scheduling: {onHostMaintenance: MIGRATE}}}")
		w.wantEmptyPlan(group + "]")
		w.apply(group + ", a2-highgpu-1g]")
		w.wantText(w.get("global/instanceTemplates"), `"onHostMaintenance":"TERMINATE"`)
	})
}

func TestAnAdoptedMIGThatStopsForMaintenanceKeepsItsScheduling(t *testing.T) {
	inWorld(t, func(w *world) {
		w.api(http.MethodPost, "global/instanceTemplates", `{"name": "tpu", "properties": {"machineType": "ct6e-standard-4t",
			"disks": [{"boot": true, "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/debian-12-v20260101"}}],
			"networkInterfaces": [{"subnetwork": "regions/us-west1/subnetworks/old"}],
			"scheduling": {"onHostMaintenance": "TERMINATE", "automaticRestart": false}}}`)
		w.api(http.MethodPost, inB+"instanceGroupManagers", `{"name": "tpu", "targetSize": 1, "instanceTemplate": "global/instanceTemplates/tpu"}`)
		w.wantEmptyPlan(zonal + "size: 1, adopt: [tpu], machineTypes: [ct6e-standard-4t], image: projects/debian-cloud/global/images/debian-12-v20260101, spot: false")
	})
}
