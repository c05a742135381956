// Package advise answers which zones and machine types a spot group should use.
package advise

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/price"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	// With at least enoughTypes machine types and enoughZones zones, one shortage rarely stops a group.
	enoughTypes, enoughZones = 3, 3
	// leastScore is the lowest availability score at which a zone is worth adding.
	leastScore = 0.3
)

// mostTypes is how many machine types are worth listing in a file. A GKE pool can have only one.
var mostTypes = map[fleet.Platform]int{fleet.GCE: 5, fleet.GKE: 1, fleet.AWS: 10, fleet.EKS: 10}

// Advice is for one group.
type Advice struct {
	Group *fleet.Group
	// Like is the group's first machine type. Candidates are the types that can stand in for it, best first.
	Like       string
	Candidates []Candidate
	Zones      []Zone
	// Remarks say what is wrong with the group as it is. Warnings say what could not be read.
	Remarks, Warnings []string
	// MachineTypes and ZoneNames are what the file should have.
	MachineTypes, ZoneNames []string
	keepsZones              bool
}

// Candidate is a machine type that at least one of the group's zones offers.
type Candidate struct {
	Type  string   `json:"type"`
	Zones []string `json:"zones"`
	InUse bool     `json:"inUse"`
	// SpotPrice is in dollars an hour, and Score from 0 to 1. Each is nil if it is unknown.
	SpotPrice *float64 `json:"spotPrice"`
	Score     *float64 `json:"score"`
}

// Zone is a zone that the group uses, or another zone of the region that offers the advised types.
type Zone struct {
	Name  string   `json:"name"`
	InUse bool     `json:"inUse"`
	Score *float64 `json:"score"`
}

// For asks the market about a group that names its machine types. It fails only if it cannot list the types.
func For(ctx context.Context, market cloud.Market, cacheDir string, g *fleet.Group) (*Advice, error) {
	like := g.MachineTypes[0]
	zonesOf, err := market.Alike(ctx, g, like)
	if err != nil {
		return nil, err
	}
	a, machines := &Advice{Group: g, Like: like}, max(g.Total().Max, 1)
	names := slicesx.Filter(slices.Sorted(maps.Keys(zonesOf)), func(name string) bool { return len(slicesx.Within(zonesOf[name], g.Zones)) > 0 })
	kindOf := func(name string) cloud.MachineKind {
		return cloud.MachineKind{Type: name, Spot: true, GPUs: ptr.Deref(cmp.Or(g.GCE.GPUs, g.GKE.GPUs))}
	}
	prices, err := price.Fetch(ctx, market, cacheDir, slicesx.Map(names, kindOf))
	a.warn("spot prices", err)
	scores, scoreErr := market.TypeScores(ctx, names, g.Zones, machines)
	for _, name := range names {
		a.Candidates = append(a.Candidates, Candidate{
			Type: name, Zones: slicesx.Within(zonesOf[name], g.Zones), InUse: slices.Contains(g.MachineTypes, name),
			SpotPrice: lookUp(prices, kindOf(name)), Score: lookUp(scores, name),
		})
	}
	a.pickTypes()

	zones := slices.Clone(g.Zones)
	for _, name := range a.MachineTypes {
		zones = append(zones, zonesOf[name]...)
	}
	zones = slicesx.SortedSet(zones)
	if scoreErr == nil {
		scores, scoreErr = market.ZoneScores(ctx, a.MachineTypes, zones, machines)
	}
	a.warn("availability scores", scoreErr)
	for _, zone := range zones {
		offersAll := !slices.ContainsFunc(a.MachineTypes, func(name string) bool { return zonesOf[name] != nil && !slices.Contains(zonesOf[name], zone) })
		if inUse := slices.Contains(g.Zones, zone); inUse || offersAll {
			a.Zones = append(a.Zones, Zone{Name: zone, InUse: inUse, Score: lookUp(scores, zone)})
		}
	}
	a.pickZones()
	a.remark()
	return a, nil
}

func lookUp[K comparable](values map[K]float64, key K) *float64 {
	if value, known := values[key]; known {
		return &value
	}
	return nil
}

func (a *Advice) warn(what string, err error) {
	if err != nil {
		a.Warnings = append(a.Warnings, fmt.Sprintf("the %s are unknown: %v", what, err))
	}
}

