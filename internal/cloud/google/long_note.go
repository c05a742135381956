package google

import (
	"encoding/base32"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
)

// LongNote is text that is spread over the names of several named ports: PREFIX-0-…, PREFIX-1-….
type LongNote string

// The long notes.
const (
	// MarkNote holds the mark of a MIG that was adopted, whose description cannot be changed.
	MarkNote LongNote = "drover-mark-"
	// OriginalsNote holds a unit's doc.Originals.
	OriginalsNote LongNote = "drover-was-"
	// HoldNote says what drover has switched off on a MIG while it replaces machines by name.
	HoldNote    LongNote = "drover-hold-"
	moveNote    LongNote = "drover-move-"
	requestNote LongNote = "drover-ask-"
)

// noteChunk leaves room in a port's 63 characters for the prefix and a number of four digits.
const noteChunk = 46

// NameEncoding uses only characters that a port's name or a label's value may have.
var NameEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

func (n LongNote) holds(port *compute.NamedPort) bool { return strings.HasPrefix(port.Name, string(n)) }

// In returns the note's text, or "".
func (n LongNote) In(ports []*compute.NamedPort) string {
	chunks := map[string]string{}
	for _, port := range ports {
		if rest, has := strings.CutPrefix(port.Name, string(n)); has {
			index, chunk, _ := strings.Cut(rest, "-")
			chunks[index] = chunk
		}
	}
	var encoded strings.Builder
	for i := range len(chunks) {
		encoded.WriteString(chunks[strconv.Itoa(i)])
	}
	text, _ := NameEncoding.DecodeString(encoded.String()) // callers reject a damaged note when they parse it
	return string(text)
}

// With returns a copy of the ports in which the note has the given text. An empty text removes the note.
func (n LongNote) With(ports []*compute.NamedPort, text string) []*compute.NamedPort {
	ports = slices.DeleteFunc(slices.Clone(ports), n.holds)
	for i, chunk := range slices.Collect(slices.Chunk([]byte(NameEncoding.EncodeToString([]byte(text))), noteChunk)) {
		ports = append(ports, &compute.NamedPort{Name: string(n) + strconv.Itoa(i) + "-" + string(chunk), Port: NotePort})
	}
	return ports
}

// KindNote is the kind of the edits that write only notes on a unit.
const KindNote = "note"

// partForget is the edit that drops the stored originals of settings that have been restored.
const partForget = "forget"

// WithOriginals adds the edits that maintain a unit's stored originals. If there are other edits, it puts one before them that stores
// any new originals. If there are none, it returns an edit that drops the originals that are no longer needed, if any.
func WithOriginals(edits []cloud.Edit, unit cloud.Resource, stored string, originals *doc.Originals) []cloud.Edit {
	unit.Kind = KindNote
	switch note := (cloud.Edit{Action: cloud.Update, Resource: unit, Part: cloud.PartOriginals}); {
	case len(edits) == 0 && originals.Stored() != originals.Final():
		note.Part = partForget
		return []cloud.Edit{note}
	case len(edits) > 0 && stored != originals.Widened():
		return slices.Insert(edits, 0, note)
	}
	return edits
}

// OriginalsFor returns the text that an edit from WithOriginals must store.
func OriginalsFor(edit cloud.Edit, originals *doc.Originals) string {
	if edit.Part == partForget {
		return originals.Final()
	}
	return originals.Widened()
}
