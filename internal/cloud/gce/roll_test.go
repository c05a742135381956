package gce_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	scaled = "size: {min: 2, max: 9}, autoscaler: {cpu: 0.5}, "
	tagged = "tags: {a: b}, "
)

func TestSurgeAndRemoveCountOnceWhenRepeated(t *testing.T) {
	for mig, group := range map[cloud.Resource]string{zonalMIG: zonal + "size: 4", regionalMIG: regional + "size: 4"} {
		inWorld(t, func(w *world) {
			w.apply(group)
			p, stale := w.unit(group, mig)
			old := stale.Members[:2]
			wantEqual(w, "provider id", old[0].ProviderID, "gce://demo/"+old[0].Zone+"/"+old[0].Name)
			order := cloud.Order{Have: stale, Machines: old}
			must(t, p.Surge(w.Context(), order))
			wantEqual(w, "a racing surge", cloud.KindOf(p.Surge(w.Context(), order)), cloud.Conflict)
			_, order.Have = w.unit(group, mig)
			must(t, p.Surge(w.Context(), order))

			settle()
			_, u := w.unit(group, mig)
			wantEqual(w, "target, surplus, running", [3]int{u.Target, u.Surplus, u.Running}, [3]int{4, 2, 6})
			for _, m := range old {
				wantEqual(w, m.Name+" has a replacement", slices.ContainsFunc(u.Members, func(replacement cloud.Machine) bool { return replacement.Replaces == m.Name }), true)
			}
			// No machine is outdated, so only its size tells a plan that the MIG has replacements.
			wantEqual(w, "machines lost", w.plan(group).MachineCounts().Lost, 0)

			must(t, p.Write(w.Context(), cloud.Job{Edit: cloud.Edit{Action: cloud.Resize, Resource: mig}, Have: u, Size: 5, Token: "0b1f4a0e-6f0c-4b56-9d55-5d1c1f6a7e11"}))
			for range 2 {
				must(t, p.Remove(w.Context(), order))
			}
			_, u = w.unit(group, mig)
			wantEqual(w, "target, surplus", [2]int{u.Target, u.Surplus}, [2]int{5, 0})
		})
	}
}

func TestTargetIgnoresASizeOlderThanTheListing(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = zonal + "size: 3"
		w.apply(group)
		p, u := w.unit(group, zonalMIG)
		for _, write := range []func(context.Context, cloud.Order) error{p.Surge, p.Remove} {
			stale := w.get(inB + "instanceGroupManagers/" + zonalMIG.Name)
			must(t, write(w.Context(), cloud.Order{Have: u, Machines: u.Members[:1]}))
			w.answer = func(r *http.Request) string {
				if strings.HasSuffix(r.URL.Path, "instanceGroupManagers/"+zonalMIG.Name) {
					return stale
				}
				return ""
			}
			_, now := w.unit(group, zonalMIG)
			wantEqual(w, "target", now.Target, 3)
			w.answer = nil
		}
	})
}

func TestNamesStayValidFromRollToRoll(t *testing.T) {
	inWorld(t, func(w *world) {
		group := "name: " + strings.Repeat("w", 40) + ", layout: per-zone, zones: [us-west1-b], size: 2, "
		w.apply(group)
		for _, tag := range []string{"a", "b", "c"} {
			before := w.running()
			w.apply(group + "tags: {a: " + tag + "}")
			wantEqual(w, "running, kept, lowest", [3]int{len(w.running()), w.survivors(before), w.lowest}, [3]int{2, 0, 2})
		}
	})
}

func TestRemoveLowersAMinimumThatIsInTheWay(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + scaled)
		p, u := w.unit(zonal+scaled, zonalMIG)
		must(t, p.Remove(w.Context(), cloud.Order{Have: u, Machines: u.Members[:1]}))
		settle()
		wantEqual(w, "running", len(w.running()), 1)
	})
}

func TestRecreateKeepsNamesAndSize(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = zonal + "size: 2, "
		w.apply(group)
		w.outdate(group + tagged)
		p, before := w.unit(group+tagged, zonalMIG)
		must(t, p.Recreate(w.Context(), cloud.Order{Have: before, Machines: before.Members[:1], Token: "a"}))
		settle()
		_, u := w.unit(group+tagged, zonalMIG)
		wantEqual(w, "it is another machine", u.Members[0].ID != before.Members[0].ID, true)
		wantEqual(w, "first", u.Members[0], cloud.Machine{Name: before.Members[0].Name, ID: u.Members[0].ID, Zone: u.Zone, ProviderID: before.Members[0].ProviderID, State: cloud.Healthy})
		wantEqual(w, "target, outdated", [2]int{u.Target, u.Outdated}, [2]int{2, 1})

		order := cloud.Order{Have: u, Machines: u.Members[1:], Token: "b"}
		must(t, p.Remove(w.Context(), order))
		wantEqual(w, "a machine that has gone", cloud.KindOf(p.Recreate(w.Context(), order)), cloud.Conflict)
	})
}

