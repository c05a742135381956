package check

import (
	"fmt"
	"strings"
)

// group describes a set of machines independently of the cloud. gce.go, gke.go and aws.go fill it in, and remove.go and
// update.go derive findings from it.
type group struct {
	*resource
	// noun is the word for the group in messages, such as "pool".
	noun string
	// now is the number of machines that destroying the group would cost. start is the number that a new object starts with.
	now, start count
	// startsBy is the attribute that gives a new object its size.
	startsBy string
	// id and newID identify the group in the cloud before and after the apply.
	id, newID identity
	// sparse means that now is 0, but that rounding may hide a few nodes.
	sparse bool
	// inUnits means that sizes count vCPUs, memory or weights, and not machines.
	inUnits bool

	// size is the attribute that holds the group's size. For a GKE node pool, that is the size in each zone.
	size string
	// sizeRequired means that the size attribute cannot be left out.
	sizeRequired bool
	zones        zones
	// grownBy names what controls the size before the apply, such as an autoscaler. scaledBy names what controls it afterwards.
	grownBy, scaledBy string
	// floor is the group's minimum size after the apply.
	floor count
	// ceiling is set if the plan brings a new maximum into force.
	ceiling *ceiling
	// refusal is set if the cloud will not take the new size.
	refusal *Finding
	// rolledBy lists the changed attributes that replace the group's machines. rollFix says how to pace that roll.
	rolledBy []string
	rollFix  string
	// own holds the findings that are specific to the group's cloud.
	own []Finding
}

// zones holds the number of zones that a size is multiplied by, and how many of them the plan removes.
type zones struct {
	now       int
	removed   int
	attribute string
	// holder is the resource that has the attribute: the pool or its cluster.
	holder *resource
}

var oneZone = zones{now: 1}

type ceiling struct {
	holder    *resource
	attribute string
	max, min  count
}

// outsideTerraform is the value of grownBy if the refresh found that the group has grown, but the plan shows no autoscaler.
const outsideTerraform = "something outside Terraform"

// warn returns a finding that costs no machine.
func (g *group) warn(rule Rule, message, fix string, attributes ...string) Finding {
	return Finding{Rule: rule, Address: g.Address, Cause: g.Address, Attributes: attributes, Message: message, Fix: fix, lost: exactly(0)}
}

// lose returns a finding that costs machines.
func (g *group) lose(rule Rule, lost count, message, fix string, attributes ...string) Finding {
	f := g.warn(rule, message, fix, attributes...)
	if f.lost = lost; g.inUnits {
		f.lost = count{}
		f.Message += " Its sizes are in capacity units, so the plan cannot tell how many machines that is."
	}
	return f
}

// amount formats a count with its noun, such as "3 machines".
func (g *group) amount(c count) string {
	noun := "machine"
	if g.inUnits {
		noun = "unit"
	}
	switch {
	case !c.known:
		return fmt.Sprintf("%s of %ss", c, noun)
	case c.n != 1:
		noun += "s"
	}
	return fmt.Sprintf("%s %s", c, noun)
}

// listed returns "`a`", "`a` and `b`", or "`a`, `b` and `c`".
func listed(attributes []string) string {
	last := len(attributes) - 1
	if last == 0 {
		return "`" + attributes[0] + "`"
	}
	return "`" + strings.Join(attributes[:last], "`, `") + "` and `" + attributes[last] + "`"
}
