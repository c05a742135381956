package google

import (
	"reflect"

	"github.com/drover-project/drover/internal/cloud/doc"
)

// Decode fills a struct of the Go client, and lists its explicit zero values in ForceSendFields.
// Otherwise the client would drop them, and the server would apply its own defaults.
func Decode[T any](n *doc.Node) (*T, error) {
	value, err := doc.Decode[T](n)
	if err == nil {
		forceSend(reflect.ValueOf(value), n)
	}
	return value, err
}

func forceSend(v reflect.Value, n *doc.Node) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Slice:
		for i, item := range n.Items {
			forceSend(v.Index(i), item)
		}
	case reflect.Struct:
		forced := v.FieldByName("ForceSendFields")
		fields, names := doc.JSONFields(v.Type())
		for i, name := range names {
			child, field := n.Get(name), v.FieldByIndex(fields[i].Index)
			if child == nil || child.Kind == doc.Null {
				continue
			}
			if field.IsZero() && forced.IsValid() {
				forced.Set(reflect.Append(forced, reflect.ValueOf(fields[i].Name)))
			}
			forceSend(field, child)
		}
	}
}
