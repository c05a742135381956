package amazon

import (
	"sync/atomic"

	"github.com/drover-project/drover/internal/cloud"
)

// Permission tracks an optional permission, such as one that only rolls and handovers need.
// A role that lacks it can still plan and make other changes.
type Permission struct{ granted, denied atomic.Bool }

// Try runs a read that needs the permission, unless an earlier read was denied. A denial is not an error if no read has succeeded yet.
// After a success it is an error, because ignoring it would make what was read before seem to have gone.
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
