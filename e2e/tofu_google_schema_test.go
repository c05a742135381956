//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty/convert"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/render/terraform"
)

// notFromRaw are the provider's settings that no field of raw leads to.
var notFromRaw = map[string][]string{
	"google_compute_instance_template": {
		"id", "name", "description", "region", "metadata_startup_script", "timeouts", "network_interface.subnetwork_project",
		"disk.source_image_encryption_key.raw_key", "disk.source_image_encryption_key.rsa_encrypted_key",
		"disk.source_snapshot_encryption_key.raw_key", "disk.source_snapshot_encryption_key.rsa_encrypted_key",
	},
	"google_container_node_pool": {
		"id", "name_prefix", "deletion_policy", "timeouts", "initial_node_count", "autoscaling",
		"node_config.boot_disk.disk_type", "node_config.boot_disk.size_gb", "node_config.host_maintenance_policy",
	},
}

// A raw patch that sets every field of the API must come out as the provider's
// schema spells it, and must reach everything that the provider can set.
func TestTofuGoogleSchemaFitsRaw(t *testing.T) {
	t.Parallel()
	render := func(platform, place string, api reflect.Type) string {
		text := fmt.Sprintf(`{apiVersion: drover/v1, kind: Fleet, name: f, %s: {project: demo-project, %s},
			groups: [{name: g, zones: [us-west1-a], size: 1, %[1]s: {raw: %[3]s}}]}`, platform, place, everyField(api).JSON())
		return terraform.Render([]*fleet.Fleet{parseFleet(t, text)}, &fleet.Report{})
	}
	modules := []string{
		render("gce", "region: us-west1", reflect.TypeFor[compute.InstanceProperties]()),
		render("gke", "location: us-west1, cluster: main", reflect.TypeFor[container.NodePool]()),
	}
	w := newTofuWorld(t)
	w.module(modules[0])
	w.tofuInit()
	var schemas tfjson.ProviderSchemas
	must(t, json.Unmarshal([]byte(w.tofu(0, "providers", "schema", "-json")), &schemas))

	for _, module := range modules {
		file, problems := hclsyntax.ParseConfig([]byte(module), "main.tf", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatal(problems)
		}
		resource := file.Body.(*hclsyntax.Body).Blocks[1]
		kind := resource.Labels[0]
		unset := holdToSchema(t, "", resource.Body, schemas.Schemas[providerSource+"google"].ResourceSchemas[kind].Block)
		if slices.Sort(unset); !slices.Equal(unset, slices.Sorted(slices.Values(notFromRaw[kind]))) {
			t.Errorf("%s: raw does not reach %q, want only %q", kind, unset, notFromRaw[kind])
		}
	}
}

// everyField returns a value of an SDK type with nothing left out.
func everyField(t reflect.Type) *doc.Node {
	switch t.Kind() {
	case reflect.Pointer:
		return everyField(t.Elem())
	case reflect.Slice:
		return doc.Of(everyField(t.Elem()))
	case reflect.Map:
		return doc.Obj(doc.Fields{"key": everyField(t.Elem())})
	case reflect.Struct:
		object := doc.Obj(nil)
		fields, names := doc.JSONFields(t)
		for i, field := range fields {
			object.Set(everyField(field.Type), names[i])
		}
		return object
	case reflect.String:
		return doc.Text("text")
	case reflect.Bool:
		return doc.Bool(true)
	}
	return doc.Int(7)
}

// holdToSchema checks names and types, and returns what the body could set and does not.
func holdToSchema(t *testing.T, path string, body *hclsyntax.Body, schema *tfjson.SchemaBlock) (unset []string) {
	for name, written := range body.Attributes {
		value, _ := written.Expr.Value(nil) // a failure leaves no value to convert
		if a := schema.Attributes[name]; a == nil || !a.Optional && !a.Required {
			t.Errorf("the provider takes no %s%s", path, name)
		} else if _, err := convert.Convert(value, a.AttributeType); err != nil || a.AttributeType.IsPrimitiveType() && value.Type() != a.AttributeType {
			t.Errorf("%s%s is %#v, want a %s", path, name, value, a.AttributeType.FriendlyName())
		}
	}
	for name, a := range schema.Attributes {
		if (a.Optional || a.Required) && body.Attributes[name] == nil {
			unset = append(unset, path+name)
		}
	}
	for _, written := range body.Blocks {
		if nested := schema.NestedBlocks[written.Type]; nested != nil {
			unset = append(unset, holdToSchema(t, path+written.Type+".", written.Body, nested.Block)...)
		} else if written.Type != "lifecycle" || strings.Contains(path, ".") {
			t.Errorf("the provider takes no block %s%s", path, written.Type)
		}
	}
	for name := range schema.NestedBlocks {
		if !slices.ContainsFunc(body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == name }) {
			unset = append(unset, path+name)
		}
	}
	return unset
}