// pickTypes ranks the candidates and chooses MachineTypes. If the group may have several types, it keeps those in the file, so that
// following the advice does not outdate a machine because of its type.
func (a *Advice) pickTypes() {
	most := mostTypes[a.Group.Fleet.Platform()]
	if a.Group.GCE.Shape == fleet.ShapeEven {
		most = 1
	}
	slices.SortStableFunc(a.Candidates, func(x, y Candidate) int {
		return cmp.Or(
			len(y.Zones)-len(x.Zones),
			cmp.Compare(ptr.Deref(y.Score), ptr.Deref(x.Score)),
			slicesx.TrueFirst(x.SpotPrice != nil, y.SpotPrice != nil),
			cmp.Compare(ptr.Deref(x.SpotPrice), ptr.Deref(y.SpotPrice)),
			slicesx.TrueFirst(x.InUse, y.InUse))
	})
	if most > 1 {
		a.MachineTypes = slices.Clone(a.Group.MachineTypes)
	}
	for _, c := range a.Candidates {
		if len(a.MachineTypes) < most && len(c.Zones) == len(a.Group.Zones) && !slices.Contains(a.MachineTypes, c.Type) {
			a.MachineTypes = append(a.MachineTypes, c.Type)
		}
	}
	if len(a.MachineTypes) == 0 {
		a.MachineTypes = []string{a.Like}
	}
}

// pickZones adds the best-scoring zones to the group's own, up to enoughZones. On AWS and EKS it skips zones that lack a subnet.
func (a *Advice) pickZones() {
	a.ZoneNames = slices.Clone(a.Group.Zones)
	// Another zone would change the size of a sizePerZone group, and might not divide the fixed size of a GKE pool evenly.
	if a.Group.SizePerZone != nil || a.Group.Fleet.Platform() == fleet.GKE && a.Group.Total().Min == a.Group.Total().Max {
		a.keepsZones = true
		return
	}
	best := slices.SortedStableFunc(slices.Values(a.Zones), func(x, y Zone) int { return cmp.Compare(ptr.Deref(y.Score), ptr.Deref(x.Score)) })
	for _, zone := range best {
		isLikely := zone.Score == nil || *zone.Score >= leastScore
		if !zone.InUse && isLikely && len(a.ZoneNames) < enoughZones && a.Group.CanUseZone(zone.Name) {
			a.ZoneNames = append(a.ZoneNames, zone.Name)
		}
	}
	slices.Sort(a.ZoneNames)
}

func (a *Advice) remark() {
	g := a.Group
	remarkIf := func(holds bool, format string, args ...any) {
		if holds {
			a.Remarks = append(a.Remarks, fmt.Sprintf(format, args...))
		}
	}
	isPool := g.Fleet.Platform() == fleet.GKE
	remarkIf(!g.IsSpot(), "it is not a spot group; the advice is for when it is")
	remarkIf(g.Layout == fleet.PerZone && len(a.ZoneNames) > 1,
		"it is per-zone, so a zone with no spot keeps its share empty; a regional group takes machines wherever there are some")
	remarkIf(len(g.MachineTypes) < enoughTypes && !isPool,
		"it has too few machine types: each is a market of its own, so with %d or more one shortage rarely stops it", enoughTypes)
	remarkIf(isPool && len(a.Candidates) > 1, "a GKE pool has one machine type, which is too few; add a group for each other type that it may use")
	remarkIf(len(g.Zones) < enoughZones, "it has %s, and a zone's spot machines are often reclaimed together", plural.Of(len(g.Zones), "zone"))
	isShort := len(a.ZoneNames) < min(enoughZones, len(a.Zones))
	remarkIf(isShort && a.keepsZones, "its size depends on its zones, so set the size anew when you add one")
	remarkIf(isShort && slices.ContainsFunc(a.Zones, func(z Zone) bool { return !g.CanUseZone(z.Name) }), "more zones need subnets in the fleet file")
	remarkIf(g.Layout == fleet.PerZone && g.Fleet.Platform() == fleet.EKS, "cluster-autoscaler knows the zones of a regional node group only through drover serve")
	remarkIf(g.IsSpot() && !g.AsksForFallback() && !isPool, "it has no spot.fallback, so it is short for as long as spot is out")
}
