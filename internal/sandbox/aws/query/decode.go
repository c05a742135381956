package query

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Decode fills a struct from a tree. A field that the tree lacks keeps its zero value. A field of type *Tree receives its
// subtree undecoded.
func Decode[T any](t *Tree) (T, error) {
	var value T
	err := decode(t, reflect.ValueOf(&value).Elem(), "")
	return value, err
}

func decode(t *Tree, into reflect.Value, name string) error {
	if t == nil {
		return nil
	}
	if into.Type() == reflect.TypeFor[*Tree]() {
		into.Set(reflect.ValueOf(t))
		return nil
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decode(t, into.Elem(), name)
	case reflect.Struct:
		return decodeStruct(t, into)
	case reflect.Slice:
		return decodeList(t, into, name)
	case reflect.String:
		into.SetString(t.Value)
	case reflect.Int:
		n, err := strconv.ParseInt(t.Value, 10, 32)
		if err != nil {
			return fmt.Errorf("the value %q of %s is not an integer", t.Value, name)
		}
		into.SetInt(n)
	case reflect.Float64:
		f, err := strconv.ParseFloat(t.Value, 64)
		if err != nil {
			return fmt.Errorf("the value %q of %s is not a number", t.Value, name)
		}
		into.SetFloat(f)
	case reflect.Bool:
		b, err := strconv.ParseBool(t.Value)
		if err != nil {
			return fmt.Errorf("the value %q of %s is not a boolean", t.Value, name)
		}
		into.SetBool(b)
	default:
		panic("query: cannot decode into " + into.Type().String())
	}
	return nil
}

func decodeStruct(t *Tree, into reflect.Value) error {
	for i := range into.NumField() {
		field := into.Type().Field(i)
		name, part := wireName(field), t
		if !field.Anonymous {
			part = t.Field(name)
		}
		if err := decode(part, into.Field(i), name); err != nil {
			return err
		}
	}
	return nil
}

// decodeList takes Auto Scaling's "Name.member.1" as well as EC2's "Name.1".
func decodeList(t *Tree, into reflect.Value, name string) error {
	if members := t.Field("member"); members != nil {
		t = members
	}
	if t.Value != "" || len(t.Fields) > 0 && !t.IsList() {
		return fmt.Errorf("the value of %s is not a list", name)
	}
	items := t.Items()
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decode(item, into.Index(i), name); err != nil {
			return err
		}
	}
	return nil
}

func wireName(field reflect.StructField) string {
	if name := field.Tag.Get("query"); name != "" {
		return name
	}
	return strings.ReplaceAll(field.Name, "ID", "Id")
}
