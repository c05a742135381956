package simulation

import (
	"os"
	"runtime"
	"runtime/debug"
	"testing"
)

// Histories keep little and allocate much, so the default setting spends a quarter of the time on garbage.
func TestMain(m *testing.M) {
	debug.SetGCPercent(1000)
	runtime.MemProfileRate = 0
	os.Exit(m.Run())
}