func TestReplacementFollowsWhatGoogleAllows(t *testing.T) {
	for name, c := range map[string]struct {
		group, patch, said string
		want               cloud.Replacement
	}{
		"fixed":          {group: "size: 2, ", want: cloud.BySurge},
		"autoscaler off": {group: "size: {min: 2, max: 3}, autoscaler: {mode: off}, ", want: cloud.BySurge},
		"flexible":       {group: "size: 2, machineTypes: [e2-small, e2-medium], ", want: cloud.BySurge},
		"autoscaled":     {group: scaled, want: cloud.ByUpdater, said: "takes 2 at a time"},
		"redistributed":  {group: "size: 2, gce: {shape: even, redistribute: true}, ", want: cloud.ByUpdater, said: "Google's updater"},
		"both":           {group: scaled + "machineTypes: [e2-small, e2-medium], ", want: cloud.BySuccessor},
		"proactive":      {group: "size: 2, ", patch: `{"updatePolicy": {"type": "PROACTIVE"}}`, want: cloud.NotByDrover},
		"stateful": {
			group: "size: 2, gce: {shape: even}, ", patch: `{"statefulPolicy": {"preservedState": {"disks": {"data": {"autoDelete": "NEVER"}}}}}`,
			want: cloud.ByRecreation, said: "is stateful",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				if w.apply(regional + c.group); c.patch != "" {
					w.api(http.MethodPatch, inRegion+"instanceGroupManagers/shop-web", c.patch)
				}
				p, u := w.unit(regional+c.group+tagged, regionalMIG)
				_, planner := w.open(regional + c.group + tagged)
				delta, err := p.Diff(&layout.Units(planner.Fleet, nil)[0], u)
				must(t, err)
				wantEqual(w, "replacement", delta.Replacement, c.want)
				wantEqual(w, "outdated", delta.Outdated, 2)
				w.wantText(strings.Join(delta.RollWarnings, "\n")+delta.RollPace, c.said)
			})
		})
	}
}

func TestAFullMIGThatMustSoakIsHandedOver(t *testing.T) {
	for size, want := range map[int]cloud.Replacement{999: cloud.BySurge, 1000: cloud.BySuccessor} {
		inWorld(t, func(w *world) {
			group := zonal + "size: {min: 2, max: 1000}, autoscaler: {cpu: 0.6}, rollout: {soak: 1m}, "
			w.apply(group)
			p, u := w.unit(group+tagged, zonalMIG)
			u.Target = size
			_, planner := w.open(group + tagged)
			delta, err := p.Diff(&layout.Units(planner.Fleet, nil)[0], u)
			must(t, err)
			wantEqual(w, "replacement", delta.Replacement, want)
		})
	}
}

func TestMachinesOfATypeThatLeftTheListAreReplaced(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(regional + "size: 2, machineTypes: [e2-small, e2-medium]")
		dry := []sim.Stockout{{Zone: "us-west1-b", MachineType: "e2-small"}, {Zone: "us-west1-c", MachineType: "e2-small"}}
		must(t, errors.Join(w.Stockout(w.Context(), dry[0]), w.Stockout(w.Context(), dry[1])))
		w.apply(regional + "size: 3, machineTypes: [e2-small, e2-medium]")
		before := w.running()
		const narrowed = regional + "size: 3, machineTypes: [e2-small, e2-micro]"
		w.outdate(narrowed)
		w.apply(narrowed)
		wantEqual(w, "running, kept", [2]int{len(w.running()), w.survivors(before)}, [2]int{3, 2})
	})
}

func (w *world) updatePolicy() string {
	mig := w.mig(inRegion, "shop-web")
	mig.UpdatePolicy.MaxSurge.Calculated = 0
	text, err := json.Marshal(compute.InstanceGroupManager{UpdatePolicy: mig.UpdatePolicy, NamedPorts: mig.NamedPorts})
	must(w.T, err)
	return string(text)
}

