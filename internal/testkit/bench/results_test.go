package main

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const docs = "../../../docs/how-it-works"

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func sample() (rs results) {
	large := fleet{gce, 1000}
	rs.put(row{key: key{large, emptyPlan, tofu}, Seconds: 49.9, Requests: 3000, PeakMB: 1200})
	rs.put(row{key: key{large, emptyPlan, drover}, Seconds: 9})
	rs.put(row{key: key{large, emptyPlan, drover}, Seconds: 0.5, FloorSeconds: 0.1, Requests: 7, PeakMB: 90})
	rs.put(row{key: key{fleet{aws, 10}, emptyPlan, drover}, Seconds: 0.2})
	rs.put(row{key: key{fleet{growth, 10000}, emptyPlan, drover}, Seconds: 4, CPUSeconds: 5, PeakMB: 400})
	rs.put(row{key: key{fleet{growth, 1000}, emptyPlan, drover}, Seconds: 0.5, CPUSeconds: 0.5, PeakMB: 100})
	return rs
}

func TestPublishedResultsReplaceTheTablesAndLoadAgain(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, pageFile), []byte(read(t, docs, pageFile)), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := sample().publish(dir); err != nil {
		t.Fatal(err)
	}
	if loaded, err := loadResults(dir); err != nil || len(loaded) != 5 || !slices.Equal(loaded, sample()) {
		t.Errorf("%v, %v", loaded, err)
	}
	page := read(t, dir, pageFile)
	for _, want := range []string{
		"| GCE 1,000 | 0.10 s | 0.50 s | 49.9 s | 99 | 7 | 3,000 | 90 MB | 1,200 MB |\n\n<!-- end -->",
		"| no-change plan | 10,000 | 4.0 s (8.0×) | 5.0 s (10.0×) | 400 MB (4.0×) |",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("want %q in:\n%s", want, page)
		}
	}
	if strings.Contains(page, "| AWS 10 |") {
		t.Error("a fleet that only one tool has run is compared")
	}
}

func TestAPageWithoutMarkersIsRefused(t *testing.T) {
	if _, err := sample().fill("# Performance\n"); err == nil {
		t.Error("no error")
	}
}

func TestTheChartSpacesTimesByTheirRatios(t *testing.T) {
	x := func(ours float64) float64 {
		rs := sample()
		rs.put(row{key: key{fleet{gce, 1000}, emptyPlan, drover}, Seconds: ours, FloorSeconds: 0.1})
		var svg struct {
			Dots []struct {
				X float64 `xml:"cx,attr"`
			} `xml:"circle"`
		}
		if err := xml.Unmarshal([]byte(rs.chart()), &svg); err != nil || len(svg.Dots) != 2 {
			t.Fatalf("want the legend's dot and one more, got %v, %v", svg.Dots, err)
		}
		return svg.Dots[1].X
	}
	if a, b, c := x(0.1), x(1), x(10); a < plotLeft || c > plotRight || b-a < 50 || b-a > c-b+0.2 || b-a < c-b-0.2 {
		t.Errorf("0.1 s, 1 s and 10 s are at %v, %v and %v", a, b, c)
	}
}

func TestTheDocsShowTheData(t *testing.T) {
	rs, err := loadResults(docs)
	if err != nil {
		t.Fatal(err)
	}
	page := read(t, docs, pageFile)
	if filled, err := rs.fill(page); err != nil || filled != page || rs.chart() != read(t, docs, chartFile) {
		t.Errorf("the tables or the chart differ from %s (%v); `go run ./internal/testkit/bench -fleets=` writes them", dataFile, err)
	}
}

func TestMemoryIncludesChildProcesses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	// dd fills its buffer, and holds it until the pipe is closed.
	r, err := measureProcess(exec.Command("sh", "-c", "dd if=/dev/zero bs=40M count=1 | { head -c 1; sleep 1; }"))
	if err != nil || r.PeakMB < 40 || r.PeakMB > 80 {
		t.Errorf("%d MB, %v", r.PeakMB, err)
	}
}
