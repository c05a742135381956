package apply

import (
	"sync"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
)

// Capacity follows how many of a group's machines are healthy.
type Capacity struct {
	Group string
	// Before is by the plan's read, and Lowest by any.
	Before, Lowest int

	mu      sync.Mutex
	healthy map[*plan.Unit]int
	total   int
}

func newCapacity(g *plan.Group) *Capacity {
	c := &Capacity{Group: g.Name, healthy: map[*plan.Unit]int{}}
	for _, u := range g.Units {
		c.healthy[u] = ptr.Deref(u.Have).Running
		c.total += c.healthy[u]
	}
	c.Before, c.Lowest = c.total, c.total
	return c
}

func (c *Capacity) note(u *plan.Unit, have *cloud.Unit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	running := ptr.Deref(have).Running
	c.total, c.healthy[u] = c.total+running-c.healthy[u], running
	c.Lowest = min(c.Lowest, c.total)
}
