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

// stopsForMaintenance reports whether the template needs onHostMaintenance TERMINATE for its GPUs or machine types.
// A type after the first counts only when it is being added, so that no machine is replaced for a type that the group already had.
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

// scheduling returns the template's scheduling block.
// An adopted template keeps its own, unless the file asks for another kind of machine or the machines must stop for maintenance.
func (b builder) scheduling() *doc.Node {
	g := b.unit.Group
	model, preemptible, maintenance, action := "STANDARD", ptr.Deref(b.options.Preemptible), "MIGRATE", doc.Absent()
	if b.unit.Spot {
		// Compute refuses the termination action DELETE in a managed group.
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
		return live // the template already gives this kind of machine, so keep its spelling
	}
	provisioning := doc.Text(model)
	// Compute refuses STANDARD together with preemptible. An existing template that has both keeps them, so that it is not replaced.
	if hasBoth := live.Get("preemptible").True() && live.Get("provisioningModel").String() == model; preemptible && !b.unit.Spot && !hasBoth {
		provisioning = doc.Absent()
	}
	return doc.Obj(doc.Fields{
		"provisioningModel": provisioning, "preemptible": doc.Bool(preemptible), "automaticRestart": doc.Bool(!preemptible),
		"onHostMaintenance": doc.Text(maintenance), "instanceTerminationAction": action,
	})
}
