package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// PrepareRoll plans to replace every machine of the planner's groups. If an earlier roll is not finished, it plans the rest of that.
func (e *Executor) PrepareRoll(ctx context.Context) (*plan.Plan, error) {
	return e.prepare(ctx, cloud.ForInventory, func(snapshot *cloud.Snapshot) (*plan.Plan, error) {
		if err := e.describe(ctx, snapshot, everyUnit); err != nil {
			return nil, err
		}
		var units []*cloud.Unit
		for _, g := range plan.MatchUnits(e.Planner.Fleet, snapshot.Units, snapshot.Unread...) {
			for _, m := range g.Matches {
				switch {
				case !e.Planner.Selects(g.Name) || m.IsWaivedByEvacuation():
				case m.Unknown:
					return nil, fmt.Errorf("group %s: %s cannot be read, because %s does not answer; `drover replace` takes the other zones' machines by name",
						g.Name, m.Name(), strings.Join(g.Unread, ", "))
				case m.Have != nil && !m.Have.Deleting:
					units = append(units, m.Have)
				}
			}
		}
		resumes := slices.ContainsFunc(units, func(u *cloud.Unit) bool { return cloud.ParseRequest(u.RequestNote).All > 0 })
		requests := map[cloud.Resource]cloud.Request{}
		// All units get the same cutoff time. If a unit has lost its note, the time in another unit's note still separates
		// its old machines from its new ones.
		var newest int64
		for _, u := range units {
			if noted := cloud.ParseRequest(u.RequestNote).All; resumes {
				newest = max(newest, noted)
			} else {
				newest = max(newest, cloud.LastStart(u.Members))
			}
		}
		for _, u := range units {
			request := cloud.ParseRequest(u.RequestNote)
			if request.All = newest; u.RequestNote != "" || slices.ContainsFunc(u.Members, request.Covers) {
				requests[u.Resource] = request
			}
		}
		return e.Planner.Replace(snapshot, requests)
	})
}

// PrepareReplace plans to replace the fleet's machines whose name, id or Node name is among words. The plan also finishes
// any earlier request. found holds the words that matched a machine.
func (e *Executor) PrepareReplace(ctx context.Context, words []string) (p *plan.Plan, found []string, err error) {
	p, err = e.prepare(ctx, cloud.ForInventory, func(snapshot *cloud.Snapshot) (*plan.Plan, error) {
		if err := e.listMachines(ctx, snapshot, everyUnit); err != nil {
			return nil, err
		}
		namesOf, err := e.machineNames(ctx, snapshot)
		if err != nil {
			return nil, err
		}
		isNamed := func(m cloud.Machine) bool { return m.Exists() && len(slicesx.Within(namesOf(m), words)) > 0 }
		concerned := func(u *cloud.Unit) bool { return u.RequestNote != "" || slices.ContainsFunc(u.Members, isNamed) }
		if err := e.describe(ctx, snapshot, concerned); err != nil {
			return nil, err
		}
		owner, requests := cloud.NewOwner(e.Planner.Fleet), map[cloud.Resource]cloud.Request{}
		for _, u := range slicesx.Filter(snapshot.Units, func(u *cloud.Unit) bool { return owner.GroupOf(u) != "" && concerned(u) }) {
			named := slicesx.Filter(u.Members, isNamed)
			for _, m := range named {
				if slices.Contains(snapshot.Unread, m.Zone) {
					return nil, fmt.Errorf("%s is in %s, which does not answer; run `drover apply --evacuate %[2]s`", m.Name, m.Zone)
				}
				found = append(found, slicesx.Within(words, namesOf(m))...)
			}
			if requests[u.Resource], err = withNamed(u, named); err != nil {
				return nil, err
			}
		}
		return e.Planner.Replace(snapshot, requests)
	})
	return p, found, err
}

// machineNames returns a function that lists all the names by which a user may refer to a machine.
func (e *Executor) machineNames(ctx context.Context, snapshot *cloud.Snapshot) (func(cloud.Machine) []string, error) {
	var joined map[string]nodes.Node
	var err error
	if e.Cluster != nil {
		if joined, err = e.Cluster.Nodes(ctx, cloud.ProviderIDs(snapshot.Units)); e.Planner.NoDrain {
			err = nil // the cluster may be down because of the machine that is to be replaced
		}
	}
	return func(m cloud.Machine) []string {
		return []string{m.Name, m.ID, m.ProviderID, m.Zone + "/" + m.Name, joined[m.ProviderID].Name}
	}, err
}

// withNamed adds machines to a unit's request. It skips a name that the request already has, so that a machine which was
// recreated under that name is not replaced twice.
func withNamed(u *cloud.Unit, named []cloud.Machine) (cloud.Request, error) {
	request := cloud.ParseRequest(u.RequestNote)
	named = slicesx.Filter(named, func(m cloud.Machine) bool { return !request.HasName(m.Name) && !m.Detached })
	for _, m := range named {
		switch {
		case m.Started.IsZero():
			return request, fmt.Errorf("%s has not started yet, so there is nothing to replace", m.Name)
		case m.Protected:
			return request, fmt.Errorf("%s is protected from scale-in; lift that to have it replaced", m.Name)
		}
	}
	if len(named) == 0 {
		return request, nil
	}
	named = append(named, slicesx.Filter(u.Members, func(m cloud.Machine) bool { return m.Requested && request.HasName(m.Name) })...)
	if len(named) > cloud.MostNamed {
		return request, fmt.Errorf("at most %d machines of %s can be named at once; `drover roll` replaces all", cloud.MostNamed, u.Name)
	}
	return request.Naming(named), nil
}
