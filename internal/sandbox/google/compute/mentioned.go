package compute

import (
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// Projects, locations, networks, subnets, health checks and target pools exist
// as soon as they are named.

type mentionedDoc struct {
	identity
	Status  string   `json:"status,omitempty"`
	Zones   []string `json:"zones,omitempty"`
	Network string   `json:"network,omitempty"`
}

func mentioned(r ref) record {
	return record{Ref: r, ID: wire.Int64(digest(r.path()) >> 1), Created: mentionedAt}
}

// networkOf returns a subnet's network, which is fixed by the first template that uses the subnet. Until then, it returns
// a network with the subnet's name.
func (s *Service) networkOf(subnet ref) ref {
	if network, ok := s.subnetNetworks[subnet]; ok {
		return network
	}
	return ref{project: subnet.project, scope: scopeGlobal, kind: kindNetwork, name: subnet.name}
}

func (s *Service) getMentioned(req request) (wire.Reply, error) {
	kind := strings.TrimSuffix(req.ref.kind, "s")
	doc := mentionedDoc{identity: mentioned(req.ref).identity(kind)}
	if req.ref.kind == kindSubnet {
		doc.Network = s.networkOf(req.ref).link()
	}
	return doc, checkName(kind, req.ref.name)
}

func (s *Service) getProject(req request) (wire.Reply, error) {
	id := mentioned(req.ref).identity("project")
	id.Name, id.SelfLink = req.ref.project, linkRoot+"projects/"+req.ref.project
	return id, nil
}

func (s *Service) getLocation(req request) (wire.Reply, error) {
	r := req.ref
	doc := mentionedDoc{Status: "UP", identity: identity{
		ID: mentioned(r).ID, CreationTimestamp: timestamp(mentionedAt), Name: r.location(), SelfLink: linkRoot + r.scopePath(),
	}}
	if r.isZonal() {
		doc.Kind, doc.Region = "compute#zone", linkRoot+"projects/"+r.project+"/regions/"+r.region()
		return doc, nil
	}
	doc.Kind = "compute#region"
	for _, zone := range wire.DefaultZones(r.region()) {
		doc.Zones = append(doc.Zones, linkRoot+r.inZone(zone).scopePath())
	}
	return doc, nil
}
