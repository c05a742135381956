package terraform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

// BenchmarkRender shows by its two sizes that the time follows the number of groups.
func BenchmarkRender(b *testing.B) {
	for _, place := range []struct{ platform, head string }{
		{"gce", "gce: {project: demo-project, region: us-west1}\ndefaults: {zones: [us-west1-a, us-west1-b], machineTypes: [e2-small], image: i, autoscaler: {}}"},
		{"eks", "eks: {region: us-east-1, cluster: c}\ndefaults: {zones: [us-east-1a, us-east-1b], machineTypes: [m5.large], labels: {a: b}}"},
	} {
		for _, groups := range []int{250, 2000} {
			var text strings.Builder
			text.WriteString("apiVersion: drover/v1\nkind: Fleet\nname: f\n" + place.head + "\ngroups:\n")
			for i := range groups {
				fmt.Fprintf(&text, "- {name: g%d, size: {min: 2, max: 6}}\n", i)
			}
			b.Run(fmt.Sprint(place.platform, "/", groups), func(b *testing.B) {
				fleets, report := fleet.Parse("f.yaml", text.String())
				if report.Failed() {
					b.Fatal(report.Diagnostics())
				}
				b.ReportAllocs()
				for b.Loop() {
					Render(fleets, &fleet.Report{})
				}
			})
		}
	}
}
