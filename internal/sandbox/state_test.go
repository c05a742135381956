package sandbox

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

func stateDirWith(t *testing.T, content []byte) (dir, file string) {
	t.Helper()
	dir = t.TempDir()
	file = filepath.Join(dir, stateFileName)
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir, file
}

func (f fixture) wantRunning(want string) {
	f.t.Helper()
	units, err := f.Units(f.t.Context())
	f.must(err)
	var got []string
	for _, u := range units {
		running := 0
		for _, m := range u.Machines {
			if m.Running {
				running++
			}
		}
		got = append(got, fmt.Sprintf("%s %d/%d", u.Name, running, u.Target))
	}
	if strings.Join(got, ", ") != want {
		f.t.Errorf("units are %q, want %s", got, want)
	}
}

func TestTimePassesBetweenProcesses(t *testing.T) {
	dir := filepath.Join(t.TempDir(), ".drover")
	run := func(when time.Duration, do func(fixture)) {
		f := start(t, Options{StateDir: dir, Now: at(when)})
		do(f)
		f.close()
	}
	run(0, func(f fixture) { f.post(templates, templateBody("t")) })
	run(time.Minute, func(f fixture) {
		f.must(f.Stockout(t.Context(), sim.Stockout{Zone: "us-west1-b"}))
		f.post(groups, `{"name":"g","targetSize":1,"instanceTemplate":"global/instanceTemplates/t"}`)
	})
	run(2*time.Minute, func(f fixture) {
		f.wantRunning("g 0/1")
		f.must(f.ClearStockout(t.Context(), sim.Stockout{Zone: "us-west1-b"}))
		f.post(project+"zones/us-west1-b/autoscalers", `{"name":"a","target":"`+groups+`/g","autoscalingPolicy":{"minNumReplicas":3,"maxNumReplicas":5}}`)
	})
	// One look finds the operation done, the autoscaler's resize made and its machines up.
	run(3*time.Minute, func(f fixture) { f.wantRunning("g 3/3") })

	file := filepath.Join(dir, stateFileName)
	before, err := os.ReadFile(file)
	if err != nil || !bytes.HasPrefix(before, []byte(`{"formatVersion": 1,`)) {
		t.Fatalf("the state file is %.40s (%v)", before, err)
	}
	if info, err := os.Stat(file); err != nil || (info.Mode().Perm() != 0o600 && runtime.GOOS != "windows") {
		t.Errorf("the state file's mode is %v (%v)", info.Mode(), err)
	}
	run(4*time.Minute, func(f fixture) { f.wantRunning("g 3/3") })
	if after, _ := os.ReadFile(file); !bytes.Equal(before, after) {
		t.Error("reading a settled cloud rewrote the state file")
	}
}

func TestTwoServersShareOneStateDir(t *testing.T) {
	dir := t.TempDir()
	servers := []fixture{start(t, Options{StateDir: dir}), start(t, Options{StateDir: dir})}
	const names = 40
	var won [2][names]bool
	var racers sync.WaitGroup
	for i, f := range servers {
		racers.Go(func() {
			for n := range names {
				status, _ := f.send(http.MethodPost, templates, templateBody(fmt.Sprint("shared-", n)))
				won[i][n] = status == http.StatusOK
				f.post(templates, templateBody(fmt.Sprint("own-", i, "-", n)))
			}
		})
	}
	racers.Wait()
	for n := range names {
		if won[0][n] == won[1][n] {
			t.Errorf("shared-%d was made by both servers or by neither", n)
		}
	}
	for _, f := range servers {
		if got, err := f.Resources(t.Context()); err != nil || len(got) != 3*names {
			t.Errorf("a server sees %d resources (%v), want %d", len(got), err, 3*names)
		}
	}
	servers[0].must(servers[0].Reset(t.Context()))
	servers[1].wantResources()
}

func TestSavesAreBatchedButNeverFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, err := New(Options{StateDir: dir})
		if err != nil {
			t.Fatal(err)
		}
		saved := func() int {
			data, _ := os.ReadFile(filepath.Join(dir, stateFileName))
			return bytes.Count(data, []byte(`"machineType"`))
		}
		perLease := int(leaseMax / time.Millisecond)
		for n := range perLease + 10 {
			s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, templates, strings.NewReader(templateBody(fmt.Sprint("t", n)))))
			if got, want := saved(), n/perLease*perLease; got != want {
				t.Fatalf("after write %d the file has %d templates, want %d", n, got, want)
			}
			time.Sleep(time.Millisecond)
		}
		time.Sleep(leaseIdle)
		synctest.Wait()
		if got := saved(); got != perLease+10 {
			t.Errorf("once idle the file has %d templates, want all %d", got, perLease+10)
		}
	})
}

