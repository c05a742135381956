package google

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"
)

// A backend service sends to the port that each backend gives its portName. A health
// check can pass on a backend that lacks that port, and which then gets no request.

// missingPorts returns the ports that the services send to on the old backends, and that a new one lacks.
func missingPorts(services []*compute.BackendService, old []Backend, next Backend) (missing []*compute.NamedPort) {
	named := func(ports []*compute.NamedPort, name string) []*compute.NamedPort {
		return slices.DeleteFunc(slices.Clone(ports), func(port *compute.NamedPort) bool { return port.Name != name })
	}
	for _, service := range services {
		for _, backend := range old {
			if len(named(slices.Concat(next.Ports, missing), service.PortName)) == 0 {
				missing = append(missing, named(backend.Ports, service.PortName)...)
			}
		}
	}
	return missing
}

// checkPorts reports whether copyPorts has work to do, or fails if that is the file's.
func (b *Balancers) checkPorts(services []*compute.BackendService, old, next []Backend) (lacks bool, err error) {
	for _, backend := range next {
		missing := missingPorts(services, old, backend)
		if len(missing) > 0 && !b.CopiesPorts {
			return true, fmt.Errorf("a backend service sends to the named port %s:%d, which %s lacks; add it to gce.namedPorts", missing[0].Name, missing[0].Port, backend.MIG.Name)
		}
		lacks = lacks || len(missing) > 0
	}
	return lacks, nil
}

func (b *Balancers) copyPorts(ctx context.Context, services []*compute.BackendService, old, next []Backend) error {
	for _, backend := range next {
		if missing := missingPorts(services, old, backend); len(missing) > 0 && b.CopiesPorts {
			err := b.SetNamedPorts(ctx, "name the ports of "+backend.MIG.String(), backend.MIG, slices.Concat(backend.Ports, missing), uuid.NewString())
			if err != nil {
				return err
			}
		}
	}
	return nil
}
