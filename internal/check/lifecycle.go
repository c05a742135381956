package check

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ignores reports whether the resource's lifecycle.ignore_changes covers the attribute. A plan does not record that, so ignores
// reads the first root module that has the resource's block. found is false if none has it.
func (s *Sources) ignores(address, attribute string, roots []string) (ignored, found bool) {
	for _, root := range roots {
		block := s.resourceBlock(address, root)
		if block == nil {
			continue
		}
		for _, nested := range block.Body.Blocks {
			if list := nested.Body.Attributes["ignore_changes"]; nested.Type == "lifecycle" && list != nil {
				return covers(list.Expr, steps(attribute)), true
			}
		}
		return false, true
	}
	return false, false
}

func covers(list hcl.Expression, attribute []string) bool {
	items, _ := hcl.ExprList(list) // fails for the keyword "all", which is handled below
	return hcl.ExprAsKeyword(list) == "all" || slices.ContainsFunc(items, func(item hcl.Expression) bool {
		traversal, _ := hcl.AbsTraversalForExpr(item)
		path := stepsOf(traversal)
		return len(path) > 0 && len(path) <= len(attribute) &&
			slices.EqualFunc(path, attribute[:len(path)], func(step traversalStep, name string) bool { return step.text == name })
	})
}

// resourceBlock returns the source block of the resource at address, or nil. It follows calls to local modules and to those
// that `terraform init` has downloaded.
func (s *Sources) resourceBlock(address, root string) *hclsyntax.Block {
	resource, whole := s.config.instanceAt(address)
	if !whole {
		return nil
	}
	dir, calls := root, []string{}
	for _, call := range resource.caller.path() {
		calls = append(calls, strings.TrimPrefix(call.name, "module."))
		if call.block.isLocal() {
			dir = filepath.Join(dir, call.block.Source)
		} else if dir = s.downloads(root)[strings.Join(calls, ".")]; dir == "" {
			return nil
		}
	}
	return s.blocksIn(dir)[resource.name]
}

// downloads returns the folder of each module that `terraform init` has recorded. A key is the names of the
// module calls, joined by dots.
func (s *Sources) downloads(root string) map[string]string {
	if s.modules[root] == nil {
		var manifest struct{ Modules []struct{ Key, Dir string } }
		text, _ := os.ReadFile(filepath.Join(root, ".terraform", "modules", "modules.json"))
		_ = json.Unmarshal(text, &manifest) // without a manifest, no downloaded module is found
		s.modules[root] = map[string]string{}
		for _, module := range manifest.Modules {
			s.modules[root][module.Key] = filepath.Join(root, module.Dir)
		}
	}
	return s.modules[root]
}
