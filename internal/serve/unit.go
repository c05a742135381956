package serve

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	placeholderScheme = "placeholder://"
	// departureMemory is how long a call may still name a machine that has gone.
	departureMemory = time.Hour
)

// unit is the cache of one cloud unit. It is guarded by Server.mu.
type unit struct {
	source *source
	// seen is the last read, with the server's later writes applied. Views share its Unit, so that is replaced and never modified.
	seen cloud.WatchedUnit
	// inspected is when that read began, or the last write ended.
	inspected time.Time
	node      *cloud.Node

	// placeholders are invented provider ids for the places that no member holds. An id is never reused, so repeating the
	// deletion of one has no effect.
	placeholders []string
	// departed records, by provider id, when a machine was removed or was first missing from a read.
	departed map[string]departure
	// stuck holds, by provider id, the time from which an empty place is reported as starting. See noteStuck.
	stuck map[string]time.Time

	// outrun holds the targets that the unit had before each of the server's writes since the last accepted read. observe uses them
	// to recognise a stale read.
	outrun  []int
	wroteAt time.Time
	writing bool
	queue   []*request

	// orders are the requests for machines in one zone. steering is a lock that is held while one of them is being filled.
	orders   []*zoneOrder
	steering chan struct{}
	arrivals arrivals
}

type departure struct {
	at time.Time
	// removed means that the server itself removed the machine.
	removed bool
}

func newUnit(src *source) *unit {
	return &unit{source: src, departed: map[string]departure{}, stuck: map[string]time.Time{}, steering: make(chan struct{}, 1), arrivals: arrivals{}}
}

// observe stores a read in the cache. It ignores a stale read, which shows the unit as it was before a recent write.
func (u *unit) observe(seen cloud.WatchedUnit, at time.Time) {
	recent := at.Sub(u.wroteAt) < seen.Lag
	if recent && slices.Contains(u.outrun, seen.Target) && seen.Target != u.seen.Target {
		return
	}
	maps.DeleteFunc(u.departed, func(_ string, d departure) bool { return at.Sub(d.at) > departureMemory })
	listed := make(map[string]bool, len(seen.Members))
	for _, m := range seen.Members {
		if d := u.departed[m.ProviderID]; d.removed && at.Sub(d.at) < seen.Lag && m.State != cloud.Leaving {
			return
		}
		listed[m.ProviderID] = true
	}
	for _, m := range ptr.Deref(u.seen.Unit).Members {
		if _, known := u.departed[m.ProviderID]; !known && !listed[m.ProviderID] {
			u.departed[m.ProviderID] = departure{at: at}
		}
	}
	if u.source.choice.byZone[seen.ID] {
		u.arrivals.follow(u.seen.Unit, seen.Unit)
	}
	u.seen, u.inspected, u.outrun = seen, at, nil
	u.fitPlaceholders()
}

// wrote applies a change that the cloud has accepted to the cached unit.
func (u *unit) wrote(c change, at time.Time) {
	u.outrun = append(u.outrun, u.seen.Target)
	u.seen.Unit, u.seen.Fingerprint, u.inspected, u.wroteAt = c.appliedTo(u.seen.Unit), "", at, at
	for _, m := range c.machines {
		u.departed[m.ProviderID] = departure{at: at, removed: true}
	}
	u.placeholders = slices.DeleteFunc(slices.Clone(u.placeholders), func(id string) bool { return slices.Contains(c.placeholders, id) })
	u.fitPlaceholders()
}

// forgetFirst moves these placeholders to the end of the list, so that they are the first to be dropped when a read shows fewer empty
// places. If a write gives them up and its reply is lost, the retry then finds them gone and does not shrink the unit again.
func (u *unit) forgetFirst(placeholders []string) {
	others := slices.DeleteFunc(slices.Clone(u.placeholders), func(id string) bool { return slices.Contains(placeholders, id) })
	u.placeholders = append(others, placeholders...)
}

// fitPlaceholders adds or drops placeholders at the end of the list, until there is one for each vacancy.
func (u *unit) fitPlaceholders() {
	count := vacancies(u.seen.Unit)
	u.placeholders = slices.Clip(u.placeholders[:min(len(u.placeholders), count)])
	for len(u.placeholders) < count {
		u.placeholders = append(u.placeholders, newPlaceholder(u.seen.ID))
	}
}

func newPlaceholder(groupID string) string {
	return placeholderScheme + groupID + "/" + strings.ToLower(rand.Text()[:10])
}

// groupOfPlaceholder returns the id of the node group that a placeholder belongs to, or "" if the id is not a placeholder.
func groupOfPlaceholder(providerID string) string {
	rest, ok := strings.CutPrefix(providerID, placeholderScheme)
	if end := strings.LastIndex(rest, "/"); ok && end > 0 {
		return rest[:end]
	}
	return ""
}

// holdsPlace reports whether a member counts toward its unit's Target.
func holdsPlace(m cloud.Machine) bool {
	return m.State != cloud.Leaving && !m.Detached && m.Replaces == ""
}

func isDetached(m cloud.Machine) bool { return m.Detached && m.State != cloud.Leaving }

// vacancies counts the places that no member holds. A machine that a roll has detached still counts for its old place,
// until its replacement exists.
func vacancies(u *cloud.Unit) int {
	return max(u.Target-slicesx.Count(u.Members, holdsPlace)-slicesx.Count(u.Members, isDetached), 0)
}