func TestAnUnusableStateFileIsReportedAndCanBeReset(t *testing.T) {
	for content, want := range map[string]string{
		`{"services":[],"formatVersion":2}`: "a newer drover wrote it",
		`{"formatVersion":1,"world":`:       "damaged",
		``:                                  "damaged",
		`{}`:                                "no formatVersion",
		`{"formatVersion":1,"services":{"google":{"compute":{"groups":[null]}}}}`:  "google section is damaged",
		`{"formatVersion":1,"services":{"google":{"compute":{"groups":[{}]}}}}`:    "google section is damaged",
		`{"formatVersion":1,"services":{"google":{"gke":{"clusters":[null]}}}}`:    "google section is damaged",
		`{"formatVersion":1,"services":{"google":{"compute":{"templates":"no"}}}}`: "google section is damaged",
	} {
		dir, file := stateDirWith(t, []byte(content))
		f := start(t, Options{StateDir: dir})
		f.must(f.Ping(t.Context()))
		_, err := f.Units(t.Context())
		wantError(t, err, want, file, "drover sandbox reset")
		if status, reply := f.send(http.MethodPost, templates, templateBody("t")); status != http.StatusBadRequest || !strings.Contains(reply, want) {
			t.Errorf("a cloud request gave %d %s, want %q", status, reply, want)
		}
		f.close()
		if after, _ := os.ReadFile(file); string(after) != content {
			t.Errorf("the file %q was overwritten with %q", content, after)
		}

		f = start(t, Options{StateDir: dir})
		f.must(f.Reset(t.Context()))
		f.post(templates, templateBody("t"))
		f.close()
		start(t, Options{StateDir: dir}).wantResources("instanceTemplates/t")
	}
}

func TestMissingSectionsAreEmptyAndLitterIsSwept(t *testing.T) {
	dir, file := stateDirWith(t, []byte(`{"formatVersion":1}`))
	f := start(t, Options{StateDir: dir})
	for _, suffix := range []string{"123456", ".bak"} {
		f.must(os.WriteFile(file+suffix, []byte("{"), 0o600))
	}
	f.wantResources()
	if left, _ := filepath.Glob(file + "?*"); len(left) != 1 || left[0] != file+".bak" {
		t.Errorf("the folder holds %q, want only the user's own copy", left)
	}
}

// The file was saved in mid-flight and is never regenerated: it stands for the
// state that users of the first format have on disk.
func TestVersion1StateKeepsOpening(t *testing.T) {
	content, err := os.ReadFile("testdata/state-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	dir, _ := stateDirWith(t, content)
	f := start(t, Options{StateDir: dir, Now: at(time.Hour)})
	f.wantResources("autoscalers/a", "backendServices/lb", "clusters/c", "images/base-2", "instanceGroupManagers/g", "instanceGroupManagers/stalled",
		"instanceTemplates/t", "nodePools/default-pool", "nodePools/n")
	f.wantRunning("default-pool 1/1, g 3/3, n 2/2, stalled 0/1")
	for path, want := range map[string]string{
		groups + "/g": `"namedPorts":[{"name":"http","port":80}]`,
		project + "zones/us-west1-c/instanceGroupManagers/stalled/listErrors": "ZONE_RESOURCE_POOL_EXHAUSTED",
		project + "global/images/family/base":                                 `"name":"base-2"`,
		"/v1/projects/p/locations/us-west1-b/operations":                      `"status":"DONE"`,
	} {
		if _, reply := f.send(http.MethodGet, path, ""); !strings.Contains(reply, want) {
			t.Errorf("GET %s gave %s, want it to hold %s", path, reply, want)
		}
	}
}

// BenchmarkLargeFleet makes 1,000 templates, 3,000 groups and their autoscalers.
func BenchmarkLargeFleet(b *testing.B) {
	for b.Loop() {
		s, err := New(Options{StateDir: b.TempDir()})
		if err != nil {
			b.Fatal(err)
		}
		each := func(count int, path string, body func(n int) string) {
			for n := range count {
				reply := httptest.NewRecorder()
				s.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body(n))))
				if reply.Code != http.StatusOK {
					b.Fatal(reply.Body)
				}
			}
			time.Sleep(defaultOperationTime)
		}
		each(1000, templates, func(n int) string { return templateBody(fmt.Sprint("t", n)) })
		each(3000, groups, func(n int) string {
			return fmt.Sprintf(`{"name":"g%d","targetSize":2,"instanceTemplate":"global/instanceTemplates/t%d"}`, n, n/3)
		})
		each(3000, project+"zones/us-west1-b/autoscalers", func(n int) string {
			return fmt.Sprintf(`{"name":"g%d","target":"%s/g%[1]d","autoscalingPolicy":{"maxNumReplicas":5}}`, n, groups)
		})
		if err := s.Close(); err != nil {
			b.Fatal(err)
		}
	}
}
