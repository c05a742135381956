package aws

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const accountID = "123456789012"

// regions is the whole saved state, by regionKey.
type regions map[string]*regionState

type regionState struct {
	// Serial numbers everything that is made, so equal runs give equal ids.
	Serial        int
	Groups        map[string]*group
	Templates     map[string]*template
	Clusters      map[string]*cluster
	Parameters    map[string]parameter
	SubnetZones   map[string]string
	ARMImages     map[string]bool
	Alarms        []*alarm `json:",omitempty"`
	DeletedStacks []string `json:",omitempty"`
	// Loose holds the instances that have left their group, alive or not.
	Loose []*instance
	// ForgetAt is when the next terminated instance drops out of Loose.
	ForgetAt time.Time `json:",omitzero"`
	// NextReclaim is the earliest ReclaimAt of any instance.
	NextReclaim time.Time `json:",omitzero"`

	// changes counts the changes since the last load that no write request made: timed events, and resources created by a first mention.
	changes uint64
}

// region is a region's state at the moment of one call.
type region struct {
	*regionState
	name, account string
	// all gives access to the state of the other accounts.
	all   regions
	world *sim.World
	now   time.Time
}

func (all regions) open(name string, world *sim.World) *region {
	if all[name] == nil {
		all[name] = &regionState{
			Groups:      map[string]*group{},
			Templates:   map[string]*template{},
			Clusters:    map[string]*cluster{},
			Parameters:  map[string]parameter{},
			SubnetZones: map[string]string{},
			ARMImages:   map[string]bool{},
		}
	}
	regionName, account := splitRegionKey(name)
	return &region{regionState: all[name], name: regionName, account: account, all: all, world: world, now: world.Now()}
}

func (r *region) arn(service, resource string) string {
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s", service, r.name, r.account, resource)
}

func (r *region) nextDigest() string {
	r.Serial++
	return digest(fmt.Sprint(r.name, r.Serial))
}

// newID returns an id in EC2's style.
func (r *region) newID(prefix string) string {
	return prefix + "-0" + r.nextDigest()[:16]
}

func (r *region) newUUID() string {
	d := r.nextDigest()
	return d[:8] + "-" + d[8:12] + "-" + d[12:16] + "-" + d[16:20] + "-" + d[20:32]
}

// operationEnd is when an operation that starts now is over.
func (r *region) operationEnd() time.Time {
	return r.now.Add(r.world.OperationTime)
}

func digest(s string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s)))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// earlier returns the earlier of two times. The zero time means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
