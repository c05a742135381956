package compute

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// state is what is saved. The indexes and the agenda follow from it.
type state struct {
	Serial          uint64            `json:"serial,omitempty"`
	Templates       []*template       `json:"templates,omitempty"`
	Groups          []*group          `json:"groups,omitempty"`
	Autoscalers     []*autoscaler     `json:"autoscalers,omitempty"`
	BackendServices []*backendService `json:"backendServices,omitempty"`
	TargetPools     []*targetPool     `json:"targetPools,omitempty"`
	UnmanagedGroups []*unmanagedGroup `json:"unmanagedGroups,omitempty"`
	Images          []*image          `json:"images,omitempty"`
	Abandoned       []*machine        `json:"abandoned,omitempty"`
	Operations      []*operation      `json:"operations,omitempty"`
	SubnetNetworks  map[ref]ref       `json:"subnetNetworks,omitempty"`
}

// Save returns the whole state.
func (s *Service) Save() (json.RawMessage, error) {
	return json.Marshal(state{
		Serial: s.serial, Templates: s.templates.all(), Groups: s.groups.all(), Autoscalers: s.autoscalers.all(),
		BackendServices: s.backends.all(), TargetPools: s.pools.all(), Images: s.images.all(), Operations: s.operationsByAge, SubnetNetworks: s.subnetNetworks,
		UnmanagedGroups: s.unmanaged.all(),
		Abandoned:       slices.DeleteFunc(slices.Clone(s.instances.all()), func(m *machine) bool { return m.group != nil }),
	})
}

// Load replaces the whole state; nil empties it.
func (s *Service) Load(data json.RawMessage) error {
	var saved state
	if data != nil {
		if err := json.Unmarshal(data, &saved); err != nil {
			return err
		}
	}
	if err := saved.check(); err != nil {
		return err
	}
	changes := s.changes
	*s = *New(s.world)
	s.serial, s.changes = saved.Serial, changes+1
	if saved.SubnetNetworks != nil {
		s.subnetNetworks = saved.SubnetNetworks
	}
	for _, op := range saved.Operations {
		s.track(op)
	}
	for _, t := range saved.Templates {
		s.addTemplate(t)
	}
	for _, g := range saved.Groups {
		s.loadGroup(g)
	}
	for _, a := range saved.Autoscalers {
		s.autoscalers.put(a)
		s.autoscalerOf[a.Target] = a
		s.bookEdge(a)
		if !a.Due.IsZero() {
			s.agenda.add(a.Due, func() { s.autoscale(a) })
		}
	}
	for _, b := range saved.BackendServices {
		s.backends.put(b)
	}
	for _, g := range saved.UnmanagedGroups {
		s.unmanaged.put(g)
	}
	for _, p := range saved.TargetPools {
		s.pools.put(p)
	}
	for _, i := range saved.Images {
		s.images.put(i)
	}
	for _, m := range saved.Abandoned {
		s.register(m)
	}
	return nil
}

func (s *Service) loadGroup(g *group) {
	s.groups.put(g)
	for _, v := range g.Spec.Versions {
		s.noteTemplateUser(linked(v.InstanceTemplate), g)
	}
	for _, m := range g.Machines {
		m.group = g
		if m.exists() {
			s.register(m)
		}
	}
	s.book(g)
}

// check rejects a state that is valid JSON but would cause a panic later.
func (st state) check() error {
	if slices.Contains(st.Templates, nil) || slices.Contains(st.Groups, nil) || slices.Contains(st.Autoscalers, nil) ||
		slices.Contains(st.BackendServices, nil) || slices.Contains(st.TargetPools, nil) || slices.Contains(st.Images, nil) ||
		slices.Contains(st.Abandoned, nil) || slices.Contains(st.Operations, nil) || slices.Contains(st.UnmanagedGroups, nil) {
		return errors.New("a resource is null")
	}
	for _, g := range st.Groups {
		if len(g.Spec.Versions) == 0 || len(g.zones()) == 0 || slices.Contains(g.Machines, nil) || g.checkSize("", g.targetSize()) != nil {
			return fmt.Errorf("the group %s is incomplete", g.Ref.path())
		}
	}
	return nil
}
