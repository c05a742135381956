package discover

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// Place is where to look. Auto Scaling groups need a region. MIGs need a
// project, which a region or a zone may narrow.
type Place struct{ Project, Region, Zone string }

// String returns the place as a fleet's scope is written: "demo-project/us-west1".
func (p Place) String() string {
	return strings.Trim(p.Project+"/"+cmp.Or(p.Zone, p.Region), "/")
}

// Or fills the gaps in p from fallback. It takes the fallback's region and zone only if p has neither.
func (p Place) Or(fallback Place) Place {
	if p.Region == "" && p.Zone == "" {
		p.Region, p.Zone = fallback.Region, fallback.Zone
	}
	p.Project = cmp.Or(p.Project, fallback.Project)
	return p
}

// Known reports whether the place says enough to list groups of the kind.
func (p Place) Known(kind Kind) bool {
	return kind == ASG && p.Region != "" || kind == MIG && p.Project != ""
}

var googleLocation = regexp.MustCompile(`^([a-z]+-[a-z]+[0-9]+)(-[a-z0-9]+)?$`)

// GoogleRegion returns the region that the place is or lies in, if it has one.
func (p Place) GoogleRegion() string {
	return googleLocation.ReplaceAllString(cmp.Or(p.Zone, p.Region), "$1")
}

// Check refuses a place in which a search would silently find nothing, or would cover more than the user asked for.
func (p Place) Check(kind Kind) error {
	switch {
	case kind == ASG && (p.Project != "" || p.Zone != ""):
		return errors.New("--project and --zone are for mig: selectors; asg: selectors take --region")
	case kind == ASG:
		return nil
	case p.Region != "" && p.Zone != "":
		return errors.New("give --region or --zone, not both")
	case p.Region != "" && (!googleLocation.MatchString(p.Region) || p.GoogleRegion() != p.Region):
		return fmt.Errorf("%q is not a Compute Engine region such as us-west1; a zone goes in --zone", p.Region)
	case p.Zone != "" && p.GoogleRegion() == p.Zone:
		return fmt.Errorf("%q is not a Compute Engine zone such as us-west1-b; a region goes in --region", p.Zone)
	}
	return nil
}

// OrFleets fills the gaps in p from the fleets that are on the kind's cloud. It fails unless they give exactly one place.
func (p Place) OrFleets(kind Kind, fleets []*fleet.Fleet) (Place, error) {
	var names []string
	filled := p
	for _, f := range fleets {
		if fleetKind, place := placeOf(f); fleetKind == kind {
			filled = p.Or(place)
			names = appendNew(names, filled.String())
		}
	}
	ask := "give --region, set AWS_REGION, or name an aws or eks fleet with -f"
	if kind == MIG {
		ask = "give --project, set CLOUDSDK_CORE_PROJECT, or name a gce or gke fleet with -f"
	}
	switch len(names) {
	case 0:
		return p, fmt.Errorf("nothing says where to look for %s: groups; %s", kind, ask)
	case 1:
		return filled, nil
	}
	slices.Sort(names)
	return p, fmt.Errorf("the fleets are in several places (%s); %s", strings.Join(names, ", "), ask)
}

func placeOf(f *fleet.Fleet) (Kind, Place) {
	switch {
	case f.GCE != nil:
		return MIG, Place{Project: f.GCE.Project, Region: f.Region()}
	case f.GKE != nil:
		return MIG, Place{Project: f.GKE.Project, Region: f.Region()}
	}
	return ASG, Place{Region: f.Region()}
}
