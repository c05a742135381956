package google

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
)

// drover keeps its notes on a MIG in the names of named ports. A named port is the
// only field that it can change on a MIG without affecting the machines.
const (
	// RollNotePrefix starts the note that says drover has switched the updater on.
	RollNotePrefix     = "drover-roll-"
	handoverNotePrefix = "drover-handover-"
	// JoinNote is on a new MIG until it is in the backend services of its siblings.
	JoinNote = "drover-joins"
	// NotePort is that of the discard service.
	NotePort = 9
)

// IsNote reports whether a named port is one of drover's notes.
func IsNote(port *compute.NamedPort) bool {
	return strings.HasPrefix(port.Name, RollNotePrefix) || isHandoverNote(port) || IsJoinNote(port)
}

// IsJoinNote reports whether a named port starts with JoinNote.
func IsJoinNote(port *compute.NamedPort) bool { return strings.HasPrefix(port.Name, JoinNote) }

func isHandoverNote(port *compute.NamedPort) bool {
	return strings.HasPrefix(port.Name, handoverNotePrefix)
}

// HandoverNote returns a MIG's cloud.Unit.HandoverNote.
func HandoverNote(mig *compute.InstanceGroupManager) string {
	if i := slices.IndexFunc(mig.NamedPorts, isHandoverNote); i >= 0 {
		return strings.TrimPrefix(mig.NamedPorts[i].Name, handoverNotePrefix)
	}
	return ""
}

// SetHandoverNote writes the note beside the ports that were read, or with "" removes it.
func (s MIGs) SetHandoverNote(ctx context.Context, at cloud.Resource, mig *compute.InstanceGroupManager, note string) error {
	ports := slices.DeleteFunc(slices.Clone(mig.NamedPorts), isHandoverNote)
	if note != "" {
		ports = append(ports, &compute.NamedPort{Name: handoverNotePrefix + note, Port: NotePort})
	}
	return s.SetNamedPorts(ctx, "note the handover on "+at.String(), at, ports, uuid.NewString())
}

// SetNamedPorts replaces the named ports of a MIG's instance group.
func (s MIGs) SetNamedPorts(ctx context.Context, what string, at cloud.Resource, ports []*compute.NamedPort, id string) error {
	evenIfEmpty := []string{"NamedPorts"}
	zonal := &compute.InstanceGroupsSetNamedPortsRequest{NamedPorts: ports, ForceSendFields: evenIfEmpty}
	regional := &compute.RegionInstanceGroupsSetNamedPortsRequest{NamedPorts: ports, ForceSendFields: evenIfEmpty}
	return s.Mutate(ctx, what, InScope(at,
		s.API.InstanceGroups.SetNamedPorts(s.Project, at.Zone, at.Name, zonal).RequestId(id),
		s.API.RegionInstanceGroups.SetNamedPorts(s.Project, s.Region, at.Name, regional).RequestId(id)))
}
