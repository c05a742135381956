// Package price works out what groups cost, from a cloud's list prices.
package price

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// hoursAMonth is the figure that both clouds' calculators use.
const hoursAMonth = 730

// Dollars is an amount a month, or unknown. The zero value is a known 0.
type Dollars struct {
	Amount  float64
	Unknown bool
}

// Plus returns the sum, which is unknown if either amount is.
func (d Dollars) Plus(other Dollars) Dollars {
	return Dollars{Amount: d.Amount + other.Amount, Unknown: d.Unknown || other.Unknown}
}

// times returns the cost of n machines. The cost of none is a known 0, even if the price is unknown.
func (d Dollars) times(n float64) Dollars {
	return Dollars{Amount: d.Amount * n, Unknown: d.Unknown && n > 0}
}

// MarshalJSON gives whole cents, or null for unknown.
func (d Dollars) MarshalJSON() ([]byte, error) {
	if d.Unknown {
		return []byte("null"), nil
	}
	return json.Marshal(math.Round(d.Amount*100) / 100)
}

// Monthly is what one group's machines cost.
type Monthly struct {
	Now   Dollars `json:"now"`
	After Dollars `json:"after"`
	// Min and Max are the costs at the file's min and max sizes.
	Min Dollars `json:"min"`
	Max Dollars `json:"max"`
	// Fallback is the part of Now that pays for machines on fallback. FallbackExtra is how much more they cost than they would on spot.
	Fallback      Dollars `json:"fallback"`
	FallbackExtra Dollars `json:"fallbackExtra"`
}

// Unit holds what is needed to work out the cost of one unit.
type Unit struct {
	// Want is nil for a unit that the file no longer wants.
	Want *layout.Unit
	// Machines are the machines that run now. Type is "" for a machine whose type could not be read.
	Machines []cloud.MachineKind
	// After is how many machines the unit will have after the plan. Kept is how many of those run already.
	After, Kept int
	IsTwin      bool
}

// newKind predicts the kind of a new machine. It has the first type in the file, or else the type of a running machine.
func (u Unit) newKind(spot bool) (kind cloud.MachineKind) {
	if len(u.Machines) > 0 {
		kind = u.Machines[0]
	}
	g := u.Want.Group
	if len(g.MachineTypes) > 0 {
		kind.Type = g.MachineTypes[0]
	}
	if gpus := cmp.Or(g.GCE.GPUs, g.GKE.GPUs); gpus != nil || !u.Want.Adopted {
		kind.GPUs = ptr.Deref(gpus)
	}
	if keepsItsMarket := u.Want.Adopted && g.Spot == nil; !keepsItsMarket {
		kind.Spot = spot || !u.IsTwin && ptr.Deref(cmp.Or(g.GCE.Preemptible, g.GKE.Preemptible))
	}
	return kind
}

// Kinds returns the machine kinds whose prices Cost needs for these units.
func Kinds(units []Unit) (kinds []cloud.MachineKind) {
	for _, u := range units {
		for _, kind := range u.Machines {
			if kinds = append(kinds, kind); u.IsTwin {
				kinds = append(kinds, onSpot(kind))
			}
		}
		if u.Want != nil {
			kinds = append(kinds, u.newKind(false), u.newKind(u.Want.Spot))
		}
	}
	return kinds
}

func onSpot(kind cloud.MachineKind) cloud.MachineKind {
	kind.Spot = true
	return kind
}

// List holds prices in dollars an hour.
type List map[cloud.MachineKind]float64

func (l List) monthly(kind cloud.MachineKind) Dollars {
	hourly, known := l[kind]
	return Dollars{Amount: hourly * hoursAMonth, Unknown: !known}
}

// Cost adds up the units of one group.
func (l List) Cost(units []Unit) *Monthly {
	var m Monthly
	for _, u := range units {
		var now, asSpot Dollars
		for _, kind := range u.Machines {
			now, asSpot = now.Plus(l.monthly(kind)), asSpot.Plus(l.monthly(onSpot(kind)))
		}
		m.Now = m.Now.Plus(now)
		if u.IsTwin {
			m.Fallback = m.Fallback.Plus(now)
			m.FallbackExtra = m.FallbackExtra.Plus(now).Plus(Dollars{Amount: -asSpot.Amount, Unknown: asSpot.Unknown})
		}
		if u.Want == nil {
			m.After = m.After.Plus(now.times(float64(min(u.After, 1)))) // without --prune it stays as it is
			continue
		}
		m.After = m.After.Plus(l.atSize(u, u.After, u.Kept))
		if !u.IsTwin {
			m.Min, m.Max = m.Min.Plus(l.atSize(u, u.Want.Size.Min, 0)), m.Max.Plus(l.atSize(u, u.Want.Size.Max, 0))
		}
	}
	return &m
}

// atSize returns the cost of the unit at a size. Up to kept of the running machines stay, and are priced as what they are. The other
// machines are priced as new ones.
func (l List) atSize(u Unit, machines, kept int) (cost Dollars) {
	onDemand := machines
	if u.Want.Spot {
		onDemand = min(u.Want.OnDemandBase, machines)
		onDemand += ((machines-onDemand)*u.Want.Group.Spot.OnDemandPercent + 99) / 100
	}
	places := map[bool]int{false: onDemand, true: machines - onDemand} // by whether they are for spot
	kept = min(kept, machines)
	var inOtherMarket []cloud.MachineKind
	for _, kind := range u.Machines {
		if kept > 0 && places[kind.Spot] > 0 {
			cost, kept, places[kind.Spot] = cost.Plus(l.monthly(kind)), kept-1, places[kind.Spot]-1
		} else {
			inOtherMarket = append(inOtherMarket, kind)
		}
	}
	for _, kind := range slicesx.First(inOtherMarket, kept) {
		cost, places[!kind.Spot] = cost.Plus(l.monthly(kind)), places[!kind.Spot]-1
	}
	return cost.Plus(l.monthly(u.newKind(false)).times(float64(places[false]))).Plus(l.monthly(u.newKind(true)).times(float64(places[true])))
}
