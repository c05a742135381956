package check

import (
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// inputs describes what an expression is computed from, traced back through variables and for_each. The plan does not record
// how the expression combines its inputs.
type inputs struct {
	values []any
	// opaque means that some input cannot be traced, such as a local or an attribute of another resource.
	opaque bool
	// mixed means that an opaque input is only one part of the expression, so the result may still be null.
	mixed bool
	// followsCloud means that some input is a data source that reads a live group.
	followsCloud bool
}

func (in *inputs) add(more inputs) {
	in.values = append(in.values, more.values...)
	in.opaque, in.mixed, in.followsCloud = in.opaque || more.opaque, in.mixed || more.mixed, in.followsCloud || more.followsCloud
}

// mayBeNull reports whether the expression may be null. That is so if an input is null, or is a boolean like the condition in
// `var.autoscaled ? null : var.size`.
func (in inputs) mayBeNull() bool {
	return slices.ContainsFunc(in.values, func(v any) bool { return v == nil || v == true || v == false })
}

// trace returns the inputs of the part of an expression at path.
func (in *instance) trace(e *tfjson.Expression, path []string) inputs {
	if e == nil {
		return inputs{}
	}
	if len(e.References) == 0 {
		return pick(e.ConstantValue, path)
	}
	references := wholeReferences(e.References)
	// The plan lists var.sizes[each.key] as two references, var.sizes and each.key.
	if len(references) == 2 && (references[1] == "each.key" || references[1] == "count.index") {
		if found := in.follow(references[0], append([]string{in.key}, path...)); len(found.values) > 0 || found.opaque {
			return found
		}
	}
	all := inputs{mixed: len(references) > 1}
	for _, reference := range references {
		all.add(in.follow(reference, path))
	}
	return all
}

// wholeReferences drops the prefixes that a plan lists after each reference, such as var.a after var.a.b.
func wholeReferences(listed []string) []string {
	var whole []string
	for i, reference := range listed {
		isPrefix := i > 0 && (strings.HasPrefix(listed[i-1], reference+".") || strings.HasPrefix(listed[i-1], reference+"["))
		if !isPrefix && !slices.Contains(whole, reference) {
			whole = append(whole, reference)
		}
	}
	return whole
}

func (in *instance) follow(reference string, path []string) inputs {
	var names []string
	for _, step := range parseTraversal(reference) {
		names = append(names, step.text)
	}
	if len(names) < 2 {
		return inputs{opaque: true}
	}
	root, name, rest := names[0], names[1], append(names[2:], path...)
	switch {
	case root == "var":
		return in.variable(name, rest)
	case root == "each" && name == "value":
		// for_each is evaluated outside the instance, where "each" is not defined.
		outside := instance{config: in.config, caller: in.caller, block: &configBlock{}}
		found := outside.trace(in.block.ForEach, append([]string{in.key}, rest...))
		// If each.value is used whole, assume that a function picks from it, as in lookup(each.value, "size", null).
		found.mixed = found.mixed || len(rest) == 0
		return found
	case root == "each", root == "count":
		return inputs{}
	case root == "data" && (slices.Contains(groupTypes, name) || strings.HasSuffix(name, "_instance_group")):
		return inputs{followsCloud: true}
	}
	// If path is not empty, the expression builds an object, and a resource's attribute is only one of its fields.
	return inputs{opaque: true, mixed: len(path) > 0 && root != "local"}
}

func (in *instance) variable(name string, path []string) inputs {
	if in.caller == nil {
		return pick(in.config.variables[name].Value, path)
	}
	if argument := in.caller.block.expression(name); argument != nil {
		return in.caller.trace(argument, path)
	}
	return pick(in.caller.block.Module.Variables[name].Default, path)
}

func pick(data any, path []string) inputs {
	for _, step := range path {
		var ok bool
		if data, ok = member(data, step); !ok {
			return inputs{}
		}
	}
	return inputs{values: []any{data}}
}
