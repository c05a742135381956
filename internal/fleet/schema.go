package fleet

import (
	"reflect"
	"slices"

	"github.com/invopop/jsonschema"
)

// Schema returns the JSON Schema of one fleet document.
func Schema() *jsonschema.Schema {
	reflector := jsonschema.Reflector{
		Anonymous:                  true,
		ExpandedStruct:             true,
		RequiredFromJSONSchemaTags: true,
		Mapper:                     schemaOfLeaf,
		LookupComment: func(t reflect.Type, name string) string {
			if t.Kind() != reflect.Struct {
				return ""
			}
			declared, _ := t.FieldByName(name)
			return declared.Tag.Get("doc")
		},
	}
	schema := reflector.Reflect(&Fleet{})
	schema.Title = "drover fleet"
	schema.PatternProperties = map[string]*jsonschema.Schema{"^x-": jsonschema.TrueSchema}
	// Keys are required only in a document without extends, since a base file may supply any of them.
	whole := &jsonschema.Schema{Required: schema.Required}
	for _, platform := range Platforms {
		whole.OneOf = append(whole.OneOf, &jsonschema.Schema{Required: []string{string(platform)}})
	}
	schema.Required, schema.If, schema.Else = nil, &jsonschema.Schema{Required: []string{"extends"}}, whole
	for _, definition := range schema.Definitions {
		allowNull(definition)
	}
	for name, short := range map[string]*jsonschema.Schema{
		"Size":           {Type: "integer", Minimum: "0"},
		"Spot":           {Type: "boolean"},
		"BackendService": {Type: "string"},
		"Reference":      {Type: "string"},
		"Fallback":       {Type: "boolean"},
		"Taint":          {Type: "string", Pattern: "^[^:]+:[^:]+$"},
	} {
		schema.Definitions[name] = &jsonschema.Schema{OneOf: []*jsonschema.Schema{short, schema.Definitions[name]}}
	}
	return schema
}

// allowNull lets each optional key be null, which removes an inherited value.
func allowNull(object *jsonschema.Schema) {
	for pair := object.Properties.Oldest(); pair != nil; pair = pair.Next() {
		if value := pair.Value; !slices.Contains(object.Required, pair.Key) {
			pair.Value = &jsonschema.Schema{Description: value.Description, AnyOf: []*jsonschema.Schema{value, {Type: "null"}}}
			value.Description = ""
		}
	}
}

func schemaOfLeaf(t reflect.Type) *jsonschema.Schema {
	switch value := reflect.Zero(t).Interface().(type) {
	case Duration:
		return &jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+(ns|us|ms|s|m|h))+$`}
	case Amount:
		return &jsonschema.Schema{OneOf: []*jsonschema.Schema{{Type: "integer", Minimum: "0"}, {Type: "string", Pattern: `^[0-9]+%$`}}}
	case SubnetSet:
		id := &jsonschema.Schema{Type: "string"}
		set := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: &jsonschema.Schema{OneOf: []*jsonschema.Schema{id, {Type: "array", Items: id}}}}
		set.Properties.Set("tags", schemaOfLeaf(reflect.TypeFor[Labels]()))
		return set
	case Raw:
		return &jsonschema.Schema{Type: "object"}
	case Labels:
		scalars := []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}, {Type: "null"}}
		return &jsonschema.Schema{Type: "object", AdditionalProperties: &jsonschema.Schema{AnyOf: scalars}}
	case enum:
		schema := &jsonschema.Schema{Type: "string"}
		for _, choice := range value.choices() {
			schema.Enum = append(schema.Enum, choice)
		}
		return schema
	}
	return nil
}
