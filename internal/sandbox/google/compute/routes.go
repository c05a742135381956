package compute

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// request is a parsed call.
type request struct {
	call    string // "compute.regionAutoscalers.patch"
	ref     ref
	query   url.Values
	body    []byte
	trouble sim.Trouble
}

type (
	readFunc  func(*Service, request) (wire.Reply, error)
	writeFunc func(*Service, request) (outcome, error)
)

// method is one API method; exactly one of its functions is set.
type method struct {
	read  readFunc
	write writeFunc
}

// collection is an API collection in all its scopes.
type collection struct {
	global, regional, zonal bool
	methods                 map[string]method
}

func reads(f readFunc) method   { return method{read: f} }
func writes(f writeFunc) method { return method{write: f} }

var collections = map[string]collection{
	kindTemplate: {global: true, regional: true, methods: map[string]method{
		"get":            reads((*Service).getTemplate),
		"list":           reads((*Service).listTemplates),
		"aggregatedList": reads((*Service).listTemplates),
		"insert":         writes((*Service).insertTemplate),
		"delete":         writes((*Service).deleteTemplate),
	}},
	kindGroup: {regional: true, zonal: true, methods: map[string]method{
		"get":                     reads((*Service).getGroup),
		"list":                    reads((*Service).listGroups),
		"aggregatedList":          reads((*Service).listGroups),
		"listManagedInstances":    reads((*Service).listManagedInstances),
		"listErrors":              reads((*Service).listErrors),
		"insert":                  writes((*Service).insertGroup),
		"delete":                  writes((*Service).deleteGroup),
		"patch":                   changesGroup((*Service).patchGroup),
		"resize":                  changesGroup((*Service).resize),
		"setInstanceTemplate":     changesGroup((*Service).setInstanceTemplate),
		"setTargetPools":          changesGroup((*Service).setTargetPools),
		"createInstances":         changesGroup((*Service).createInstances),
		"deleteInstances":         changesGroup((*Service).deleteInstances),
		"abandonInstances":        changesGroup((*Service).abandonInstances),
		"recreateInstances":       changesGroup((*Service).recreateInstances),
		"applyUpdatesToInstances": changesGroup((*Service).applyUpdates),
	}},
	kindInstanceGroup: {regional: true, zonal: true, methods: map[string]method{
		"get":            reads((*Service).getInstanceGroup),
		"list":           reads((*Service).listInstanceGroups),
		"aggregatedList": reads((*Service).listInstanceGroups),
		"listInstances":  reads((*Service).listGroupInstances),
		"insert":         writes((*Service).insertInstanceGroup),
		"delete":         writes((*Service).deleteInstanceGroup),
		"setNamedPorts":  writes((*Service).setNamedPorts),
	}},
	kindAutoscaler: {regional: true, zonal: true, methods: map[string]method{
		"get":            reads((*Service).getAutoscaler),
		"list":           reads((*Service).listAutoscalers),
		"aggregatedList": reads((*Service).listAutoscalers),
		"insert":         writes((*Service).insertAutoscaler),
		"patch":          writes((*Service).patchAutoscaler),
		"update":         writes((*Service).updateAutoscaler),
		"delete":         writes((*Service).deleteAutoscaler),
	}},
	kindInstance: {zonal: true, methods: map[string]method{
		"get":                      reads((*Service).getInstance),
		"list":                     reads((*Service).listInstances),
		"aggregatedList":           reads((*Service).listInstances),
		"simulateMaintenanceEvent": writes((*Service).simulateMaintenance),
	}},
	kindOperation: {global: true, regional: true, zonal: true, methods: map[string]method{
		"get":            reads((*Service).getOperation),
		"wait":           reads((*Service).getOperation), // wait may return early, and here always does
		"list":           reads((*Service).listOperations),
		"aggregatedList": reads((*Service).listOperations),
	}},
	kindImage: {global: true, methods: map[string]method{
		"get":           reads((*Service).getImage),
		"getFromFamily": reads((*Service).getImageFromFamily),
		"list":          reads((*Service).listImages),
		"insert":        writes((*Service).insertImage),
	}},
	kindBackendService: {global: true, regional: true, methods: map[string]method{
		"get":            reads((*Service).getBackendService),
		"list":           reads((*Service).listBackendServices),
		"aggregatedList": reads((*Service).listBackendServices),
		"getHealth":      reads((*Service).getBackendHealth),
		"insert":         writes((*Service).insertBackendService),
		"patch":          writes((*Service).patchBackendService),
		"delete":         writes((*Service).deleteBackendService),
	}},
	kindMachineType: {zonal: true, methods: map[string]method{"get": reads((*Service).getMachineType), "list": reads((*Service).listMachineTypes)}},
	kindNetwork:     {global: true, methods: map[string]method{"get": reads((*Service).getMentioned)}},
	kindSubnet:      {regional: true, methods: map[string]method{"get": reads((*Service).getMentioned)}},
	kindHealthCheck: {global: true, regional: true, methods: map[string]method{"get": reads((*Service).getMentioned)}},
	kindTargetPool: {regional: true, methods: map[string]method{
		"get":       reads((*Service).getTargetPool),
		"getHealth": reads((*Service).getPoolHealth),
		"insert":    writes((*Service).insertTargetPool),
	}},
}

