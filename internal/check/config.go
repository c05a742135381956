package check

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// configuration is the part of the .tf files that a plan records. It has the values of constants, but only the references of
// any other expression. It has no locals, lifecycle blocks or dynamic blocks.
type configuration struct {
	root      *configModule
	variables map[string]tfjson.PlanVariable
}

func (p *Plan) configuration() *configuration {
	return &configuration{&p.Configuration.Root, p.Variables}
}

type configModule struct {
	Resources []*configBlock                   `json:"resources"`
	Calls     map[string]*configBlock          `json:"module_calls"`
	Variables map[string]tfjson.ConfigVariable `json:"variables"`

	byAddress map[string]*configBlock
}

// configBlock is a resource or a module call.
type configBlock struct {
	Address     string             `json:"address"`
	Source      string             `json:"source"`
	Module      configModule       `json:"module"`
	ForEach     *tfjson.Expression `json:"for_each_expression"`
	Expressions json.RawMessage    `json:"expressions"`

	decoded map[string]*tfjson.Expression
}

func (b *configBlock) isLocal() bool {
	return strings.HasPrefix(b.Source, "./") || strings.HasPrefix(b.Source, "../")
}

func (m *configModule) resource(address string) *configBlock {
	if m.byAddress == nil {
		m.byAddress = map[string]*configBlock{}
		for _, block := range m.Resources {
			if block != nil {
				m.byAddress[block.Address] = block
			}
		}
	}
	return m.byAddress[address]
}

// expression returns nil for an attribute that the block does not set.
func (b *configBlock) expression(path ...string) *tfjson.Expression {
	if b.decoded == nil {
		b.decoded = map[string]*tfjson.Expression{}
		_ = json.Unmarshal(b.Expressions, &b.decoded) // a block with no arguments has no expressions
	}
	found := b.decoded[path[0]]
	for path = path[1:]; found != nil && len(path) >= 2; path = path[2:] {
		i, err := strconv.Atoi(path[0])
		if err != nil || i >= len(found.NestedBlocks) {
			return nil
		}
		found = found.NestedBlocks[i][path[1]]
	}
	return found
}

// instance is one instance of a resource or of a module call.
type instance struct {
	config *configuration
	// caller is the call of the module that holds the block; nil in the root module.
	caller *instance
	block  *configBlock
	name   string
	key    string
}

// path returns the module calls that lead to the instance, outermost first, followed by the instance itself.
func (in *instance) path() []*instance {
	if in == nil {
		return nil
	}
	return append(in.caller.path(), in)
}

// instanceAt resolves a resource address. If the configuration has only a part of the address, instanceAt returns the deepest
// module call that it found, and whole is false.
func (c *configuration) instanceAt(address string) (deepest *instance, whole bool) {
	path, module := parseTraversal(address), c.root
	for len(path) >= 2 {
		isCall := path[0].text == "module"
		next := &instance{config: c, caller: deepest, name: path[0].text + "." + path[1].text}
		if next.block = module.Calls[path[1].text]; !isCall {
			next.block = module.resource(next.name)
		}
		if next.block == nil {
			break
		}
		if path = path[2:]; len(path) > 0 && path[0].isIndex {
			next.key, path = path[0].text, path[1:]
		}
		if !isCall {
			return next, true
		}
		deepest, module = next, &next.block.Module
	}
	return deepest, false
}

type traversalStep struct {
	text    string
	isIndex bool
}

// parseTraversal splits an address or a reference into steps. It uses HCL's parser, because an index key may hold any text.
func parseTraversal(text string) []traversalStep {
	traversal, _ := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos) // invalid text then matches nothing
	return stepsOf(traversal)
}

func stepsOf(traversal hcl.Traversal) []traversalStep {
	var path []traversalStep
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			path = append(path, traversalStep{text: step.Name})
		case hcl.TraverseAttr:
			path = append(path, traversalStep{text: step.Name})
		case hcl.TraverseIndex:
			if key, err := convert.Convert(step.Key, cty.String); err == nil && key.IsKnown() && !key.IsNull() {
				path = append(path, traversalStep{key.AsString(), true})
			}
		}
	}
	return path
}

// inputs returns what an attribute's expression is computed from. The result is empty if the attribute is not set.
func (r *resource) inputs(attribute string) inputs {
	if r.config == nil {
		return inputs{}
	}
	in, whole := r.config.instanceAt(r.Address)
	if !whole {
		return inputs{}
	}
	return in.trace(in.block.expression(steps(attribute)...), nil)
}

// pins reports whether the configuration sets the size attribute to its live value. In the planned change that looks the same
// as an unset or ignored size, so pins examines the inputs of the expression.
func (r *resource) pins(size string) bool {
	live, from := r.before.at(size).count(), r.inputs(size)
	switch {
	case from.followsCloud, from.mayBeNull():
		return false
	case len(from.values) > 0:
		return slices.ContainsFunc(from.values, func(v any) bool { return value{data: v}.count() == live })
	}
	// If the size changed outside Terraform and the plan does not restore it, the configuration does not pin it.
	recorded := r.recorded.at(size).count()
	return from.opaque && !from.mixed && (!recorded.known || recorded == live)
}

// startValue returns the number that a new object gets for the attribute. The plan shows an unset attribute
// as unknown, but the provider sends 0 for it.
func (r *resource) startValue(attribute string) count {
	planned := r.after.at(attribute)
	if !planned.unknown() {
		return exactly(planned.count().n)
	}
	from := r.inputs(attribute)
	return count{known: !from.opaque && !from.followsCloud}
}
