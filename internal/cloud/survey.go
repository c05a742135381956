package cloud

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// Importer is a Provider that can also turn units back into settings. Unlike a
// Provider's, its methods are called one at a time.
type Importer interface {
	Provider
	// SetFleet makes the Importer serve another fleet in the same region or cluster. It keeps what it has read.
	SetFleet(f *fleet.Fleet)
	// Survey fetches what Describe and Diff need to know about the units.
	// They must come from the last Read, and the fleet must adopt all of them.
	Survey(ctx context.Context, units []*Unit) error
	// Describe turns a surveyed unit into settings, or returns why no group can describe it. It makes no request.
	Describe(u *Unit, wording Wording) (*Description, error)
	// Dependencies returns the fleet's dependencies among what has been read.
	Dependencies() []Dependency
}

// Wording holds the options of Describe.
type Wording struct {
	// Own means that the group will own the unit by its mark and not by adopting it, so drover's defaults apply.
	Own bool
	// Secrets puts user data and metadata in the settings.
	Secrets bool
}

// Description holds the settings of a group that would consist of one unit. Size is always set.
type Description struct {
	fleet.Settings
	Counting Counting
	// Subnets holds subnet ids by zone. It is nil unless the unit has a subnet in each of its zones.
	Subnets map[string][]string
	// Cluster is set if the boot data is what the fleet file's bootstrap key would generate.
	Cluster fleet.Cluster
	// Kubernetes is set if the machines look like nodes of a cluster that the platform does not run.
	// NoNodes is set if they are clearly not nodes.
	Kubernetes *fleet.Kubernetes
	NoNodes    bool
	// Withheld names the secrets that were left out of the settings. Fingerprint is a hash of their values.
	Withheld    []string
	Fingerprint string
	Remarks     []fleet.Comment
}

// Counting says which of the keys size and sizePerZone can express a unit's bounds.
type Counting int

// The ways to count. Only GKE tells them apart.
const (
	EitherWay Counting = iota
	InTotal
	InEachZone
)

// Remark notes something that the reader of the file should know. field may be empty.
func (d *Description) Remark(field, format string, args ...any) {
	d.Remarks = append(d.Remarks, fleet.Comment{Field: field, Text: fmt.Sprintf(format, args...)})
}

// Withhold records that a secret was left out of the settings.
func (d *Description) Withhold(field, value string) {
	d.Withheld = append(d.Withheld, field)
	d.Fingerprint = fmt.Sprintf("%x", sha256.Sum256([]byte(d.Fingerprint+field+"\x00"+value)))
}

// Metadata returns the instance metadata that may be printed, and withholds the rest. An on/off value is never a secret.
func (d *Description) Metadata(field string, items fleet.Labels, wording Wording) fleet.Labels {
	shown := fleet.Labels{}
	for _, key := range items.Keys() {
		if value := items[key]; wording.Secrets || isSwitch(value) {
			shown[key] = value
		} else {
			d.Withhold(field+"."+key, value)
		}
	}
	return shown
}

// SetUserData sets the boot data, or withholds it.
// Call it after Labels and Taints are set: where drover filled those into the data, SetUserData turns them back into placeholders.
func (d *Description) SetUserData(data string, u *Unit, wording Wording) {
	if !wording.Secrets {
		d.Withhold("userData", data)
		return
	}
	if labels := d.Labels.With(fleet.GroupLabel, u.Mark.Group); wording.Own {
		data = strings.ReplaceAll(data, labels.String(), fleet.LabelsPlaceholder)
		if len(d.Taints) > 0 {
			data = strings.ReplaceAll(data, fleet.JoinTaints(d.Taints), fleet.TaintsPlaceholder)
		}
	}
	d.UserData = &data
}

// Unless returns value, or the zero value if it equals usual. A file need not spell out the usual value.
func Unless[T comparable](value, usual T) (spelt T) {
	if value != usual {
		return value
	}
	return spelt
}

// Flag returns a pointer to value, or nil if it equals usual.
func Flag(value, usual bool) *bool {
	if value == usual {
		return nil
	}
	return &value
}
