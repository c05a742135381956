package amazon

import (
	"sync/atomic"

	"github.com/drover-project/drover/internal/cloud"
)

// Permission is one that only rolls and handovers cannot do without, so that a
// role which lacks it can still plan and make other changes.
type Permission struct{ granted, denied atomic.Bool }

// Try makes a read, unless it is known to be denied. A denial is no error until
// the read has once worked: after that, it would hide what was seen before.
func (p *Permission) Try(read func() error) error {
	if p.Denied() {
		return nil
	}
	err := read()
	if err == nil {
		p.granted.Store(true)
	} else if cloud.KindOf(err) == cloud.Denied && !p.granted.Load() {
		p.denied.Store(true)
		return nil
	}
	return err
}

// Denied reports whether the read has been refused.
func (p *Permission) Denied() bool { return p.denied.Load() }
