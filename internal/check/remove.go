package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// removals returns the findings for the groups that the plan destroys or replaces.
func removals(groups []*group) []Finding {
	current, created := map[string]*group{}, links[*group]{}
	for _, g := range groups {
		if g.DeposedKey == "" && current[g.Address] == nil {
			current[g.Address] = g
		}
		if g.Change.Actions.Create() {
			created.add(g.newID, g)
			created.add(namePrefix(g.after), g)
		}
	}
	var found []Finding
	for _, g := range groups {
		replaced := g.does(tfjson.ActionCreate)
		switch {
		case g.kept(), !g.before.exists(), g.now.isZero():
		case replaced && g.keepsName() && (g.abandoned() || g.Change.Actions.CreateBeforeDestroy()):
			found = append(found, g.nameTaken())
		case g.abandoned():
		case g.protection() != "":
			found = append(found, g.protected())
		case g.DeposedKey != "":
			found = append(found, g.deposed(current[g.Address]))
		case g.Change.Actions.CreateBeforeDestroy():
			found = append(found, g.succeeded())
			if taken := (count{min(g.now.n, g.start.n), g.now.known && g.start.known}); g.ceiling != nil && g.ceiling.max.below(taken) {
				found = append(found, g.capped(taken))
			}
		case replaced:
			found = append(found, g.replaced())
		default:
			namesakes := slices.Concat(created.to(g.id), created.to(namePrefix(g.before)))
			found = append(found, g.deleted(slices.ContainsFunc(namesakes, func(other *group) bool { return other.Type == g.Type })))
		}
	}
	return found
}

// namePrefix returns an identity based on the name prefix, for an object whose name the AWS provider generates.
func namePrefix(object value) identity {
	prefix := cmp.Or(object.at("name_prefix").text(), object.at("node_group_name_prefix").text())
	if prefix == "" {
		return identity{}
	}
	return awsIdentity(object, object.at("cluster_name").text()+"/"+prefix+"*")
}

// keepsName reports whether the successor's name collides with the old group's. It returns false if the successor's project or
// location is unknown until apply, since the name may be free there.
func (g *group) keepsName() bool {
	return g.id.matches(g.newID) && !slices.ContainsFunc(g.Change.ReplacePaths, func(path any) bool {
		name := attributeName(value{data: path})
		return slices.Contains([]string{"project", "region", "zone", "location"}, name) && g.after.at(name).unknown()
	})
}

func (g *group) nameTaken() Finding {
	why, attributes := g.whyReplaced()
	return g.warn(applyRefused,
		fmt.Sprintf("%s Its successor has the same name and is created while it still exists, which the cloud refuses.", why),
		fmt.Sprintf("Give the successor a new name, and start it with %s by `%s`.", g.amount(g.now), g.startsBy), attributes...)
}

func (g *group) protected() Finding {
	why, attributes := g.whyReplaced()
	if !g.does(tfjson.ActionCreate) {
		why, attributes = g.whyDeleted(), []string{g.protection()}
	}
	return g.warn(applyRefused,
		fmt.Sprintf("%s Only `%s` saves its %s: the provider will refuse the delete.", why, g.protection(), g.amount(g.now)),
		fmt.Sprintf("Undo the change. If the %s is meant to go, lift `%s` in an apply of its own first.", g.noun, g.protection()), attributes...)
}

// deposed returns the finding for an old object that an interrupted create-before-destroy left beside its successor.
func (g *group) deposed(successor *group) Finding {
	size := exactly(0)
	switch {
	case successor == nil:
	case successor.kept():
		size = successor.now
	case successor.does(tfjson.ActionCreate):
		size = successor.start
	}
	message := fmt.Sprintf("An earlier apply left a deposed %s of %s, which is now destroyed. Its successor has %s.", g.noun, g.amount(g.now), size)
	if lost := g.now.beyond(size); !lost.isZero() {
		return g.lose(successorSmall, lost, message, fmt.Sprintf("Grow the successor to %s before you apply.", g.amount(g.now)))
	}
	return g.warn(successorReady, message, "Make sure that the successor's machines are serving before you apply.")
}

