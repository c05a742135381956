package amazon

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// noticeTime is how long before an interruption EC2 gives notice.
const noticeTime = 2 * time.Minute

// noticesLife is how long one read of the notices is reused for other units.
const noticesLife = time.Second

// Notices tracks the region's spot interruption notices. If drover may not read them, it reports none.
type Notices struct {
	api *API
	// wanted means that the fleet has a spot group.
	wanted  bool
	mayRead Permission
	// reclaimAt holds when EC2 will take each machine back, by id, as of the last successful read.
	reclaimAt atomic.Pointer[map[string]time.Time]
	readAt    atomic.Pointer[time.Time]
}

// NewNotices returns the notices for a fleet. It makes no request.
func NewNotices(api *API, f *fleet.Fleet) *Notices {
	return &Notices{api: api, wanted: slices.ContainsFunc(f.Groups, (*fleet.Group).IsSpot)}
}

// read fetches the notices, with one request for each 1,000. It ignores errors, so that no refresh fails for lack of notices.
// An interrupted machine is then replaced after it has gone instead of before.
func (n *Notices) read(ctx context.Context) {
	if !n.wanted {
		return
	}
	n.readAt.Store(new(time.Now()))
	_ = n.mayRead.Try(func() error {
		in := &ec2.DescribeSpotInstanceRequestsInput{MaxResults: Int32(instancesPerCall), Filters: []types.Filter{
			{Name: aws.String("status-code"), Values: []string{"marked-for-termination", "marked-for-stop"}},
		}}
		// The zero Pace allows no retries, so a failure does not delay the refresh.
		requests, err := List(ctx, cloud.Pace{}, "list spot requests", n.api.ec2.DescribeSpotInstanceRequests, in, &in.NextToken,
			func(out *ec2.DescribeSpotInstanceRequestsOutput) ([]types.SpotInstanceRequest, *string) {
				return out.SpotInstanceRequests, out.NextToken
			})
		if err != nil {
			return err
		}
		reclaimAt := map[string]time.Time{}
		for _, request := range requests {
			if status := ptr.Deref(request.Status); strings.HasPrefix(aws.ToString(status.Code), "marked-for-") {
				reclaimAt[aws.ToString(request.InstanceId)] = aws.ToTime(status.UpdateTime).Add(noticeTime)
			}
		}
		n.reclaimAt.Store(&reclaimAt)
		return nil
	})
}

// Mark sets Noticed on the members of a unit. A unit that has no machine costs no request.
func (n *Notices) Mark(ctx context.Context, u *cloud.Unit) {
	if len(u.Members) > 0 && time.Since(ptr.Deref(n.readAt.Load())) >= noticesLife {
		n.read(ctx)
	}
	n.markAsRead(u)
}

func (n *Notices) markAsRead(u *cloud.Unit) {
	reclaimAt := ptr.Deref(n.reclaimAt.Load())
	for i, m := range ptr.Deref(u).Members {
		at, noticed := reclaimAt[m.Name]
		u.Members[i].ReclaimAt, u.Members[i].Noticed = at, noticed
		if noticed && m.Detached && m.Outdated {
			// The machine was detached because of the notice, not because its template is old.
			u.Members[i].Outdated = false
			u.Outdated--
		}
	}
}
