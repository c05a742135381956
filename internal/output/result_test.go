package output

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

func TestAnInterruptedRunSaysWhatItLeavesAtWork(t *testing.T) {
	for want, last := range map[string]*cloud.Unit{
		"`apply --no-roll` stops it": {Driven: true},
		"until the next apply":       {Scaler: cloud.Held},
		"roll mig/web":               nil,
	} {
		roll := plan.Step{Edit: cloud.Edit{Action: cloud.Roll, Resource: cloud.Resource{Kind: "mig", Name: "web"}}}
		if got := standing(&apply.Outcome{State: apply.Interrupted, Pending: []plan.Step{roll}, Last: last}); !strings.HasSuffix(got, want) {
			t.Errorf("%q does not end in %q", got, want)
		}
	}
}
