package aws

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// jsonRequest is a request to SSM or EKS. Only EKS uses the path and the query.
type jsonRequest struct {
	cluster, nodegroup, update, arn string
	query                           url.Values
	body                            []byte
}

type jsonAction func(*region, jsonRequest) (any, error)

func fromJSON[In, Out any](handle func(*region, jsonRequest, In) (Out, error)) jsonAction {
	return func(r *region, request jsonRequest) (any, error) {
		var in In
		if len(request.body) > 0 {
			if err := json.Unmarshal(request.body, &in); err != nil {
				return nil, badRequest("SerializationException", "%v", err)
			}
		}
		return handle(r, request, in)
	}
}

func respondJSON(w http.ResponseWriter, status int, contentType string, reply any) {
	body, err := json.Marshal(reply)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	respond(w, status, contentType, string(body))
}

func epochSeconds(t time.Time) float64 {
	return float64(t.UnixMilli()) / 1000
}

var targetActions = map[string]jsonAction{
	"pricing.GetProducts": fromJSON((*region).getProducts),
	"ssm.GetParameter":    fromJSON((*region).getParameter),
	"ssm.GetParameters":   fromJSON((*region).getParameters),
	"ssm.PutParameter":    fromJSON((*region).putParameter),
}

// targetExchange is a request that names its action in X-Amz-Target, as SSM's do.
type targetExchange struct {
	service, action string
	body            []byte
}

func (x targetExchange) call() sim.Call     { return callOf(x.service, x.action) }
func (x targetExchange) refusals() refusals { return ssmRefusals }

func (x targetExchange) run(r *region) (any, error) {
	action := targetActions[x.call().Name]
	if action == nil {
		return nil, unknownAction("UnknownOperationException", x.call())
	}
	return action(r, jsonRequest{body: x.body})
}

func (x targetExchange) writeReply(w http.ResponseWriter, reply any) {
	respondJSON(w, http.StatusOK, "application/x-amz-json-1.1", reply)
}

func (x targetExchange) writeError(w http.ResponseWriter, err *apiError) {
	respondJSON(w, err.status, "application/x-amz-json-1.1", struct {
		Type    string `json:"__type"`
		Message string `json:"message"`
	}{err.code, err.message})
}

type eksRoute struct {
	name   string
	action jsonAction
}

// eksRoutes is keyed by method and path, with a star for each name in the path.
var eksRoutes = map[string]eksRoute{
	"GET clusters/*":                               {"DescribeCluster", fromJSON((*region).describeCluster)},
	"POST clusters/*/node-groups":                  {"CreateNodegroup", fromJSON((*region).createNodegroup)},
	"GET clusters/*/node-groups":                   {"ListNodegroups", fromJSON((*region).listNodegroups)},
	"GET clusters/*/node-groups/*":                 {"DescribeNodegroup", fromJSON((*region).describeNodegroup)},
	"DELETE clusters/*/node-groups/*":              {"DeleteNodegroup", fromJSON((*region).deleteNodegroup)},
	"POST clusters/*/node-groups/*/update-config":  {"UpdateNodegroupConfig", fromJSON((*region).updateNodegroupConfig)},
	"POST clusters/*/node-groups/*/update-version": {"UpdateNodegroupVersion", fromJSON((*region).updateNodegroupVersion)},
	"POST clusters/*/access-entries":               {"CreateAccessEntry", fromJSON((*region).createAccessEntry)},
	"GET clusters/*/access-entries/*":              {"DescribeAccessEntry", fromJSON((*region).describeAccessEntry)},
	"GET clusters/*/updates":                       {"ListUpdates", fromJSON((*region).listUpdates)},
	"GET clusters/*/updates/*":                     {"DescribeUpdate", fromJSON((*region).describeUpdate)},
	"GET tags/*":                                   {"ListTagsForResource", fromJSON((*region).listEKSTags)},
	"POST tags/*":                                  {"TagResource", fromJSON((*region).putEKSTags)},
	"DELETE tags/*":                                {"UntagResource", fromJSON((*region).deleteEKSTags)},
}

// eksExchange is a request to EKS.
type eksExchange struct {
	route   eksRoute
	request jsonRequest
}

func newEKSExchange(r *http.Request, body []byte) eksExchange {
	request := jsonRequest{query: r.URL.Query(), body: body}
	request.nodegroup = request.query.Get("nodegroupName")
	parts := strings.Split(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if arn, ok := strings.CutPrefix(r.URL.Path, "/tags/"); ok {
		parts = []string{"tags", arn} // An ARN has slashes of its own.
	} else if len(parts) > 4 && parts[2] == "access-entries" {
		parts = append(parts[:3], strings.Join(parts[3:], "/"))
	}
	for i := 1; i < len(parts); i += 2 {
		switch parts[i-1] {
		case "clusters":
			request.cluster = parts[i]
		case "node-groups":
			request.nodegroup = parts[i]
		case "updates":
			request.update = parts[i]
		case "tags", "access-entries":
			request.arn = parts[i]
		}
		parts[i] = "*"
	}
	route, known := eksRoutes[r.Method+" "+strings.Join(parts, "/")]
	if !known {
		route.name = r.Method + " " + r.URL.Path
	}
	return eksExchange{route, request}
}

func (x eksExchange) call() sim.Call     { return callOf("eks", x.route.name) }
func (x eksExchange) refusals() refusals { return eksRefusals }

func (x eksExchange) run(r *region) (any, error) {
	if x.route.action == nil {
		return nil, unknownAction("UnknownOperationException", x.call())
	}
	return x.route.action(r, x.request)
}

func (x eksExchange) writeReply(w http.ResponseWriter, reply any) {
	respondJSON(w, http.StatusOK, "application/json", reply)
}

func (x eksExchange) writeError(w http.ResponseWriter, err *apiError) {
	w.Header().Set("X-Amzn-ErrorType", err.code)
	respondJSON(w, err.status, "application/json", struct {
		Message string `json:"message"`
	}{err.message})
}
