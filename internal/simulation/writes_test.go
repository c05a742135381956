package simulation

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const stranger = "theirs"

var (
	sizeField     = regexp.MustCompile(`targetSize|/resize|setSize|[nN]odeCount":|[&?]DesiredCapacity|SetDesiredCapacity|desiredSize`)
	poolBound     = regexp.MustCompile(`(?i)(min|max)NodeCount`)
	boundField    = regexp.MustCompile(`(?i)maxSize|maxNumReplicas|maxNodeCount|:setAutoscaling|"mode"|^DELETE .*/autoscalers/`)
	creation      = regexp.MustCompile(`insert|[cC]reate(AutoScalingGroup|Nodegroup|$)`)
	startsUpdater = regexp.MustCompile(`PROACTIVE|StartInstanceRefresh|RollbackInstanceRefresh|VPCZoneIdentifier|/update-version|:rollback|^PUT .*/nodePools/`)
	orderedName   = regexp.MustCompile(`"name":"([^"]+)"`)
)

func carriesSize(sent *request) bool {
	return !creation.MatchString(sent.call.Name) && sizeField.MatchString(poolBound.ReplaceAllString(sent.text, ""))
}

// checkWrite is promises 1 and 7. The ledger still shows the state before the write.
func (r *referee) checkWrite(sent *request) {
	if strings.Contains(sent.text, stranger) {
		r.fail("promise 7: a request touches another fleet's unit: %s", sent.text)
	}
	run := r.recordOf(sent)
	if run == nil {
		return
	}
	for _, name := range r.groups {
		if a := r.accounts[name]; a != nil && r.concerns(sent, name) {
			r.allowForBounds(a, run)
		}
	}
	for _, u := range r.unitsNamedIn(sent) {
		if carriesSize(sent) && !r.maySize(run, sent, u) && !r.grantRace(sent, u.group) {
			r.fail("promise 1: a request carries the size of %s, which is within its bounds: %s", u.Name, sent.text)
		}
	}
}

func (r *referee) concerns(sent *request, group string) bool {
	return strings.Contains(sent.text, group) || slices.ContainsFunc(r.unitsNamedIn(sent), func(u *unit) bool { return u.group == group })
}

// noteReasonToResize notes a unit that lies outside a run's bounds, is to go, or takes part in a handover.
func (r *referee) noteReasonToResize(run *record, u *unit) {
	g, inFile := run.file.group(u.group)
	bounds := g.unitBounds()
	outside := bounds.Clamp(u.Target) != u.Target || bounds.Clamp(u.size()) != u.size()
	// An autoscaler that has lowered the target in mid-roll may have left the extra machines, and taken others.
	extra := count(u.Machines, func(m sim.Machine) bool { return slices.Contains(u.ordered, m.Name) })
	extra = max(extra, u.surged+u.surgedUnsure) // one that has yet to start is not listed
	outside = outside || u.Target-extra < bounds.Min && run.plan != nil && run.plan.shows("roll", u.Name)
	if r.platform == fleet.GKE {
		for _, size := range u.TargetByZone {
			outside = outside || g.size.Clamp(size) != size
		}
	}
	if !inFile || outside || !bounds.Elastic() || len(r.doubles(u)) > 0 || u.maker == run {
		run.mayResize[u] = true
	}
}

func (r *referee) maySize(run *record, sent *request, u *unit) bool {
	switch {
	case run.mayResize[u], run.plan.shows("delete", u.Name), run.plan.shows("handover", u.Name):
		return true
	case r.platform == fleet.EKS:
		// EKS takes no bounds that leave out its own, trailing, note of the size.
		return strings.Contains(sent.text, fmt.Sprintf(`"desiredSize":%d,`, u.Target))
	}
	// AWS has no relative call that keeps a machine a member, behind its load balancers and under its hooks, while its replacement starts.
	return r.platform == fleet.AWS && len(u.Balancers)+len(u.Hooks) > 0 && run.plan.shows("roll", u.Name)
}

// noteWrite takes in a write that the cloud has accepted. The ledger shows the state after it.
func (r *referee) noteWrite(sent *request) {
	run := r.recordOf(sent)
	if run == nil || !sent.accepted || sent.isForTemplate() {
		return
	}
	named := r.unitsNamedIn(sent)
	for _, u := range r.units {
		if !slices.Contains(named, u) && slices.Equal(u.Balancers, u.was.Balancers) && !u.isNew() {
			continue
		}
		moved := max(u.Target-u.was.Target, u.was.Target-u.Target)
		if a := r.accounts[u.group]; a != nil && (moved > 0 || sent.setsSizeOrBounds()) {
			r.noteRaces(a, sent, u)
			a.emptying = a.emptying || u.Target < u.was.Target && len(r.doubles(u)) > 0
		}
		r.noteChange(change{kind: rivalWrite, unit: u, sent: sent, machines: moved})
		g := run.group(u.group)
		g.wrote, g.ends = true, nil
		u.noteWrite(sent, run)
		if moved > 0 {
			delete(run.served, u)
		}
	}
}

