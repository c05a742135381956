package gke

import "github.com/drover-project/drover/internal/sandbox/google/wire"

// rollBack restores a pool's earlier settings if its last operation was a roll that failed or was cancelled. Otherwise it
// changes nothing.
func (s *Service) rollBack(req request) (change, error) {
	_, err := wire.Decode[struct {
		address
		RespectPDB bool `json:"respectPdb"`
	}](req.body)
	c, p := req.cluster, req.pool
	var before *pool
	for _, op := range c.Operations {
		if op.Pool == p.Name {
			before = op.Before
		}
	}
	return change{kind: opUpgrade, pool: p.Name, waits: before != nil, apply: func() {
		if before == nil {
			return
		}
		*p = *before
		for _, link := range p.InstanceGroupURLs {
			s.compute.RollBackBacking(link, p.node(c), p.budget())
		}
	}}, err
}
