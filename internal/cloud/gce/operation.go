package gce

import (
	"context"
	"errors"
	"path"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

// mutate sends a request once and waits for its operation to end.
func (p *Provider) mutate(ctx context.Context, what string, send mutation) error {
	op, err := google.Send(ctx, what, send)
	if err != nil {
		return err
	}
	// A wait may return at once and not done, so it is looped with a pause.
	waiter := p.options.Pace.Waiter()
	for first := true; op.Status != "DONE"; first = false {
		if !first {
			if err := waiter.Pause(ctx); err != nil {
				return err
			}
		}
		if op, err = google.Read(ctx, p.options.Pace, "wait to "+what, p.waitFor(op)); cloud.KindOf(err) == cloud.NotFound {
			// It is the operation that is gone; the resource must speak for itself.
			return &cloud.Error{Kind: cloud.Conflict, Call: what, Cause: err}
		} else if err != nil {
			return err
		}
	}
	return operationError(what, op)
}

// waitFor builds the request from names: the operation's own link points at
// Google whatever the endpoint.
func (p *Provider) waitFor(op *compute.Operation) mutation {
	return func(ctx context.Context) google.Call[*compute.Operation] {
		switch {
		case op.Zone != "":
			return p.api.ZoneOperations.Wait(p.project, path.Base(op.Zone), op.Name).Context(ctx)
		case op.Region != "":
			return p.api.RegionOperations.Wait(p.project, path.Base(op.Region), op.Name).Context(ctx)
		}
		return p.api.GlobalOperations.Wait(p.project, op.Name).Context(ctx)
	}
}

// operationError returns the error inside a finished operation, if it has one.
func operationError(what string, op *compute.Operation) error {
	var codes, messages []string
	for _, item := range cloud.Value(op.Error).Errors {
		codes, messages = append(codes, item.Code), append(messages, item.Message+" ("+item.Code+")")
	}
	if len(codes) == 0 && op.HttpErrorStatusCode < 400 {
		return nil
	}
	if len(codes) == 0 {
		messages = []string{op.HttpErrorMessage}
	}
	kind := google.Classify(int(op.HttpErrorStatusCode), strings.Join(codes, " "))
	// The same request id would only return the same failed operation.
	if kind == cloud.Unavailable || kind == cloud.Throttled || op.HttpErrorStatusCode == 412 && strings.Contains(strings.ToLower(messages[0]), "fingerprint") {
		kind = cloud.Conflict
	}
	return &cloud.Error{Kind: kind, Call: what, Cause: errors.New(strings.Join(messages, "; "))}
}
