package gce

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	opportunistic = "OPPORTUNISTIC"
	// minSizeForPercent is the size below which Google refuses a limit in percent.
	minSizeForPercent = 10
)

// isRollNote reports whether a named port is the note that drover has switched the MIG's updater on.
// The port's name encodes the update policy to restore afterwards.
func isRollNote(port *compute.NamedPort) bool {
	return strings.HasPrefix(port.Name, google.RollNotePrefix)
}

func rollNotesOn(mig *compute.InstanceGroupManager) []*compute.NamedPort {
	return slicesx.Filter(ptr.Deref(mig).NamedPorts, isRollNote)
}

func updaterActive(mig *compute.InstanceGroupManager) bool { return len(rollNotesOn(mig)) > 0 }

func proactive(mig *compute.InstanceGroupManager) bool {
	return ptr.Deref(ptr.Deref(mig).UpdatePolicy).Type == "PROACTIVE"
}

// rollsItself reports whether someone other than drover has switched the MIG's updater on.
func rollsItself(r *record) bool { return proactive(r.mig) && !updaterActive(r.mig) }

// limit is a maxSurge or a maxUnavailable.
type limit struct {
	count   int
	percent bool
}

func limitOf(value *compute.FixedOrPercent) limit {
	if v := ptr.Deref(value); v.Percent > 0 {
		return limit{int(v.Percent), true}
	}
	return limit{count: int(ptr.Deref(value).Fixed)}
}

func (l limit) String() string { return strconv.Itoa(l.count) + either(l.percent, "p", "") }

// request returns the nearest limit that Google accepts for a MIG of this size in this many zones.
func (l limit) request(size, zones int) *compute.FixedOrPercent {
	switch {
	case l.percent && size >= minSizeForPercent:
		return &compute.FixedOrPercent{Percent: int64(l.count), NullFields: []string{"Fixed"}}
	case l.percent:
		l.count = (l.count*size + 99) / 100
		fallthrough
	case l.count > 0:
		l.count = max(l.count, zones)
	}
	return &compute.FixedOrPercent{Fixed: int64(l.count), ForceSendFields: []string{"Fixed"}, NullFields: []string{"Percent"}}
}

// updater is the part of an update policy that SetUpdater changes.
type updater struct {
	on                     bool
	surge, unavailable     limit
	least, most, replacing string
}

func updaterOf(mig *compute.InstanceGroupManager) updater {
	p := ptr.Deref(mig.UpdatePolicy)
	return updater{proactive(mig), limitOf(p.MaxSurge), limitOf(p.MaxUnavailable), p.MinimalAction, p.MostDisruptiveAllowedAction, p.ReplacementMethod}
}

func (u updater) note() *compute.NamedPort {
	words := []string{u.surge.String(), u.unavailable.String(), cmp.Or(u.least, "x"), cmp.Or(u.most, "x"), cmp.Or(u.replacing, "x")}
	return &compute.NamedPort{Name: google.RollNotePrefix + strings.ToLower(strings.Join(words, "-")), Port: google.NotePort}
}

// restingUpdater returns the update policy that the MIG had before drover switched its updater on, or else the current one.
func restingUpdater(mig *compute.InstanceGroupManager) updater {
	u, notes := updaterOf(mig), rollNotesOn(mig)
	if len(notes) == 0 {
		return u
	}
	u.on = false
	words := strings.Split(strings.ToUpper(strings.TrimPrefix(notes[0].Name, google.RollNotePrefix)), "-")
	if len(words) != 5 {
		return u // someone has edited the note, so the updater is only switched off
	}
	for i, l := range []*limit{&u.surge, &u.unavailable} {
		digits, percent := strings.CutSuffix(words[i], "P")
		if count, err := strconv.Atoi(digits); err == nil {
			*l = limit{count, percent}
		}
	}
	u.least, u.most, u.replacing = strings.TrimPrefix(words[2], "X"), strings.TrimPrefix(words[3], "X"), strings.TrimPrefix(words[4], "X")
	return u
}

func (u updater) request(size, zones int) *compute.InstanceGroupManagerUpdatePolicy {
	policy := &compute.InstanceGroupManagerUpdatePolicy{
		Type: either(u.on, "PROACTIVE", opportunistic), MaxSurge: u.surge.request(size, zones), MaxUnavailable: u.unavailable.request(size, zones),
		MinimalAction: u.least, MostDisruptiveAllowedAction: u.most, ReplacementMethod: u.replacing,
	}
	if u.most == "" {
		policy.NullFields = []string{"MostDisruptiveAllowedAction"}
	}
	return policy
}

// nearest returns the closest limits that Google accepts: each must be 0 or at least the number of zones.
// Surge is rounded up and Unavailable down. If Surge is 0, Unavailable is rounded up instead, or the updater could do nothing.
func nearest(limits cloud.UpdaterLimits, zones int) cloud.UpdaterLimits {
	if limits.Surge == 0 && limits.Unavailable > 0 {
		return cloud.UpdaterLimits{Unavailable: max(limits.Unavailable, zones)}
	}
	if limits.Surge = max(limits.Surge, zones); limits.Unavailable < zones {
		limits.Unavailable = 0
	}
	return limits
}

// updaterPace describes, for the plan, how many machines Google's updater replaces at a time. That is at least one in each zone.
func updaterPace(want *layout.Unit, have *cloud.Unit) string {
	asked, zones := cloud.UpdaterLimits{Surge: want.Group.MaxSurge(have.Target), Unavailable: want.Group.MaxUnavailable(have.Target)}, len(have.Zones)
	got := nearest(asked, zones)
	if batch := got.Surge + got.Unavailable; batch != zones {
		return fmt.Sprintf("Google's updater takes %d first, and then %d at a time", zones, batch)
	}
	return fmt.Sprintf("Google's updater takes %d at a time", zones)
}
