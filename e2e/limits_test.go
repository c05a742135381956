package e2e

import (
	"slices"
	"testing"
	"time"
)

func TestRateLimitsHoldOffTheSandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.write(manyGroups(subjectNamed("aws").with("zones: [us-east-1a]"), 15))
	cloud := slices.Concat(w.env, []string{"DROVER_SANDBOX=", "AWS_ENDPOINT_URL=" + w.url, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test"})

	w.env = slices.Concat(cloud, []string{"DROVER_RATE_FACTOR=half"})
	wantText(t, w.run(1, "apply", "--yes").stderr.String(), `DROVER_RATE_FACTOR is "half"; it takes a number`)
	w.wantNoWrites()

	// At a quarter, EC2 makes 12 templates at once, and then 1.25 a second.
	w.env = slices.Concat(cloud, []string{"DROVER_RATE_FACTOR=0.25"})
	start := time.Now()
	if w.run(0, "apply", "--yes"); time.Since(start) < 2400*time.Millisecond {
		t.Errorf("15 templates were made in %v", time.Since(start))
	}
}
