package check

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Position is a line of a configuration file.
type Position struct {
	File string
	Line int
}

// Sources reads from the .tf files what a plan does not record: line numbers and lifecycle blocks.
type Sources struct {
	config *configuration
	// blocks holds each folder's resources and module calls, by address.
	blocks map[string]map[string]*hclsyntax.Block
	// modules caches the result of downloads for each root module.
	modules map[string]map[string]string
}

// Sources returns a finder that reads each folder once.
func (p *Plan) Sources() *Sources {
	return &Sources{config: p.configuration(), blocks: map[string]map[string]*hclsyntax.Block{}, modules: map[string]map[string]string{}}
}

// Find returns the source position of a finding. It searches the root module at dir and the local modules that it calls. It
// prefers the attribute at fault, then the resource's block, then the nearest module call.
func (s *Sources) Find(f Finding, dir string) (Position, bool) {
	deepest, _ := s.config.instanceAt(f.Cause)
	var found hcl.Range
	for _, in := range deepest.path() {
		block := s.blocksIn(dir)[in.name]
		if block == nil {
			break
		}
		if found = block.TypeRange; block.Type == "resource" && len(f.Attributes) > 0 {
			found = narrow(block, steps(f.Attributes[0]))
		}
		if !in.block.isLocal() {
			break
		}
		dir = filepath.Join(dir, in.block.Source)
	}
	return Position{found.Filename, found.Start.Line}, found.Filename != ""
}

// narrow returns the position of the attribute at path, or of the innermost block on that path that exists.
func narrow(block *hclsyntax.Block, path []string) hcl.Range {
	if len(path) == 0 {
		return block.TypeRange
	}
	if attribute := block.Body.Attributes[path[0]]; attribute != nil {
		return attribute.NameRange
	}
	nested := slices.DeleteFunc(slices.Clone(block.Body.Blocks), func(b *hclsyntax.Block) bool { return b.Type != path[0] })
	index := 0
	if len(path) > 1 {
		index = value{data: path[1]}.count().n
	}
	if index >= len(nested) {
		return block.TypeRange
	}
	return narrow(nested[index], path[min(2, len(path)):])
}

// blocksIn returns the resource and module blocks in a folder, by address. It skips files that it cannot read, since a finding
// is still valid without a line number.
func (s *Sources) blocksIn(dir string) map[string]*hclsyntax.Block {
	if blocks, ok := s.blocks[dir]; ok {
		return blocks
	}
	blocks := map[string]*hclsyntax.Block{}
	s.blocks[dir] = blocks
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if extension := filepath.Ext(name); extension != ".tf" && extension != ".tofu" {
			continue
		}
		text, _ := os.ReadFile(name)
		file, _ := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
		for _, block := range file.Body.(*hclsyntax.Body).Blocks {
			switch address := strings.Join(block.Labels, "."); block.Type {
			case "resource":
				blocks[address] = block
			case "module":
				blocks["module."+address] = block
			}
		}
	}
	return blocks
}
