package cloud

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/fleet"
)

func inProject(project string) *fleet.Fleet {
	return &fleet.Fleet{GCE: &fleet.GCEFleet{Project: project, Region: "us-west1"}}
}

func TestFleetsOfOnePlaceShareOnlyTheirFirstAnswer(t *testing.T) {
	var shared SharedReads
	first, second := shared.For(t.Context(), inProject("shop")), shared.For(t.Context(), inProject("shop"))
	elsewhere := shared.For(t.Context(), inProject("other"))
	requests := 0
	var answers []int
	for _, ctx := range []context.Context{first, second, elsewhere, second, t.Context()} {
		answer, _ := Share(ctx, "list", func() (int, error) { requests++; return requests, nil })
		answers = append(answers, answer)
	}
	if want := []int{1, 1, 2, 3, 4}; !slices.Equal(answers, want) {
		t.Errorf("got the answers %v, want %v", answers, want)
	}
}

func TestOneFleetsFailureIsNotAnothersAnswer(t *testing.T) {
	var shared SharedReads
	_, err := Share(shared.For(t.Context(), inProject("shop")), "list", func() (int, error) { return 0, context.Canceled })
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the first fleet got %v", err)
	}
	answer, err := Share(shared.For(t.Context(), inProject("shop")), "list", func() (int, error) { return 7, nil })
	if answer != 7 || err != nil {
		t.Errorf("the second fleet got %d and %v", answer, err)
	}
}

func TestWhileWritingNoFleetGetsAnAnswerFromBeforeItAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared SharedReads
		var requests atomic.Int32
		var fleets sync.WaitGroup
		for i := range 100 {
			fleets.Go(func() {
				time.Sleep(time.Duration(i) * 7 * time.Millisecond)
				asked := time.Now()
				sent, err := Share(shared.WhileWriting(t.Context(), inProject("shop")), "list", func() (time.Time, error) {
					requests.Add(1)
					defer time.Sleep(time.Second)
					return time.Now(), nil
				})
				if err != nil || sent.Before(asked) {
					t.Errorf("fleet %d asked at %s, and got the answer from %s and %v", i, asked, sent, err)
				}
			})
		}
		if fleets.Wait(); requests.Load() != 2 {
			t.Errorf("%d requests were sent, want one for the first fleet and one for the rest", requests.Load())
		}
	})
}

func TestWhileWritingAFleetThatIsInterruptedFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared SharedReads
		list := func(ctx context.Context) error {
			_, err := Share(shared.WhileWriting(ctx, inProject("shop")), "list", func() (int, error) {
				time.Sleep(time.Second)
				return 7, ctx.Err()
			})
			return err
		}
		interrupted, interrupt := context.WithCancel(t.Context())
		errs := make([]error, 3)
		var fleets sync.WaitGroup
		for i, ctx := range []context.Context{t.Context(), interrupted, t.Context()} {
			fleets.Go(func() { errs[i] = list(ctx) })
			synctest.Wait()
		}
		interrupt()
		if fleets.Wait(); !slices.Equal(errs, []error{nil, context.Canceled, nil}) {
			t.Errorf("the fleets got %v", errs)
		}
	})
}
