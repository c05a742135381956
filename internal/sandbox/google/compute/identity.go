package compute

import (
	"encoding/base64"
	"fmt"
	"hash/fnv"
	"strconv"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// identity holds the fields that every resource has. The client sets only the name.
type identity struct {
	Kind              string     `json:"kind,omitempty"`
	ID                wire.Int64 `json:"id,omitempty"`
	CreationTimestamp string     `json:"creationTimestamp,omitempty"`
	Name              string     `json:"name,omitempty"`
	Zone              string     `json:"zone,omitempty"`
	Region            string     `json:"region,omitempty"`
	SelfLink          string     `json:"selfLink,omitempty"`
}

// record is what the fake keeps of every resource's identity.
type record struct {
	Ref     ref        `json:"path"`
	ID      wire.Int64 `json:"id,omitempty"`
	Created time.Time  `json:"created,omitzero"`
}

func (r record) key() ref { return r.Ref }

func (r record) identity(kind string) identity {
	id := identity{Kind: "compute#" + kind, ID: r.ID, CreationTimestamp: timestamp(r.Created), Name: r.Ref.name, SelfLink: r.Ref.link()}
	if r.Ref.isZonal() {
		id.Zone = linkRoot + r.Ref.scopePath()
	} else if r.Ref.isRegional() {
		id.Region = linkRoot + r.Ref.scopePath()
	}
	return id
}

func (s *Service) newRecord(r ref) record {
	return record{Ref: r, ID: s.newID(), Created: s.now}
}

// newID returns an id that looks random but never repeats. Every run produces the same sequence.
func (s *Service) newID() wire.Int64 {
	s.serial++
	const oddMultiplier = 0x9e3779b97f4a7c15
	return wire.Int64(s.serial*oddMultiplier&(1<<62-1) | 1<<62)
}

// newSuffix returns the four characters that end a machine's name.
func (s *Service) newSuffix() string {
	s.serial++
	const count, coprime = 36 * 36 * 36 * 36, 1_038_061
	return strconv.FormatUint(count+s.serial*coprime%count, 36)[1:]
}

// digest is a stable number for something that has no id of its own.
func digest[T any](value T) uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprint(h, value) // a hash takes every write
	return h.Sum64()
}

func fingerprint[T any](value T) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%016x", digest(value))[8:])
}

// Compute writes times with a Pacific offset, never as UTC.
var pacific = time.FixedZone("", -8*60*60)

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(pacific).Format("2006-01-02T15:04:05.000-07:00")
}
