package amazon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/ptr"
)

// concurrency bounds the requests of one read. The rate limits are shared with
// everything else in the account, cluster-autoscaler included.
const concurrency = 8

// API holds the clients that both adapters use.
type API struct {
	AutoScaling *autoscaling.Client
	EKS         *eks.Client
	Pace        cloud.Pace
	ec2         *ec2.Client
	ssm         *ssm.Client
	sts         *sts.Client
	iam         *iam.Client
	stacks      *cloudformation.Client
	cloudwatch  *cloudwatch.Client
	elb         *elb.Client
	elbv2       *elbv2.Client
	// knownSubnets caches the subnets that have been looked up, by id.
	knownSubnets sync.Map
	// ending holds the terminations that this process has sent recently, by machine id.
	ending cloud.Recent[termination]
}

// NewAPI returns the clients for a configuration. It makes no request.
func NewAPI(cfg aws.Config, pace cloud.Pace) *API {
	return &API{
		AutoScaling: autoscaling.NewFromConfig(cfg), EKS: eks.NewFromConfig(cfg), Pace: pace,
		ec2: ec2.NewFromConfig(cfg), ssm: ssm.NewFromConfig(cfg), elb: elb.NewFromConfig(cfg), elbv2: elbv2.NewFromConfig(cfg),
		cloudwatch: cloudwatch.NewFromConfig(cfg), sts: sts.NewFromConfig(cfg), iam: iam.NewFromConfig(cfg), stacks: cloudformation.NewFromConfig(cfg),
	}
}

// Operation is a method of an SDK client.
type Operation[In, Out, Options any] func(context.Context, *In, ...func(*Options)) (*Out, error)

// Send makes one write request. It fails as Stale if the read that the write is based on is too old; see cloud.FreshUntil.
func Send[In, Out, Options any](ctx context.Context, call string, op Operation[In, Out, Options], in *In) (*Out, error) {
	if err := cloud.CheckFresh(ctx, call); err != nil {
		return nil, err
	}
	return request(ctx, call, op, in)
}

// request makes one request and classifies its error.
func request[In, Out, Options any](ctx context.Context, call string, op Operation[In, Out, Options], in *In) (*Out, error) {
	return cloud.Once(ctx, call, func(ctx context.Context) (*Out, error) {
		out, err := op(ctx, in)
		return out, Wrap(call, err)
	})
}

// Do is Send for callers that do not need the reply.
func Do[In, Out, Options any](ctx context.Context, call string, op Operation[In, Out, Options], in *In) error {
	_, err := Send(ctx, call, op, in)
	return err
}

// Get makes a read request and retries transient errors. Fleets that share reads also share the replies to identical requests.
func Get[In, Out, Options any](ctx context.Context, pace cloud.Pace, call string, op Operation[In, Out, Options], in *In) (*Out, error) {
	ask := func() (*Out, error) {
		return cloud.Retry(ctx, pace, func(ctx context.Context) (*Out, error) { return request(ctx, call, op, in) })
	}
	if !cloud.IsShared(ctx) {
		return ask()
	}
	fields, _ := json.Marshal(in) // a request is plain data
	return cloud.Share(ctx, fmt.Sprintf("%T %s", in, fields), ask)
}

// List reads every page. token points at the NextToken field of in, and page
// returns a reply's items and the next token. page may run for several replies at once.
func List[In, Out, Options, Item any](ctx context.Context, pace cloud.Pace, call string, op Operation[In, Out, Options],
	in *In, token **string, page func(*Out) ([]Item, *string),
) ([]Item, error) {
	var mu sync.Mutex
	requestFor := func(pageToken string) *In {
		mu.Lock()
		defer mu.Unlock()
		*token = ptr.NonZero(pageToken)
		return new(*in)
	}
	pages, err := cloud.Pages(ctx, func(ctx context.Context, pageToken string) ([]Item, string, error) {
		out, err := Get(ctx, pace, call, op, requestFor(pageToken))
		if err != nil {
			return nil, "", err
		}
		items, next := page(out)
		return items, aws.ToString(next), nil
	})
	return slices.Concat(pages...), err
}

// Each runs do on a few items at a time, and stops at the first error.
func Each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := crash.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// Conflicting turns "not found" into a conflict, so that the caller reads again and retries.
// AWS is eventually consistent: a write may refer to a resource that AWS does not show yet. The fresh read tells that case from a deletion.
func Conflicting(err error) error {
	if failure, ok := errors.AsType[*cloud.Error](err); ok && failure.Kind == cloud.NotFound {
		return &cloud.Error{Kind: cloud.Conflict, Call: failure.Call, Cause: failure.Cause}
	}
	return err
}

// Int32 returns a count as the SDK takes it. Validation keeps counts small.
func Int32(n int) *int32 { return aws.Int32(int32(n)) }

// Int returns a count from a reply, or 0.
func Int(n *int32) int { return int(aws.ToInt32(n)) }
