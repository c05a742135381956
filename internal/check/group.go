package check

import (
	"fmt"
	"strings"
)

// group is a set of machines in terms that all clouds share. Each cloud's file
// fills it in, and remove.go and update.go judge it.
type group struct {
	*resource
	// noun is what messages call it.
	noun string
	// now is what its destruction would cost, and start what a new object begins with.
	now, start count
	// startsBy is the attribute that gives a new object its size.
	startsBy string
	// id and newID are its names in the cloud, before and after.
	id, newID identity
	// sparse means that now is 0 only after rounding.
	sparse bool
	// inUnits means that sizes count vCPUs, memory or weights, and not machines.
	inUnits bool

	// size is the attribute that holds its size. For a node pool that is the size of each zone.
	size string
	// sizeRequired means that the attribute cannot be left out.
	sizeRequired bool
	zones        zones
	// grownBy names what has owned the size until now, and scaledBy what will.
	grownBy, scaledBy string
	// floor is a size below which the cloud will not start or resize it.
	floor count
	// ceiling is set if the plan brings a new maximum into force.
	ceiling *ceiling
	// refusal is set if the cloud will not take the new size.
	refusal *Finding
	// rolledBy are the changed attributes that replace its machines, and rollFix says how to pace that.
	rolledBy []string
	rollFix  string
	// own are findings that only its cloud has.
	own []Finding
}

// zones is how many zones a size is multiplied by, and how many of them go.
type zones struct {
	now       int
	removed   int
	attribute string
	// holder has the attribute: the pool, or its cluster.
	holder *resource
}

var oneZone = zones{now: 1}

type ceiling struct {
	holder    *resource
	attribute string
	max, min  count
}

// outsideTerraform is the owner of a size that the refresh found grown, with no autoscaler in the plan.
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

// amount words a number of this group's machines.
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
