package output

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

func TestAnInterruptedRunSaysWhatItLeavesAtWork(t *testing.T) {
	roll := plan.Step{Edit: cloud.Edit{Action: cloud.Roll, Resource: cloud.Resource{Kind: "mig", Name: "web"}}}
	for want, o := range map[string]*apply.Outcome{
		"`apply --no-roll` stops it": {Unit: &plan.Unit{}, Last: &cloud.Unit{CloudUpdaterActive: true}},
		"until the next apply":       {Unit: &plan.Unit{}, Last: &cloud.Unit{Scaler: cloud.ScaleInBlocked}},
		"it goes on by itself":       {Unit: &plan.Unit{AtMost: true}},
		"roll mig/web":               {Unit: &plan.Unit{}},
	} {
		o.State, o.Pending = apply.Interrupted, []plan.Step{roll}
		if got := outcomeText(o); !strings.HasSuffix(got, want) {
			t.Errorf("%q does not end in %q", got, want)
		}
	}
}
