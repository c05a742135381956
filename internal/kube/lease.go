package kube

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/ptr"
)

// Election picks a leader among several processes by a Lease. It replaces client-go's leader election, which links every API group.
//
// It never compares the clocks of two processes. A rival takes over once it has seen no renewal for Duration, by its own clock. The
// leader gives up after two thirds of Duration without a successful renewal.
type Election struct {
	API                       *kubeapi.Client
	Namespace, Name, Identity string
	Duration                  time.Duration
	// Note is called for each request that fails, unless it only lost a race for the Lease.
	Note func(error)

	// seen is the Lease as it was last read or written. seenAt is when this process last saw it change.
	seen   *coordinationv1.Lease
	seenAt time.Time
}

func (e *Election) retryTime() time.Duration { return e.Duration / 8 }
func (e *Election) termTime() time.Duration  { return e.Duration * 2 / 3 }

// Run calls lead for each term that it wins, until ctx ends or lead fails. A term's context ends only when the Lease may have been lost,
// not when ctx ends, so lead must watch ctx itself. Run keeps renewing the Lease until lead returns.
func (e *Election) Run(ctx context.Context, lead func(term context.Context) error) error {
	for ctx.Err() == nil {
		if began := time.Now(); e.claim(ctx) {
			if err := e.hold(context.WithoutCancel(ctx), began, lead); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(e.retryTime()):
		}
	}
	return nil
}

func (e *Election) hold(ctx context.Context, claimed time.Time, lead func(context.Context) error) error {
	term, end := context.WithCancel(ctx)
	defer end()
	expiry := time.AfterFunc(e.termTime()-time.Since(claimed), end)
	defer expiry.Stop()
	done := make(chan error, 1)
	crash.Go(func() { done <- lead(term) })
	for {
		select {
		case err := <-done:
			e.release(ctx)
			return err
		case <-time.After(e.retryTime()):
		}
		if began := time.Now(); term.Err() == nil && e.claim(term) {
			expiry.Reset(e.termTime() - time.Since(began))
		} else if !e.isOwn() {
			end()
		}
	}
}

func (e *Election) isOwn() bool { return ptr.Deref(e.seen.Spec.HolderIdentity) == e.Identity }

// claim takes or renews the Lease. If two processes try at once, the resource version makes one of the writes fail.
func (e *Election) claim(ctx context.Context) bool {
	limited, cancel := context.WithTimeout(ctx, e.termTime()/3)
	defer cancel()
	leases := e.API.Leases(e.Namespace)
	live, err := leases.Get(limited, e.Name, metav1.GetOptions{})
	if isGone(err) {
		live, err = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}, nil
		if e.seen != nil {
			live.Spec = e.seen.Spec // the holder of a deleted Lease may still be leading
		}
	}
	if err != nil {
		return e.failed(ctx, err)
	}
	if e.seen == nil || live.ResourceVersion != e.seen.ResourceVersion {
		e.seen, e.seenAt = live, time.Now()
	}
	lasts := time.Duration(ptr.Deref(live.Spec.LeaseDurationSeconds)) * time.Second
	if !e.isOwn() && ptr.Deref(live.Spec.HolderIdentity) != "" && time.Since(e.seenAt) < lasts {
		return false
	}
	next := live.DeepCopy()
	spec := &next.Spec
	spec.RenewTime, spec.LeaseDurationSeconds = new(metav1.NowMicro()), new(int32((e.Duration+time.Second-1)/time.Second))
	if !e.isOwn() {
		spec.HolderIdentity, spec.AcquireTime, spec.LeaseTransitions = &e.Identity, spec.RenewTime, new(ptr.Deref(spec.LeaseTransitions)+1)
	}
	if next.ResourceVersion == "" {
		next, err = leases.Create(limited, next, metav1.CreateOptions{})
	} else {
		next, err = leases.Update(limited, next, metav1.UpdateOptions{})
	}
	if err != nil {
		return e.failed(ctx, err)
	}
	e.seen, e.seenAt = next, time.Now()
	return true
}

func (e *Election) failed(ctx context.Context, err error) bool {
	if ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		e.API.Disconnect()
		e.Note(&cloud.Error{Kind: kindOf(err), Call: "hold lease " + e.Namespace + "/" + e.Name + " at " + e.API.Server, Cause: kubeapi.WithoutURL(err)})
	}
	return false
}

// release gives up the Lease, so that a rival can take over at once.
func (e *Election) release(ctx context.Context) {
	if !e.isOwn() {
		return
	}
	limited, cancel := context.WithTimeout(ctx, e.termTime()/3)
	defer cancel()
	free := e.seen.DeepCopy()
	free.Spec.HolderIdentity = nil
	if _, err := e.API.Leases(e.Namespace).Update(limited, free, metav1.UpdateOptions{}); err != nil {
		e.failed(ctx, err)
	}
}
