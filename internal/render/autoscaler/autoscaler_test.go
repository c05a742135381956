package autoscaler

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

func TestWhichGroupsAreNamedAndHow(t *testing.T) {
	const (
		head      = "---\napiVersion: drover/v1\nkind: Fleet\nname: f\nkubernetes: {cluster: k.io}\n"
		inEast    = "defaults: {zones: [us-east-1a, us-east-1b], size: {min: 1, max: 4}}\ngroups:\n"
		onAWS     = head + "aws: {region: us-east-1}\n" + inEast
		onEKS     = head + "eks: {region: us-east-1, cluster: k.io}\n" + inEast
		onGCE     = head + "gce: {project: p, region: us-west1}\ndefaults: {zones: [us-west1-a, us-west1-b], size: {min: 1, max: 4}}\ngroups:\n"
		discovery = "asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/k.io"
	)
	long := strings.Repeat("x", 47)
	short := strings.NewReplacer("mig:namePrefix=", "", "(-g[0-9]+)?$|$", "", "--nodes=", "", "--node-group-auto-discovery=", "",
		"https://www.googleapis.com/compute/v1/projects/p/zones/us-west1-", "", "/instanceGroups/", "/")
	for name, c := range map[string]struct{ fleet, want, said string }{
		"one selector":     {onAWS + "- {name: a}\n- {name: b}\n- {name: fixed, size: 2}", discovery, ""},
		"two fleets":       {onAWS + "- {name: a}\n" + onEKS + "- {name: b}", discovery, ""},
		"blank zones":      {strings.Replace(onEKS, "[us-east-1a, us-east-1b]", "null", 1) + "- {name: b, layout: regional}", discovery, ""},
		"cloud autoscaler": {onAWS + "- {name: a}\n- {name: b, autoscaler: {}}", "1:2:f-a-us-east-1a 0:2:f-a-us-east-1b", `would find group "b" too`},
		"adopted":          {onAWS + "- {name: a}\n- {name: b, adopt: [old-b, us-east-1a-old]}", discovery + " 1:2:us-east-1a-old 0:2:old-b", ""},
		"equal bounds":     {onAWS + "- {name: b, sizePerZone: {min: 0, max: 3}, adopt: [x, y]}", "0:3:x 0:3:y", ""},
		"unequal bounds":   {onAWS + "- {name: b, adopt: [x, y]}", "", "do not tell which unit"},
		"MIGs":             {onGCE + "- {name: a}\n- {name: fixed, size: 2}", "f-a-us-west1-a,min=1,max=2 f-a-us-west1-b,min=0,max=2", ""},
		"long MIG name":    {onGCE + "- {name: " + long + ", zones: [us-west1-a]}", "1:4:a/f-" + long + "-us-west1-a", ""},
		"kops elsewhere":   {strings.Replace(onAWS, "us-east-1}", "null}", 1) + "- {name: a, layout: regional, kops: {imported: true}}", "1:4:a.k.io", "no use on another cloud"},
		"adopted MIGs":     {onGCE + "- {name: a, adopt: [x-b, x-a]}", "1:2:a/x-a 0:2:b/x-b", ""},
		"regional MIG":     {onGCE + "- {name: a, layout: regional}", "", "cannot drive a regional MIG"},
		"bastion":          {onAWS + "- {name: a, role: bastion}", "", "its role is bastion"},
		"kops on AWS":      {onAWS + "- {name: a.1, layout: regional, kops: {imported: true}}", "1:4:a.1.k.io", ""},
		"kops on GCE":      {onGCE + "- {name: a, size: {min: 0, max: 1}, kops: {imported: true}}", "0:1:a/a-a-k-io", ""},
		"bounds in raw":    {onGCE + "- {name: a, size: 0, kops: {imported: true, raw: {minSize: 1, maxSize: 5000}}}", "1:2500:a/a-a-k-io 0:2500:b/b-a-k-io", ""},
		"Karpenter":        {onAWS + "- {name: a, kops: {imported: true, raw: {manager: Karpenter}}}", "", "Karpenter drives it"},
	} {
		fleets, loading := fleet.Parse("f.yaml", c.fleet)
		if loading.ForgetPlan(); loading.Failed() {
			t.Fatal(name, loading.Diagnostics())
		}
		var report fleet.Report
		var got []string
		for _, command := range Commands(fleets, &report) {
			ignores := func(flag string) bool { return strings.HasPrefix(flag, "--balancing-ignore-label=topology.") }
			if !slices.Contains(command.Flags, "--balance-similar-node-groups=true") || !slices.ContainsFunc(command.Flags, ignores) {
				t.Errorf("%s: zones are not balanced: %v", name, command.Flags)
			}
			for _, flag := range command.Flags {
				if strings.HasPrefix(flag, "--node") {
					got = append(got, short.Replace(flag))
				}
			}
		}
		if said := fmt.Sprint(report.Diagnostics()); strings.Join(got, " ") != c.want || !strings.Contains(said, c.said) || report.Failed() {
			t.Errorf("%s: %v\n%s", name, got, said)
		}
	}
}

func TestMIGsAreFoundWithTheirSuccessorsAndNothingElse(t *testing.T) {
	fleets, report := fleet.Parse("f.yaml", `{apiVersion: drover/v1, kind: Fleet, name: f, gce: {project: null, region: us-west1},
  kubernetes: {cluster: k}, groups: [{name: a, zones: [us-west1-a], size: {min: 1, max: 4}}]}`)
	report.ForgetPlan()
	flags := Commands(fleets, report)[0].Flags
	prefix, _, _ := strings.Cut(strings.TrimPrefix(flags[1], "--node-group-auto-discovery=mig:namePrefix="), ",")
	if report.Failed() || !slices.Contains(flags, "--regional=true") || strings.ContainsAny(prefix, ":=") {
		t.Fatal(flags, report.Diagnostics())
	}
	// The pattern is cluster-autoscaler's, and Compute matches it against whole names.
	pattern := regexp.MustCompile("^(?:^" + prefix + ".+)$")
	for name, want := range map[string]bool{
		"f-a-us-west1-a": true, "f-a-us-west1-a-g2": true, "f-a-us-west1-a-g12": true,
		"f-a-us-west1-b": false, "f-a-us-west1-a-green": false, "f-a-us-west1-a-g2-old": false, "old-f-a-us-west1-a": false,
	} {
		if pattern.MatchString(name) != want {
			t.Errorf("%s matches %s: %t", prefix, name, !want)
		}
	}
}