// succeeded returns the finding for a group that is replaced with create_before_destroy.
func (g *group) succeeded() Finding {
	why, attributes := g.whyReplaced()
	message := fmt.Sprintf("%s Its successor is created first and starts with %s; then the old %s of %s is destroyed.", why, g.amount(g.start), g.noun, g.now)
	if lost := g.now.beyond(g.start); !lost.isZero() && !g.now.beyond(g.floor).isZero() {
		return g.lose(successorSmall, lost, message,
			fmt.Sprintf("Set `%s` so that the successor starts at the running size. Once it serves, let the autoscaler control the size again.", g.startsBy), attributes...)
	}
	return g.warn(successorReady, message, "Apply before the size changes, and make sure that the new machines serve before the old ones go.", attributes...)
}

func (g *group) replaced() Finding {
	why, attributes := g.whyReplaced()
	avoid := "Undo the change"
	switch {
	case g.ActionReason == tfjson.ActionReasonReplaceBecauseTainted:
		avoid = "Run `terraform untaint` if the " + g.noun + " is sound"
	case slices.Equal(attributes, []string{"initial_node_count"}):
		avoid = "Add `initial_node_count` to `lifecycle.ignore_changes`, since a resize rewrites it"
	}
	return g.lose(groupReplaced, g.now,
		fmt.Sprintf("%s It is destroyed first, with %s.", why, g.amount(g.now)),
		fmt.Sprintf("%s. To replace it safely, use `create_before_destroy` with a new name, and make `%s` cover the running size.", avoid, g.startsBy), attributes...)
}

// deleted returns the finding for a group that is deleted and not replaced. recreated means that the plan creates a group of
// the same name at another address. That one is not a successor, since the delete does not wait for it.
func (g *group) deleted(recreated bool) Finding {
	message := fmt.Sprintf("%s It runs %s.", g.whyDeleted(), g.amount(g.now))
	if recreated {
		return g.lose(groupDestroyed, g.now, message+" The plan creates one of the same name at another address.",
			"Add a `moved` block from this address to the new one.")
	}
	return g.lose(groupDestroyed, g.now, message,
		"Move its work to another group and empty it in an earlier apply, or keep it running with a `removed` block that does not destroy.")
}

func (g *group) whyDeleted() string {
	because := map[tfjson.ActionReason]string{
		tfjson.ActionReasonDeleteBecauseNoResourceConfig: " because its block is gone",
		tfjson.ActionReasonDeleteBecauseNoModule:         " because its module is gone",
		tfjson.ActionReasonDeleteBecauseCountIndex:       " because `count` no longer reaches its index",
		tfjson.ActionReasonDeleteBecauseEachKey:          " because `for_each` no longer has its key",
		tfjson.ActionReasonDeleteBecauseWrongRepetition:  " because its block gained or lost `count` or `for_each`",
		tfjson.ActionReasonDeleteBecauseNoMoveTarget:     " because it is moved to an address that has no block",
	}
	return fmt.Sprintf("The %s is destroyed%s.", g.noun, because[g.ActionReason])
}

func (g *group) whyReplaced() (sentence string, attributes []string) {
	for _, path := range g.Change.ReplacePaths {
		if name := attributeName(value{data: path}); name != "" && !slices.Contains(attributes, name) {
			attributes = append(attributes, name)
		}
	}
	if len(attributes) > 0 {
		return fmt.Sprintf("Changing %s replaces the %s.", listed(attributes), g.noun), attributes
	}
	because := map[tfjson.ActionReason]string{
		tfjson.ActionReasonReplaceBecauseTainted: " because it is tainted",
		tfjson.ActionReasonReplaceByRequest:      " because `-replace` asks for it",
		tfjson.ActionReasonReplaceByTriggers:     " because of `replace_triggered_by`",
	}
	return fmt.Sprintf("The %s is replaced%s.", g.noun, because[g.ActionReason]), nil
}

var schemaName = regexp.MustCompile(`^[a-z0-9_]+$`)

// attributeName formats an attribute path. It stops at the first map key or set member, because those are the user's data.
func attributeName(path value) string {
	var name strings.Builder
	for i, step := range path.items() {
		index, isIndex := step.data.(float64)
		switch {
		case i%2 == 1 && isIndex:
			fmt.Fprintf(&name, "[%d]", int(index))
		case i%2 == 0 && schemaName.MatchString(step.text()):
			name.WriteString("." + step.text())
		default:
			return strings.TrimPrefix(name.String(), ".")
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}
