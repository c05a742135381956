package amazon

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// claimsTag starts the keys of the tags that hold a ledger.
const claimsTag = OwnPrefix + "claims"

// originalsTag starts the keys of the tags that hold a ledger's originals.
const originalsTag = OwnPrefix + "was"

// Ledger works out a resource's settings from the file, the live values and the claims in the resource's tags. A claim records
// that drover wrote a setting. If a claimed setting leaves the file, apply removes it. A setting that someone else made stays.
//
// New claims are stored before the first write, and old ones are dropped after the last, so a run that
// is killed in between forgets nothing.
type Ledger struct {
	group         string
	stored        fleet.Labels
	before, after doc.Claims
	// last holds the claims that may be stored only after the last write has succeeded.
	last doc.Claims
	// Originals hold the values that the file has overwritten, for settings that have no default to go back to.
	Originals *doc.Originals
	// adopted means that the resource had its settings before drover managed it.
	// For a successor, inherited holds the maps and sets of the unit that it is a copy of, by path.
	adopted   bool
	inherited map[string]fleet.Labels
}

// LedgerOf reads a group's claims from a resource's tags.
// Claims that another group made before this one adopted the resource are ignored, so those settings count as someone else's.
func LedgerOf(group string, tags fleet.Labels) *Ledger {
	l := &Ledger{group: group, stored: fleet.Labels{}, before: doc.Claims{}, after: doc.Claims{}, last: doc.Claims{}}
	for key, value := range tags {
		if strings.HasPrefix(key, claimsTag) {
			maps.Copy(l.before, doc.ParseClaims(value))
		} else if !strings.HasPrefix(key, originalsTag) {
			continue
		}
		l.stored[key] = value
	}
	var encoded strings.Builder
	for i := 0; tags[chunkKey(originalsTag, i)] != ""; i++ {
		encoded.WriteString(tags[chunkKey(originalsTag, i)])
	}
	text, _ := base64.RawURLEncoding.DecodeString(encoded.String()) // ParseOriginals refuses a damaged one
	l.Originals = doc.ParseOriginals(group, string(text))
	return l
}

// Claimed reports whether an earlier run set the path.
func (l *Ledger) Claimed(path string) bool { return l.before.Has(l.group + " " + path) }

// Claim notes that the file sets the path.
func (l *Ledger) Claim(path string) { l.after.Add(l.group + " " + path) }

// ClaimBounds claims the file's min and max, with their values. The claims are stored only once the bounds have been written.
func (l *Ledger) ClaimBounds(bounds fleet.Size) {
	for _, claim := range []string{boundsClaim, "min=" + strconv.Itoa(bounds.Min), "max=" + strconv.Itoa(bounds.Max)} {
		l.last.Add(l.group + " " + claim)
	}
}

// Choose returns the value that a setting should have. That is the given value, if the file has one. If the setting has left the
// file, it is the original value on an adopted resource, and unset on any other. If the file never set it, it is the live value.
func Choose[T any](l *Ledger, path string, given *T, live, unset T) T {
	switch {
	case l.adopted && !l.Claimed(path):
		return doc.Override(l.Originals, path, given, live)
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

// Changes describes the edit for the plan, with one change for each key.
func (e MapEdit) Changes(field string, live fleet.Labels) cloud.Changes {
	show := func(values fleet.Labels, key string) string {
		if value, set := values[key]; value != "" || !set {
			return value
		}
		return `""`
	}
	var changes cloud.Changes
	for _, key := range slicesx.SortedSet(slices.Concat(e.Put.Keys(), e.Remove)) {
		changes.Add(field+"."+key, show(live, key), show(e.Put, key))
	}
	return changes
}

// Map returns the edit that gives a map the wanted entries, and claims their keys. A key that an adopted resource
// already had is not claimed. Its original value is kept instead, and comes back when the key leaves the file.
func (l *Ledger) Map(path string, live, wanted fleet.Labels) MapEdit {
	target := fleet.Labels{}
	for _, key := range l.Originals.Under(path + ".") {
		target[key] = doc.Original(l.Originals, path+"."+key, "")
	}
	for key, value := range wanted {
		had, isSet := live[key]
		if !isSet {
			had, isSet = l.inherited[path][key]
		}
		if _, isNoted := target[key]; l.adopted && !l.Claimed(path+"."+key) && (isSet || isNoted) {
			doc.Override(l.Originals, path+"."+key, &value, had)
		} else {
			l.Claim(path + "." + key)
		}
	}
	maps.Copy(target, wanted)
	return editMap(live, target, func(key string) bool { return l.Claimed(path + "." + key) })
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

// Set returns the edit that gives a set the wanted members, and claims them. wanted is nil if the key has left the file.
// An adopted resource then gets back the members that it had before the file listed them.
func (l *Ledger) Set(path string, live, wanted []string) SetEdit {
	isGiven := func(member string) bool { return slices.Contains(wanted, member) }
	own := doc.Original(l.Originals, path, slicesx.Filter(l.Unclaimed(path, slicesx.SortedSet(slices.Concat(live, l.inherited[path].Keys()))), isGiven))
	if wanted == nil {
		wanted = own
	} else {
		for _, member := range wanted {
			l.Claim(path + "." + member)
		}
		if l.adopted && len(own) > 0 {
			doc.Keep(l.Originals, path, own)
		}
	}
	edit := SetEdit{From: slicesx.SortedSet(live), Add: slicesx.Filter(slicesx.SortedSet(wanted), func(member string) bool { return !slices.Contains(live, member) })}
	edit.Remove = slicesx.Filter(edit.From, func(member string) bool { return !isGiven(member) && l.Claimed(path+"."+member) })
	edit.To = slices.DeleteFunc(slicesx.SortedSet(slices.Concat(live, wanted)), func(member string) bool { return slices.Contains(edit.Remove, member) })
	return edit
}

// Opening returns the tag edit to make before any other write. It is the given edit plus the new claims and originals.
func (l *Ledger) Opening(tags MapEdit) MapEdit {
	put := editMap(l.stored, l.widened(), func(string) bool { return false }).Put
	maps.Copy(put, tags.Put)
	return MapEdit{Put: put, Remove: tags.Remove}
}

// Closing returns the tag edit that drops old claims and originals once everything is written.
func (l *Ledger) Closing() MapEdit {
	return editMap(l.widened(), ledgerTags(l.Originals.Final(), l.after, l.last), func(string) bool { return true })
}

func (l *Ledger) widened() fleet.Labels { return ledgerTags(l.Originals.Widened(), l.before, l.after) }

func ledgerTags(originals string, claims ...doc.Claims) fleet.Labels {
	all, tags := doc.Claims{}, fleet.Labels{}
	for _, some := range claims {
		maps.Copy(all, some)
	}
	for key, text := range map[string]string{claimsTag: all.String(), originalsTag: base64.RawURLEncoding.EncodeToString([]byte(originals))} {
		for i, chunk := range slices.Collect(slices.Chunk([]byte(text), maxTagValue/doc.ClaimLength*doc.ClaimLength)) {
			tags[chunkKey(key, i)] = string(chunk)
		}
	}
	return tags
}

func chunkKey(key string, i int) string {
	if i == 0 {
		return key
	}
	return key + "-" + strconv.Itoa(i+1)
}

// Join formats a list for a plan.
func Join(values []string) string { return strings.Join(values, ", ") }
