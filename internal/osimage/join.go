package osimage

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/fleet"
)

// NodeConfigType is the content type of a MIME part for nodeadm.
const NodeConfigType = "application/node.eks.aws"

// Join is boot data that makes a machine a node of an EKS cluster.
type Join struct {
	By      fleet.Bootstrap
	Cluster fleet.Cluster
	Labels  fleet.Labels
	Taints  []fleet.Taint
	// Own is the file's boot data, which is merged in.
	Own string
}

// Data returns the boot data. Its errors never quote Own, which may hold secrets.
func (j Join) Data() (string, error) {
	if j.By == fleet.Bottlerocket {
		return j.settings()
	}
	own, err := partsOf(j.Own)
	// drover's NodeConfig comes first. nodeadm merges later ones over it, so the user's settings win.
	return MIME(append([]Part{PartOf(NodeConfigType, j.nodeConfig())}, own...)), err
}

const (
	labelsFlag = "--node-labels="
	taintsFlag = "--register-with-taints="
)

type nodeConfig struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Spec       struct {
		Cluster struct {
			Name        string `yaml:"name"`
			Endpoint    string `yaml:"apiServerEndpoint"`
			Certificate string `yaml:"certificateAuthority"`
			CIDR        string `yaml:"cidr"`
		} `yaml:"cluster"`
		Kubelet struct {
			Flags []string `yaml:"flags,omitempty"`
		} `yaml:"kubelet,omitempty"`
	} `yaml:"spec"`
}

func (j Join) nodeConfig() string {
	config := nodeConfig{APIVersion: "node.eks.aws/v1alpha1", Kind: "NodeConfig"}
	cluster, flags := &config.Spec.Cluster, &config.Spec.Kubelet.Flags
	cluster.Name, cluster.Endpoint, cluster.Certificate, cluster.CIDR = j.Cluster.Name, j.Cluster.Endpoint, j.Cluster.Certificate, j.Cluster.CIDR
	if len(j.Labels) > 0 {
		*flags = append(*flags, labelsFlag+j.Labels.String())
	}
	if len(j.Taints) > 0 {
		*flags = append(*flags, taintsFlag+fleet.JoinTaints(j.Taints))
	}
	text, _ := yaml.Marshal(config) // it is plain data
	return string(text)
}

// table is a TOML table. Users' own settings may hold any value.
type table = map[string]any

// tableAt returns the table at a path, and creates the tables that are missing. It returns nil if a value on the path is not a table.
func tableAt(t table, path ...string) table {
	for _, name := range path {
		if t != nil && t[name] == nil {
			t[name] = table{}
		}
		t, _ = t[name].(table)
	}
	return t
}

func (j Join) settings() (string, error) {
	document := table{}
	if failure, failed := errors.AsType[*toml.DecodeError](toml.Unmarshal([]byte(j.Own), &document)); failed {
		line, _ := failure.Position()
		return "", fmt.Errorf("with bootstrap bottlerocket, user data is TOML, and line %d of this is not", line)
	}
	kubernetes := tableAt(document, "settings", "kubernetes")
	labels, taints := tableAt(kubernetes, "node-labels"), tableAt(kubernetes, "node-taints")
	if labels == nil || taints == nil {
		return "", errors.New("settings.kubernetes, its node-labels and its node-taints must be tables")
	}
	for key, value := range map[string]string{"cluster-name": j.Cluster.Name, "api-server": j.Cluster.Endpoint, "cluster-certificate": j.Cluster.Certificate} {
		if kubernetes[key] == nil {
			kubernetes[key] = value
		}
	}
	for key, value := range j.Labels {
		labels[key] = value
	}
	effects := map[string][]string{}
	for _, t := range j.Taints {
		effects[t.Key] = append(effects[t.Key], t.Value+":"+string(t.Effect))
		taints[t.Key] = effects[t.Key]
	}
	dropEmptyTables(document)
	text, err := toml.Marshal(document)
	return string(text), err
}

func dropEmptyTables(t table) {
	for name, value := range t {
		if inner, isTable := value.(table); isTable {
			if dropEmptyTables(inner); len(inner) == 0 {
				delete(t, name)
			}
		}
	}
}

// ReadJoin is the inverse of Data. It returns the Join that gives exactly this data, or false if it finds none.
func ReadJoin(data string) (Join, bool) {
	for _, read := range []func(string) Join{readNodeConfig, readSettings} {
		j := read(data)
		if again, err := j.Data(); j.Cluster.Name != "" && err == nil && again == data {
			return j, true
		}
	}
	return Join{}, false
}

func readNodeConfig(data string) Join {
	var config nodeConfig
	parts, _ := partsOf(data) // data that does not parse has no parts
	if len(parts) == 0 || yaml.Unmarshal([]byte(parts[0].Text), &config) != nil {
		return Join{}
	}
	c := config.Spec.Cluster
	j := Join{By: fleet.Nodeadm, Cluster: fleet.Cluster{Name: c.Name, Endpoint: c.Endpoint, Certificate: c.Certificate, CIDR: c.CIDR}}
	for _, flag := range config.Spec.Kubelet.Flags {
		name, list, _ := strings.Cut(flag, "=")
		for item := range strings.SplitSeq(list, ",") {
			if key, value, _ := strings.Cut(item, "="); name+"=" == labelsFlag {
				j.Labels = j.Labels.With(key, value)
			} else if taint, isTaint := fleet.ParseTaint(item); isTaint {
				j.Taints = append(j.Taints, taint)
			}
		}
	}
	if own := parts[1:]; len(own) > 0 {
		if alone, _ := partsOf(own[0].Text); slices.Equal(alone, own) {
			j.Own = own[0].Text
		} else {
			j.Own = MIME(own)
		}
	}
	return j
}

func readSettings(data string) Join {
	var known struct {
		Settings struct {
			Kubernetes struct {
				Name        string              `toml:"cluster-name"`
				Endpoint    string              `toml:"api-server"`
				Certificate string              `toml:"cluster-certificate"`
				Labels      map[string]string   `toml:"node-labels"`
				Taints      map[string][]string `toml:"node-taints"`
			}
		}
	}
	rest := table{}
	if toml.Unmarshal([]byte(data), &known) != nil || toml.Unmarshal([]byte(data), &rest) != nil {
		return Join{}
	}
	k := known.Settings.Kubernetes
	j := Join{By: fleet.Bottlerocket, Cluster: fleet.Cluster{Name: k.Name, Endpoint: k.Endpoint, Certificate: k.Certificate}, Labels: k.Labels}
	for _, key := range slices.Sorted(maps.Keys(k.Taints)) {
		for _, effect := range k.Taints[key] {
			taint, _ := fleet.ParseTaint(key + "=" + effect) // ReadJoin checks the result
			j.Taints = append(j.Taints, taint)
		}
	}
	for _, key := range []string{"cluster-name", "api-server", "cluster-certificate", "node-labels", "node-taints"} {
		delete(tableAt(rest, "settings", "kubernetes"), key)
	}
	if dropEmptyTables(rest); len(rest) > 0 {
		own, _ := toml.Marshal(rest) // it has just been read
		j.Own = string(own)
	}
	return j
}
