package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// HandoverNote is what a handover writes on its predecessors. It is stored in the
// cloud, so later releases must read it.
type HandoverNote struct {
	// Successors is a hash of the successors' names, so all runs that hand over to the same units write the same value.
	Successors string
	// Size is the unit's target before the handover removed its first machine, and 0 until then.
	Size int
	// Covered is the part of the unit's target that the successors' sizes include. What the unit has above it is growth.
	// It is nil in a note that does not say.
	Covered *int
}

const coveredPrefix = "-c"

// NoteOn returns a unit's note. It is zero if there is none, or no unit.
func NoteOn(u *cloud.Unit) HandoverNote {
	text, covered, _ := strings.Cut(ptr.Deref(u).HandoverNote, coveredPrefix)
	successors, size, _ := strings.Cut(text, "-")
	note := HandoverNote{Successors: successors}
	note.Size, _ = strconv.Atoi(size) // a note without a size has 0
	if machines, err := strconv.Atoi(covered); err == nil {
		note.Covered = &machines
	}
	return note
}

func (n HandoverNote) String() string {
	text := n.Successors
	if n.Size > 0 {
		text += "-" + strconv.Itoa(n.Size)
	}
	if n.Covered != nil {
		text += coveredPrefix + strconv.Itoa(*n.Covered)
	}
	return text
}

// Note returns the note that the handover begins with.
func (h *Handover) Note() HandoverNote { return noteFor(h.To) }

func noteFor(successors []*Unit) HandoverNote {
	names := slices.Sorted(slices.Values(slicesx.Map(successors, (*Unit).Name)))
	sum := sha256.Sum256([]byte(strings.Join(names, " ")))
	return HandoverNote{Successors: hex.EncodeToString(sum[:4])}
}
