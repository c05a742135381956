package compute

import (
	"slices"
	"strconv"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

func (s *Service) getGroup(req request) (wire.Reply, error) {
	g, err := s.groups.find(req.ref)
	if err != nil {
		return nil, err
	}
	return s.renderGroup(g), nil
}

func (s *Service) listGroups(req request) (wire.Reply, error) {
	return list(s, req, listing[*group, groupDoc]{table: &s.groups, kind: "instanceGroupManager", regionKind: "regionInstanceGroupManager", render: s.renderGroup})
}

func (s *Service) renderGroup(g *group) groupDoc {
	doc := groupDoc{
		identity: g.identity("instanceGroupManager"), groupSpec: g.Spec, Fingerprint: g.fingerprint(),
		InstanceGroup: g.Ref.ofKind(kindInstanceGroup).link(), CurrentActions: g.actions(), Status: s.status(g),
	}
	doc.Versions = slices.Clone(doc.Versions)
	for i, size := range g.versionSizes() {
		doc.Versions[i].TargetSize.Calculated = &size
	}
	budget := g.policyBudget()
	doc.UpdatePolicy.MaxSurge.Calculated, doc.UpdatePolicy.MaxUnavailable.Calculated = &budget.Surge, &budget.Unavailable
	return doc
}

func (g *group) actions() *actionSummary {
	count := map[action]int{}
	for _, m := range g.Machines {
		count[m.Action]++
	}
	return &actionSummary{
		None: count[actionNone], Creating: count[actionCreating], Verifying: count[actionVerifying],
		Recreating: count[actionRecreating], Deleting: count[actionDeleting], Abandoning: count[actionAbandoning],
		Restarting: count[actionRestarting], Refreshing: count[actionRefreshing],
	}
}

func (g *group) isStable() bool {
	return !g.Deleting && !slices.ContainsFunc(g.Machines, func(m *machine) bool { return m.Action != actionNone })
}

// versionReached reports whether every machine runs the version that it should. A machine of an old version makes it false
// even while that machine is being deleted.
func (g *group) versionReached() bool {
	for _, m := range g.Machines {
		if m.Replaces != "" || g.versionIndex(m) < 0 {
			return false
		}
	}
	return !slices.ContainsFunc(g.pendingUpdates(), func(u update) bool { return !u.machine.runs(u.to) })
}

func (s *Service) status(g *group) *groupStatus {
	status := &groupStatus{IsStable: g.isStable()}
	status.VersionTarget.IsReached = g.versionReached()
	for _, m := range g.Machines {
		switch m.shownStatus() {
		case statusRunning:
			status.CurrentInstanceStatuses.Running++
		case statusStopping:
			status.CurrentInstanceStatuses.Stopping++
		}
	}
	status.AllInstancesConfig.Effective = !slices.ContainsFunc(g.Machines, func(m *machine) bool { return m.ConfigRevision != g.ConfigRevision })
	status.Stateful.HasStatefulConfig = g.Spec.StatefulPolicy != nil
	status.Stateful.PerInstanceConfigs.AllEffective = true
	if a := s.autoscalerOf[g.Ref]; a != nil {
		status.Autoscaler = a.Ref.link()
	}
	return status
}

type managedInstance struct {
	Instance       string           `json:"instance"`
	Name           string           `json:"name"`
	ID             wire.Int64       `json:"id,omitempty"`
	InstanceStatus string           `json:"instanceStatus,omitempty"`
	CurrentAction  action           `json:"currentAction"`
	Version        version          `json:"version"`
	InstanceHealth []instanceHealth `json:"instanceHealth,omitempty"`
	LastAttempt    *lastAttempt     `json:"lastAttempt,omitempty"`
	Flexibility    *chosenType      `json:"propertiesFromFlexibilityPolicy,omitempty"`
}

type instanceHealth struct {
	HealthCheck         string `json:"healthCheck"`
	DetailedHealthState string `json:"detailedHealthState"`
}

type lastAttempt struct {
	Errors problems `json:"errors"`
}

type chosenType struct {
	MachineType string `json:"machineType"`
}

func (g *group) renderMember(m *machine) managedInstance {
	doc := managedInstance{
		Instance: m.Ref.link(), Name: m.Ref.name, ID: m.ID, InstanceStatus: m.shownStatus(), CurrentAction: m.Action,
		Version: version{Name: m.VersionName, InstanceTemplate: m.Template.link()},
	}
	if check := g.Spec.healthCheck(); check != "" && m.exists() {
		state := "UNKNOWN"
		if m.isAvailable() {
			state = "HEALTHY"
		}
		doc.InstanceHealth = []instanceHealth{{HealthCheck: check, DetailedHealthState: state}}
	}
	if m.LastError != nil {
		doc.LastAttempt = &lastAttempt{Errors: problems{Errors: []problem{*m.LastError}}}
	}
	if m.Flexible && m.exists() {
		doc.Flexibility = &chosenType{MachineType: m.Type}
	}
	return doc
}

func (s *Service) listManagedInstances(req request) (wire.Reply, error) {
	g, findErr := s.groups.find(req.ref)
	p, pageErr := s.parseUnfilteredPage(req)
	if err := firstError(findErr, pageErr); err != nil {
		return nil, err
	}
	if g.Spec.ListManagedInstancesResults != "PAGINATED" {
		p = page{size: len(g.Machines)}
	}
	var reply struct {
		ManagedInstances []managedInstance `json:"managedInstances,omitempty"`
		NextPageToken    string            `json:"nextPageToken,omitempty"`
	}
	machines, next := pageOfMachines(g.Machines, p)
	for _, m := range machines {
		reply.ManagedInstances = append(reply.ManagedInstances, g.renderMember(m))
	}
	reply.NextPageToken = next
	return reply, nil
}

const (
	maxGroupErrors = 500
	groupErrorLife = 8 * 24 * time.Hour
)

// groupError is one failed attempt to make a machine.
type groupError struct {
	problem
	At       time.Time `json:"at"`
	Action   action    `json:"action"`
	Instance ref       `json:"instance"`
	Template ref       `json:"template"`
}

type groupErrorDoc struct {
	Error     problem `json:"error"`
	Timestamp string  `json:"timestamp"`
	Details   struct {
		Action   action  `json:"action"`
		Instance string  `json:"instance"`
		Version  version `json:"version"`
	} `json:"instanceActionDetails"`
}

// listErrors lists a group's errors, newest first. An error stays listed after its cause is gone.
func (s *Service) listErrors(req request) (wire.Reply, error) {
	g, findErr := s.groups.find(req.ref)
	p, pageErr := s.parseUnfilteredPage(req)
	if err := firstError(findErr, pageErr); err != nil {
		return nil, err
	}
	skip, _ := strconv.Atoi(p.from) // the first page has no token
	var reply listReply[[]groupErrorDoc]
	for i := len(g.Errors) - 1 - max(skip, 0); i >= 0 && s.now.Sub(g.Errors[i].At) <= groupErrorLife; i-- {
		if len(reply.Items) == p.size {
			reply.NextPageToken = pageToken(strconv.Itoa(skip + p.size))
			break
		}
		e := g.Errors[i]
		doc := groupErrorDoc{Error: e.problem, Timestamp: timestamp(e.At)}
		doc.Details.Action, doc.Details.Instance, doc.Details.Version.InstanceTemplate = e.Action, e.Instance.link(), e.Template.link()
		reply.Items = append(reply.Items, doc)
	}
	return reply, nil
}
