// Package eksctl turns eksctl's ClusterConfig files into fleets: an eks fleet for the managed node groups,
// and an aws fleet for the self-managed ones.
package eksctl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/importer"
	"github.com/drover-project/drover/internal/importer/trial"
	"github.com/drover-project/drover/internal/suggest"
)

// cluster is what a ClusterConfig says outside its groups.
type cluster struct {
	name, region string
	zones        []string
	subnets      []subnet
	tags         fleet.Labels
	// sharedSecurityGroup is the security group that all self-managed nodes share, if the file names one.
	sharedSecurityGroup string
}

// Import returns the fleets of each ClusterConfig. The result is usable only if the report has no errors.
func Import(documents []fleet.Source, r *fleet.Report) *importer.Result {
	result := &importer.Result{}
	var configs []fleet.Source
	var names []string
	groups := 0
	if len(documents) > fleet.MaxGroups {
		r.Errorf(documents[0], "there are more than %d objects", fleet.MaxGroups)
		return result
	}
	for _, at := range documents {
		switch api, kind := strings.ToLower(at.Text("apiVersion")), at.Text("kind"); {
		case strings.HasPrefix(api, "kops"):
			r.Errorf(at.At("apiVersion"), "this is a manifest of kops; use `drover import kops`")
		case kind != "" && api != "" && !strings.HasPrefix(api, "eksctl.io/"):
			result.LeftOut = append(result.LeftOut, importer.ObjectLeftOut(at, kind, "it is not eksctl's"))
		case api != "eksctl.io/v1alpha5" || !strings.EqualFold(kind, "ClusterConfig"):
			r.Errorf(at.At("apiVersion"), "a file of eksctl has apiVersion: eksctl.io/v1alpha5 and kind: ClusterConfig")
		case at.Text("metadata", "name") == "":
			r.Errorf(at.At("metadata", "name"), "a ClusterConfig needs metadata.name")
		default:
			configs, names = append(configs, at), append(names, at.Text("metadata", "name"))
			if groups += len(at.Items("nodeGroups")) + len(at.Items("managedNodeGroups")); groups > fleet.MaxGroups {
				r.Errorf(at, "there are more than %d groups", fleet.MaxGroups)
				return result
			}
		}
	}
	for i, name := range importer.Names(names) {
		importCluster(name, newFields(configs[i], "a ClusterConfig", r), result)
	}
	return result
}

func importCluster(fleetName string, in *fields, result *importer.Result) {
	in.get("apiVersion")
	in.get("kind")
	c := &cluster{
		name: in.text("metadata.name"), region: lower(in.text("metadata.region")), zones: lowerAll(in.texts("availabilityZones")),
		tags: in.labels("metadata.tags"), sharedSecurityGroup: in.text("vpc.sharedNodeSecurityGroup"),
	}
	// eksctl does not expand variables, so a region with these characters is a placeholder for a tool such as envsubst.
	given := in.at.Text("metadata", "region")
	if strings.ContainsAny(given, "${<%") {
		c.region = ""
	}
	c.subnets = slices.Concat(c.readSubnets(in, "public"), c.readSubnets(in, "private"))
	managed := &fleet.Fleet{Name: fleetName, EKS: &fleet.EKSFleet{Region: c.region, Cluster: c.name, Subnets: fleet.SubnetSets{}}}
	own := &fleet.Fleet{Name: fleetName, AWS: &fleet.AWSFleet{Region: c.region, Subnets: fleet.SubnetSets{}}, Kubernetes: &fleet.Kubernetes{Cluster: c.name}}
	lists := map[*fleet.Fleet][]fleet.Source{managed: in.items("managedNodeGroups"), own: in.items("nodeGroups")}
	if len(lists[managed]) > 0 && len(lists[own]) > 0 {
		own.Name = importer.Name(fleetName + "-self-managed")
	}
	rest := in.rest()
	if len(lists[managed])+len(lists[own]) == 0 {
		result.LeftOut = append(result.LeftOut, importer.LeftOut{Name: "ClusterConfig " + c.name, Reason: "it has neither nodeGroups nor managedNodeGroups"})
	}
	for _, f := range []*fleet.Fleet{managed, own} {
		if len(lists[f]) == 0 {
			continue
		}
		if _, err := trial.Validate(f); err != nil {
			at := in.at.At("metadata", "name")
			if c.region != "" && !fleet.IsAWSRegion(c.region) {
				at, err = in.at.At("metadata", "region"), fmt.Errorf("%q is not a region; one looks like us-east-1", suggest.Clip(given))
			}
			in.report.Errorf(at, "%v", err)
			return
		}
		result.Fleets = append(result.Fleets, f)
		result.Notef(f, "", "", "this makes new groups beside eksctl's; to keep the machines instead, delete each stack with its resources retained, and import the groups from the cloud")
		if len(rest) > 0 {
			result.Notef(f, "", "", "not carried over from the cluster's settings: %s", strings.Join(rest, ", "))
			rest = nil
		}
		if field := string(f.Platform()) + ".region"; given == "" {
			result.Notef(f, "", field, "the file gives no region; plan needs it")
		} else if c.region == "" {
			result.Notef(f, "", field, "the file gives the placeholder %s; plan needs the region", suggest.Clip(given))
		}
		importGroups(c, f, lists[f], in.report, result)
	}
}

func importGroups(c *cluster, f *fleet.Fleet, items []fleet.Source, r *fleet.Report, result *importer.Result) {
	given := make([]string, len(items))
	for i, at := range items {
		given[i] = cmp.Or(at.Text("name"), "ng-"+strconv.Itoa(i+1))
	}
	for i, name := range importer.GroupNames(given) {
		g := &nodeGroup{fields: newFields(items[i], "a node group", r), cluster: c, fleet: f, result: result}
		g.base.Name = name
		if original := g.text("name"); original == "" {
			g.note("", "it has no name, which eksctl would make up at random")
		} else if original != name {
			g.note("", "its name in eksctl is %q, which is not a valid and distinct name here", original)
		}
		g.add()
	}
}

func lower(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func lowerAll(texts []string) []string {
	for i := range texts {
		texts[i] = lower(texts[i])
	}
	return texts
}
