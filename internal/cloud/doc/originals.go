package doc

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Originals hold the values that a resource had before the file overwrote them, so that each can be restored when its key leaves the
// file. They are stored on the resource.
// drover stores Widened before the first write and Final after the last, so a run that is killed in between loses no original.
type Originals struct {
	// group is the group that these originals belong to. Originals that another group stored are ignored.
	group        string
	stored, kept map[string]json.RawMessage
}

type storedOriginals struct {
	Group  string                     `json:"group"`
	Values map[string]json.RawMessage `json:"values"`
}

// ParseOriginals reads what Widened or Final returned. Any other text, or another group's, gives no originals.
func ParseOriginals(group, text string) *Originals {
	o := &Originals{group: group, stored: map[string]json.RawMessage{}, kept: map[string]json.RawMessage{}}
	var stored storedOriginals
	if text != "" && json.Unmarshal([]byte(text), &stored) == nil && stored.Group == group {
		maps.Copy(o.stored, stored.Values)
	}
	return o
}

// Original returns the value that a setting had before the file first set it. If none is stored, that is the live value.
func Original[T any](o *Originals, path string, live T) T {
	var original T
	if stored, has := o.stored[path]; has && json.Unmarshal(stored, &original) == nil {
		return original
	}
	return live
}

// Keep records the original of a setting that the file overwrites.
func Keep[T any](o *Originals, path string, original T) { o.kept[path] = encode(original) }

// Override returns the value that a setting should have: given, or the original if given is nil.
// If given differs from the original, Override keeps the original.
func Override[T any](o *Originals, path string, given *T, live T) T {
	original := Original(o, path, live)
	if given == nil {
		return original
	}
	if !bytes.Equal(encode(*given), encode(original)) {
		Keep(o, path, original)
	}
	return *given
}

// Under returns the rest of each stored path that starts with the prefix, in order.
func (o *Originals) Under(prefix string) (rests []string) {
	for path := range o.stored {
		if rest, has := strings.CutPrefix(path, prefix); has {
			rests = append(rests, rest)
		}
	}
	slices.Sort(rests)
	return rests
}

// Stored returns the originals that were parsed, in the same encoding as Widened and Final.
func (o *Originals) Stored() string { return o.text(o.stored) }

// Widened returns the text of both the stored originals and those kept since, or "" if there are none.
func (o *Originals) Widened() string {
	both := maps.Clone(o.kept)
	maps.Copy(both, o.stored)
	return o.text(both)
}

// Final returns the text of the originals whose settings the file still overwrites, or "" if there are none.
func (o *Originals) Final() string { return o.text(o.kept) }

func (o *Originals) text(values map[string]json.RawMessage) string {
	if len(values) == 0 {
		return ""
	}
	return string(encode(storedOriginals{Group: o.group, Values: values}))
}

func encode[T any](value T) []byte {
	data, _ := json.Marshal(value) // settings are plain data
	return data
}
