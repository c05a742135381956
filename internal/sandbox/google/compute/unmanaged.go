package compute

import "github.com/drover-project/drover/internal/sandbox/google/wire"

// unmanagedGroup is an instance group that belongs to no MIG. The sandbox cannot add machines to one.
type unmanagedGroup struct {
	record
	Description string      `json:"description,omitempty"`
	NamedPorts  []namedPort `json:"namedPorts,omitempty"`
}

func (g *unmanagedGroup) render() instanceGroupDoc {
	return instanceGroupDoc{identity: g.identity("instanceGroup"), Description: g.Description, NamedPorts: g.NamedPorts, Fingerprint: fingerprint(g.NamedPorts)}
}

func (s *Service) insertInstanceGroup(req request) (outcome, error) {
	doc, err := wire.Decode[instanceGroupDoc](req.body)
	r := req.ref.named(doc.Name)
	if err := firstError(err, s.unmanaged.checkFree(r), s.groups.checkFree(r.ofKind(kindGroup)), checkNamedPorts(doc.NamedPorts)); err != nil {
		return outcome{}, err
	}
	if r.isRegional() {
		return outcome{}, invalid("resource.region", r.location(), "An unmanaged instance group is zonal.")
	}
	g := &unmanagedGroup{record: s.newRecord(r), Description: doc.Description, NamedPorts: doc.NamedPorts}
	s.unmanaged.put(g)
	return outcome{target: g.record}, nil
}

func (s *Service) deleteInstanceGroup(req request) (outcome, error) {
	g, err := findIdle(s, &s.unmanaged, req.ref)
	if err != nil {
		return outcome{}, err
	}
	return outcome{target: g.record, deletes: true}, nil
}
