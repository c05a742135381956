//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/fleet"
)

func TestTofuAppliesDescribedGroups(t *testing.T) {
	t.Parallel()
	for name, files := range map[string][]string{
		"gce": {"../examples/web-gce.yaml", "testdata/described/gce.yaml"},
		"aws": {"../examples/web-aws.yaml", "../examples/eks-self-managed.yaml", "testdata/described/aws.yaml", "testdata/described/eks.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, twin := newTofuWorld(t), newWorld(t, quick)
			w.tofuEnv = append(w.tofuEnv, "AWS_ENDPOINT_URL="+w.url)
			var source string
			for _, file := range files {
				source += "---\n" + readFile(t, file)
			}
			source = withNoScheduleOn(source)
			w.write(source)
			w.render()
			w.tofu(0, "fmt", "-check", "-diff", "main.tf")
			w.tofuApply("-parallelism=50")
			w.wantHarmlessPlan("-detailed-exitcode")
			twin.apply(source)
			for _, file := range files {
				f := parseFleet(t, readFile(t, file))
				want, got := describedIn(twin, f), describedIn(w.world, f)
				if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
					t.Errorf("%s (-drover +OpenTofu): %s", file, diff)
				}
			}
		})
	}
}

// describedIn imports a fleet's place, and returns the settings of each group that look-ups and attachments decide.
func describedIn(w *world, f *fleet.Fleet) (settings []string) {
	fleets, _ := fleet.Parse("imported.yaml", w.run(0, slices.Concat([]string{"import"}, importFlags(f), []string{"--include-secrets"})...).stdout.String())
	for _, found := range fleets {
		for _, g := range found.Groups {
			text, err := json.Marshal(fleet.Settings{
				Zones: g.Zones, Autoscaler: g.Autoscaler, Schedules: g.Schedules, GCE: fleet.GCEGroup{GroupRaw: g.GCE.GroupRaw},
				AWS: fleet.AWSGroup{Hooks: g.AWS.Hooks, WarmPool: g.AWS.WarmPool, GroupRaw: g.AWS.GroupRaw},
			})
			must(w.t, err)
			settings = append(settings, fmt.Sprint(string(text), g.SubnetsIn(g.Zones[0]), g.SecurityGroups(), g.TargetGroups()))
		}
	}
	slices.Sort(settings)
	return settings
}

// withNoScheduleOn moves the schedules of working days to the day after tomorrow, so that the test does not depend on the hour.
// In a schedule that has begun, drover makes a group with that schedule's bounds, and OpenTofu with the group's own.
func withNoScheduleOn(source string) string {
	day := time.Now().UTC().AddDate(0, 0, 2).Weekday()
	return strings.ReplaceAll(source, "MON-FRI", strings.ToUpper(day.String()[:3]))
}
