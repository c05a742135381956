package simulation

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// printedPlan is a plan as a reader of its JSON has it.
type printedPlan struct {
	Steps  []plannedStep
	Groups []plannedGroup

	printed time.Time
}

type plannedStep struct {
	Action, Group, Resource string
	Changes                 []struct{ Field, From, To string }
}

// isFor reports whether the step changes the unit, or its autoscaler, which has the same name.
func (s plannedStep) isFor(unit string) bool { return strings.HasSuffix(s.Resource, "/"+unit) }

type plannedGroup struct {
	Name                                                       string
	MachinesNow, MachinesAfter, MachinesReplaced, MachinesLost int
}

func (p *printedPlan) String() string {
	var text strings.Builder
	for _, g := range p.Groups {
		fmt.Fprintf(&text, "%s %d -> %d, %d replaced, %d lost. ", g.Name, g.MachinesNow, g.MachinesAfter, g.MachinesReplaced, g.MachinesLost)
	}
	for _, step := range p.Steps {
		if strings.Contains(step.Resource, "template/") && step.Action != "roll" {
			continue
		}
		fmt.Fprintf(&text, "\n%14s%s %s", "", step.Action, step.Resource)
		for _, c := range step.Changes {
			if c.From != "" || c.Field == "size" {
				fmt.Fprintf(&text, ", %s %.30s -> %.40s", c.Field, c.From, c.To)
			}
		}
	}
	return text.String()
}

func (p *printedPlan) group(name string) plannedGroup {
	if i := slices.IndexFunc(p.Groups, func(g plannedGroup) bool { return g.Name == name }); i >= 0 {
		return p.Groups[i]
	}
	return plannedGroup{}
}

var unitResource = regexp.MustCompile(`^(mig|asg|pool|nodegroup)/`)

// shows reports whether the plan has that action for a unit itself, and not for something that the unit uses.
func (p *printedPlan) shows(action, unit string) bool {
	// A run takes its lock before it prints a plan.
	return p != nil && slices.ContainsFunc(p.Steps, func(s plannedStep) bool {
		return s.Action == action && s.isFor(unit) && unitResource.MatchString(s.Resource)
	})
}

// sizeFor returns the size that the plan gives a unit, or 0 if it leaves the size alone.
func (p *printedPlan) sizeFor(unit string) (size int) {
	for _, s := range p.Steps {
		for _, c := range s.Changes {
			if s.isFor(unit) && c.Field == "size" {
				size, _ = strconv.Atoi(c.To)
			}
		}
	}
	return size
}

// reshapes reports whether the plan changes a group's units, zones or bounds.
func (p *printedPlan) reshapes(group string) bool {
	for _, s := range p.Steps {
		if s.Group != group {
			continue
		}
		if unitResource.MatchString(s.Resource) && s.Action != "roll" && s.Action != "update" {
			return true
		}
		for _, c := range s.Changes {
			if slices.Contains([]string{"zones", "size", "min", "autoscaling"}, c.Field) {
				return true
			}
		}
	}
	return false
}

var number = regexp.MustCompile(`\d+`)

// changesFrom reports whether the plan shows a setting of the unit that has this number now.
func (p *printedPlan) changesFrom(unit string, n int) bool {
	for _, s := range p.Steps {
		for _, c := range s.Changes {
			if s.isFor(unit) && c.Field != "template" && slices.Contains(number.FindAllString(c.From, -1), strconv.Itoa(n)) {
				return true
			}
		}
	}
	return false
}

// closing is the line that ends a run.
type closing struct {
	line string
	done bool
	// unsure means that the run has said that it could not read all that it counts.
	unsure bool
	figures
}

var (
	colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
	figure = regexp.MustCompile(`(\d+) (kept|added|replaced|lost)\b`)
)

// parseClosing takes each figure from the first number before its word, so more may follow on the line.
func parseClosing(text string) (closing, error) {
	lines := strings.Split(colour.ReplaceAllString(text, ""), "\n")
	for _, line := range slices.Backward(lines) {
		headline, rest, found := strings.Cut(line, "Machines:")
		if !found {
			continue
		}
		numbers := map[string]int{}
		for _, match := range slices.Backward(figure.FindAllStringSubmatch(rest, -1)) {
			numbers[match[2]], _ = strconv.Atoi(match[1]) // it is all digits
		}
		if len(numbers) == 4 {
			f := figures{numbers["kept"], numbers["added"], numbers["replaced"], numbers["lost"]}
			return closing{line: line, done: strings.Contains(headline, "Done"), unsure: strings.Contains(text, "may be out of date"), figures: f}, nil
		}
	}
	return closing{}, fmt.Errorf("no line gives the machines kept, added, replaced and lost:\n%s", text)
}
