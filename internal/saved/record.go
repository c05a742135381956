package saved

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// Add records a fleet's plan, with the images that it was made with.
func (p *Plan) Add(planned *plan.Plan, images fleet.Labels) {
	f := planned.Fleet
	out := Fleet{Name: f.Name, Platform: f.Platform(), Scope: f.Scope(), Account: planned.Account, Digest: f.Digest(p.Salt), Images: images}
	for _, g := range planned.Groups {
		for _, u := range g.Units {
			if len(u.Steps) == 0 {
				continue
			}
			retemplates := slices.ContainsFunc(u.Steps, plan.Step.ChangesTemplate)
			out.Units = append(out.Units, Unit{
				Group: g.Name, Resource: u.Resource.String(), Zone: u.Resource.Zone, Settings: p.settingsOf(u.Have),
				Lost: u.Shown().Lost, Replaces: u.Approval().Replaces || retemplates && u.Now == 0, Steps: slicesx.Map(u.Steps, stepOf),
			})
		}
	}
	out.Unused = slicesx.Map(planned.Sweep, func(s plan.Step) string { return s.Resource.String() })
	p.Fleets = append(p.Fleets, out)
}

func stepOf(s plan.Step) Step {
	changes := slicesx.Map(s.Changes, func(c cloud.Change) Change { return Change{Field: c.Field, From: c.From, To: c.To} })
	return Step{Action: s.Action, Resource: s.Resource.String(), Changes: changes}
}

func (p *Plan) settingsOf(u *cloud.Unit) string {
	if u == nil {
		return ""
	}
	sum := sha256.Sum256(append([]byte(p.Salt+u.Revision), u.Native.Settings()...))
	return hex.EncodeToString(sum[:])
}

func (f Fleet) String() string { return fmt.Sprintf("%s (%s, %s)", f.Name, f.Platform, f.Scope) }

// Match pairs each fleet of the saved plan with the loaded fleet that it was made for. It fails if a fleet is missing, or
// if its files have changed.
func (p *Plan) Match(fleets []*fleet.Fleet) (map[*fleet.Fleet]*Fleet, error) {
	matched := map[*fleet.Fleet]*Fleet{}
	for i, part := range p.Fleets {
		at := slices.IndexFunc(fleets, func(f *fleet.Fleet) bool {
			pinned := f.Access().Account
			return f.Name == part.Name && f.Platform() == part.Platform && f.Scope() == part.Scope && (pinned == "" || pinned == part.Account) && matched[f] == nil
		})
		if at < 0 {
			names := slicesx.Map(fleets, func(f *fleet.Fleet) string {
				return Fleet{Name: f.Name, Platform: f.Platform(), Scope: f.Scope()}.String()
			})
			return nil, fmt.Errorf("the plan is for another fleet: it was saved for %s, and the files hold %s", part, strings.Join(names, ", "))
		}
		if fleets[at].Digest(p.Salt) != part.Digest {
			return nil, fmt.Errorf("the files of fleet %s have changed since the plan was saved; plan again", part.Name)
		}
		matched[fleets[at]] = &p.Fleets[i]
	}
	return matched, nil
}
