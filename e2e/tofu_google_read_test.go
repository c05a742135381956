//go:build integration

package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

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
