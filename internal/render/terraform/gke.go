package terraform

import "github.com/drover-project/drover/internal/fleet"

func renderGKE(m *module, f *fleet.Fleet) {
	m.report.Errorf(f.Source.At("gke"), "render terraform does not support gke")
}
