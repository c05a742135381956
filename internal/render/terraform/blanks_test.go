package terraform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/drover-project/drover/internal/platform"
)

func TestBlanksBecomeVariables(t *testing.T) {
	const (
		onAWS = "aws: {region: us-east-1, subnets: {private: {us-east-1a: subnet-a}}}\ngroups:\n- <<: {zones: [us-east-1a], size: 1, machineTypes: [m5.large], image: ami-1}\n"
		onEKS = "eks: {cluster: c, nodeRole: 'arn:aws:iam::123456789012:role/n', "
		onGCE = "gce: {project: demo-project, region: us-west1}\ngroups:\n- <<: {zones: [us-west1-a], size: 1, machineTypes: [e2-small], image: i}\n"
	)
	eks, noProject := strings.Replace(onAWS, "aws: {", onEKS, 1), strings.Replace(onGCE, "demo-project", "null", 1)
	for _, c := range []struct{ head, fields, want, said string }{
		{onAWS, "zones: null", "vpc_zone_identifier = var.f_g_subnets", ""},
		{onAWS, "machineTypes: null", "instance_type = var.f_g_machine_type", ""},
		{onAWS, "image: null", "values = [var.f_g_image]", ""},
		{onAWS, "userData: '# {{drover.todo}}'", "user_data = base64encode(var.f_g_user_data)", ""},
		{onAWS, "image: ubuntu/x; kops: {imported: true}", "values = [var.f_g_image]", "already run under kops"},
		{onAWS, "image: null; labels: {a: b}", "var.f_g_image", "labels never reach the kubelet"},
		{strings.Replace(onAWS, "region: us-east-1", "region: null", 1), "image: /a/b", `triggers_replace = [var.f_region, "/a/b"]`, ""},
		{eks, "userData: null", "user_data = base64encode(var.f_g_user_data)", ""},
		{eks, "image: null; zones: null; layout: regional", "subnet_ids = var.f_g_subnets", ""},
		{onGCE, "machineTypes: null", "machine_type = var.f_g_machine_type", ""},
		{noProject, "", `source_image = "projects/${var.f_project}/global/images/i"`, ""},
		{noProject, "gce: {nics: [{network: a, subnetwork: b}], targetPools: [c], autoHealing: {healthCheck: d}}", `["projects/${var.f_project}/regions/us-west1/targetPools/c"]`, ""},
		{"gke: {project: null, location: us-west1, cluster: c}\ngroups:\n- size: 1\n", "zones: [us-west1-a]; machineTypes: [e2-small]", "project = var.f_project", ""},
		{onAWS, "zones: null; layout: per-zone", "", "needs the zones"},
		{onGCE, "zones: null", "", "needs the zones"},
		{onGCE, "userData: '{{drover.todo}}'", "", "still holds"},
		{strings.Replace(onGCE, "region: us-west1", "region: null", 1), "", "", "needs gce.region"},
	} {
		file := "apiVersion: drover/v1\nkind: Fleet\nname: f\n" + c.head + "  name: g\n  " + strings.ReplaceAll(c.fields, "; ", "\n  ")
		fleets, report := platform.Load([]string{"-"}, strings.NewReader(file))
		if report.ForgetOpenValues(); report.Failed() {
			t.Fatal(file, report.Diagnostics())
		}
		module := Render(fleets, report)
		said := fmt.Sprint(report.Diagnostics())
		_, problems := hclsyntax.ParseConfig([]byte(module), "main.tf", hcl.InitialPos)
		switch {
		case report.Failed() != (c.want == ""), !strings.Contains(said, c.said), strings.Contains(said, "plan"):
			t.Errorf("%s\ngives %s", file, said)
		case c.want == "":
		case problems.HasErrors(), strings.Contains(module, openProject), strings.Count(said, "set the Terraform variable") != 1,
			!strings.Contains(strings.Join(strings.Fields(module), " "), c.want):
			t.Errorf("%s\ngives %s %v\n%s", file, said, problems, module)
		}
	}
}
