package terraform

import "github.com/drover-project/drover/internal/fleet"

func renderGCE(m *module, f *fleet.Fleet) {
	m.report.Errorf(f.Source.At("gce"), "render terraform does not support gce")
}
