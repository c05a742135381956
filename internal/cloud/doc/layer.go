package doc

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/slicesx"
)

// Settings are a set of values in a live document that the file may overwrite one by one.
// Each value gets its original back when it leaves the file. The original may be that the value was absent.
type Settings struct {
	// Name is the prefix that separates these settings' originals from others in the same Originals.
	Name string
	// IsWhole, if set, reports whether the object at a path is treated as a single value. A list always is.
	IsWhole func(path []string) bool
}

// Layer holds the changes that Lay has computed.
type Layer struct {
	// Patch is a merge patch for the live document. Whole is a merge patch for a new document, which has none of the values yet.
	Patch, Whole *Node
	Differences  []Difference
}

// Lay computes the changes that apply wanted to live, and restore the settings that wanted no longer gives.
// It records in o the originals that must be kept. live and wanted may be nil.
func (s Settings) Lay(o *Originals, live, wanted *Node) Layer {
	layer := Layer{Patch: Obj(nil), Whole: Obj(nil)}
	from, to := Obj(nil), Obj(nil)
	for _, path := range s.paths(o, wanted) {
		var given *json.RawMessage
		if value := wanted.Get(path...); value != nil {
			given = new(json.RawMessage(value.Clone().withoutNulls().JSON()))
		}
		before := live.Get(path...)
		after, _ := Parse(Override(o, s.key(path), given, before.JSON())) // all three are JSON
		layer.Whole.Set(after.Clone(), path...)
		if !bytes.Equal(before.JSON(), after.JSON()) {
			layer.Patch.Set(patchBetween(before, after), path...)
			from.Set(before, path...)
			to.Set(after.Clone().withoutNulls(), path...)
		}
	}
	layer.Differences = differences("", from, to)
	return layer
}

// Noted returns the paths that have an original.
func (s Settings) Noted(o *Originals) (paths [][]string) {
	for _, key := range o.Under(s.Name + "/") {
		paths = append(paths, slicesx.Map(strings.Split(key, "/"), func(step string) string {
			step, _ = url.PathUnescape(step) // key escaped it, so this cannot fail
			return step
		}))
	}
	return paths
}

// IsNoted reports whether a path has an original.
func (s Settings) IsNoted(o *Originals, path ...string) bool {
	_, noted := o.stored[s.key(path)]
	return noted
}

// KeepAll keeps every stored original of these settings. Call it instead of Lay when the settings are left untouched for now.
func (s Settings) KeepAll(o *Originals) {
	for _, path := range s.Noted(o) {
		o.kept[s.key(path)] = o.stored[s.key(path)]
	}
}

// WasAbsent reports whether the value at a path was absent until the file set it.
func (s Settings) WasAbsent(o *Originals, path ...string) bool {
	return string(o.stored[s.key(path)]) == "null"
}

func (s Settings) key(path []string) string {
	return s.Name + "/" + strings.Join(slicesx.Map(path, url.PathEscape), "/")
}

// paths returns the paths that the file sets now, and those that have a stored original.
func (s Settings) paths(o *Originals, wanted *Node) [][]string {
	byKey := map[string][]string{}
	var walk func(n *Node, path []string)
	walk = func(n *Node, path []string) {
		if len(path) > 0 && (n.Kind != Object || s.IsWhole != nil && s.IsWhole(path)) {
			byKey[s.key(path)] = path
			return
		}
		for _, name := range n.Names() {
			walk(n.Fields[name], append(slices.Clip(path), name))
		}
	}
	walk(wanted, nil)
	for _, path := range s.Noted(o) {
		byKey[s.key(path)] = path
	}
	return slicesx.Map(slices.Sorted(maps.Keys(byKey)), func(key string) []string { return byKey[key] })
}

// patchBetween returns all of to, with a null for each field that only from has.
func patchBetween(from, to *Node) *Node {
	if from == nil || from.Kind != Object || to.Kind != Object {
		return to
	}
	patch := Obj(nil)
	for name := range from.Fields {
		patch.Fields[name] = Absent()
	}
	for name, value := range to.Fields {
		patch.Fields[name] = patchBetween(from.Fields[name], value)
	}
	return patch
}

// differences walks both documents and returns the values that differ.
func differences(path string, from, to *Node) (all []Difference) {
	isBranch := func(n *Node) bool { return n == nil || !n.isValue() }
	if !isBranch(from) || !isBranch(to) {
		if from.String() == to.String() && (from == nil) == (to == nil) {
			return nil
		}
		return []Difference{{Path: path, From: from.String(), To: to.String()}}
	}
	for _, name := range slicesx.SortedSet(slices.Concat(from.Names(), to.Names())) {
		all = append(all, differences(join(path, name), from.Get(name), to.Get(name))...)
	}
	for i := range max(len(from.Elements()), len(to.Elements())) {
		index := strconv.Itoa(i)
		all = append(all, differences(path+"["+index+"]", from.Get(index), to.Get(index))...)
	}
	return all
}

// Float returns a number, or nil for 0.
func Float(n float64) *Node {
	if n == 0 {
		return nil
	}
	return &Node{Kind: Literal, Text: strconv.FormatFloat(n, 'f', -1, 64)}
}

// Defaults maps a field's name to the value that a cloud fills in when the field is unset.
type Defaults map[string]string

// Drop returns a copy in which every field that is empty or has its default is null, at any depth.
// In this form, what drover sent compares equal to what the cloud returns.
func (d Defaults) Drop(n *Node) *Node {
	n = n.Clone()
	var drop func(n *Node)
	drop = func(n *Node) {
		for name, field := range n.Fields {
			if drop(field); field.Kind != Object && field.isValue() && (field.String() == "" || field.String() == d[name]) {
				n.Fields[name] = Absent()
			}
		}
		for _, item := range n.Items {
			drop(item)
		}
	}
	if n != nil {
		drop(n)
	}
	return n
}

// Live is Drop for a document that a cloud returned. It removes those fields instead of making them null.
func (d Defaults) Live(n *Node) *Node { return d.Drop(n).withoutNulls() }
