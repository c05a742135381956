package amazon_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/cloud/amazon"
)

// extraAfterGrowth lets an autoscaler take the group to three machines, and returns how many of them count as a roll's.
func (w *world) extraAfterGrowth(note amazon.SurgeNote) int {
	w.ok(w.api.PutSurgeNote(w.Context(), w.group("shop-web"), &note))
	w.grow("shop-web", 3)
	group := w.group("shop-web")
	w.ok(w.api.ExplainSurge(w.Context(), group))
	return amazon.SurgeOf(group).Extra
}

func TestGrowthIsNotTakenForAnExtraMachineThatWasCalledOff(t *testing.T) {
	for raisedMax, want := range map[int]int{9: 1, 10: 0} {
		t.Run(fmt.Sprint("raised to ", raisedMax), func(t *testing.T) {
			w := newWorld(t)
			w.apply(web(onAWS, "size: {min: 2, max: 9}"))
			old := amazon.ShortID(*w.group("shop-web").Machines()[0].InstanceId)
			equal(w, "extra machines", w.extraAfterGrowth(amazon.SurgeNote{Size: 2, Max: 8, RaisedMax: raisedMax, Added: -1, Old: []string{old}}), want)
		})
	}
}

func TestAMachineEndsItsSurgeOnlyIfItWentWithItsPlace(t *testing.T) {
	for _, c := range []struct {
		announced, decrement bool
		want                 int
	}{{false, false, 1}, {false, true, 0}, {true, false, 1}, {true, true, 0}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			w := newWorld(t)
			w.apply(web(onAWS, "size: {min: 2, max: 9}"))
			w.grow("shop-web", 3)
			old := w.group("shop-web").Machines()[0].InstanceId
			must(w.asg.TerminateInstanceInAutoScalingGroup(w.Context(), &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: old, ShouldDecrementDesiredCapacity: &c.decrement}))
			note := amazon.SurgeNote{Size: 2, Max: 9, RaisedMax: 9, Old: []string{amazon.ShortID(*old)}}
			if c.announced {
				note.Ending = note.Old
			}
			equal(w, "extra machines", w.extraAfterGrowth(note), c.want)
		})
	}
}
