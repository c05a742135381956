package google_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/apicheck"
)

const (
	bootTime      = 30 * time.Second
	operationTime = 5 * time.Second

	link      = "https://www.googleapis.com/compute/v1/projects/p/"
	templates = "global/instanceTemplates"
	zonal     = "zones/us-west1-b/instanceGroupManagers"
	regional  = "regions/us-west1/instanceGroupManagers"

	balanced = `{"distributionPolicy":{"targetShape":"BALANCED"},"updatePolicy":{"instanceRedistributionType":"NONE"}}`
	spot     = `{"scheduling":{"provisioningModel":"SPOT"}}`
)

// cloud is a sandbox on a clock that the test moves, with every exchange
// checked against the discovery documents.
type cloud struct {
	t       *testing.T
	control sandbox.Client
	elapsed atomic.Int64
}

func newCloud(t *testing.T) *cloud { return newCloudWith(t, sandbox.Options{}) }

func newCloudWith(t *testing.T, o sandbox.Options) *cloud {
	t.Helper()
	c := &cloud{t: t}
	o.BootTime, o.OperationTime = bootTime, operationTime
	o.Now = func() time.Time {
		return time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
	}
	s, err := sandbox.New(o)
	c.must(err)
	server := httptest.NewServer(apicheck.Replies(t, s))
	t.Cleanup(func() {
		server.Close()
		c.must(s.Close())
	})
	c.control.URL = server.URL
	return c
}

func (c *cloud) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cloud) pass(d time.Duration) { c.elapsed.Add(int64(d)) }

// settle lets everything that can happen, happen.
func (c *cloud) settle() { c.pass(time.Hour) }

