package price

import (
	"context"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
)

const (
	cacheLife = 24 * time.Hour
	// fetchTime bounds the wait for prices, which nothing depends on.
	fetchTime = 2 * time.Minute
)

// entry is one cached price. Hourly is 0 if the cloud has no price for the kind, so that the miss is cached too.
type entry struct {
	Kind    cloud.MachineKind
	Hourly  float64
	Fetched time.Time
}

// Fetch returns the market's prices for the kinds. It caches them in dir, unless dir is "". On an error it still returns
// the prices that it knows.
func Fetch(ctx context.Context, market cloud.Market, dir string, kinds []cloud.MachineKind) (List, error) {
	file := filepath.Join(dir, url.QueryEscape(market.Source())+".json")
	var entries []entry
	if text, err := os.ReadFile(file); dir != "" && err == nil && json.Unmarshal(text, &entries) != nil {
		entries = nil // a damaged cache is an empty one
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return time.Since(e.Fetched).Abs() > cacheLife })

	list, asked := List{}, map[cloud.MachineKind]bool{}
	for _, e := range entries {
		if asked[e.Kind] = true; e.Hourly > 0 {
			list[e.Kind] = e.Hourly
		}
	}
	var missing []cloud.MachineKind
	for _, kind := range kinds {
		if !asked[kind] && kind.Type != "" {
			missing, asked[kind] = append(missing, kind), true
		}
	}
	if len(missing) == 0 {
		return list, nil
	}

	ctx, cancel := context.WithTimeout(ctx, fetchTime)
	defer cancel()
	fetched, err := market.Prices(ctx, missing)
	for _, kind := range missing {
		if fetched[kind] > 0 {
			list[kind] = fetched[kind]
		}
		if fetched[kind] > 0 || err == nil {
			entries = append(entries, entry{Kind: kind, Hourly: fetched[kind], Fetched: time.Now()})
		}
	}
	// A cache that cannot be written only costs requests.
	if text, _ := json.Marshal(entries); dir != "" && os.MkdirAll(dir, 0o700) == nil {
		_ = os.WriteFile(file, text, 0o600)
	}
	return list, err
}
