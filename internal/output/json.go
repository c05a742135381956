package output

import (
	"encoding/json"
	"io"
	"time"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/price"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// FormatVersion changes only when a reader of the JSON would break.
const FormatVersion = 1

// Header starts every JSON result.
type Header struct {
	FormatVersion int `json:"formatVersion"`
	// Error is set when the command fails.
	Error string `json:"error,omitempty"`
}

// NewHeader returns the header of a result that ended with err.
func NewHeader(err error) Header {
	if err != nil {
		return Header{FormatVersion: FormatVersion, Error: err.Error()}
	}
	return Header{FormatVersion: FormatVersion}
}

// WriteJSON writes one result.
func WriteJSON[T any](w io.Writer, result T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// PlanJSON is the result of plan. With Result set, it is also the result of the commands that carry out a plan.
type PlanJSON struct {
	Header
	MachinesLost int         `json:"machinesLost"`
	Steps        []stepJSON  `json:"steps"`
	Groups       []groupJSON `json:"groups"`
	Warnings     []string    `json:"warnings"`
	// Refusals are the warnings that stop an apply.
	Refusals []string `json:"refusals"`
	// Order lists the groups that have steps, stage by stage. It is omitted if no group waits for another.
	Order  [][]string  `json:"order,omitempty"`
	Result *resultJSON `json:"result,omitempty"`
}

type stepJSON struct {
	Action   string       `json:"action"`
	Fleet    string       `json:"fleet"`
	Group    string       `json:"group"`
	Unit     string       `json:"unit,omitempty"`
	Resource string       `json:"resource"`
	Why      string       `json:"why"`
	Changes  []changeJSON `json:"changes"`
}

type changeJSON struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

type groupJSON struct {
	Fleet            string `json:"fleet"`
	Account          string `json:"account,omitempty"`
	Name             string `json:"name"`
	MachinesNow      int    `json:"machinesNow"`
	MachinesAfter    int    `json:"machinesAfter"`
	MachinesReplaced int    `json:"machinesReplaced"`
	MachinesLost     int    `json:"machinesLost"`
	MachinesOutdated int    `json:"machinesOutdated"`
	// Unknown names the units that are left as they are, because a zone did not answer.
	Unknown     []string       `json:"unknown,omitempty"`
	MonthlyCost *price.Monthly `json:"monthlyCost,omitempty"`
	Schedules   []scheduleJSON `json:"schedules,omitempty"`
}

// scheduleJSON describes a schedule's current run, or its next run if none is under way.
type scheduleJSON struct {
	Name  string    `json:"name"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Min   int       `json:"min"`
	Max   int       `json:"max"`
}

func schedulesOf(g *fleet.Group) []scheduleJSON {
	return slicesx.Map(ptr.Deref(g).Schedules, func(s fleet.Schedule) scheduleJSON {
		start, end := s.Run(time.Now(), g.Fleet.Platform())
		bounds := s.Bounds(g.Total())
		return scheduleJSON{Name: s.Name, Start: start, End: end, Min: bounds.Min, Max: bounds.Max}
	})
}

type resultJSON struct {
	State            apply.State    `json:"state"`
	MachinesKept     int            `json:"machinesKept"`
	MachinesAdded    int            `json:"machinesAdded"`
	MachinesReplaced int            `json:"machinesReplaced"`
	MachinesLost     int            `json:"machinesLost"`
	Units            []outcomeJSON  `json:"units"`
	Capacity         []capacityJSON `json:"capacity"`
}

type capacityJSON struct {
	Fleet  string `json:"fleet"`
	Group  string `json:"group"`
	Before int    `json:"before"`
	Lowest int    `json:"lowest"`
}

type outcomeJSON struct {
	Fleet    string      `json:"fleet"`
	Group    string      `json:"group"`
	Name     string      `json:"name"`
	State    apply.State `json:"state"`
	Running  int         `json:"running"`
	Error    string      `json:"error,omitempty"`
	Cordoned []string    `json:"cordoned,omitempty"`
}

// JSON returns the plans and, if they were run, the results. notes are the
// fleet files' warnings.
func (plans Plans) JSON(notes []string, results Results, err error) PlanJSON {
	out := PlanJSON{
		Header: NewHeader(err), MachinesLost: plans.MachineCounts().Lost,
		Steps: []stepJSON{}, Groups: []groupJSON{}, Warnings: append(plans.warnings(), notes...), Refusals: []string{}, Order: plans.order(),
	}
	for _, p := range plans {
		out.Refusals = append(out.Refusals, plans.about(p, p.Refusals)...)
		for _, step := range allSteps(p) {
			s := stepJSON{
				Action: actionOf(step), Fleet: p.Fleet.Name, Group: step.Group, Unit: step.Unit,
				Resource: step.Resource.String(), Why: step.Why, Changes: []changeJSON{},
			}
			for _, c := range step.Changes {
				s.Changes = append(s.Changes, changeJSON{Field: c.Field, From: c.From, To: c.To})
			}
			out.Steps = append(out.Steps, s)
		}
		for _, g := range p.Groups {
			f := g.MachineCounts()
			out.Groups = append(out.Groups, groupJSON{
				Fleet: p.Fleet.Name, Account: p.Account, Name: g.Name, MachinesNow: f.Now, MachinesAfter: f.After,
				MachinesReplaced: f.Replaced, MachinesLost: f.Lost, MachinesOutdated: f.Outdated, Unknown: slicesx.Map(g.Unknown, (*plan.Unit).Name),
				MonthlyCost: g.MonthlyCost, Schedules: schedulesOf(g.Spec),
			})
		}
	}
	if results != nil {
		out.Result = results.json()
	}
	return out
}

func (results Results) json() *resultJSON {
	machines := results.machines()
	out := &resultJSON{
		State: results.Worst(), Units: []outcomeJSON{}, Capacity: []capacityJSON{},
		MachinesKept: machines.Kept, MachinesAdded: machines.Added, MachinesReplaced: machines.Replaced, MachinesLost: machines.Lost,
	}
	for _, r := range results {
		for _, c := range r.Capacities {
			out.Capacity = append(out.Capacity, capacityJSON{Fleet: r.Plan.Fleet.Name, Group: c.Group, Before: c.Before, Lowest: c.Lowest})
		}
		for _, o := range r.Outcomes {
			unit := outcomeJSON{Fleet: r.Plan.Fleet.Name, Group: o.Unit.Group, Name: o.Unit.Name(), State: o.State, Cordoned: o.Cordoned}
			if o.Last != nil {
				unit.Running = o.Last.Running
			}
			if o.Err != nil {
				unit.Error = outcomeText(o)
			}
			out.Units = append(out.Units, unit)
		}
	}
	return out
}

// StatusJSON is the result of status.
type StatusJSON struct {
	Header
	Groups   []groupStatus `json:"groups"`
	Warnings []string      `json:"warnings"`
}

type groupStatus struct {
	Fleet   string       `json:"fleet"`
	Name    string       `json:"name"`
	InFile  bool         `json:"inFile"`
	Min     int          `json:"min"`
	Max     int          `json:"max"`
	Running int          `json:"running"`
	Missing int          `json:"missing"`
	Units   []unitStatus `json:"units"`
	// Evacuated lists the zones that the group is evacuated from. Unread lists the group's zones that did not answer.
	Evacuated []string `json:"evacuated,omitempty"`
	Unread    []string `json:"unread,omitempty"`
	// Moving means that machines have yet to move out of a zone, or back.
	Moving bool `json:"moving,omitempty"`
	// Fallback is nil for a group without twins.
	Fallback    *fallbackStatus `json:"fallback,omitempty"`
	MonthlyCost *price.Monthly  `json:"monthlyCost,omitempty"`
}

type unitStatus struct {
	Name          string         `json:"name"`
	Exists        bool           `json:"exists"`
	Zones         []string       `json:"zones"`
	Min           int            `json:"min"`
	Max           int            `json:"max"`
	Target        int            `json:"target"`
	Running       int            `json:"running"`
	RunningByZone map[string]int `json:"runningByZone"`
	Outdated      int            `json:"outdated"`
	Problem       string         `json:"problem"`
	Fallback      bool           `json:"fallback,omitempty"`
	// Unknown means that all or part of the unit is in a zone that did not answer.
	Unknown bool `json:"unknown,omitempty"`
	// Machines is nil unless --machines was given.
	Machines *[]machineStatus `json:"machines,omitempty"`

	superseded bool
}

// JSON returns the status for scripts.
func (s Status) JSON() StatusJSON {
	out := StatusJSON{Header: NewHeader(nil), Groups: []groupStatus{}, Warnings: s.warnings()}
	for _, f := range s {
		for _, g := range f.Groups {
			out.Groups = append(out.Groups, groupStatusOf(f, g))
		}
	}
	return out
}

func groupStatusOf(f FleetStatus, g *plan.MatchedGroup) groupStatus {
	out := groupStatus{Fleet: f.Fleet.Name, Name: g.Name, InFile: g.Spec != nil, Units: []unitStatus{}, Fallback: fallbackOf(f, g), Evacuated: g.Evacuated, Moving: g.Moves()}
	out.MonthlyCost = f.Costs[g.Name]
	for _, m := range g.Matches {
		u := unitStatus{Name: m.Name(), Exists: m.Have != nil, Zones: m.Zones(), RunningByZone: map[string]int{}, Fallback: m.IsTwin()}
		if u.superseded = m.Superseded && !m.Unknown; m.Want != nil {
			bounds := m.Want.BoundsAt(time.Now())
			u.Min, u.Max = bounds.Min, bounds.Max
		}
		if u.Unknown = m.Unknown || len(ptr.Deref(m.Have).Unread) > 0; u.Unknown {
			out.Unread = g.Unread
		}
		if f.ListsMachines {
			u.Machines = new(machinesOf(f, m.Have))
		}
		if have := m.Have; have != nil {
			u.Target, u.Running, u.Outdated, u.Problem = have.Target, have.Running, have.Outdated, have.Problem.String()
			if ptr.Deref(m.Want).Evacuated && have.Target == 0 {
				u.Problem = "" // the unit is evacuated and asks for no machines, so its problem no longer matters
			}
			for _, zone := range slicesx.Without(have.Zones, have.Unread) {
				u.RunningByZone[zone] = have.ByZone[zone].Running
			}
		}
		if out.Running += u.Running; !u.Fallback {
			out.Min, out.Max = out.Min+u.Min, out.Max+u.Max
		}
		out.Units = append(out.Units, u)
	}
	out.Missing = out.missing()
	return out
}
