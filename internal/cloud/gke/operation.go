package gke

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
)

// mutation is a request that starts an operation.
type mutation = func(context.Context) google.Call[*container.Operation]

// mostOperations is the lowest quota that Google has had for a cluster's concurrent operations.
// A request that exceeds the real quota is retried.
const mostOperations = 5

// The gRPC codes of operations that may succeed when they are tried again.
const (
	codeAborted     = 10
	codeInternal    = 13
	codeUnavailable = 14
)

var (
	// clusterBusy matches the messages of refusals that last until another operation ends. They come without a reason code.
	clusterBusy = regexp.MustCompile(`(?i)incompatible operation|operation .* is currently|cluster is currently being|wait and try again|too many operations`)
	// computeCode matches the codes that GKE quotes from Compute, such as [GCE_STOCKOUT].
	computeCode = regexp.MustCompile(`\[[A-Z_]+\]`)
)

// start sends a request once.
func start(ctx context.Context, what string, send mutation) (*container.Operation, error) {
	op, err := google.Send(ctx, what, send)
	if refusal, ok := errors.AsType[*cloud.Error](err); ok && (refusal.Kind == cloud.Invalid || refusal.Kind == cloud.Throttled) && clusterBusy.MatchString(err.Error()) {
		refusal.Kind = cloud.Busy
	}
	return op, err
}

// operate sends a request once and waits for its operation to end.
func (p *Provider) operate(ctx context.Context, what string, pool cloud.Resource, send mutation) error {
	op, err := start(ctx, what, send)
	if err != nil {
		return err
	}
	waiter, name := p.pace.Waiter(), p.location+"/operations/"+op.Name
	for op.Status != "DONE" {
		if err := waiter.Pause(ctx); err != nil {
			return err
		}
		op, err = google.Read(ctx, p.pace, "wait to "+what, google.Sender(p.api.Projects.Locations.Operations.Get(name)))
		if cloud.KindOf(err) == cloud.NotFound {
			// Only the operation is gone. A fresh read of the pool will show whether the write took effect.
			return google.Conflict(what, err)
		} else if err != nil {
			return err
		}
	}
	if op.Error == nil {
		return nil
	}
	return p.failure(ctx, what, pool, op)
}

// failure classifies an operation that ended in an error.
func (p *Provider) failure(ctx context.Context, what string, pool cloud.Resource, op *container.Operation) error {
	message := cmp.Or(op.Error.Message, op.StatusMessage, messagesOf(op.NodepoolConditions), "the operation failed")
	failed := &cloud.Error{Kind: shortageIn(message, op.NodepoolConditions), Call: what, Cause: errors.New(message)}
	left, _ := p.Refresh(ctx, pool) // this read only adds detail to the error, so it may fail
	switch code := op.Error.Code; {
	case failed.Kind != cloud.Other:
		return &cloud.NewMachinesError{Cause: &shortageError{failed: failed, zone: ptr.Deref(ptr.Deref(left).Problem).Zone}}
	case clusterBusy.MatchString(message):
		failed.Kind = cloud.Busy
	case recordOf(left).pool.Status == statusError:
		// The change was applied and has broken the pool. A retry would find nothing to do, and report success.
		return &cloud.NewMachinesError{Cause: failed}
	case code == codeAborted, code == codeInternal, code == codeUnavailable:
		failed.Kind, failed.Passing = cloud.Conflict, code != codeAborted
	}
	return failed
}

// shortageError is an operation that failed from a stockout or a quota. Its message has the same form as a cloud.Problem.
type shortageError struct {
	failed *cloud.Error
	zone   string
}

func (e *shortageError) Error() string {
	problem := cloud.Problem{Kind: e.failed.Kind, Zone: e.zone, Message: e.failed.Cause.Error()}
	return e.failed.Call + ": " + problem.String()
}

func (e *shortageError) Unwrap() error { return e.failed }

// shortageIn returns Stockout or Quota if GKE names one as the cause, else Other.
func shortageIn(message string, conditions []*container.StatusCondition) cloud.Kind {
	codes := computeCode.FindAllString(message, -1)
	for _, condition := range conditions {
		codes = append(codes, condition.Code)
	}
	return google.CapacityKind(strings.Join(codes, " "))
}

func messagesOf(conditions []*container.StatusCondition) string {
	messages := make([]string, len(conditions))
	for i, condition := range conditions {
		messages[i] = condition.Message
	}
	return strings.Join(messages, "; ")
}
