//go:build integration

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

func TestTofuRunsSharedGoogleFleets(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(sharedPath(t, "fleets"), "*.yaml"))
	must(t, err)
	for _, file := range files {
		text := readFile(t, file)
		if f := parseFleet(t, text); f.GCE == nil && f.GKE == nil {
			continue
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			runsGoogleFleet(t, text)
		})
	}
}

func TestTofuRunsEveryGCEField(t *testing.T) {
	t.Parallel()
	text := terraformFleet(t, "gce")
	w := runsGoogleFleet(t, text)
	w.wantWhatDroverMakes(text)
	w.wantMetadata("boot", "#!/bin/sh\necho \"${HOME}\" '%{ if x }' $${twice} \\n é 日本 🐑\n"+
		"\tkubelet --node-labels=drover/group=nodes,team=ml --register-with-taints=gpu=true:NoSchedule\n\ncat <<EOT\nEOT\n")
	w.wantMetadata("windows", "say \"hi\"\r\n${var.x} %{y}\\")
	w.keepsMachinesThrough(strings.NewReplacer("n1-standard-4", "n1-standard-8", "{min: 1, max: 8}", "{min: 2, max: 8}", "cpu: 0.75", "cpu: 0.5").Replace(text))
}

func TestTofuRunsEveryGKEField(t *testing.T) {
	t.Parallel()
	text := terraformFleet(t, "gke")
	w := runsGoogleFleet(t, text)
	w.wantWhatDroverMakes(text)
	w.wantMetadata("motd", "é 日本 🐑\n${HOME}\n")
	w.wantMetadata("windows", "say \"hi\"\r\n${var.x} %{y}\\")
	w.keepsMachinesThrough(strings.Replace(text, "{min: 3, max: 12}", "{min: 5, max: 14}", 1))
}

func parseFleet(t testing.TB, text string) *fleet.Fleet {
	t.Helper()
	fleets, report := fleet.Parse("drover.yaml", text)
	if report.Failed() {
		t.Fatal(report.Diagnostics())
	}
	return fleets[0]
}

// runsGoogleFleet applies the rendered fleet, grows each elastic unit to its max, and wants an empty plan.
func runsGoogleFleet(t *testing.T, text string) *tofuWorld {
	w := newTofuWorld(t)
	w.write(text)
	w.render()
	w.tofu(0, "fmt", "-check", "-diff", "main.tf")
	w.tofuApply()
	for _, u := range layout.Units(parseFleet(t, text), nil) {
		if started := len(w.machines(u.Name)); started < u.Size.Min {
			t.Errorf("%s started with %d machines, below its min of %d", u.Name, started, u.Size.Min)
		}
		if u.Size.Elastic() {
			must(t, w.cloud.Scale(context.Background(), u.Name, u.Size.Max))
		}
		if running := len(w.machines(u.Name)); running != u.Size.Max {
			t.Errorf("%s runs %d machines, want %d", u.Name, running, u.Size.Max)
		}
	}
	w.wantEmptyTofuPlan()
	return w
}

// keepsMachinesThrough applies a changed fleet, and wants that to cost no machine.
func (w *tofuWorld) keepsMachinesThrough(text string) {
	w.t.Helper()
	before := w.machines("")
	w.write(text)
	w.render()
	w.tofuPlan()
	if out := w.tofu(0, "apply", "plan.bin"); strings.Contains(out, " 0 changed") {
		w.t.Fatalf("want a change from:\n%s", out)
	}
	if after := w.machines(""); !slices.Equal(before, after) {
		w.t.Errorf("machines were %v, and are %v", before, after)
	}
}

