package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"

	"github.com/drover-project/drover/internal/cloud/limits"
)

const rateVariable = "DROVER_RATE_FACTOR"

// rateLimits returns the limiter that all fleets of this process share.
func (a *app) rateLimits() (*limits.Limiter, error) {
	// With a factor below lowest, requests would time out while they wait for the limiter.
	const lowest, highest = 0.25, 1000
	given := cmp.Or(os.Getenv(rateVariable), "1")
	factor, err := strconv.ParseFloat(given, 64)
	if err != nil || !(factor >= lowest && factor <= highest) {
		return nil, fmt.Errorf("%s is %q; it takes a number from %v to %v", rateVariable, given, lowest, highest)
	}
	return &limits.Limiter{Factor: factor, Adapts: os.Getenv(rateVariable) == "", OnHold: func(limit limits.Limit) {
		a.mention(fmt.Sprintf("queued: waiting to stay under the rate limit of %s; if your quota is higher, set %s to a multiplier such as 2", limit.Name, rateVariable))
	}}, nil
}
