package cloud

import (
	"context"
	"errors"
	"slices"
	"testing"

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
