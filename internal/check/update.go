package check

import "fmt"

// updates returns the findings for a group that the plan keeps.
func (g *group) updates(ignores func(*group) (ignored, found bool)) []Finding {
	found := g.own
	if g.refusal != nil {
		found = append(found, *g.refusal)
	}
	if len(g.rolledBy) > 0 && !g.now.isZero() {
		found = append(found, g.warn(machinesRolled,
			fmt.Sprintf("Changing %s rolls the %s in place, replacing %s.", listed(g.rolledBy), g.noun, g.amount(g.now)), g.rollFix, g.rolledBy...))
	}
	if g.size == "" {
		return found
	}
	losses := g.shrinkage()
	if len(losses) == 0 && g.refusal == nil && g.scaledBy != "" && g.pinned() {
		ignored, read := ignores(g)
		fix := g.releaseSize()
		if !read {
			fix += " A plan does not show `ignore_changes`; if it is there already, give `--dir` the root module."
		}
		if !ignored {
			found = append(found, g.warn(sizePinned,
				fmt.Sprintf("`%s` is set, but %s owns the size of this %s: once it has grown, an apply will try to shrink it back.", g.size, g.scaledBy, g.noun),
				fix, g.size))
		}
	}
	return append(found, losses...)
}

func (g *group) pinned() bool {
	after := g.after.at(g.size)
	return after.unknown() || after.count() == g.before.at(g.size).count() && g.pins(g.size)
}

func (g *group) releaseSize() string {
	ignore := fmt.Sprintf("`lifecycle { ignore_changes = [%s] }`", g.size)
	if g.sizeRequired {
		return "Add " + ignore + "."
	}
	return fmt.Sprintf("Remove `%s`, or add %s.", g.size, ignore)
}

// shrinkage returns the losses from removed zones, a lowered size and a lowered maximum, in that order. Each loss is counted
// from the machines that the earlier ones leave, so no machine is counted twice.
func (g *group) shrinkage() []Finding {
	var found []Finding
	left, planned := g.before.at(g.size).count(), g.after.at(g.size)
	if left.isZero() || !left.known {
		return nil
	}
	if g.zones.removed > 0 && g.grownBy != "" {
		lost := left.times(exactly(g.zones.removed))
		f := g.lose(zoneRemoved, lost,
			fmt.Sprintf("`%s` takes %d of %d zones from the %s, and with them %s.", g.zones.attribute, g.zones.removed, g.zones.now, g.noun, g.amount(lost)),
			"Keep the zones, or drain their nodes and let the autoscaler move the work first.", g.zones.attribute)
		f.Cause = g.zones.holder.Address
		found = append(found, f)
	}

	mayShrink := planned.count().below(left) || planned.unknown() && (!g.floor.known || g.floor.below(left))
	if zones := g.zones.now - g.zones.removed; mayShrink && g.refusal == nil && zones > 0 {
		if g.grownBy != "" {
			found = append(found, g.reset(left, planned.count(), zones))
		}
		left = planned.count()
	}

	if c := g.ceiling; c != nil && left.known && (c.max.below(left) || !c.max.known && (!c.min.known || c.min.below(left))) {
		found = append(found, g.capped(left))
	}
	return found
}

func (g *group) reset(from, to count, zones int) Finding {
	target, each := to.String(), ""
	if !to.known {
		target = "a value known only at apply"
	}
	if zones > 1 {
		each = fmt.Sprintf(" in each of %d zones", zones)
	}
	return g.lose(sizeReset, from.beyond(to).times(exactly(zones)),
		fmt.Sprintf("`%s` takes the %s from %s to %s%s, undoing the work of %s.", g.size, g.noun, from, target, each, g.grownBy),
		g.releaseSize(), g.size)
}

func (g *group) capped(size count) Finding {
	c, whose := g.ceiling, ""
	if c.holder != g.resource {
		whose = "Its autoscaler's "
	}
	message := fmt.Sprintf("%s`%s` of %s is below the %s's size of %s, and the cloud removes the rest.", whose, c.attribute, c.max, g.noun, size)
	if !c.max.known {
		message = fmt.Sprintf("%s`%s` is known only at apply, and may be below the %s's size of %s.", whose, c.attribute, g.noun, size)
	}
	f := g.lose(maxLowered, size.beyond(c.max), message,
		fmt.Sprintf("Keep `%s` at %s or more until the load has fallen.", c.attribute, size), c.attribute)
	f.Cause = c.holder.Address
	return f
}
