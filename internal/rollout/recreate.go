package rollout

import (
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// recreate is a roll with no room for extra machines: each old one stops before its new one starts.
type recreate struct{ batch }

func (r recreate) next() Decision {
	unavailable := r.maxUnavailable()
	if r.IsControlPlane() {
		unavailable = 1
	}
	going := r.now.affordable(slicesx.First(r.now.due, r.m.batchSize(unavailable)), unavailable)
	if r.blocker != nil {
		// While the roll waits for new machines, go on only with the drains that have begun, so that drained nodes do not sit empty.
		going = slicesx.Filter(going, func(m cloud.Machine) bool {
			_, begun := r.v.Drains[m.ProviderID]
			return begun
		})
	}
	d := r.retire(going, Recreate)
	d.Marks = r.marks(going)
	return d
}
