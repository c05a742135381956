package importer

import (
	"errors"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// partTwins splits a group's units into the ordinary ones and the on-demand twins of spot fallback.
func partTwins(all []found) (units, twins []found) {
	for _, u := range all {
		if layout.IsTwinSlot(u.Mark.Slot) {
			twins = append(twins, u)
		} else {
			units = append(units, u)
		}
	}
	return units, twins
}

// addTwins records the twins and turns spot.fallback on. It can recover fallback.max only if the cloud stores the units'
// bounds, and only if the twins' highest max is below that of the spot units.
func (d *draft) addTwins(twins []found) {
	if d.twins = twins; len(twins) == 0 || d.Spot == nil {
		return
	}
	d.Spot = new(*d.Spot)
	d.Spot.Fallback = &fleet.Fallback{Enabled: true}
	if most, known := highestMax(twins); known {
		if limit, _ := highestMax(d.units); most < limit {
			d.Spot.Fallback.Max = &most
		}
	}
	d.remark("spot", "import cannot recover fallback.returnAfter, and sometimes not fallback.max; add them if your original file set them")
}

func highestMax(units []found) (most int, known bool) {
	for _, u := range units {
		if u.Bounds == nil {
			return 0, false
		}
		most = max(most, u.Bounds.Max)
	}
	return most, true
}

func (l *Live) leaveOutTwins(twins []found) {
	for _, u := range twins {
		l.leaveOut(errors.New("it is the on-demand twin of group "+u.Mark.Group+", which could not be imported under that name"), u.Unit)
	}
}
