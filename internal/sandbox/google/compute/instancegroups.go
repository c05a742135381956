package compute

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// Every MIG has an instance group of the same name, called its twin here, which load balancers point at. A twin has no
// state of its own. Unmanaged instance groups do (see unmanaged.go), and lists leave them out.

type instanceGroupDoc struct {
	identity
	Description string      `json:"description"`
	NamedPorts  []namedPort `json:"namedPorts,omitempty"`
	Network     string      `json:"network,omitempty"`
	Subnetwork  string      `json:"subnetwork,omitempty"`
	Fingerprint string      `json:"fingerprint"`
	Size        int         `json:"size"`
}

func (g *group) twin() record {
	return record{Ref: g.Ref.ofKind(kindInstanceGroup), ID: g.ID - 1, Created: g.Created}
}

func (s *Service) groupOfTwin(r ref) (*group, error) {
	g, ok := s.groups.get(r.ofKind(kindGroup))
	if !ok {
		return nil, notFound(r)
	}
	return g, nil
}

func (s *Service) renderInstanceGroup(g *group) instanceGroupDoc {
	doc := instanceGroupDoc{
		identity:    g.twin().identity("instanceGroup"),
		Description: fmt.Sprintf("This instance group is controlled by Instance Group Manager '%s'.", g.Ref.name),
		NamedPorts:  g.Spec.NamedPorts, Fingerprint: fingerprint(g.Spec.NamedPorts), Size: len(s.simMachines(g)),
	}
	if nics := s.properties(linked(g.Spec.InstanceTemplate)).NetworkInterfaces; len(nics) > 0 {
		doc.Network, doc.Subnetwork = nics[0].Network, nics[0].Subnetwork
	}
	return doc
}

func (s *Service) getInstanceGroup(req request) (wire.Reply, error) {
	if g, exists := s.unmanaged.get(req.ref); exists {
		return g.render(), nil
	}
	g, err := s.groupOfTwin(req.ref)
	if err != nil {
		return nil, err
	}
	return s.renderInstanceGroup(g), nil
}

func (s *Service) listInstanceGroups(req request) (wire.Reply, error) {
	return list(s, req, listing[*group, instanceGroupDoc]{table: &s.groups, kind: "instanceGroup", regionKind: "regionInstanceGroup", render: s.renderInstanceGroup})
}

func (s *Service) listGroupInstances(req request) (wire.Reply, error) {
	g, findErr := s.groupOfTwin(req.ref)
	p, pageErr := s.parseUnfilteredPage(req)
	body, bodyErr := wire.Decode[struct {
		InstanceState string `json:"instanceState"`
		PortName      string `json:"portName"`
	}](req.body)
	if err := firstError(findErr, pageErr, bodyErr, oneOf("resource.instanceState", body.InstanceState, "ALL", statusRunning)); err != nil {
		return nil, err
	}
	type item struct {
		Instance   string      `json:"instance"`
		Status     string      `json:"status"`
		NamedPorts []namedPort `json:"namedPorts,omitempty"`
	}
	id := req.ref.path() + "/listInstances"
	reply := listReply[[]item]{Kind: "compute#instanceGroupsListInstances", ID: id, SelfLink: linkRoot + id}
	if g.Ref.isRegional() {
		reply.Kind = "compute#regionInstanceGroupsListInstances"
	}
	ports := slices.DeleteFunc(slices.Clone(g.Spec.NamedPorts), func(p namedPort) bool { return body.PortName != "" && p.Name != body.PortName })
	machines := slices.DeleteFunc(slices.Clone(g.Machines), func(m *machine) bool {
		return !m.exists() || (body.InstanceState == statusRunning && m.Status != statusRunning)
	})
	machines, reply.NextPageToken = pageOfMachines(machines, p)
	for _, m := range machines {
		reply.Items = append(reply.Items, item{Instance: m.Ref.link(), Status: m.Status, NamedPorts: ports})
	}
	return reply, nil
}

func (s *Service) setNamedPorts(req request) (outcome, error) {
	if g, exists := s.unmanaged.get(req.ref); exists {
		return outcome{target: g.record}, s.replacePorts(req, &g.NamedPorts)
	}
	g, err := s.groupOfTwin(req.ref)
	if err == nil {
		err = s.replacePorts(req, &g.Spec.NamedPorts)
	}
	if err != nil {
		return outcome{}, err
	}
	g.Revision++
	return outcome{target: g.twin()}, nil
}

func (s *Service) replacePorts(req request, ports *[]namedPort) error {
	body, err := wire.Decode[struct {
		NamedPorts  []namedPort `json:"namedPorts"`
		Fingerprint string      `json:"fingerprint"`
	}](req.body)
	if err = firstError(err, s.checkIdle(req.ref), checkFingerprint(body.Fingerprint, fingerprint(*ports)), checkNamedPorts(body.NamedPorts)); err == nil {
		*ports = body.NamedPorts
	}
	return err
}

func checkNamedPorts(ports []namedPort) error {
	for i, p := range ports {
		field := fmt.Sprintf("resource.namedPorts[%d].", i)
		if p.Port < 1 || p.Port > 65535 {
			return invalid(field+"port", p.Port, "Must be between 1 and 65535.")
		}
		if err := checkName(field+"name", p.Name); err != nil {
			return err
		}
	}
	return nil
}
