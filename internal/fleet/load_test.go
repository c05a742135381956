package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const header = `apiVersion: drover/v1
kind: Fleet
name: shop
gce: {project: demo, region: us-west1}
`

func mustParse(t *testing.T, text string) *Fleet {
	t.Helper()
	fleets, report := Parse("f.yaml", text)
	if report.Failed() || len(fleets) != 1 {
		t.Fatalf("%d fleets, %v", len(fleets), report.Diagnostics())
	}
	return fleets[0]
}

var sameMeaning = cmp.Options{cmpopts.IgnoreTypes(Source{}), cmpopts.IgnoreFields(Group{}, "Fleet")}

func TestDefaultsMergeMapsAndYieldEverythingElse(t *testing.T) {
	f := mustParse(t, header+`
defaults:
  zones: [us-west1-c, us-west1-b]
  size: {min: 1, max: 9}
  autoscaler: {cpu: 0.5, cooldown: 90s}
  disk: {sizeGB: 50, type: pd-ssd}
  spot: true
  userData: boot
  tags: {a: 1, b: 2, c: 3}
  gce: {networkTags: [x, y], raw: {scheduling: {minNodeCpus: 2}, description: d}}
groups:
  - name: own
    zones: [us-west1-a]
    sizePerZone: 2
    autoscaler: null
    disk: {sizeGB: 10}
    spot: false
    userData: ""
    tags: {b: two, c: null, d: }
    gce: {networkTags: [z], raw: {description: null}}
  - name: inherits
`)
	want := []Settings{{
		Zones: []string{"us-west1-b", "us-west1-c"}, Role: Node, Layout: Regional, Size: &Size{Min: 1, Max: 9},
		Autoscaler: &Autoscaler{CPU: 0.5, Cooldown: &Duration{90 * time.Second}}, Disk: Disk{SizeGB: 50, Type: "pd-ssd"},
		Spot: &Spot{Enabled: true}, UserData: new("boot"), Tags: Labels{"a": "1", "b": "2", "c": "3"},
		GCE: GCEGroup{NetworkTags: []string{"x", "y"}, Raw: Raw(`{"scheduling":{"minNodeCpus":2},"description":"d"}`)},
	}, {
		Zones: []string{"us-west1-a"}, Role: Node, Layout: Regional, SizePerZone: &Size{Min: 2, Max: 2},
		Disk: Disk{SizeGB: 10, Type: "pd-ssd"}, Spot: &Spot{}, UserData: new(""), Tags: Labels{"a": "1", "b": "two", "d": ""},
		GCE: GCEGroup{NetworkTags: []string{"z"}, Raw: Raw(`{"description":null,"scheduling":{"minNodeCpus":2}}`)},
	}}
	if diff := cmp.Diff(want, []Settings{f.Groups[0].Settings, f.Groups[1].Settings}); diff != "" {
		t.Error(diff)
	}
}

