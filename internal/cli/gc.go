package cli

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
)

// firstCollection is the memory in use at which a plan first collects garbage. A plan of a thousand groups stays below it.
const firstCollection = 192 << 20

// putOffCollection delays the next garbage collection. A plan lasts a fraction of a second, and would otherwise spend a fifth of
// its CPU time on a heap that is about to be thrown away. Later collections come as usual, so a larger plan needs no more memory.
func putOffCollection() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	usual := debug.SetGCPercent(-1)
	debug.SetMemoryLimit(firstCollection)
	// The collection finds this object unused. It is a pointer because Go may keep a small object alive if it holds none.
	runtime.AddCleanup(new(*byte), func(percent int) {
		debug.SetMemoryLimit(math.MaxInt64)
		debug.SetGCPercent(percent)
	}, usual)
}
