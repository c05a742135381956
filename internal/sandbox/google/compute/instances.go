package compute

import (
	"slices"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

type instanceDoc struct {
	identity
	instanceProperties
	Status string `json:"status"`
}

func (s *Service) renderInstance(m *machine) instanceDoc {
	doc := instanceDoc{identity: m.identity("instance"), instanceProperties: s.properties(m.Template), Status: m.shownStatus()}
	doc.MachineType = m.Ref.ofKind("machineTypes").named(m.Type).link()
	doc.ResourceManagerTags = nil // input only
	doc.Disks = slices.Clone(doc.Disks)
	for i := range doc.Disks {
		if d := &doc.Disks[i]; d.InitializeParams != nil {
			name := m.Ref.name
			if i > 0 {
				name += "-" + d.DeviceName
			}
			d.Source, d.DiskSizeGB, d.InitializeParams = m.Ref.ofKind("disks").named(name).link(), d.InitializeParams.DiskSizeGB, nil
		}
	}
	items := append(slices.Clone(wire.Value(doc.Metadata).Items), keyValue{"instance-template", m.Template.path()})
	if m.group != nil {
		items = append(items, keyValue{"created-by", m.group.Ref.path()})
	}
	doc.Metadata = &metadata{Kind: "compute#metadata", Fingerprint: fingerprint(items), Items: items}
	return doc
}

func (s *Service) getInstance(req request) (wire.Reply, error) {
	m, err := s.instances.find(req.ref)
	if err != nil {
		return nil, err
	}
	return s.renderInstance(m), nil
}

func (s *Service) listInstances(req request) (wire.Reply, error) {
	return list(s, req, listing[*machine, instanceDoc]{table: &s.instances, kind: "instance", render: s.renderInstance})
}
