package compute

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const (
	apiRoot  = "/compute/v1/"
	linkRoot = "https://www.googleapis.com" + apiRoot

	scopeGlobal     = "global"
	scopeAggregated = "aggregated"

	kindTemplate       = "instanceTemplates"
	kindGroup          = "instanceGroupManagers"
	kindInstanceGroup  = "instanceGroups"
	kindAutoscaler     = "autoscalers"
	kindInstance       = "instances"
	kindOperation      = "operations"
	kindImage          = "images"
	kindBackendService = "backendServices"
	kindNetwork        = "networks"
	kindSubnet         = "subnetworks"
	kindHealthCheck    = "healthChecks"
	kindTargetPool     = "targetPools"
)

// ref names a resource or, without a name, a collection.
type ref struct {
	project string
	scope   string // "global", "regions/R", "zones/Z", or in a request "aggregated"
	kind    string
	name    string
}

func (r ref) scopePath() string      { return "projects/" + r.project + "/" + r.scope }
func (r ref) collectionPath() string { return r.scopePath() + "/" + r.kind }
func (r ref) path() string {
	return "projects/" + r.project + "/" + r.scope + "/" + r.kind + "/" + r.name
}
func (r ref) link() string { return linkRoot + r.path() }

func (r ref) named(name string) ref  { r.name = name; return r }
func (r ref) ofKind(kind string) ref { r.kind = kind; return r }
func (r ref) inZone(zone string) ref { r.scope = "zones/" + zone; return r }

func (r ref) isZonal() bool    { return strings.HasPrefix(r.scope, "zones/") }
func (r ref) isRegional() bool { return strings.HasPrefix(r.scope, "regions/") }

// location is the zone's or region's name.
func (r ref) location() string {
	_, name, _ := strings.Cut(r.scope, "/")
	return name
}

func (r ref) region() string {
	if r.isZonal() {
		return wire.RegionOf(r.location())
	}
	return r.location()
}

func (r ref) checkScope() error {
	switch {
	case r.isZonal() && !wire.IsZone(r.location()):
		return invalid("zone", r.location(), "Unknown zone.")
	case r.isRegional() && !wire.IsRegion(r.location()):
		return invalid("region", r.location(), "Unknown region.")
	}
	return nil
}

func (r ref) MarshalText() ([]byte, error) { return []byte(r.path()), nil }

func (r *ref) UnmarshalText(text []byte) error {
	parsed, ok := parseLink(string(text), "")
	if !ok {
		return fmt.Errorf("%q is not the path of a resource", text)
	}
	*r = parsed
	return nil
}

// parseLink parses a full or partial URL. project is the default for a URL that names none.
func parseLink(link, project string) (ref, bool) {
	link, _, _ = strings.Cut(link, "?") // Terraform appends ?uniqueId=
	if _, rest, ok := strings.Cut(link, "projects/"); ok {
		project, link, _ = strings.Cut(rest, "/")
	}
	r := ref{project: project}
	switch parts := strings.Split(strings.TrimPrefix(link, "/"), "/"); {
	case len(parts) == 3 && parts[0] == scopeGlobal:
		r.scope, r.kind, r.name = scopeGlobal, parts[1], parts[2]
	case len(parts) == 4 && (parts[0] == "zones" || parts[0] == "regions"):
		r.scope, r.kind, r.name = parts[0]+"/"+parts[1], parts[2], parts[3]
	}
	return r, r.project != "" && r.name != ""
}

// resolve reads the link in a request's field, which must name a resource of that kind.
func (r ref) resolve(field, link, kind string) (ref, error) {
	target, ok := parseLink(link, r.project)
	if !ok || target.kind != kind || target.checkScope() != nil {
		return ref{}, invalid(field, link, "The URL is malformed.")
	}
	return target, nil
}

// linked reads a link that the fake has already checked and stored.
func linked(link string) ref {
	r, _ := parseLink(link, "")
	return r
}

const nameRule = `[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?`

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^" + nameRule + "$") })

func checkName(field, name string) error {
	if name == "" {
		return required(field)
	}
	if !namePattern().MatchString(name) {
		return invalid(field, name, "Must be a match of regex '(?:"+nameRule+")'")
	}
	return nil
}
