package google

import (
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/slicesx"
)

// MissingPorts returns the named ports that the models' services send to, and that are not among
// these. A health check can pass on a backend that lacks its service's port, and which then gets no request.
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
