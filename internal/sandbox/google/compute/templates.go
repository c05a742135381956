package compute

import (
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

type template struct {
	record
	Description string             `json:"description,omitempty"`
	Properties  instanceProperties `json:"properties"`
	// Backing marks a template that a node pool made.
	Backing bool `json:"backing,omitempty"`
}

func (t *template) render() templateDoc {
	return templateDoc{identity: t.identity("instanceTemplate"), Description: t.Description, Properties: &t.Properties}
}

func (t *template) isSpot() bool { return wire.Value(wire.Value(t.Properties.Scheduling).Preemptible) }

// findTemplate takes a name or a numeric id.
func (s *Service) findTemplate(r ref) (*template, error) {
	if id, err := strconv.ParseInt(r.name, 10, 64); err == nil {
		if t := s.templatesByID[wire.Int64(id)]; t != nil && t.Ref == r.named(t.Ref.name) {
			return t, nil
		}
	}
	return s.templates.find(r)
}

func (s *Service) getTemplate(req request) (wire.Reply, error) {
	t, err := s.findTemplate(req.ref)
	if err != nil {
		return nil, err
	}
	return t.render(), nil
}

func (s *Service) listTemplates(req request) (wire.Reply, error) {
	return list(s, req, listing[*template, templateDoc]{table: &s.templates, kind: "instanceTemplate", render: (*template).render})
}

func (s *Service) insertTemplate(req request) (outcome, error) {
	doc, err := wire.Decode[templateDoc](req.body)
	if err != nil {
		return outcome{}, err
	}
	r := req.ref.named(doc.Name)
	if err := s.templates.checkFree(r); err != nil {
		return outcome{}, err
	}
	if doc.SourceInstance != "" {
		return outcome{}, invalid("resource.sourceInstance", doc.SourceInstance, "The drover sandbox makes templates only from properties.")
	}
	if doc.Properties == nil {
		return outcome{}, required("resource.properties")
	}
	if err := s.completeProperties(r, doc.Properties); err != nil {
		return outcome{}, err
	}
	t := &template{record: s.newRecord(r), Description: doc.Description, Properties: *doc.Properties}
	s.addTemplate(t)
	return outcome{target: t.record}, nil
}

func (s *Service) addTemplate(t *template) {
	s.templates.put(t)
	s.templatesByID[t.ID] = t
	for _, nic := range t.Properties.NetworkInterfaces {
		if subnet := linked(nic.Subnetwork); nic.Subnetwork != "" && s.subnetNetworks[subnet] == (ref{}) {
			s.subnetNetworks[subnet] = linked(nic.Network)
		}
	}
}

func (s *Service) deleteTemplate(req request) (outcome, error) {
	t, err := s.findTemplate(req.ref)
	if err != nil {
		return outcome{}, err
	}
	if err := s.checkIdle(t.Ref); err != nil {
		return outcome{}, err
	}
	if user, used := s.templateUser(t.Ref); used {
		return outcome{}, inUse("instance_template", t.Ref, user)
	}
	return outcome{target: t.record, deletes: true}, nil
}

// templateUser finds a group whose spec names the template. A machine that was built from the template does not count as a
// user, since Terraform replaces templates under running groups.
func (s *Service) templateUser(t ref) (ref, bool) {
	var users []ref
	for r := range s.templateUsers[t] {
		g, ok := s.groups.get(r)
		if ok && g.hasVersionOf(t) {
			users = append(users, r)
		}
	}
	if len(users) == 0 {
		return ref{}, false
	}
	return slices.MinFunc(users, func(a, b ref) int { return strings.Compare(a.path(), b.path()) }), true
}

func (s *Service) noteTemplateUser(t ref, g *group) {
	if s.templateUsers[t] == nil {
		s.templateUsers[t] = map[ref]bool{}
	}
	s.templateUsers[t][g.Ref] = true
}

func (s *Service) removeTemplate(r ref) {
	if t, ok := s.templates.get(r); ok {
		s.templates.remove(r)
		delete(s.templatesByID, t.ID)
		delete(s.templateUsers, r)
	}
}

// properties returns a template's properties. They are empty if the template has been deleted, which can happen while its
// machines still run.
func (s *Service) properties(r ref) instanceProperties {
	if t, ok := s.templates.get(r); ok {
		return t.Properties
	}
	return instanceProperties{}
}