func TestAKilledUpdaterRollIsFinishedAndThePolicyPutBack(t *testing.T) {
	const ports = "gce: {namedPorts: [{name: http, port: 80}]}, "
	for _, group := range []string{regional + scaled + ports + "rollout: {maxSurge: 4}, ", regional + "size: 10, gce: {shape: even, redistribute: true}, "} {
		killedAtEveryWrite(t, func(w *world, interrupted func(string)) {
			if w.apply(group); len(w.running()) < 10 {
				w.grow("shop-web", 6)
			}
			surge := map[int]string{6: `{"fixed": 0}`, 10: `{"percent": 30, "fixed": null}`}[len(w.running())]
			w.api(http.MethodPatch, inRegion+"instanceGroupManagers/shop-web", `{"updatePolicy": {"minimalAction": "REFRESH", "maxSurge": `+surge+`}}`)
			policy, before := w.updatePolicy(), w.running()
			interrupted(group + tagged)
			w.apply(group + tagged)
			settle()
			wantEqual(w, "running, kept, lowest", [3]int{len(w.running()), w.survivors(before), min(w.lowest, len(before))}, [3]int{len(before), 0, len(before)})
			wantEqual(w, "policy", w.updatePolicy(), policy)
		})
	}
}

func TestDrivenShowsInTheListsAndIsNoRollOfTheOwners(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = regional + scaled
		w.apply(group)
		p, u := w.unit(group, regionalMIG)
		must(t, p.SetUpdater(w.Context(), u, &cloud.UpdaterLimits{Surge: 1, Unavailable: 1}))
		w.wantText(w.updatePolicy(), `"maxSurge":{"fixed":2}`, `"maxUnavailable":{}`, `"type":"PROACTIVE"`)
		snapshot, err := p.Read(w.Context(), cloud.ForPlan)
		must(t, err)
		wantEqual(w, "updater active", snapshot.Units[0].CloudUpdaterActive, true)
		for _, step := range w.plan(group + tagged).Steps() {
			if step.Action != cloud.Roll && step.Effect == cloud.Rolls {
				w.Errorf("%s is said to roll", step.Resource)
			}
		}
		// The next template does not reach the machines before its canary.
		before := w.running()
		w.options.NoRoll = true
		_, err = w.tryApply(group+tagged, 0)
		must(t, err)
		settle()
		wantEqual(w, "kept", w.survivors(before), 2)
	})
}

func TestRevertPutsBackTheRanksOfTheMachineTypes(t *testing.T) {
	inWorld(t, func(w *world) {
		const spot = regional + "size: 2, spot: true, machineTypes: [e2-small, e2-medium]"
		const onDemand = regional + "size: 2, machineTypes: [n2-standard-2, e2-small]"
		w.apply(spot)
		_, before := w.unit(spot, regionalMIG)
		w.outdate(onDemand)
		wantEqual(w, "ranks on demand", len(w.mig(inRegion, regionalMIG.Name).InstanceFlexibilityPolicy.InstanceSelections), 2)
		p, have := w.unit(onDemand, regionalMIG)
		must(t, p.Revert(w.Context(), have, before))
		wantEqual(w, "ranks on spot", len(w.mig(inRegion, regionalMIG.Name).InstanceFlexibilityPolicy.InstanceSelections), 1)
	})
}

func TestARollbackLeavesUntouchedMachines(t *testing.T) {
	for name, change := range map[string]string{
		"tags": tagged, "spot": "spot: true", "disks": "disk: {sizeGB: 30}, machineTypes: [n2-standard-2], gce: {localSSDs: 1, shielded: {secureBoot: true}, metadata: {a: b}}",
		"family": "image: projects/debian-cloud/global/images/family/debian-13",
	} {
		for _, adopted := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/", adopted), func(t *testing.T) {
				inWorld(t, func(w *world) {
					group := zonal + "size: 4, "
					if adopted {
						group += "adopt: [" + w.legacy("b", 4, "") + "], "
					}
					w.apply(group)
					before := w.running()
					// The file's family has moved on since it was pinned.
					w.api(http.MethodPost, "../debian-cloud/global/images", `{"name": "debian-12-v20990101", "family": "debian-12"}`)
					// Template, MIG, the canary, and its old machine.
					_, _ = w.tryApply(group+change, 4)
					settle()
					wantEqual(w, "kept by the canary", w.survivors(before), 3)
					w.apply(group)
					wantEqual(w, "running, kept, templates made", [3]int{len(w.running()), w.survivors(before), w.calls("instanceTemplates.insert")}, [3]int{4, 3, 0})
					wantEqual(w, "machines started", w.calls("createInstances"), 1)
				})
			})
		}
	}
}
