package google

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

// Mutation is a request that starts a Compute operation.
type Mutation = func(context.Context) Call[*compute.Operation]

// RequestID derives a request id from a job's token, for a job that sends several requests.
// parts must differ between those requests, since Compute ignores a request whose id it has seen.
func RequestID(token string, parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(token+strings.Join(parts, " "))).String()
}

// Mutate sends a request once and waits for its operation to end.
func (s MIGs) Mutate(ctx context.Context, what string, send Mutation) error {
	op, err := Send(ctx, what, send)
	if err != nil {
		return err
	}
	// A wait may return at once with the operation still running, so repeat it after a pause.
	waiter := s.Pace.Waiter()
	for first := true; op.Status != "DONE"; first = false {
		if !first {
			if err := waiter.Pause(ctx); err != nil {
				return err
			}
		}
		if op, err = s.await(ctx, "wait to "+what, op); cloud.KindOf(err) == cloud.NotFound {
			// Only the operation is gone. A fresh read of the resource will show whether the write took effect.
			return Conflict(what, err)
		} else if err != nil {
			return err
		}
	}
	return OperationError(what, op)
}

// await long-polls an operation.
// It builds the requests from names, because the operation's own link always points at Google, even when another endpoint is in use.
func (s MIGs) await(ctx context.Context, what string, op *compute.Operation) (*compute.Operation, error) {
	var wait, get Mutation
	var list func(filter string) Paged[compute.OperationList]
	switch zone, region := path.Base(op.Zone), path.Base(op.Region); {
	case op.Zone != "":
		wait, get = Sender(s.API.ZoneOperations.Wait(s.Project, zone, op.Name)), Sender(s.API.ZoneOperations.Get(s.Project, zone, op.Name))
		list = func(filter string) Paged[compute.OperationList] {
			return s.API.ZoneOperations.List(s.Project, zone).Filter(filter)
		}
	case op.Region != "":
		wait, get = Sender(s.API.RegionOperations.Wait(s.Project, region, op.Name)), Sender(s.API.RegionOperations.Get(s.Project, region, op.Name))
		list = func(filter string) Paged[compute.OperationList] {
			return s.API.RegionOperations.List(s.Project, region).Filter(filter)
		}
	default:
		wait, get = Sender(s.API.GlobalOperations.Wait(s.Project, op.Name)), Sender(s.API.GlobalOperations.Get(s.Project, op.Name))
		list = func(filter string) Paged[compute.OperationList] {
			return s.API.GlobalOperations.List(s.Project).Filter(filter)
		}
	}
	alone := func() (*compute.Operation, error) {
		return cloud.Retry(ctx, s.Pace, func(ctx context.Context) (*compute.Operation, error) {
			return cloud.LongPoll(ctx, what, classified(what, wait), classified(what, get))
		})
	}
	scope := "the operations of " + path.Base(cmp.Or(op.Zone, op.Region, s.Project))
	now, err := s.Operations.Get(ctx, s.Pace, scope, op.Name, alone, func(ctx context.Context, filter string) (map[string]*compute.Operation, error) {
		return ByName(ctx, list(filter), func(l *compute.OperationList) []*compute.Operation { return l.Items }, func(o *compute.Operation) string { return o.Name })
	})
	if now == nil && err == nil {
		return alone() // a list may not show a new operation yet
	}
	return now, err
}

// OperationError returns the error inside a finished operation, if it has one.
func OperationError(what string, op *compute.Operation) error {
	var codes, messages []string
	for _, item := range ptr.Deref(op.Error).Errors {
		codes, messages = append(codes, item.Code), append(messages, item.Message+" ("+item.Code+")")
	}
	if len(codes) == 0 && op.HttpErrorStatusCode < 400 {
		return nil
	}
	if len(codes) == 0 {
		messages = []string{op.HttpErrorMessage}
	}
	kind := Classify(int(op.HttpErrorStatusCode), strings.Join(codes, " "))
	// A retry with the same request id would return the same failed operation. A Conflict makes the driver use a new id.
	passing := kind == cloud.Unavailable || kind == cloud.Throttled
	if passing || op.HttpErrorStatusCode == 412 && strings.Contains(strings.ToLower(messages[0]), "fingerprint") {
		kind = cloud.Conflict
	}
	return &cloud.Error{Kind: kind, Passing: passing, Call: what, Cause: errors.New(strings.Join(messages, "; ") + cloud.RequestNote("operation", op.Name))}
}
