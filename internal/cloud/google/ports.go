package google

import (
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/slicesx"
)

// MissingPorts returns the models' named ports that their services send to and that ports lacks.
// A backend without its service's port gets no requests, even though its health check can pass.
func MissingPorts(models []Backend, ports []*compute.NamedPort) (missing []*compute.NamedPort) {
	for _, model := range models {
		for _, service := range model.Services {
			isSentTo := func(port *compute.NamedPort) bool { return port.Name == service.PortName }
			if !slices.ContainsFunc(slices.Concat(ports, missing), isSentTo) {
				missing = append(missing, slicesx.Filter(model.Ports, isSentTo)...)
			}
		}
	}
	return missing
}
