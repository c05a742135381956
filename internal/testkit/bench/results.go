package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
)

const (
	dataFile  = "bench.json"
	chartFile = "bench.svg"
	pageFile  = "performance.md"

	drover = "drover"
	tofu   = "tofu"
)

type job string

const (
	firstApply job = "first apply"
	emptyPlan  job = "no-change plan"
	oneChange  job = "one-field change"
)

var jobs = []job{firstApply, emptyPlan, oneChange}

type key struct {
	fleet
	Job  job    `json:"job"`
	Tool string `json:"tool"`
}

// row is one measurement.
type row struct {
	key
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpuSeconds"`
	// FloorSeconds is the least time in which any tool could do the job. It is computed from drover's requests.
	FloorSeconds float64 `json:"floorSeconds,omitempty"`
	Requests     int     `json:"requests"`
	PeakMB       int     `json:"peakMB"`
	// Limit is the rate limit that the run came closest to, and LimitShare how close.
	Limit      string  `json:"limit"`
	LimitShare float64 `json:"limitShare"`
}

// results are in the order of the tables.
type results []row

func loadResults(docs string) (loaded results, _ error) {
	data, err := os.ReadFile(filepath.Join(docs, dataFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &loaded)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", dataFile, err)
	}
	return loaded, nil
}

// put adds a row, in the place of an earlier measurement of the same thing.
func (rs *results) put(r row) {
	*rs = append(slices.DeleteFunc(*rs, func(old row) bool { return old.key == r.key }), r)
	kinds := []string{gce, aws, growth}
	slices.SortFunc(*rs, func(a, b row) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), a.Groups-b.Groups,
			slices.Index(jobs, a.Job)-slices.Index(jobs, b.Job), strings.Compare(a.Tool, b.Tool))
	})
}

func (rs results) find(k key) (row, bool) {
	if i := slices.IndexFunc(rs, func(r row) bool { return r.key == k }); i >= 0 {
		return rs[i], true
	}
	return row{}, false
}

// pair is one job on one fleet, done by both tools.
type pair struct{ ours, theirs row }

func (p pair) speedup() float64 { return p.theirs.Seconds / p.ours.Seconds }

// pairs leaves out what only one tool has done.
func (rs results) pairs(j job) []pair {
	var pairs []pair
	for _, r := range rs {
		if theirs, found := rs.find(key{r.fleet, j, tofu}); found && r.key == (key{r.fleet, j, drover}) {
			pairs = append(pairs, pair{r, theirs})
		}
	}
	return pairs
}

// publish writes the data first, since all else can be made from it again.
func (rs results) publish(docs string) error {
	write := func(name, content string) error {
		path := filepath.Join(docs, name)
		if err := atomic.WriteFile(path, strings.NewReader(content)); err != nil {
			return err
		}
		return os.Chmod(path, 0o644)
	}
	lines := make([]string, len(rs))
	for i, r := range rs {
		line, err := json.Marshal(r)
		if err != nil {
			return err
		}
		lines[i] = "  " + string(line)
	}
	if err := errors.Join(write(dataFile, "[\n"+strings.Join(lines, ",\n")+"\n]\n"), write(chartFile, rs.chart())); err != nil {
		return err
	}
	page, err := os.ReadFile(filepath.Join(docs, pageFile))
	if err != nil {
		return err
	}
	filled, err := rs.fill(string(page))
	if err != nil {
		return err
	}
	return write(pageFile, filled)
}
