package gke

import (
	"context"
	"io"
	"net/http"

	"google.golang.org/api/container/v1"
	"google.golang.org/api/googleapi"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
)

// Pools are read as documents, not through the client's types. Those cannot
// tell false from unset, and an update that sent a setting back without its
// explicit false (cpuCfsQuota, say) would turn it on.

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
	return cloud.Retry(ctx, p.pace, func(ctx context.Context) (*doc.Node, error) {
		document, err := p.fetchOnce(ctx, name)
		return document, google.Wrap(what, err)
	})
}

func (p *Provider) fetchOnce(ctx context.Context, name string) (*doc.Node, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.api.BasePath+"v1/"+name+"?alt=json&prettyPrint=false", nil)
	if err != nil {
		return nil, err
	}
	reply, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close() //nolint:errcheck // only read
	if err := googleapi.CheckResponse(reply); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, err
	}
	return doc.Parse(body)
}