func (r *request) isForTemplate() bool {
	return strings.Contains(r.call.Name, "LaunchTemplate") || strings.Contains(r.call.Name, "nstanceTemplates.")
}

// setsSizeOrBounds includes a node group's min, because EKS writes its own note of the size along with it.
func (r *request) setsSizeOrBounds() bool {
	return carriesSize(r) || boundField.MatchString(r.text) || strings.Contains(r.text, `"minSize"`)
}

func (u *unit) noteWrite(sent *request, run *record) {
	if boundField.MatchString(sent.text) {
		u.lastBounds = sent
	}
	if u.lastSizing == nil || sent.setsSizeOrBounds() || u.Deleting || strings.Contains(sent.text, "CancelInstanceRefresh") {
		u.lastSizing = sent
	}
	if startsUpdater.MatchString(sent.text) {
		u.lastUpdate, u.sizeAtUpdate = sent, max(run.lowest[u], 1)
	}
	if strings.HasSuffix(sent.call.Name, "createInstances") {
		for _, match := range orderedName.FindAllStringSubmatch(sent.text, -1) {
			u.ordered = append(u.ordered, match[1])
		}
	}
}

// judgeUnit judges what has become of a unit since the last look.
func (r *referee) judgeUnit(u *unit, by actor) {
	run := r.recordOf(by.sent)
	if run != nil && u.was.Name != "" && !u.was.Deleting && !u.stays() {
		run.deleted[u.Name] = true
	}
	if u.gone {
		return
	}
	_, known := r.recipes[u.Template]
	retemplates := run != nil && u.Template != u.was.Template && !run.retemplated[u]
	// A run may put the unit back on a template that its file does not describe.
	returns := slices.Contains(u.templates, u.Template)
	if !returns {
		u.templates = append(u.templates, u.Template)
	}
	if by.sent != nil && !known && u.Template == u.was.Template {
		r.recipes[u.Template], _ = r.records[0].file.group(u.group) // it was made by hand, as the first file has it
	} else if by.sent != nil && !known || retemplates && !returns {
		r.recipes[u.Template], _ = by.sent.run.file.group(u.group)
	}
	if retemplates {
		run.retemplated[u] = true
	}
	if u.isNew() && run != nil {
		r.checkCreation(run, by.sent, u)
	}
	r.noteAttachments(u)
	if u.dipped && r.servingIn(u) >= u.Target {
		u.dipped = false
	}
	r.checkSurge(u, by)
	r.checkHandEdit(u, by)
}

// checkCreation is promises 5 and 10.
func (r *referee) checkCreation(run *record, sent *request, u *unit) {
	unforeseen := filter(r.doubles(u), func(other *unit) bool {
		return other.born.After(run.plan.printed) && other.maker != run && !run.plan.shows("create", other.Name)
	})
	switch {
	case !run.plan.shows("create", u.Name):
		r.fail("promise 5: run %d makes %s, which its plan did not show as created", run.id, u.Name)
	case run.made[u.Name] && !run.deleted[u.Name]:
		r.fail("promise 10: run %d makes %s anew, after another run deleted it", run.id, u.Name)
	case len(unforeseen) > 0 && !r.grantRace(sent, u.group):
		r.fail("promise 10: run %d makes %s, a duplicate of %s, which came after its plan", run.id, u.Name, unforeseen[0].Name)
	}
	u.maker, run.made[u.Name] = run, true
}

// handEdit is a max that someone has given a unit by hand.
type handEdit struct {
	// max is a prime above any file's, so that it can be told in a plan and in a pool's total.
	max    int
	at     time.Time
	landed bool
	// atPlan holds the max that the unit had, with a roll's raise, when each later run printed its plan.
	atPlan map[*record]int
}

// checkHandEdit is promise 5: a run undoes only a hand edit that its plan showed.
func (r *referee) checkHandEdit(u *unit, by actor) {
	edit := u.edit
	// A unit that is being deleted has no bounds, and its machines are judged as they go.
	if edit == nil || u.Deleting {
		return
	}
	highest := u.Max - u.Surge
	// A balanced roll on AWS adds its extra machines to the max, which undoes no raise by hand.
	if r.platform == fleet.AWS && highest > edit.max && highest <= edit.max+max(u.Target, len(u.Machines))+1 {
		highest = edit.max
	}
	if holds := highest > 0 && highest%edit.max == 0; holds || !edit.landed {
		edit.landed = edit.landed || holds
		return
	}
	u.edit = nil
	sent := u.lastBounds
	run := r.recordOf(sent)
	if run == nil || by.outsider != "" || run.plan.shows("delete", u.Name) || run.plan.shows("handover", u.Name) {
		return
	}
	shown := func(highest int) bool { return highest > 0 && run.plan.changesFrom(u.Name, highest) }
	if !shown(edit.max) && !shown(u.was.Max) && !shown(edit.atPlan[run]) && !r.grantRace(sent, u.group) {
		r.fail("promise 5: run %d overwrites the max of %d that %s was given by hand, which its plan did not show (%s)", run.id, edit.max, u.Name, sent.method())
	}
}
