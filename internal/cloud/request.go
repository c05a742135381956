package cloud

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/slicesx"
)

// MostNamed is the most machines that a Request may name, so that it fits in one tag.
const MostNamed = 30

// Request says which of a unit's machines someone has asked to have replaced. It is stored in the
// cloud, so later releases must read it. Its times are the cloud's own, in Unix seconds.
type Request struct {
	// All covers every machine that started at or before this time.
	All int64
	// Names are hashes of machine names.
	// A machine may be recreated under the same name, so a name covers only a machine that started at or before Named.
	Named int64
	Names []string
}

// ParseRequest reads what String wrote. It returns the zero Request for other text.
func ParseRequest(text string) (r Request) {
	times, names, _ := strings.Cut(text, "/names=")
	if _, err := fmt.Sscanf(times, "all=%d/named=%d", &r.All, &r.Named); err != nil {
		return Request{}
	}
	r.Names = strings.FieldsFunc(names, func(c rune) bool { return c == '+' })
	return r
}

func (r Request) String() string {
	return fmt.Sprintf("all=%d/named=%d/names=%s", r.All, r.Named, strings.Join(r.Names, "+"))
}

func shortHash(name string) string {
	sum := sha256.Sum256([]byte(name))
	return base32.HexEncoding.EncodeToString(sum[:])[:6]
}

// HasName reports whether the request names the machine.
func (r Request) HasName(name string) bool { return slices.Contains(r.Names, shortHash(name)) }

// Covers reports whether the machine is to be replaced. A machine whose start time is unknown counts as new, and is not covered.
func (r Request) Covers(m Machine) bool {
	started := m.Started.Unix()
	return !m.Started.IsZero() && (started <= r.All || started <= r.Named && r.HasName(m.Name))
}

// Naming returns the request with exactly these machines named.
func (r Request) Naming(machines []Machine) Request {
	r.Names = slices.Sorted(slices.Values(slicesx.Map(machines, func(m Machine) string { return shortHash(m.Name) })))
	r.Named = LastStart(machines)
	return r
}

// LastStart returns when the newest of the machines started, or 0.
func LastStart(machines []Machine) (last int64) {
	for _, m := range machines {
		last = max(last, m.Started.Unix())
	}
	return last
}

// WithFacts returns a copy of the unit in which each member has its Facts, and is Requested if the RequestNote covers it.
func (u *Unit) WithFacts(facts map[string]Facts) *Unit {
	described, request := *u, ParseRequest(u.RequestNote)
	described.Members = slicesx.Map(u.Members, func(m Machine) Machine {
		m.Facts = facts[m.Name]
		m.Requested = request.Covers(m)
		return m
	})
	return &described
}

// WithRequest returns a copy of the unit as it will be once r is stored on it. The unit's members must already have their Facts.
func (u *Unit) WithRequest(r Request) *Unit {
	noted, facts := *u, map[string]Facts{}
	for _, m := range u.Members {
		facts[m.Name] = m.Facts
	}
	noted.RequestNote = r.String()
	return noted.WithFacts(facts)
}
