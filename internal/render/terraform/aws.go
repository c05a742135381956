package terraform

import "github.com/drover-project/drover/internal/fleet"

func renderAWS(m *module, f *fleet.Fleet) {
	m.report.Errorf(f.Source.At("aws"), "render terraform does not support aws")
}
