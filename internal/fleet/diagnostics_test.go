package fleet

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func diagnosticsOf(text string) []string {
	_, report := Parse("f.yaml", text)
	var lines []string
	for _, d := range report.Diagnostics() {
		lines = append(lines, d.String())
	}
	return lines
}

// web is a sound group, whose next field goes on line 9.
const web = header + "groups:\n  - name: web\n    zones: [us-west1-b]\n    size: 2\n    "

func TestEachFaultDrawsOneMessageAtItsPlace(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(web, old, with, 1) }
	for _, c := range []struct{ text, want string }{
		{edit("size", "sise"), `8:5: unknown key "sise"; did you mean "size"?`},
		{edit("zones", "Zones"), `7:5: unknown key "Zones"; did you mean "zones"?`},
		{edit("apiVersion", "apiversion"), `1:1: unknown key "apiversion"`},
		{web + "disk: {colour: red}", `9:12: unknown key "colour"; the keys here are sizeGB, type, iops, throughput`},
		{web + "size: 3", `9:5: key "size" is repeated; it was first given on line 8`},
		{web + "sizePerZone: 3", "9:18: give size or sizePerZone, not both"},
		{edit("    size: 2\n", ""), `6:5: group "web" needs size or sizePerZone`},
		{edit("size: 2", "size: {min: 2}"), `8:5: size needs "max"`},
		{edit("size: 2", "size: {min: 2, max: lots}"), "8:25: max must be a plain number"},
		{edit("size: 2", "size: -1"), "8:11: size must be a whole number"},
		{edit("size: 2", "size: 010"), "8:11: size has a leading zero"},
		{edit("size: 2", "size: 1000001"), "8:11: a group has at most"},
		{edit("[us-west1-b]", "us-west1-b"), "7:12: zones must be a list"},
		{edit("us-west1-b", "us-west1-b, US-WEST1-B"), "7:13: zone us-west1-b is repeated"},
		{edit("us-west1-b", "us-west11-b"), `7:13: zone "us-west11-b" is not in region us-west1`},
		{edit("region: us-west1", "region: us-west1-b"), `4:30: "us-west1-b" is not a region`},
		{edit("name: web", "name: Web"), `6:11: name "Web" must be`},
		{web + "layout: zonal", "9:13: layout must be one of regional, per-zone"},
		{web + "rollout: {timeout: 45}", "9:24: timeout must be a duration with its unit"},
		{web + "rollout: {maxSurge: 0}", "9:25: with maxSurge and maxUnavailable both 0"},
		{edit("size: 2", "size: {min: 1, max: 2}") + "autoscaler: {cpu: 60}", "9:23: cpu must be above 0 and at most 1"},
		{edit("size: 2", "size: {min: 1, max: 2}") + "role: control-plane", "8:5: a control plane has a fixed size"},
		{web + "spot: {onDemandBase: 3}", "9:26: onDemandBase 3 is above the 2 machines"},
		{web + "userData: '{{drover.taints}}'\n    taints: [a=b]", "10:14: an item of taints must be key=value:Effect"},
		{web + "userData: '{{drover.labels}}'\n    labels: {a: $(reboot)}", `10:17: label value "$(reboot)" is not valid`},
		{web + "userData: '{{drover.labels}}'\n    labels: {node.kubernetes.io/a: b, node-role.kubernetes.io/x: y}", "10:39: a kubelet does not start"},
		{web + "labels: {a: b}", "9:5: labels never reach the kubelet"},
		{web + "userData: '{{drover.label}}'", "9:15: unknown placeholder {{drover.label}}"},
		{web + "userData: !!binary aGk=", "9:15: YAML tags are not supported"},
		{web + "userDataFile: no-such-file", "9:19: cannot read userDataFile"},
		{web + "aws: {}", "9:5: aws settings have no effect in a gce fleet"},
		{web + "tags: &t {a: *t}", "9:18: alias *t is used inside the value that it refers to"},
		{web + "gce: {raw: " + strings.Repeat("{a: ", 61) + strings.Repeat("}", 62), "9:256: nesting is more than 64 deep"},
		{edit("    size", "\tsize"), "indent with spaces, not tabs"},
		{web + "\n---\n" + web, `13:7: fleet "shop" in demo/us-west1 is repeated; it was first given at f.yaml:3`},
		{edit("groups:", "defaults: {size: many}\ngroups:"), "5:18: size must be a plain number"},
		{edit("drover/v1", "apps/v1") + "spec: {}", "1:13: apiVersion must be drover/v1"},
		{"# nothing\n---\n", " the file is empty"},
		{edit("name: shop", "name:\u00a0shop"), "no-break space"},
		{"```yaml\n" + web, "remove the Markdown fence"},
		{web + "tags: {a: é caf\xe9s}", "9:21: invalid YAML: invalid trailing UTF-8 octet (value: 115); save the file as UTF-8"},
		{web + "image: \x1b[0m", "9:12: invalid YAML: control characters"},
		{"a\x00:\x00", "1:2: invalid YAML: control characters are not allowed (value: 0); save the file as UTF-8"},
		{"// ours\n{\"kind\": \"Fleet\"}", "a comment starts with #"},
		{web + "gce: {raw: {description: !Ref text}}", "9:30: YAML tags are not supported"},
		{edit("size: 2", "size: !Ref 2"), "8:11: YAML tags are not supported"},
		{web + "!!merge a: b", "9:5: << takes a map"},
		{web + "userData: '{{drover.labels}}'\n    labels: {a..b/c: d}", `10:14: label key "a..b/c" is not valid`},
		{web + "kops: {subnets: {us-west1-b: a, US-WEST1-B: b}}", "9:37: zone us-west1-b is repeated"},
		{edit("name: web", "name: "+strings.Repeat("a", 64)), "must be 1 to 63"},
		{"- a", "1:1: this is not a fleet"},
	} {
		if got := diagnosticsOf(c.text); len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("want only %q, got %q from\n%s", c.want, got, c.text)
		}
	}
}

