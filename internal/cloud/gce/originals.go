package gce

import (
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// The settings of an adopted MIG and its autoscaler go back to their originals when their keys leave the file.
// origin.go does the same for the settings of its template.

// originalsOf returns the originals that are stored on the MIG. For a MIG that does not exist yet, it returns its first predecessor's.
func originalsOf(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) *doc.Originals {
	if have == nil && len(predecessors) > 0 {
		have = predecessors[0]
	}
	return doc.ParseOriginals(want.Group.Name, google.OriginalsNote.In(ptr.Deref(recordOf(have).mig).NamedPorts))
}

type healing struct {
	Check string
	Delay time.Duration
}

// asAdopted returns the settings with each value that the file has overwritten replaced by its original.
func (s migSettings) asAdopted(o *doc.Originals) migSettings {
	s.shape = doc.Original(o, "shape", s.shape)
	s.redistribute = doc.Original(o, "redistribute", s.redistribute)
	s.repairChangesZone = doc.Original(o, "repairChangesZone", s.repairChangesZone)
	s.machineTypes = doc.Original(o, "machineTypes", s.machineTypes)
	s.targetPools = doc.Original(o, "targetPools", s.targetPools)
	s.namedPorts = doc.Original(o, "namedPorts", s.namedPorts)
	h := doc.Original(o, "autoHealing", healing{s.healthCheck, s.healingDelay})
	s.healthCheck, s.healingDelay = h.Check, h.Delay
	return s
}

// keepOverwritten records in o each setting of s that wanted overwrites.
func (s migSettings) keepOverwritten(o *doc.Originals, wanted migSettings) {
	for _, change := range patchTo(&compute.InstanceGroupManager{}, s, wanted).changes {
		switch field := change.Field; field {
		case "shape":
			doc.Keep(o, field, s.shape)
		case "redistribute":
			doc.Keep(o, field, s.redistribute)
		case "repairChangesZone":
			doc.Keep(o, field, s.repairChangesZone)
		case "machineTypes":
			doc.Keep(o, field, s.machineTypes)
		case "targetPools":
			doc.Keep(o, field, s.targetPools)
		case "autoHealing":
			doc.Keep(o, field, healing{s.healthCheck, s.healingDelay})
		}
	}
	if s.describePorts() != wanted.describePorts() {
		doc.Keep(o, "namedPorts", s.namedPorts)
	}
}

// overridden lays the file over the policy of an adopted autoscaler.
func (p policy) overridden(o *doc.Originals, want *layout.Unit) policy {
	spec := ptr.Deref(want.Group.Autoscaler)
	var cooldown *time.Duration
	if spec.Cooldown != nil {
		cooldown = &spec.Cooldown.Duration
	}
	p.cpu = doc.Override(o, "autoscaler.cpu", ptr.NonZero(spec.CPU), p.cpu)
	p.cooldown = doc.Override(o, "autoscaler.cooldown", cooldown, p.cooldown)
	p.mode = doc.Override(o, "autoscaler.mode", ptr.NonZero(spec.Mode), p.mode)
	return p
}
