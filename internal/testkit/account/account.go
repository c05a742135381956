// Package account lets the conformance suite run on a real cloud account. It reads, scales and deletes one run's resources
// directly through the SDKs, without drover's adapters. It also relays drover's requests to the cloud.
package account

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Run is the name of one run of the suite. The name of every resource that the run creates contains it.
type Run string

// NewRun returns a name that no other run has.
func NewRun() Run {
	var random [4]byte
	_, _ = rand.Read(random[:]) // never fails
	return Run(fmt.Sprintf("conf-%x", random))
}

var runName = regexp.MustCompile(`^conf-[0-9a-f]{8}$`)

func (r Run) owns(name string) bool { return strings.Contains(name, string(r)) }

// Options say where a run takes place.
type Options struct {
	Run      Run
	Platform fleet.Platform
	// ID is the Google project, or the AWS account's number.
	ID     string
	Region string
	// Cluster is needed on GKE and EKS, and Location on GKE only.
	Cluster, Location string
	// Poll is the pause between two reads. Timeout limits how long Scale and Sweep wait.
	Poll, Timeout time.Duration
}

// vendor is what differs between Google and AWS. It sees only the run's resources.
type vendor interface {
	// RoundTrip sends a request of drover's to the cloud, with the user's credentials.
	http.RoundTripper
	// targets returns the names or ids of what a request would change.
	targets(r *http.Request, body []byte) (targets []string, write bool)
	// holdings lists the run's resources. On an error, it still returns those that it could list.
	holdings(ctx context.Context) ([]holding, error)
	units(ctx context.Context) ([]sim.Unit, error)
	scale(ctx context.Context, unit string, total int) error
}

// holding is one of the run's resources.
type holding struct {
	kind, name string
	// ids are the other identifiers by which a request can refer to the resource or its machines.
	ids []string
	// template marks a template, which is deleted only after the other resources are gone.
	template bool
	// remove starts the deletion. It is nil if the resource is already being deleted, or is deleted together with another.
	remove func() error
}

func (h holding) String() string { return h.kind + "/" + h.name }

// Account is a cloud account, narrowed to one run's resources.
type Account struct {
	Options
	vendor vendor
	// ids holds every id that a holding has had.
	ids sync.Map
}

// Open finds credentials and endpoints as drover does, and refuses credentials
// of another account. It changes nothing.
func Open(ctx context.Context, o Options) (*Account, error) {
	// Sweep deletes every resource whose name contains the run's name, so a short or common name must be refused.
	if !runName.MatchString(string(o.Run)) {
		return nil, fmt.Errorf("%q is not the name of a run, such as conf-0123abcd", o.Run)
	}
	open := openAWS
	if o.Platform == fleet.GCE || o.Platform == fleet.GKE {
		open = openGoogle
	}
	v, err := open(ctx, o)
	if err != nil {
		return nil, err
	}
	return &Account{Options: o, vendor: v}, nil
}

// persist tries a call up to five times. A call can fail on a transient error, or when a resource is deleted during a listing.
func persist[T any](ctx context.Context, a *Account, call func(context.Context) (T, error)) (T, error) {
	return backoff.Retry(ctx, func() (T, error) { return call(ctx) },
		backoff.WithBackOff(backoff.NewConstantBackOff(a.Poll)), backoff.WithMaxTries(5))
}

// Units lists the run's units and their machines.
func (a *Account) Units(ctx context.Context) ([]sim.Unit, error) {
	units, err := persist(ctx, a, a.vendor.units)
	slices.SortFunc(units, func(a, b sim.Unit) int { return strings.Compare(a.Name, b.Name) })
	return units, err
}

// Resources lists all that the run holds as "kind/name", sorted.
func (a *Account) Resources(ctx context.Context) ([]string, error) {
	held, err := persist(ctx, a, a.vendor.holdings)
	return names(held), err
}

func names(held []holding) []string {
	var all []string
	for _, h := range held {
		all = append(all, h.String())
	}
	slices.Sort(all)
	return all
}

// Scale sets a unit's total with the calls that cluster-autoscaler makes, and
// waits until reads show it.
func (a *Account) Scale(ctx context.Context, unit string, total int) error {
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	_, err := persist(ctx, a, func(ctx context.Context) (struct{}, error) { return struct{}{}, a.vendor.scale(ctx, unit, total) })
	for err == nil {
		var units []sim.Unit
		if units, err = a.Units(ctx); slices.ContainsFunc(units, func(u sim.Unit) bool { return u.Name == unit && u.Target == total }) {
			return nil
		}
		a.pause(ctx)
	}
	return fmt.Errorf("scaling %s to %d: %w", unit, total, err)
}

func (a *Account) pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(a.Poll):
	}
}
