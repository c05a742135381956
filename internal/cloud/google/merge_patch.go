package google

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/drover-project/drover/internal/cloud/doc"
)

// AddPatch adds a merge patch to a request's body. It also fills in ForceSendFields and NullFields, without which
// the client sends no zero and no null. The patch must have been through doc.Conform.
func AddPatch[T any](body *T, patch *doc.Node) { addPatch(reflect.ValueOf(body).Elem(), patch) }

func addPatch(v reflect.Value, patch *doc.Node) {
	list := func(name, field string) {
		target := v.FieldByName(name)
		target.Set(reflect.ValueOf(append(slices.Clip(target.Interface().([]string)), field)))
	}
	fields, names := doc.JSONFields(v.Type())
	for _, name := range patch.Names() {
		at := slices.Index(names, name)
		if at < 0 {
			continue // a stored original of a field that only a newer drover knows
		}
		field, value := fields[at], patch.Fields[name]
		switch target := v.FieldByIndex(field.Index); {
		case value.Kind == doc.Null:
			target.SetZero()
			list("NullFields", field.Name)
		case value.Kind == doc.Object && target.Kind() == reflect.Pointer:
			// The body may share this struct with the result of a read, so patch a copy.
			own := reflect.New(field.Type.Elem())
			if !target.IsNil() {
				own.Elem().Set(target.Elem())
			}
			addPatch(own.Elem(), value)
			target.Set(own)
		case target.Kind() == reflect.Map:
			for _, key := range addEntries(target, value) {
				list("NullFields", field.Name+"."+key)
			}
			list("ForceSendFields", field.Name)
		default:
			fresh := reflect.New(v.Type())
			_ = json.Unmarshal(doc.Obj(doc.Fields{name: value}).JSON(), fresh.Interface()) // Conform checked the type
			target.Set(fresh.Elem().FieldByIndex(field.Index))
			list("ForceSendFields", field.Name)
		}
	}
}

// addEntries replaces a map with a patched copy, and returns the keys that the patch removes.
func addEntries(target reflect.Value, patch *doc.Node) (removed []string) {
	own := reflect.MakeMap(target.Type())
	for key, value := range target.Seq2() {
		own.SetMapIndex(key, value)
	}
	for _, name := range patch.Names() {
		key, entry := reflect.ValueOf(name), reflect.New(target.Type().Elem()).Elem()
		switch value := patch.Fields[name]; {
		case value.Kind == doc.Null:
			entry, removed = reflect.Value{}, append(removed, name)
		case entry.Kind() == reflect.Struct:
			addPatch(entry, value)
		default:
			entry.SetString(value.Text)
		}
		own.SetMapIndex(key, entry)
	}
	target.Set(own)
	return removed
}
