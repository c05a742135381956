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

// Settings are some values in a live document. Each is overwritten on its own, and gets its original
// back when it leaves the file. An original may be that the value was absent.
type Settings struct {
	// Name tells their originals from others that are stored with them.
	Name string
	// IsWhole, if set, reports whether an object at a path is one value. A list always is.
	IsWhole func(path []string) bool
}

// Layer is what is to become of Settings.
type Layer struct {
	// Patch is a merge patch for the live document, and Whole one for a document that has none of the values yet.
	Patch, Whole *Node
	Differences  []Difference
}

// Lay lays wanted over live. Both may be nil.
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
			step, _ = url.PathUnescape(step) // key has escaped it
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

// KeepAll keeps the originals of settings that are left as they are for now.
func (s Settings) KeepAll(o *Originals) {
	for _, path := range s.Noted(o) {
		o.kept[s.key(path)] = o.stored[s.key(path)]
	}
}

// WasAbsent reports whether the file has brought the value at a path about.
func (s Settings) WasAbsent(o *Originals, path ...string) bool {
	return string(o.stored[s.key(path)]) == "null"
}

func (s Settings) key(path []string) string {
	return s.Name + "/" + strings.Join(slicesx.Map(path, url.PathEscape), "/")
}

// paths returns those that the file gives or gave.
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

// differences goes down to the values that differ.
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

// Defaults holds, by a field's name, the value that a cloud fills in where it has none.
type Defaults map[string]string

// Drop returns a copy in which the fields that are empty or have their default are null, at any depth.
// Compared so, what was sent equals what a cloud returns.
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

// Live is Drop for what a cloud has returned, which holds no null.
func (d Defaults) Live(n *Node) *Node { return d.Drop(n).withoutNulls() }
