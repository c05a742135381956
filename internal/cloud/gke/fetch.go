package gke

import (
	"context"
	"net/http"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
)

// Pools are read as JSON documents, because the client's types cannot tell false from unset.
// An update that sent a setting back without its explicit false (cpuCfsQuota, say) would turn it on.

func (p *Provider) listPools(ctx context.Context) ([]*record, error) {
	reply, err := p.fetch(ctx, "list node pools", p.cluster+"/nodePools")
	if err != nil {
		return nil, err
	}
	var records []*record
	for _, document := range reply.Get("nodePools").Elements() {
		r, err := newRecord(document)
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

// getPool returns nil if there is no such pool.
func (p *Provider) getPool(ctx context.Context, name string) (*record, error) {
	document, err := p.fetch(ctx, "get "+kindPool+"/"+name, p.poolName(name))
	if cloud.KindOf(err) == cloud.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return newRecord(document)
}

func newRecord(document *doc.Node) (*record, error) {
	pool, err := doc.Decode[container.NodePool](document)
	return &record{pool: pool, document: document}, google.Wrap("read a node pool", err)
}

func (p *Provider) fetch(ctx context.Context, what, name string) (*doc.Node, error) {
	return google.Read(ctx, p.pace, what, google.Raw{Client: p.client, Method: http.MethodGet, URL: p.api.BasePath + "v1/" + name}.Document)
}