const clean = header + `groups:
  - name: web
    zones: [us-west1-b]
    layout: per-zone
    size: 3
    spot: true
    taints: ["a=b:NoSchedule"]
    userData: |
      #!/bin/sh
      echo é {{drover.taints}}
`

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"CRLF":            edit("\n", "\r\n"),
		"BOM":             "\ufeff" + clean,
		"UTF-16":          wide,
		"blank documents": "---\n# nothing\n---\n" + clean + "---\n...\n",
		"joined files":    "\ufeff# nothing\n---\n\ufeff" + clean + "\ufeff---\n",
		"letter case":     edit("per-zone", "Per-Zone", "us-west1", "US-West1", "true", "YES", "NoSchedule", "NO_SCHEDULE", "kind: Fleet", "kind: fleet"),
		"quoted scalars":  edit("size: 3", `size: "3"`, "true", `"true"`),
		"long forms":      edit("size: 3", "size: {min: 3, max: 3.0}", "true", "{}", `"a=b:NoSchedule"`, "{key: a, value: b, effect: NoSchedule}"),
		"merge key":       edit("    size: 3\n", "    <<: [&s {size: 3, layout: regional}, *s]\n"),
		"JSON": "{\n\t\"apiVersion\": \"drover\\/v1\", \"kind\": \"Fleet\", \"name\": \"shop\", \"gce\": {\"project\": \"demo\", \"region\": \"us-west1\"},\n" +
			`	"groups": [{"name":"web","zones":["us-west1-b"],"layout":"per-zone","size":3,"spot":true,"taints":["a=b:NoSchedule"],` +
			`"userData":"#!/bin/sh\necho \u00e9 {{drover.taints}}\n"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(mustParse(t, clean), mustParse(t, text), sameMeaning); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTextStaysAsItWasTyped(t *testing.T) {
	g := mustParse(t, header+"groups: [{name: web, zones: [us-west1-b], size: 1, tags: {v: 1.10, n: no, o: 010, d: 2026-01-02, 7: x}}]").Groups[0]
	if got := g.Tags.String(); got != "7=x,d=2026-01-02,n=no,o=010,v=1.10" {
		t.Error(got)
	}
}

func TestUserDataFileIsReadByteForByteBesideTheFleet(t *testing.T) {
	dir := t.TempDir()
	const script = "\ufeff#!/bin/sh\r\n\x00"
	for name, text := range map[string]string{
		"boot.sh": script,
		"a.YAML":  header + "defaults: {userData: x}\ngroups: [{name: web, zones: [us-west1-b], size: 1, userDataFile: boot.sh}]",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	fleets, report := Load([]string{dir, filepath.Join(dir, "a.YAML")}, nil)
	if report.Failed() || len(fleets) != 1 || *fleets[0].Groups[0].UserData != script {
		t.Fatalf("%v, %v", fleets, report.Diagnostics())
	}
	if d := report.Diagnostics(); len(d) != 1 || !strings.Contains(d[0].Message, "CRLF") {
		t.Errorf("want a warning of the line ends, got %v", d)
	}
}

func TestUserDataFileThatCannotRunDrawsAWarning(t *testing.T) {
	const path = "boot"
	t.Chdir(t.TempDir())
	for data, want := range map[string]string{"": "is empty", "\xff\xfe#\x00!\x00": "byte-order mark", "\ufeffMIME-Version: 1.0": "byte-order mark", "#!/bin/sh\rtrue": "line ends"} {
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := diagnosticsOf(web + "userDataFile: " + path); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%q: %q", data, got)
		}
	}
}

func TestZonesAsKeysTakeAnyLetterCase(t *testing.T) {
	f := mustParse(t, `{apiVersion: drover/v1, kind: Fleet, name: f, aws: {region: us-east-1, subnets: {a: {US-East-1A: subnet-1}}},
groups: [{name: g, zones: [us-east-1a], size: 1, kops: {subnets: {US-East-1A: Main, us-east-1b: null}}}]}`)
	if own, kops := f.AWS.Subnets["a"].ByZone["us-east-1a"][0], f.Groups[0].Kops.Subnets.ByZone.String(); own != "subnet-1" || kops != "us-east-1a=Main" {
		t.Error(own, kops)
	}
}

func TestMissingDefaultFileSaysWhatToDo(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, report := Load([]string{DefaultFile}, nil); !report.Failed() || !strings.Contains(report.Diagnostics()[0].Message, "drover init") {
		t.Error(report.Diagnostics())
	}
}

func TestLayoutDefaults(t *testing.T) {
	for _, c := range []struct {
		top, role string
		want      Layout
	}{
		{"gce: {project: p, region: us-west1}", "node", Regional},
		{"gce: {project: p, region: us-west1}\nkubernetes: {}", "node", PerZone},
		{"gce: {project: p, region: us-west1}\nkubernetes: {}", "bastion", Regional},
		{"gke: {project: p, location: us-west1-a, cluster: c}", "node", Regional},
	} {
		f := mustParse(t, "apiVersion: drover/v1\nkind: Fleet\nname: x\n"+c.top+"\ngroups: [{name: g, zones: [us-west1-b], size: 1, role: "+c.role+"}]")
		if got := f.Groups[0].Layout; got != c.want {
			t.Errorf("%s, %s: %s", c.top, c.role, got)
		}
	}
}

func TestJSONStringsMeanWhatJSONSays(t *testing.T) {
	f := mustParse(t, `{"apiVersion": "drover/v1", "kind": "Fleet", "name": "f", "gce": {"project": "p", "region": "us-west1"},
"groups": [{"name": "g", "zones": ["us-west1-b"], "size": 1, "userData": "\ud83d\ude00 \\ud83d `+"\u0085 \u2028 \x7f"+`"}]}`)
	if got := *f.Groups[0].UserData; got != "😀 \\ud83d \u0085 \u2028 \x7f" {
		t.Errorf("%q", got)
	}
}
