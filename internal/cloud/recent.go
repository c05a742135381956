package cloud

import (
	"maps"
	"sync"
	"time"
)

// recentTime is far longer than any read lags behind a write.
const recentTime = time.Hour

// Recent is a map for a process that runs for months: it drops the entries that
// have not been used for an hour or more. It is safe for concurrent use, and the
// zero value is ready.
type Recent[V any] struct {
	mu      sync.Mutex
	entries map[string]recentEntry[V]
	swept   time.Time
}

type recentEntry[V any] struct {
	value V
	used  time.Time
}

// Load returns a key's value, and whether it has one.
func (r *Recent[V]) Load(key string) (V, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, ok := r.entries[key]
	if ok {
		r.entries[key] = recentEntry[V]{entry.value, time.Now()}
	}
	return entry.value, ok
}

// Store sets a key's value.
func (r *Recent[V]) Store(key string, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.entries = map[string]recentEntry[V]{}
	}
	now := time.Now()
	if now.Sub(r.swept) > recentTime {
		maps.DeleteFunc(r.entries, func(_ string, entry recentEntry[V]) bool { return now.Sub(entry.used) > recentTime })
		r.swept = now
	}
	r.entries[key] = recentEntry[V]{value, now}
}