// findMethod parses projects/P/SCOPE/KIND[/NAME[/VERB]].
func findMethod(r *http.Request) (method, request, bool) {
	if r.URL.Path == BillingPath {
		return reads(listSKUs), request{call: "cloudbilling.services.skus.list"}, r.Method == http.MethodGet
	}
	parts := strings.Split(strings.TrimPrefix(r.URL.Path, apiRoot), "/")
	if len(parts) < 2 || parts[0] != "projects" || parts[1] == "" {
		return method{}, request{}, false
	}
	target, rest := ref{project: parts[1]}, parts[2:]
	switch {
	case len(rest) == 0:
		return reads((*Service).getProject), request{call: "compute.projects.get", ref: target}, r.Method == http.MethodGet
	case len(rest) >= 2 && (rest[0] == "zones" || rest[0] == "regions"):
		target.scope = rest[0] + "/" + rest[1]
		if len(rest) == 2 {
			return reads((*Service).getLocation), request{call: "compute." + rest[0] + ".get", ref: target}, r.Method == http.MethodGet
		}
		if rest = rest[2:]; target.isRegional() && slices.Equal(rest, []string{"advice", "capacity"}) {
			return reads((*Service).adviseOnCapacity), request{call: "compute.advice.capacity", ref: target}, r.Method == http.MethodPost
		}
	case len(rest) >= 2 && (rest[0] == scopeGlobal || rest[0] == scopeAggregated):
		target.scope, rest = rest[0], rest[1:]
	default:
		return method{}, request{}, false
	}
	target.kind = rest[0]
	var name string
	name, target.name = methodName(r.Method, target, rest[1:])
	c := collections[target.kind]
	m, ok := c.methods[name]
	inScope := target.scope == scopeAggregated || (c.global && target.scope == scopeGlobal) ||
		(c.regional && target.isRegional()) || (c.zonal && target.isZonal())
	if !ok || !inScope {
		return method{}, request{}, false
	}
	return m, request{call: "compute." + c.apiName(target) + "." + name, ref: target}, true
}

var (
	collectionMethods = map[string]string{http.MethodGet: "list", http.MethodPost: "insert"}
	resourceMethods   = map[string]string{http.MethodGet: "get", http.MethodDelete: "delete", http.MethodPatch: "patch"}
	// Autoscalers are changed through their collection, not their own URL.
	autoscalerMethods = map[string]string{http.MethodPatch: "patch", http.MethodPut: "update"}
	standardMethods   = map[string]bool{"get": true, "list": true, "aggregatedList": true, "insert": true, "delete": true, "patch": true, "update": true, "getFromFamily": true}
)

// methodName returns the API method and the resource name, given the HTTP verb and the path segments after the collection.
func methodName(verb string, target ref, rest []string) (method, resource string) {
	switch {
	case target.scope == scopeAggregated:
		if verb == http.MethodGet && len(rest) == 0 {
			return "aggregatedList", ""
		}
	case target.kind == kindAutoscaler && autoscalerMethods[verb] != "":
		if len(rest) == 0 {
			return autoscalerMethods[verb], ""
		}
	case len(rest) == 0:
		return collectionMethods[verb], ""
	case len(rest) == 1:
		return resourceMethods[verb], rest[0]
	case len(rest) > 2 || standardMethods[rest[1]]:
	case target.kind == kindImage && rest[0] == "family" && verb == http.MethodGet:
		return "getFromFamily", rest[1]
	case rest[1] == "listErrors" && verb == http.MethodGet, rest[1] != "listErrors" && verb == http.MethodPost:
		return rest[1], rest[0]
	}
	return "", ""
}

// apiName returns the collection's name in the discovery document, which depends on the scope, as in "regionAutoscalers".
func (c collection) apiName(r ref) string {
	capitalised := strings.ToUpper(r.kind[:1]) + r.kind[1:]
	switch {
	case r.isRegional() && (c.global || c.zonal):
		return "region" + capitalised
	case r.kind == kindOperation && r.isZonal():
		return "zone" + capitalised
	case r.kind == kindOperation:
		return "global" + capitalised
	}
	return r.kind
}
