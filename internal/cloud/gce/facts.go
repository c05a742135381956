package gce

import (
	"context"
	"path"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

var _ cloud.Describer = (*Provider)(nil)

// Facts takes each machine's image from the template that it was made from, if that still exists.
func (p *Provider) Facts(ctx context.Context, have *cloud.Unit) (map[string]cloud.Facts, error) {
	facts, err := p.migs().Facts(ctx, have.Members)
	for _, m := range recordOf(have).machines {
		fact, known := facts[m.Name]
		if t := p.knownTemplate(ptr.Deref(m.Version).InstanceTemplate); known && t != nil && t.image() != "" {
			fact.Image = path.Base(t.image())
			facts[m.Name] = fact
		}
	}
	return facts, err
}