// send takes "VERB path", where a relative path is Compute's, in project p.
func (c *cloud) send(request, body string) (doc, error) {
	verb, path, _ := strings.Cut(request, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/compute/v1/projects/p/" + path
	}
	req, err := http.NewRequestWithContext(c.t.Context(), verb, c.control.URL+path, strings.NewReader(body))
	if err != nil {
		return doc{}, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return doc{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	raw, err := io.ReadAll(resp.Body)
	return doc{c.t, raw}, err
}

func (c *cloud) try(request, body string) doc {
	c.t.Helper()
	reply, err := c.send(request, body)
	c.must(err)
	return reply
}

// call sends a request that must be accepted.
func (c *cloud) call(request, body string) doc {
	c.t.Helper()
	reply := c.try(request, body)
	if reply.text("error.code") != absent && reply.text("status") == absent {
		c.t.Fatalf("%s: %s", request, reply.raw)
	}
	return reply
}

func (c *cloud) get(path string) doc {
	c.t.Helper()
	return c.call("GET "+path, "")
}

// poll reads an operation of either API again.
func (c *cloud) poll(op doc) doc {
	c.t.Helper()
	if _, path, isCompute := strings.Cut(op.text("selfLink"), link); isCompute {
		return c.get(path)
	}
	return c.get("/v1/projects/p/locations/" + op.text("zone") + "/operations/" + op.text("name"))
}

// write sends a Compute write and lets its operation end.
func (c *cloud) write(request, body string) doc {
	c.t.Helper()
	op := c.call(request, body)
	c.pass(operationTime)
	return c.poll(op).want("status", "DONE")
}

func merged(base string, patches ...string) string {
	for _, patch := range patches {
		out, err := jsonpatch.MergePatch([]byte(base), []byte(patch))
		if err != nil {
			panic(fmt.Sprintf("merging %s: %v", patch, err))
		}
		base = string(out)
	}
	return base
}

func templateBody(name string, properties ...string) string {
	const base = `{"machineType":"e2-small","networkInterfaces":[{}],
		"disks":[{"boot":true,"initializeParams":{"sourceImage":"projects/debian-cloud/global/images/family/debian-12"}}]}`
	return fmt.Sprintf(`{"name":%q,"properties":%s}`, name, merged(base, properties...))
}

func (c *cloud) template(name string, properties ...string) {
	c.t.Helper()
	c.write("POST "+templates, templateBody(name, properties...))
}

func uses(template string) string {
	return fmt.Sprintf(`{"instanceTemplate":"%s/%s"}`, templates, template)
}

func groupBody(size int, patches ...string) string {
	return merged(fmt.Sprintf(`{"name":"g","targetSize":%d}`, size), append([]string{uses("v1")}, patches...)...)
}

// group makes the group g from the template v1, and lets it settle.
func (c *cloud) group(collection string, size int, patches ...string) (path string) {
	c.t.Helper()
	if c.try("GET "+templates+"/v1", "").text("name") == absent {
		c.template("v1")
	}
	c.write("POST "+collection, groupBody(size, patches...))
	c.settle()
	return collection + "/g"
}

func (c *cloud) members(group string) []doc {
	c.t.Helper()
	return c.call("POST "+group+"/listManagedInstances", "").list("managedInstances")
}

func naming(members ...doc) string {
	var links []string
	for _, m := range members {
		links = append(links, strconv.Quote(m.text("instance")))
	}
	return `{"instances":[` + strings.Join(links, ",") + `]}`
}

func (c *cloud) stockout(zones ...string) {
	c.t.Helper()
	for _, zone := range zones {
		c.must(c.control.Stockout(c.t.Context(), sim.Stockout{Zone: zone}))
	}
}

func (c *cloud) restock(zone string) {
	c.t.Helper()
	c.must(c.control.ClearStockout(c.t.Context(), sim.Stockout{Zone: zone}))
}

func (c *cloud) inject(f sandbox.Fault) {
	c.t.Helper()
	c.must(c.control.Inject(c.t.Context(), f))
}

func (c *cloud) scale(unit string, total int) error {
	return c.control.Scale(c.t.Context(), unit, total)
}

func (c *cloud) unit(name string) sim.Unit {
	c.t.Helper()
	units, err := c.control.Units(c.t.Context())
	c.must(err)
	i := slices.IndexFunc(units, func(u sim.Unit) bool { return u.Name == name })
	if i < 0 {
		c.t.Fatalf("no unit %s in %v", name, units)
	}
	return units[i]
}

func (c *cloud) running(unit string) []sim.Machine {
	c.t.Helper()
	return slices.DeleteFunc(c.unit(unit).Machines, func(m sim.Machine) bool { return !m.Running })
}

// wantZones compares the running machines with their zones' last letters, as in "aab".
func (c *cloud) wantZones(unit, want string) {
	c.t.Helper()
	var letters []byte
	for _, m := range c.running(unit) {
		letters = append(letters, m.Zone[len(m.Zone)-1])
	}
	slices.Sort(letters)
	if string(letters) != want {
		c.t.Errorf("%s runs in zones %q, want %q", unit, letters, want)
	}
}

// survivors counts the machines of before that still run.
func (c *cloud) survivors(unit string, before []sim.Machine) int {
	c.t.Helper()
	return len(slices.DeleteFunc(c.running(unit), func(m sim.Machine) bool {
		return !slices.ContainsFunc(before, func(old sim.Machine) bool { return old.ID == m.ID })
	}))
}

// watch steps through ten minutes, and returns the fewest machines that ran
// and the most that existed.
func (c *cloud) watch(unit string) (fewestRunning, mostExisting int) {
	c.t.Helper()
	fewestRunning = len(c.running(unit))
	for range 120 {
		c.pass(5 * time.Second)
		fewestRunning, mostExisting = min(fewestRunning, len(c.running(unit))), max(mostExisting, len(c.unit(unit).Machines))
	}
	return fewestRunning, mostExisting
}

func (c *cloud) wantResources(want ...string) {
	c.t.Helper()
	got, err := c.control.Resources(c.t.Context())
	if err != nil || !slices.Equal(got, want) {
		c.t.Errorf("resources are %q (%v), want %q", got, err, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

// doc is JSON that is read by dotted paths, which tells a zero from nothing.
type doc struct {
	t   *testing.T
	raw json.RawMessage
}

const absent = "<absent>"

func (d doc) at(path string) doc {
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(d.raw, &array) == nil && i < len(array) {
			d.raw = array[i]
		} else {
			_ = json.Unmarshal(d.raw, &object)
			d.raw = object[step]
		}
	}
	return d
}

// text returns a string without its quotes, and anything else as JSON.
func (d doc) text(path string) string {
	raw := d.at(path).raw
	var text string
	if raw == nil {
		return absent
	}
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	return string(raw)
}

func (d doc) list(path string) []doc {
	var array []json.RawMessage
	_ = json.Unmarshal(d.at(path).raw, &array)
	docs := make([]doc, len(array))
	for i, raw := range array {
		docs[i] = doc{d.t, raw}
	}
	return docs
}

// want takes pairs of a path and its text.
func (d doc) want(pairs ...string) doc {
	d.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := d.text(pair[0]); got != pair[1] {
			d.t.Errorf("%s is %s, want %s, in %s", pair[0], got, pair[1], d.raw)
		}
	}
	return d
}

func (d doc) mentions(path, part string) doc {
	d.t.Helper()
	if got := d.text(path); !strings.Contains(got, part) {
		d.t.Errorf("%s is %s, want it to hold %q", path, got, part)
	}
	return d
}

func (d doc) refused(status int, reason, part string) doc {
	d.t.Helper()
	return d.want("error.code", strconv.Itoa(status), "error.errors.0.reason", reason).mentions("error.message", part)
}
