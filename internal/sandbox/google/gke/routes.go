package gke

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// request is a parsed call.
type request struct {
	project, location                string
	clusterName, poolName, operation string
	body                             []byte
	// cluster and pool are set by resolve, if the path names them.
	cluster *cluster
	pool    *pool
}

// method is one API method; exactly one of its functions is set.
type method struct {
	name  string
	read  func(*Service, request) (wire.Reply, error)
	write func(*Service, request) (change, error)
}

// methods is keyed by the verb and the path after the location, with * for names.
var methods = map[string]method{
	"GET operations":                             {name: "operations.list", read: (*Service).listOperations},
	"GET operations/*":                           {name: "operations.get", read: (*Service).getOperation},
	"POST operations/*:cancel":                   {name: "operations.cancel", read: (*Service).cancelOperation},
	"GET serverConfig":                           {name: "getServerConfig", read: (*Service).getServerConfig},
	"GET clusters":                               {name: "clusters.list", read: (*Service).listClusters},
	"GET clusters/*":                             {name: "clusters.get", read: (*Service).getCluster},
	"PUT clusters/*":                             {name: "clusters.update", write: (*Service).updateCluster},
	"POST clusters/*:updateMaster":               {name: "clusters.updateMaster", write: (*Service).updateMaster},
	"GET clusters/*/nodePools":                   {name: "clusters.nodePools.list", read: (*Service).listPools},
	"POST clusters/*/nodePools":                  {name: "clusters.nodePools.create", write: (*Service).createPool},
	"GET clusters/*/nodePools/*":                 {name: "clusters.nodePools.get", read: (*Service).getPool},
	"PUT clusters/*/nodePools/*":                 {name: "clusters.nodePools.update", write: (*Service).updatePool},
	"DELETE clusters/*/nodePools/*":              {name: "clusters.nodePools.delete", write: (*Service).deletePool},
	"POST clusters/*/nodePools/*:rollback":       {name: "clusters.nodePools.rollback", write: (*Service).rollBack},
	"POST clusters/*/nodePools/*:setSize":        {name: "clusters.nodePools.setSize", write: (*Service).setSize},
	"POST clusters/*/nodePools/*:setAutoscaling": {name: "clusters.nodePools.setAutoscaling", write: (*Service).setAutoscaling},
	"POST clusters/*/nodePools/*:setManagement":  {name: "clusters.nodePools.setManagement", write: (*Service).setManagement},
}

var pathPattern = regexp.MustCompile(`^(?:/container)?/v1/projects/([^/]+)/locations/([^/]+)/([^:]+)(:\w+)?$`)

func findMethod(r *http.Request) (method, request, bool) {
	match := pathPattern.FindStringSubmatch(r.URL.Path)
	if match == nil {
		return method{}, request{}, false
	}
	req := request{project: match[1], location: match[2]}
	names := map[string]*string{"clusters": &req.clusterName, "nodePools": &req.poolName, "operations": &req.operation}
	parts := strings.Split(match[3], "/")
	for i := 1; i < len(parts); i += 2 {
		if name := names[parts[i-1]]; name != nil && parts[i] != "" {
			*name, parts[i] = parts[i], "*"
		}
	}
	m, ok := methods[r.Method+" "+strings.Join(parts, "/")+match[4]]
	return m, req, ok
}

// resolve finds the cluster and the pool that the path names.
func (s *Service) resolve(req *request) error {
	everywhere := req.location == "-" && req.clusterName == ""
	if !everywhere && !wire.IsZone(req.location) && !wire.IsRegion(req.location) {
		return invalid("Location %q does not exist.", req.location)
	}
	if req.clusterName == "" {
		return nil
	}
	if err := checkName("Cluster.name", req.clusterName); err != nil {
		return err
	}
	req.cluster = s.mention(req.project, req.location, req.clusterName)
	if req.poolName != "" {
		if req.pool = req.cluster.pool(req.poolName); req.pool == nil {
			return notFound("node pool", req.poolName)
		}
	}
	return nil
}

// address holds the fields in which a request body may repeat what the path says. They are accepted and ignored.
type address struct {
	Name       string `json:"name"`
	Parent     string `json:"parent"`
	ProjectID  string `json:"projectId"`
	Zone       string `json:"zone"`
	ClusterID  string `json:"clusterId"`
	NodePoolID string `json:"nodePoolId"`
}
