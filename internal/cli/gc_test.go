package cli

import (
	"math"
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestOnlyOneCollectionIsPutOff(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	settings := func() (percent, limit uint64) {
		samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}}
		metrics.Read(samples)
		return samples[0].Value.Uint64(), samples[1].Value.Uint64()
	}
	usual, _ := settings()
	putOffCollection()
	// If the settings never come back, the test times out.
	for percent, limit := settings(); percent != usual || limit != math.MaxInt64; percent, limit = settings() {
		runtime.GC()
	}
}
