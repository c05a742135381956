package google

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// drover keeps its notes on a MIG in the names of named ports. A named port is the
// only field that it can change on a MIG without affecting the machines.
const (
	// RollNotePrefix starts the note that says drover has switched the updater on.
	RollNotePrefix     = "drover-roll-"
	handoverNotePrefix = "drover-handover-"
	// JoinNote is on a new MIG until it is in the backend services of its siblings.
	JoinNote = "drover-joins"
	// NotePort is the port number of every note. It is the port of the discard service.
	NotePort = 9
)

// IsNote reports whether a named port is one of drover's notes.
func IsNote(port *compute.NamedPort) bool {
	return strings.HasPrefix(port.Name, RollNotePrefix) || isHandoverNote(port) || IsJoinNote(port) ||
		slices.ContainsFunc([]LongNote{MarkNote, OriginalsNote, HoldNote, moveNote, requestNote}, func(n LongNote) bool { return n.holds(port) })
}

// IsJoinNote reports whether a named port starts with JoinNote.
func IsJoinNote(port *compute.NamedPort) bool { return strings.HasPrefix(port.Name, JoinNote) }

func isHandoverNote(port *compute.NamedPort) bool {
	return strings.HasPrefix(port.Name, handoverNotePrefix)
}

// NoteOn returns one of a MIG's notes, or "".
func NoteOn(mig *compute.InstanceGroupManager, kind cloud.NoteKind) string {
	if kind != cloud.OfHandover {
		return longNotes[kind].In(mig.NamedPorts)
	}
	if i := slices.IndexFunc(mig.NamedPorts, isHandoverNote); i >= 0 {
		return strings.TrimPrefix(mig.NamedPorts[i].Name, handoverNotePrefix)
	}
	return ""
}

var longNotes = map[cloud.NoteKind]LongNote{cloud.OfMove: moveNote, cloud.OfRequest: requestNote}

// SetNote writes a note among the named ports that mig had when it was read. An empty text removes the note.
func (s MIGs) SetNote(ctx context.Context, at cloud.Resource, mig *compute.InstanceGroupManager, kind cloud.NoteKind, text string) error {
	ports := slices.DeleteFunc(slices.Clone(mig.NamedPorts), isHandoverNote)
	if kind != cloud.OfHandover {
		ports = longNotes[kind].With(mig.NamedPorts, text)
	} else if text != "" {
		ports = append(ports, &compute.NamedPort{Name: handoverNotePrefix + text, Port: NotePort})
	}
	return s.SetNamedPorts(ctx, fmt.Sprintf("note the %s on %s", kind, at), at, mig.NamedPorts, ports)
}

// SetNamedPorts replaces the named ports of a MIG's instance group. It returns a Conflict if the live ports differ from read.
func (s MIGs) SetNamedPorts(ctx context.Context, what string, at cloud.Resource, read, ports []*compute.NamedPort) error {
	// The fingerprint that guards the ports is the instance group's, not the MIG's.
	group, err := Find(ctx, s.Pace, "instance-group/"+at.Name, InScope(at,
		s.API.InstanceGroups.Get(s.Project, at.Zone, at.Name),
		s.API.RegionInstanceGroups.Get(s.Project, s.Region, at.Name)))
	if err != nil {
		return err
	}
	if group == nil || !slices.Equal(DescribePorts(group.NamedPorts), DescribePorts(read)) {
		return Conflict(what, errors.New("its named ports are not as they were read"))
	}
	id, evenIfEmpty := uuid.NewString(), []string{"NamedPorts"}
	zonal := &compute.InstanceGroupsSetNamedPortsRequest{NamedPorts: ports, Fingerprint: group.Fingerprint, ForceSendFields: evenIfEmpty}
	regional := &compute.RegionInstanceGroupsSetNamedPortsRequest{NamedPorts: ports, Fingerprint: group.Fingerprint, ForceSendFields: evenIfEmpty}
	err = s.Mutate(ctx, what, InScope(at,
		s.API.InstanceGroups.SetNamedPorts(s.Project, at.Zone, at.Name, zonal).RequestId(id),
		s.API.RegionInstanceGroups.SetNamedPorts(s.Project, s.Region, at.Name, regional).RequestId(id)))
	if Status(err) == http.StatusPreconditionFailed {
		return Conflict(what, errors.Unwrap(err))
	}
	return err
}

// DescribePorts returns each port once, as NAME:PORT, in order.
func DescribePorts(ports []*compute.NamedPort) []string {
	texts := slicesx.Map(ports, func(port *compute.NamedPort) string { return fmt.Sprintf("%s:%d", port.Name, port.Port) })
	slices.Sort(texts)
	return slices.Compact(texts)
}
