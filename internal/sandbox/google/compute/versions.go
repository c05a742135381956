package compute

import "slices"

// mainVersion returns the version that has no target size. It runs on every machine that the canary version does not.
func (g *group) mainVersion() version {
	return g.Spec.Versions[max(slices.IndexFunc(g.Spec.Versions, func(v version) bool { return !v.TargetSize.isSet() }), 0)]
}

// versionIndex returns the index of the version that m runs, or -1 if m runs none of the group's versions.
func (g *group) versionIndex(m *machine) int { return slices.IndexFunc(g.Spec.Versions, m.runs) }

// versionSizes shares the target size among the versions.
func (g *group) versionSizes() []int {
	sizes, main, rest := make([]int, len(g.Spec.Versions)), 0, g.targetSize()
	for i, v := range g.Spec.Versions {
		if v.TargetSize.isSet() {
			sizes[i] = min(v.TargetSize.roundedUp(g.targetSize()), rest)
			rest -= sizes[i]
		} else {
			main = i
		}
	}
	sizes[main] = rest
	return sizes
}

// update is a machine and the version that it should run.
type update struct {
	machine *machine
	to      version
}

// pendingUpdates lists the machines that need an update, except those that a surge machine is already replacing.
func (g *group) pendingUpdates() []update {
	replaced := map[string]bool{}
	for _, m := range g.Machines {
		replaced[m.Replaces] = true
	}
	room := g.versionSizes()
	var updates []update
	var misfits []*machine
	for _, m := range g.Machines {
		if m.isLeaving() || replaced[m.Ref.name] {
			continue
		}
		i := g.versionIndex(m)
		if i < 0 || (room[i] <= 0 && len(room) > 1) {
			misfits = append(misfits, m)
			continue
		}
		room[i]--
		if m.ConfigRevision != g.ConfigRevision {
			updates = append(updates, update{m, g.Spec.Versions[i]})
		}
	}
	for _, m := range misfits {
		i := slices.Index(room, slices.Max(room))
		room[i]--
		updates = append(updates, update{m, g.Spec.Versions[i]})
	}
	return updates
}

// updatesFor returns the version that each machine should run, including machines that are up to date.
func (g *group) updatesFor(machines []*machine) []update {
	pending := map[*machine]version{}
	for _, u := range g.pendingUpdates() {
		pending[u.machine] = u.to
	}
	updates := make([]update, len(machines))
	for i, m := range machines {
		to, behind := pending[m]
		if !behind {
			to = g.mainVersion()
			if current := g.versionIndex(m); current >= 0 {
				to = g.Spec.Versions[current]
			}
		}
		updates[i] = update{m, to}
	}
	return updates
}
