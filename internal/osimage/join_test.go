package osimage

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/drover-project/drover/internal/fleet"
)

func joinOf(by fleet.Bootstrap, own string) Join {
	return Join{
		By: by, Own: own, Cluster: fleet.Cluster{Name: "1e3", Endpoint: "https://main.invalid", Certificate: "Y2E=", CIDR: "10.100.0.0/16"},
		Labels: fleet.Labels{"example.com/tier": "no"}, Taints: []fleet.Taint{{Key: "a", Value: "b", Effect: "NoExecute"}, {Key: "a", Value: "b", Effect: "NoSchedule"}},
	}
}

func TestOwnDataFollowsTheNodeConfig(t *testing.T) {
	script, config := PartOf("text/x-shellscript", "#!/bin/sh\necho --//\n"), PartOf(NodeConfigType, "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n")
	for own, want := range map[string][]Part{"": {}, script.Text: {script}, config.Text: {config}, MIME([]Part{script, config}): {script, config}} {
		join := joinOf(fleet.Nodeadm, own)
		data, err := join.Data()
		parts, _ := partsOf(data)
		if err != nil || len(parts) == 0 || !reflect.DeepEqual(parts[1:], want) {
			t.Errorf("%q: got %q and %v", own, data, err)
		}
		if back, isKnown := ReadJoin(data); !isKnown || !reflect.DeepEqual(back, join) {
			t.Errorf("%q comes back as %+v", own, back)
		}
	}
	for _, own := range []string{"echo secret", "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nsecret"} {
		if _, err := joinOf(fleet.Nodeadm, own).Data(); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", own, err)
		}
	}
}

func TestBottlerocketsSettingsAreMerged(t *testing.T) {
	data, err := joinOf(fleet.Bottlerocket, "[settings]\nmotd = 'hi'\nkubernetes = {max-pods = 58, node-labels = {own = 'x'}}").Data()
	var got table
	if err != nil || toml.Unmarshal([]byte(data), &got) != nil {
		t.Fatal(data, err)
	}
	const want = `{"settings":{"kubernetes":{"api-server":"https://main.invalid","cluster-certificate":"Y2E=","cluster-name":"1e3","max-pods":58,` +
		`"node-labels":{"example.com/tier":"no","own":"x"},"node-taints":{"a":["b:NoExecute","b:NoSchedule"]}},"motd":"hi"}}`
	if text, _ := json.Marshal(got); string(text) != want {
		t.Errorf("got %s", text)
	}
}

// NODEADM_CRD is the path of nodeadm/crds/node.eks.aws_nodeconfigs.yaml from awslabs/amazon-eks-ami.
func TestTheNodeConfigFitsNodeadmsSchema(t *testing.T) {
	published, err := os.ReadFile(os.Getenv("NODEADM_CRD"))
	if err != nil {
		t.Skip("NODEADM_CRD names no file")
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema json.RawMessage }
			}
		}
	}
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	must(yaml.Unmarshal(published, &crd))
	// Kubernetes' schemas let unknown keys pass, and so would a misspelt one.
	strict := bytes.ReplaceAll(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, []byte(`"properties":`), []byte(`"additionalProperties":false,"properties":`))
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(strict))
	must(err)
	compiler := jsonschema.NewCompiler()
	must(compiler.AddResource("nodeconfig.json", source))
	schema, err := compiler.Compile("nodeconfig.json")
	must(err)
	text, err := yaml.YAMLToJSON([]byte(joinOf(fleet.Nodeadm, "").nodeConfig()))
	must(err)
	config, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	must(err)
	must(schema.Validate(config))
}
