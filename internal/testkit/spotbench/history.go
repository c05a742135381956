// Package spotbench replays histories of spot availability against the sandbox, using the real serve command, engine and
// adapters. Virtual time is available only in a test, so `make spotbench` runs this package's test binary.
package spotbench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// anyNumber is the stock of a zone that has no cap.
const anyNumber = -1

// History says how many spot machines each zone has to give, tick by tick.
type History struct {
	Tick time.Duration
	// Stock is by zone and then by tick. All zones have the same number of ticks.
	Stock [][]int
}

// Read loads a history from a folder that has one JSON file for each zone. It cuts all zones to the length of the
// shortest. If no value in the folder is above 1, then 1 means that the zone has no cap.
func Read(dir string) (History, error) {
	files, _ := filepath.Glob(filepath.Join(dir, "*.json")) // the pattern is sound
	if len(files) == 0 {
		return History{}, fmt.Errorf("%s has no .json file", dir)
	}
	var h History
	for _, file := range files {
		tick, stock, err := readZone(file)
		if err != nil {
			return History{}, fmt.Errorf("%s: %w", file, err)
		}
		if h.Tick != 0 && tick != h.Tick {
			return History{}, fmt.Errorf("%s: its ticks are %s apart, and those of %s %s", file, tick, files[0], h.Tick)
		}
		h.Tick, h.Stock = tick, append(h.Stock, stock)
	}
	shortest := slices.MinFunc(h.Stock, func(a, b []int) int { return len(a) - len(b) })
	if h = h.first(len(shortest)); slices.Max(slices.Concat(h.Stock...)) == 1 {
		for _, stock := range h.Stock {
			for i := range stock {
				stock[i] *= anyNumber
			}
		}
	}
	return h, nil
}

func readZone(file string) (tick time.Duration, stock []int, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, nil, err
	}
	var zone struct {
		Metadata struct {
			GapSeconds int `json:"gap_seconds"`
		}
		Data []int
	}
	if err := json.Unmarshal(text, &zone); err != nil {
		return 0, nil, err
	}
	if zone.Metadata.GapSeconds <= 0 || len(zone.Data) == 0 || slices.Min(zone.Data) < 0 {
		return 0, nil, fmt.Errorf("it needs metadata.gap_seconds above 0, and data with a count of 0 or more for each tick")
	}
	return time.Duration(zone.Metadata.GapSeconds) * time.Second, zone.Data, nil
}

// Generate makes a random history of three zones. A zone's stock is redrawn every 90 minutes on average, and half of the draws are 0.
func Generate(seed uint64, length time.Duration) History {
	rng := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // it must replay
	h := History{Tick: 5 * time.Minute, Stock: make([][]int, 3)}
	for zone := range h.Stock {
		stock := 0
		for tick := range length / h.Tick {
			if tick == 0 || rng.IntN(18) == 0 {
				stock = max(rng.IntN(8)-3, 0)
			}
			h.Stock[zone] = append(h.Stock[zone], stock)
		}
	}
	return h
}

// Within returns the history cut to a length.
func (h History) Within(length time.Duration) History { return h.first(max(int(length/h.Tick), 1)) }

func (h History) first(ticks int) History {
	cut := History{Tick: h.Tick}
	for _, stock := range h.Stock {
		cut.Stock = append(cut.Stock, stock[:min(ticks, len(stock))])
	}
	return cut
}
