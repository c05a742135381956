package spotbench

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/serve"
)

var (
	measure = flag.Bool("measure", false, "play one history, and print its figures as the last line")
	trace   = flag.String("trace", "", "the history's `folder`; without one a day is generated")
	days    = flag.Float64("days", 0, "play only the first so many days")
	asked   setup
	figures *result
)

func TestMain(m *testing.M) {
	flag.StringVar(&asked.platform, "platform", "aws", "aws or gce")
	flag.StringVar(&asked.layout, "layout", "regional", "regional or per-zone")
	flag.StringVar(&asked.fallback, "fallback", "true", "the value of spot.fallback")
	flag.BoolVar(&asked.notices, "notices", true, "whether the cloud gives notice")
	flag.IntVar(&asked.size, "size", 3, "the group's size")
	debug.SetGCPercent(1000) // a history keeps little and allocates much
	code := m.Run()
	if figures != nil {
		line, _ := json.Marshal(figures) // it holds only numbers
		fmt.Println(string(line))
	}
	os.Exit(code)
}

func TestMeasure(t *testing.T) {
	if !*measure {
		t.Skip("make spotbench runs this")
	}
	if asked.platform != "aws" && asked.platform != "gce" || asked.size < 1 {
		t.Fatal("the platform must be aws or gce, and the size at least 1")
	}
	h := Generate(1, 24*time.Hour)
	if *trace != "" {
		var err error
		h, err = Read(*trace)
		must(t, err)
	}
	if *days > 0 {
		h = h.Within(time.Duration(*days * 24 * float64(time.Hour)))
	}
	figures = new(asked.play(t, h))
}

func onBoth(t *testing.T, test func(t *testing.T, s setup)) {
	for _, platform := range []string{"aws", "gce"} {
		t.Run(platform, func(t *testing.T) { test(t, setup{platform: platform, layout: "regional", size: 3, fallback: "true"}) })
	}
}

func TestTheFiguresAreThoseWorkedOutByHand(t *testing.T) {
	// Spot lasts for one hour of two.
	h := History{Tick: time.Hour, Stock: [][]int{{anyNumber, 0}, {anyNumber, 0}}}
	onBoth(t, func(t *testing.T, s setup) {
		// On-demand machines are asked for in the refresh that shows a failed launch, and serve 120 seconds later.
		// A MIG takes a third of a boot time to try.
		got, longest := s.play(t, h), (120*time.Second + serve.DefaultInterval + bootTime/3).Seconds()
		if down := (1 - got.Availability) * 7200; down < 120 || down > longest || math.Abs(got.Cost-(spotPrice+1)/2) > 0.01 {
			t.Errorf("with fallback: %+v", got)
		}
		s.fallback = "false"
		if got = s.play(t, h); got.Availability != 0.5 || math.Abs(got.Cost-spotPrice/2) > 0.001 {
			t.Errorf("without fallback: %+v", got)
		}
	})
}

func TestOnAGeneratedHistoryFallbackHoldsTheSizeForLessThanOnDemand(t *testing.T) {
	h := Generate(1, 6*time.Hour)
	onBoth(t, func(t *testing.T, s setup) {
		with := s.play(t, h)
		s.fallback = "false"
		if without := s.play(t, h); with.Availability < 0.95 || with.Cost > 0.8 || without.Availability > 0.9 {
			t.Errorf("with fallback %+v, and without %+v", with, without)
		}
	})
}

func TestANoticeShortensTheGapByItsLength(t *testing.T) {
	for name, h := range map[string]History{
		"another zone has spot": {Tick: 15 * time.Minute, Stock: [][]int{{anyNumber, 0}, {0, anyNumber}, {anyNumber, anyNumber}}},
		"none has":              {Tick: 15 * time.Minute, Stock: [][]int{{anyNumber, 0}, {anyNumber, 0}}},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, s setup) {
				without := s.play(t, h)
				s.notices = true
				with := s.play(t, h)
				gain, least := (with.Availability-without.Availability)*1800, s.notice()-2*serve.DefaultInterval
				if gain < least.Seconds() || with.Cost > without.Cost+0.1 {
					t.Errorf("with notices %+v, and without %+v", with, without)
				}
			})
		})
	}
}

func TestRead(t *testing.T) {
	read := func(files ...string) (History, error) {
		dir := t.TempDir()
		for i, text := range files {
			must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".json")), []byte(text), 0o600))
		}
		return Read(dir)
	}
	zone := func(gap int, data string) string {
		return fmt.Sprintf(`{"metadata": {"gap_seconds": %d}, "data": [%s]}`, gap, data)
	}
	for data, want := range map[string][]int{"0, 1, 1": {0, anyNumber, anyNumber, 0}, "0, 2, 1": {0, 2, 1, 0}} {
		if h, err := read(zone(60, data), zone(60, "1, 0")); err != nil || h.Tick != time.Minute || !slices.Equal(slices.Concat(h.Stock...), want) {
			t.Errorf("%s: got %v, %v", data, h, err)
		}
	}
	for cause, files := range map[string][]string{"no .json": nil, "apart": {zone(60, "1"), zone(30, "1")}, "gap_seconds": {zone(0, "1")}, "each tick": {zone(60, "")}} {
		if _, err := read(files...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want an error with %q, got %v", cause, err)
		}
	}
}
