package google

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/drover-project/drover/internal/cloud/doc"
)

// AddPatch adds a merge patch to a request's body. The client's types send a zero or a null only for
// the fields that their ForceSendFields and NullFields name. The patch has been through doc.Conform.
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
			continue // an original that a newer client has noted
		}
		field, value := fields[at], patch.Fields[name]
		switch target := v.FieldByIndex(field.Index); {
		case value.Kind == doc.Null:
			target.SetZero()
			list("NullFields", field.Name)
		case value.Kind == doc.Object && target.Kind() == reflect.Pointer:
			// The body may share what it points at with a read.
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
			_ = json.Unmarshal(doc.Obj(doc.Fields{name: value}).JSON(), fresh.Interface()) // it conforms
			target.Set(fresh.Elem().FieldByIndex(field.Index))
			list("ForceSendFields", field.Name)
		}
	}
}

// addEntries patches a copy of a map, and returns the keys that are to go.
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
