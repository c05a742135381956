package terraform

import "github.com/drover-project/drover/internal/fleet"

func renderEKS(m *module, f *fleet.Fleet) {
	m.report.Errorf(f.Source.At("eks"), "render terraform does not support eks")
}
