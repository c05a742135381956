package importer

import (
	"reflect"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// piece is the smallest part of a group's settings that can be left out by itself.
type piece struct {
	path string
	// addTo adds the piece to the settings. It copies any map or slice that it changes, so shallow copies are unaffected.
	addTo func(*fleet.Settings)
}

// piecesOf splits settings into pieces, in the order in which the fleet file lists them.
func piecesOf(s fleet.Settings) []piece { return fieldPieces(reflect.ValueOf(s), nil, "") }

func fieldPieces(parent reflect.Value, index []int, prefix string) (pieces []piece) {
	for declared, value := range parent.Fields() {
		at, path := slices.Concat(index, declared.Index), prefix+declared.Tag.Get("json")
		add := func(path string, grown func(old reflect.Value) reflect.Value) {
			pieces = append(pieces, piece{path, func(s *fleet.Settings) {
				field := reflect.ValueOf(s).Elem().FieldByIndex(at)
				field.Set(grown(field))
			}})
		}
		switch typed := value.Interface().(type) {
		case fleet.Labels:
			for _, key := range typed.Keys() {
				add(path+"."+key, func(old reflect.Value) reflect.Value {
					return reflect.ValueOf(old.Interface().(fleet.Labels).With(key, typed[key]))
				})
			}
		case []fleet.Taint:
			for _, taint := range typed {
				add(path+"."+taint.Key, func(old reflect.Value) reflect.Value {
					return reflect.ValueOf(append(slices.Clip(old.Interface().([]fleet.Taint)), taint))
				})
			}
		case fleet.Raw:
			whole, _ := doc.Parse(typed) // nil if there is no patch
			for _, leaf := range leavesOf(whole) {
				add(path+"."+strings.Join(leaf, "."), func(old reflect.Value) reflect.Value {
					before, _ := doc.Parse(old.Bytes())
					patch := doc.Obj(nil)
					patch.Set(whole.Get(leaf...), leaf...)
					return reflect.ValueOf(fleet.Raw(doc.Patch(before, patch).JSON()))
				})
			}
		default:
			if value.Kind() == reflect.Struct {
				pieces = append(pieces, fieldPieces(value, at, strings.TrimSuffix(path, ".")+".")...)
			} else if !value.IsZero() {
				add(path, func(reflect.Value) reflect.Value { return value })
			}
		}
	}
	return pieces
}

// leavesOf returns the path of each leaf value in a patch. A list counts as one leaf.
func leavesOf(n *doc.Node) (paths [][]string) {
	for _, name := range n.Names() {
		inner := leavesOf(n.Fields[name])
		if len(inner) == 0 {
			inner = [][]string{nil}
		}
		for _, path := range inner {
			paths = append(paths, append([]string{name}, path...))
		}
	}
	return paths
}