// googleSettings returns every value of the fleet's units and their templates, by path.
func googleSettings(w *world, f *fleet.Fleet) map[string]string {
	w.t.Helper()
	get := func(link string) *doc.Node {
		reply, err := http.Get(w.url + strings.TrimPrefix(link, "https://www.googleapis.com"))
		must(w.t, err)
		defer reply.Body.Close() //nolint:errcheck // only read
		body, err := io.ReadAll(reply.Body)
		if must(w.t, err); reply.StatusCode != http.StatusOK {
			w.t.Fatalf("GET %s: %s", link, body)
		}
		n, err := doc.Parse(body)
		must(w.t, err)
		return n
	}
	values := map[string]string{}
	var add func(path string, n *doc.Node)
	add = func(path string, n *doc.Node) {
		var scalars []string
		for i, item := range n.Items {
			if key := cmp.Or(item.Get("key"), item.Get("name")); item.Kind != doc.Object {
				scalars = append(scalars, item.Text)
			} else if zone := item.Get("zone"); zone != nil {
				scalars = append(scalars, zone.Text)
			} else {
				add(fmt.Sprintf("%s[%s]", path, cmp.Or(key.String(), fmt.Sprint(i))), item)
			}
		}
		for _, name := range n.Names() {
			add(path+"."+name, n.Fields[name])
		}
		if value := n.Text + strings.Join(slices.Sorted(slices.Values(scalars)), " "); value != "" && value != "false" && value != "0" {
			values[path] = value
		}
	}
	for _, u := range layout.Units(f, nil) {
		if c := f.GKE; c != nil {
			add(u.Name, get(fmt.Sprintf("/container/v1/projects/%s/locations/%s/clusters/%s/nodePools/%s", c.Project, c.Location, c.Cluster, u.Name)))
			continue
		}
		scope := "regions/" + f.Region()
		if u.Zonal() {
			scope = "zones/" + u.Zones[0]
		}
		mig := get(fmt.Sprintf("/compute/v1/projects/%s/%s/instanceGroupManagers/%s", f.GCE.Project, scope, u.Name))
		add(u.Name, mig)
		add(u.Name+".template", get(mig.Get("instanceTemplate").String()).Get("properties"))
		if scaler := mig.Get("status", "autoscaler"); scaler != nil {
			add(u.Name+".autoscaler", get(scaler.Text).Get("autoscalingPolicy"))
		}
	}
	return values
}

// mayDiffer matches what Terraform need not make as drover does.
var mayDiffer = regexp.MustCompile(strings.Join([]string{
	// Identity, marks and the moment's size.
	`\.(id|etag|fingerprint|creationTimestamp|instanceTemplate|instanceGroupUrls|targetSize|calculated)$`, `^[^.]+\.(description|status|currentActions)`,
	`\.resourceLabels\.drover-`,
	// Named as left out.
	`\.(sourceImage|allowChangingZone|forceUpdateOnRepair|privateIpv6GoogleAccess|consolidationDelay)$`,
	// drover keeps these limits to itself.
	`\.updatePolicy\.max`,
	// The provider's own additions.
	`\.(goog-terraform-provisioned|cpuCfsQuota)$`, `\.disks\[\d\]\.(diskSizeGb|initializeParams\.disk(Type|SizeGb))$`,
}, "|"))

// wantWhatDroverMakes compares the cloud with one in which drover has applied the same fleet.
func (w *tofuWorld) wantWhatDroverMakes(text string) {
	w.t.Helper()
	other, f := newWorld(w.t, quick), parseFleet(w.t, text)
	other.apply(text)
	got, want := googleSettings(w.world, f), googleSettings(other, f)
	for path, value := range want {
		// A disk's type or size may be added, but never changed.
		if got[path] != value && (!mayDiffer.MatchString(path) || strings.Contains(path, ".initializeParams.disk")) {
			w.t.Errorf("%s is %q, and drover makes it %q", path, got[path], value)
		}
	}
	for path, value := range got {
		if want[path] == "" && !mayDiffer.MatchString(path) {
			w.t.Errorf("%s is %q, and drover leaves it out", path, value)
		}
		if strings.Contains(path, "drover-") || strings.Contains(value, "drover/v1") {
			w.t.Errorf("%s is a mark: %q", path, value)
		}
	}
}

// wantMetadata wants a unit of drover.yaml to have exactly the metadata.
func (w *tofuWorld) wantMetadata(key, want string) {
	w.t.Helper()
	f := parseFleet(w.t, readFile(w.t, filepath.Join(w.dir, "drover.yaml")))
	for path, value := range googleSettings(w.world, f) {
		if value == want && (strings.HasSuffix(path, ".metadata."+key) || strings.HasSuffix(path, ".metadata.items["+key+"].value")) {
			return
		}
	}
	w.t.Errorf("no unit has metadata %s = %q", key, want)
}
