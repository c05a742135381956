package fleet

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	encoded, err := json.Marshal(Schema())
	check(err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
	check(err)
	compiler := jsonschema.NewCompiler()
	check(compiler.AddResource("fleet.json", document))
	schema, err := compiler.Compile("fleet.json")
	check(err)

	texts := []string{clean, web + "sise: 1", web + "layout: zonal", web + "autoscaler: {cpu: 60}", web + "spot: {fallback: true}",
		web + "rollout: {timeout: 45}", web + "disk: {iops: -1}", strings.Replace(web, "size: 2", "size: {min: 1}", 1),
		strings.Replace(web, "gce: {project: demo, region: us-west1}", "", 1)}
	examples, err := filepath.Glob("../../examples/*.yaml")
	check(err)
	for _, path := range examples {
		data, err := os.ReadFile(path)
		check(err)
		texts = append(texts, string(data))
	}
	for _, text := range texts {
		var root yaml.Node
		check(yaml.Unmarshal([]byte(text), &root))
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(appendJSON(nil, root.Content[0])))
		check(err)
		_, report := Parse("../../examples/f.yaml", text)
		if err := schema.Validate(instance); (err != nil) != report.Failed() {
			t.Errorf("the schema says %v and the loader %v of\n%s", err, report.Diagnostics(), text)
		}
	}
}