func TestAllFaultsComeInOneRunAndOneInDefaultsOnce(t *testing.T) {
	got := diagnosticsOf(header + `defaults:
  zones: [us-east1-b]
  imag: debian
groups:
  - {name: a, size: {min: 3, max: 1}}
  - {name: b, size: 1, spot: maybe}
`)
	want := []string{
		`f.yaml:6:11: zone "us-east1-b" is not in region us-west1`,
		`f.yaml:7:3: unknown key "imag"; did you mean "image"?`,
		`f.yaml:9:27: min 3 is above max 1; lower min or raise max`,
		`f.yaml:10:30: spot must be true, false or a map`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDefaultsCountTowardsTheExpansionLimit(t *testing.T) {
	text := header + "defaults: {zones: [" + strings.Repeat("z, ", 3000) + "]}\ngroups: [" + strings.Repeat("{}, ", 1000) + "]"
	if got := diagnosticsOf(text); len(got) != 1 || !strings.Contains(got[0], tooLarge) {
		t.Errorf("%.300q", got)
	}
}

func TestExcerptsShowTheLineButNoSecret(t *testing.T) {
	_, report := Parse("f.yaml", web+"imag: debian")
	if text, column := report.Diagnostics()[0].Excerpt(); text != "    imag: debian" || column != 5 {
		t.Errorf("%q at %d", text, column)
	}
	for _, fields := range []string{
		"userdata: hunter2",
		"usrData: hunter2",
		"gce: {metadata: {k: *hunter2}}",
		"gce: {metadata: {k: !hunter2 }}",
		"gce: {metadata: {k: &hunter2 }}",
		"userDataFile: |\n      echo hunter2\n",
		"userData: 'hunter2 {{drover.oops}}'",
		"userData: [hunter2]",
		"userData: |\n      one\n   login hunter2",
		"userData: |\n      one\n    PASSWORD=hunter2",
		"userData: |\n      one\n    login: hunter2",
		"userData: |\n      one\n    curl -u me:hunter2 -H X: y",
		"gce: {colour: red, metadata: {k: hunter2}}",
		"gce:\n      metadata:\n        k: hunter2\n        k: hunter2",
	} {
		_, report := Parse("f.yaml", web+fields)
		if !report.Failed() {
			t.Errorf("no error in %q", fields)
		}
		for _, d := range report.Diagnostics() {
			if text, _ := d.Excerpt(); strings.Contains(d.String()+text, "hunter2") {
				t.Errorf("the secret of %q is in %q or %q", fields, d, text)
			}
		}
	}
}
