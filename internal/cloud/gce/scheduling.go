package gce

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/ptr"
)

// cannotMigrate matches machine types with GPUs or TPUs built in, with RDMA, with
// the largest local disks, and bare metal.
var cannotMigrate = regexp.MustCompile(`^(a[2-9]x?|g[2-9]|ct\d[a-z]*|h4d)-|^z3-highmem-(88-highlssd|176)|-metal$`)

// mustMigrate reports whether on-demand machines of a type refuse to stop for maintenance.
func mustMigrate(machineType string) bool {
	return (strings.HasPrefix(machineType, "e2-") || strings.HasPrefix(machineType, "z3-")) && !cannotMigrate.MatchString(machineType)
}

// stopsForMaintenance reports whether the template has to say so. A MIG's later machine types count
// only when they are added, so that no machine is replaced for a type that the group has had all along.
func (b builder) stopsForMaintenance() bool {
	if b.options.GPUs != nil || cannotMigrate.MatchString(b.machineType().String()) {
		return true
	}
	types := b.unit.Group.MachineTypes
	migrates := b.live.Get("scheduling", "onHostMaintenance").String() == "MIGRATE"
	return b.defaults && !slices.ContainsFunc(types, mustMigrate) && slices.ContainsFunc(types, func(machineType string) bool {
		return cannotMigrate.MatchString(machineType) && (!migrates || !slices.Contains(b.liveTypes, machineType))
	})
}

func (b builder) scheduling() *doc.Node {
	g := b.unit.Group
	model, preemptible, maintenance, action := "STANDARD", ptr.Deref(b.options.Preemptible), "MIGRATE", doc.Absent()
	if b.unit.Spot {
		// DELETE is refused in a managed group.
		model, preemptible, action = "SPOT", true, doc.Text("STOP")
	}
	pinned := b.stopsForMaintenance()
	if preemptible || pinned {
		maintenance = "TERMINATE"
	}
	if !b.defaults && g.Spot == nil && b.options.Preemptible == nil {
		if !pinned {
			return nil
		}
		return doc.Obj(doc.Fields{"onHostMaintenance": doc.Text(maintenance)})
	}
	live := b.live.Get("scheduling")
	liveSpot := live.Get("provisioningModel").String() == "SPOT"
	fits := !pinned || live.Get("onHostMaintenance").String() == maintenance
	if !b.defaults && fits && liveSpot == b.unit.Spot && (liveSpot || live.Get("preemptible") != nil) == preemptible {
		return live // it is already the kind asked for, however it was spelt
	}
	provisioning := doc.Text(model)
	// Compute refuses STANDARD beside preemptible. A template that has both is not replaced for that.
	if hasBoth := live.Get("preemptible").True() && live.Get("provisioningModel").String() == model; preemptible && !b.unit.Spot && !hasBoth {
		provisioning = doc.Absent()
	}
	return doc.Obj(doc.Fields{
		"provisioningModel": provisioning, "preemptible": doc.Bool(preemptible), "automaticRestart": doc.Bool(!preemptible),
		"onHostMaintenance": doc.Text(maintenance), "instanceTerminationAction": action,
	})
}
