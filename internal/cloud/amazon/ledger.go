package amazon

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// claimsTag starts the keys of the tags that hold a ledger.
const claimsTag = OwnPrefix + "claims"

// Ledger works out a resource's settings from the file, the live values, and
// the claims in its tags: what drover set and the file no longer gives goes,
// and what someone else set stays.
//
// Claims are widened before a write and narrowed after the last one, so a run
// that is killed in between forgets nothing.
type Ledger struct {
	group         string
	stored        fleet.Labels
	before, after doc.Claims
}

// LedgerOf reads a group's claims in a resource's tags. What another group
// claimed before this one adopted the resource counts as someone else's.
func LedgerOf(group string, tags fleet.Labels) *Ledger {
	l := &Ledger{group: group, stored: fleet.Labels{}, before: doc.Claims{}, after: doc.Claims{}}
	for key, value := range tags {
		if strings.HasPrefix(key, claimsTag) {
			l.stored[key] = value
			maps.Copy(l.before, doc.ParseClaims(value))
		}
	}
	return l
}

// Claimed reports whether an earlier run set the path.
func (l *Ledger) Claimed(path string) bool { return l.before.Has(l.group + " " + path) }

// Claim notes that the file sets the path.
func (l *Ledger) Claim(path string) { l.after.Add(l.group + " " + path) }

// Choose returns the given value, or unset if the setting has left the file,
// or else the live value.
func Choose[T any](l *Ledger, path string, given *T, live, unset T) T {
	switch {
	case given != nil:
		l.Claim(path)
		return *given
	case l.Claimed(path):
		return unset
	}
	return live
}

// MapEdit is what to do to a map such as tags or labels.
type MapEdit struct {
	Put    fleet.Labels
	Remove []string
}

// Empty reports whether there is nothing to do.
func (e MapEdit) Empty() bool { return len(e.Put)+len(e.Remove) == 0 }

// Changes words the edit, key by key.
func (e MapEdit) Changes(field string, live fleet.Labels) cloud.Changes {
	show := func(values fleet.Labels, key string) string {
		if value, set := values[key]; value != "" || !set {
			return value
		}
		return `""`
	}
	var changes cloud.Changes
	for _, key := range Sorted(slices.Concat(e.Put.Keys(), e.Remove)) {
		changes.Add(field+"."+key, show(live, key), show(e.Put, key))
	}
	return changes
}

// Map claims the wanted keys, and returns the edit that brings them about.
func (l *Ledger) Map(path string, live, wanted fleet.Labels) MapEdit {
	for key := range wanted {
		l.Claim(path + "." + key)
	}
	return editMap(live, wanted, func(key string) bool { return l.Claimed(path + "." + key) })
}

func editMap(live, wanted fleet.Labels, removable func(key string) bool) MapEdit {
	edit := MapEdit{Put: fleet.Labels{}}
	for key, value := range wanted {
		if old, set := live[key]; !set || old != value {
			edit.Put[key] = value
		}
	}
	for _, key := range live.Keys() {
		if _, stays := wanted[key]; !stays && removable(key) {
			edit.Remove = append(edit.Remove, key)
		}
	}
	return edit
}

// SetEdit is what to do to a set such as load balancers.
type SetEdit struct {
	Add, Remove []string
	// From and To are the whole set before and after, in order.
	From, To []string
}

// Set claims the wanted members, and returns the edit that brings them about.
func (l *Ledger) Set(path string, live, wanted []string) SetEdit {
	asMap := func(members []string) fleet.Labels {
		keys := fleet.Labels{}
		for _, member := range members {
			keys[member] = ""
		}
		return keys
	}
	edit := l.Map(path, asMap(live), asMap(wanted))
	to := slices.DeleteFunc(Sorted(slices.Concat(live, wanted)), func(member string) bool { return slices.Contains(edit.Remove, member) })
	return SetEdit{Add: edit.Put.Keys(), Remove: edit.Remove, From: Sorted(live), To: to}
}

// Opening returns a tag edit with the claims added that must be in place
// before anything is written.
func (l *Ledger) Opening(tags MapEdit) MapEdit {
	put := editMap(l.stored, l.widened(), func(string) bool { return false }).Put
	maps.Copy(put, tags.Put)
	return MapEdit{Put: put, Remove: tags.Remove}
}

// Closing returns the tag edit that drops old claims once everything is written.
func (l *Ledger) Closing() MapEdit {
	return editMap(l.widened(), claimTags(l.after), func(string) bool { return true })
}

func (l *Ledger) widened() fleet.Labels {
	both := maps.Clone(l.before)
	maps.Copy(both, l.after)
	return claimTags(both)
}

func claimTags(claims doc.Claims) fleet.Labels {
	tags := fleet.Labels{}
	for chunk := range slices.Chunk([]byte(claims.String()), maxTagValue/doc.ClaimLength*doc.ClaimLength) {
		key := claimsTag
		if len(tags) > 0 {
			key += "-" + strconv.Itoa(len(tags)+1)
		}
		tags[key] = string(chunk)
	}
	return tags
}

// Sorted returns the distinct values in order.
func Sorted(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// Join words a list for a plan.
func Join(values []string) string { return strings.Join(values, ", ") }
