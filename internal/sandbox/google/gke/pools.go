package gke

import (
	"net/http"
	"slices"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

func (s *Service) getPool(req request) (wire.Reply, error) { return req.pool, nil }

func (s *Service) listPools(req request) (wire.Reply, error) {
	return struct {
		NodePools []*pool `json:"nodePools,omitempty"`
	}{req.cluster.Pools}, nil
}

func (s *Service) createPool(req request) (change, error) {
	body, err := wire.Decode[struct {
		address
		NodePool *pool `json:"nodePool"`
	}](req.body)
	c, p := req.cluster, body.NodePool
	switch {
	case err != nil:
		return change{}, err
	case p == nil:
		return change{}, invalid("The request must have a node pool.")
	case c.pool(p.Name) != nil:
		return change{}, refusal(http.StatusConflict, "ALREADY_EXISTS", "alreadyExists",
			"Already exists: projects/%s/locations/%s/clusters/%s/nodePools/%s.", c.Project, c.Location, c.Name, p.Name)
	}
	if err := p.completeNew(c); err != nil {
		return change{}, err
	}
	return change{kind: opCreatePool, pool: p.Name, waits: true, apply: func() { s.addPool(c, p, false) }}, nil
}

// addPool creates a pool with initialNodeCount nodes in each zone, even if that is below its autoscaling minimum.
func (s *Service) addPool(c *cluster, p *pool, running bool) {
	p.Status, p.StatusMessage, p.Conditions, p.InstanceGroupURLs = statusProvisioning, "", nil, nil
	p.SelfLink, p.Etag = c.link()+"/nodePools/"+p.Name, s.newUUID()
	for _, zone := range p.Locations {
		p.InstanceGroupURLs = append(p.InstanceGroupURLs, s.addZone(c, p, zone, p.InitialNodeCount, running))
	}
	c.Pools = append(c.Pools, p)
}

func (s *Service) deletePool(req request) (change, error) {
	p := req.pool
	return change{kind: opDeletePool, pool: p.Name, waits: true, apply: func() {
		p.Status = statusStopping
		s.spread(p, 0)
	}}, nil
}

func (s *Service) removePool(c *cluster, p *pool) {
	for _, link := range p.InstanceGroupURLs {
		s.compute.DeleteBacking(link)
	}
	c.Pools = slices.DeleteFunc(c.Pools, func(other *pool) bool { return other == p })
}

func (s *Service) setSize(req request) (change, error) {
	body, err := wire.Decode[struct {
		address
		NodeCount int `json:"nodeCount"`
	}](req.body)
	if err != nil {
		return change{}, err
	}
	p := req.pool
	return change{kind: "SET_NODE_POOL_SIZE", pool: p.Name, waits: true, apply: func() {
		p.InitialNodeCount = body.NodeCount
		s.spread(p, body.NodeCount*len(p.Locations))
	}}, checkCount("node_count", body.NodeCount)
}

func (s *Service) setAutoscaling(req request) (change, error) {
	body, err := wire.Decode[struct {
		address
		Autoscaling *autoscaling `json:"autoscaling"`
	}](req.body)
	if err != nil {
		return change{}, err
	}
	if body.Autoscaling == nil {
		return change{}, invalid("The request must have an autoscaling configuration.")
	}
	return s.changeAutoscaling(req.pool, body.Autoscaling)
}

func (s *Service) changeAutoscaling(p *pool, a *autoscaling) (change, error) {
	return change{kind: opUpdateCluster, pool: p.Name, apply: func() {
		p.Autoscaling = a
		p.fillLocationPolicy()
		s.shrinkToMaximum(p)
	}}, a.check()
}

func (s *Service) setManagement(req request) (change, error) {
	body, err := wire.Decode[struct {
		address
		Management *management `json:"management"`
	}](req.body)
	if err != nil {
		return change{}, err
	}
	if body.Management == nil {
		return change{}, invalid("The request must have a management configuration.")
	}
	return change{kind: "SET_NODE_POOL_MANAGEMENT", pool: req.pool.Name, apply: func() { req.pool.Management = body.Management }}, req.cluster.checkManagement(body.Management)
}
