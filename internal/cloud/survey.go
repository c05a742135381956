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
	// SetFleet makes it the provider of another fleet in the same place, and keeps what it has read.
	SetFleet(f *fleet.Fleet)
	// Survey reads what Describe and Diff need of some units of the last Read,
	// all of which the fleet adopts.
	Survey(ctx context.Context, units []*Unit) error
	// Describe words a surveyed unit, or says why no group can stand for it. It makes no request.
	Describe(u *Unit, wording Wording) (*Description, error)
	// Dependencies returns the fleet's dependencies among what has been read.
	Dependencies() []Dependency
}

// Wording says what a description is for.
type Wording struct {
	// Own means that the unit's group will have it by its mark, so that drover's defaults apply.
	Own bool
	// Secrets puts user data and metadata in the settings.
	Secrets bool
}

// Description is a unit as a group of its own, with Size set.
type Description struct {
	fleet.Settings
	Counting Counting
	// Subnets holds ids by zone. It is nil unless the unit has some in each of its zones.
	Subnets map[string][]string
	// Cluster is set if the boot data is what the key bootstrap writes.
	Cluster fleet.Cluster
	// Kubernetes is set if the machines show signs of being nodes of a cluster
	// that the platform does not run, and NoNodes if they plainly are not.
	Kubernetes *fleet.Kubernetes
	NoNodes    bool
	// Withheld names the secrets that the settings lack, and Fingerprint stands for their values.
	Withheld    []string
	Fingerprint string
	Remarks     []fleet.Comment
}

// Counting says which of size and sizePerZone can stand for a unit's bounds.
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

// Withhold notes a secret that is left out.
func (d *Description) Withhold(field, value string) {
	d.Withheld = append(d.Withheld, field)
	d.Fingerprint = fmt.Sprintf("%x", sha256.Sum256([]byte(d.Fingerprint+field+"\x00"+value)))
}

// Metadata returns the instance metadata that may be printed. A switch is no secret.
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

// SetUserData takes a unit's boot data once its labels and taints are known.
// In what drover filled in, they become placeholders again.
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

// Unless returns a value, or the zero value if it is the usual one, which a file need not spell out.
func Unless[T comparable](value, usual T) (spelt T) {
	if value != usual {
		return value
	}
	return spelt
}

// Flag returns a setting that is not the usual one, and else nil.
func Flag(value, usual bool) *bool {
	if value == usual {
		return nil
	}
	return &value
}
