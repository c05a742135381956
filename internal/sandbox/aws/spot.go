package aws

import (
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// spotIn returns the zone's spot instances, the oldest first.
func (r *region) spotIn(zone string) []*instance {
	spot := where(r.allInstances(), func(i *instance) bool { return i.Spot && i.Zone == zone && i.alive() })
	slices.SortFunc(spot, func(a, b *instance) int { return a.Serial - b.Serial })
	return spot
}

// Reclaim implements sim.Reclaimer.
func (s *Service) Reclaim(zone string, keep int, notice time.Duration) {
	for name := range s.regions {
		r := s.regions.open(name, s.world)
		spot := r.spotIn(zone)
		for _, i := range spot[min(keep, len(spot)):] {
			s.changes++
			i.ReclaimAt = earlier(i.ReclaimAt, r.now.Add(notice))
			r.NextReclaim = earlier(r.NextReclaim, i.ReclaimAt)
		}
		r.advance()
	}
}

// reclaimDue ends the instances whose notice has run out, without waiting for load balancers or hooks.
func (r *region) reclaimDue() {
	r.changes++
	r.NextReclaim = time.Time{}
	noticed := where(r.allInstances(), func(i *instance) bool { return !i.ReclaimAt.IsZero() })
	slices.SortFunc(noticed, func(a, b *instance) int { return a.Serial - b.Serial })
	for _, i := range noticed {
		if i.ReclaimAt.After(r.now) {
			r.NextReclaim = earlier(r.NextReclaim, i.ReclaimAt)
		} else {
			r.reclaim(i)
		}
	}
}

func (r *region) reclaim(i *instance) {
	i.ReclaimAt = time.Time{}
	wasAlive := i.alive()
	if !wasAlive && !i.running(r.now) {
		return
	}
	r.depart(i, sim.Reclaimed, r.now, nil)
	g := r.Groups[i.Group]
	if g == nil || g.member(i.ID) == nil {
		r.forgetLater(i)
		return
	}
	if wasAlive {
		r.recordTermination(g, i, "an instance was taken out of service in response to an EC2 Spot Instance interruption")
	}
	g.wake(r.now)
}

type describeSpotRequestsInput struct {
	ec2Page
	Filters []ec2Filter `query:"Filter"`
}

type spotRequestView struct {
	SpotInstanceRequestID, InstanceID, State string
	Status                                   struct {
		Code       string
		UpdateTime time.Time
	}
}

type spotRequestsOutput struct {
	SpotInstanceRequestSet []spotRequestView
	NextToken              string
}

// noticeTime is how long before an interruption EC2 gives notice.
const noticeTime = 2 * time.Minute

// describeSpotRequests lists the active spot requests.
// Guess: each spot instance that Auto Scaling launches has a request, whose status shows an interruption notice at once.
func (r *region) describeSpotRequests(in describeSpotRequestsInput) (*spotRequestsOutput, error) {
	requests := convert(where(r.allInstances(), func(i *instance) bool { return i.Spot && i.alive() }), func(i *instance) spotRequestView {
		v := spotRequestView{SpotInstanceRequestID: "sir" + strings.TrimPrefix(i.ID, "i"), InstanceID: i.ID, State: "active"}
		v.Status.Code, v.Status.UpdateTime = "fulfilled", i.Launched
		if !i.ReclaimAt.IsZero() {
			v.Status.Code, v.Status.UpdateTime = "marked-for-termination", i.ReclaimAt.Add(-noticeTime)
		}
		return v
	})
	fields := filterFields[spotRequestView]{
		"instance-id": func(v spotRequestView) string { return v.InstanceID },
		"state":       func(v spotRequestView) string { return v.State },
		"status-code": func(v spotRequestView) string { return v.Status.Code },
	}
	requests, err := applyFilters(requests, in.Filters, fields, nil)
	if err != nil {
		return nil, err
	}
	requests, next, err := paginate(r, requests, fields["instance-id"], in.page(), pageSizes{5, 1000, 1000})
	return &spotRequestsOutput{requests, next}, err
}
