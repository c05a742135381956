package google

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

// Link is a parsed reference to a Compute resource. Replies spell one resource
// in several ways, so links are never compared as strings.
type Link struct {
	// Project is empty if the link leaves it out.
	Project string
	// Scope is "global", "regions/R" or "zones/Z".
	Scope string
	// Kind is the collection, such as "instanceTemplates" or "images/family".
	Kind string
	Name string
}

var collectionPattern = regexp.MustCompile(`^(?:https?://[^/]+/compute/[^/]+/|/)?(?:projects/([^/]+)/)?(global|regions/[^/]+|zones/[^/]+)/(images/family|[A-Za-z]+)/$`)

// collections caches the parsed part of a link before the name, which thousands of resources share.
var collections sync.Map

// ParseLink reads a full or partial URL.
func ParseLink(text string) (Link, bool) {
	front, name := path.Split(text)
	if name == "" {
		return Link{}, false
	}
	known, found := collections.Load(front)
	if !found {
		m := collectionPattern.FindStringSubmatch(front)
		if m == nil {
			return Link{}, false
		}
		known, _ = collections.LoadOrStore(front, Link{Project: m[1], Scope: m[2], Kind: m[3]})
	}
	link := known.(Link)
	link.Name = name
	return link, true
}

// Resolve reads a reference that a user typed: a bare name takes the rest from base.
func Resolve(text string, base Link) Link {
	link, ok := ParseLink(text)
	if !ok {
		base.Name = text
		return base
	}
	if link.Project == "" {
		link.Project = base.Project
	}
	return link
}

// String returns the partial URL.
func (l Link) String() string { return path.Join("projects", l.Project, l.Scope, l.Kind, l.Name) }

// Zone returns the link's zone, or "" if it is not zonal.
func (l Link) Zone() string {
	if zone, ok := strings.CutPrefix(l.Scope, "zones/"); ok {
		return zone
	}
	return ""
}

// SameLink reports whether two texts are links to the same resource.
// A project number cannot be compared with a project id, so a number matches any id.
func SameLink(a, b string) bool {
	x, okX := ParseLink(a)
	y, okY := ParseLink(b)
	if !okX || !okY {
		return false
	}
	if isNumber(x.Project) != isNumber(y.Project) {
		x.Project = y.Project
	}
	return x == y
}

func isNumber(project string) bool { return strings.Trim(project, "0123456789") == "" }

// InRegion reports whether a scope is the region or one of its zones.
func InRegion(scope, region string) bool {
	return scope == "regions/"+region || strings.HasPrefix(scope, "zones/"+region+"-")
}

// Scopes expands short OAuth scope names, such as cloud-platform, to URLs.
func Scopes(names []string) []string {
	scopes := make([]string, len(names))
	for i, name := range names {
		if scopes[i] = name; !strings.Contains(name, "/") {
			scopes[i] = "https://www.googleapis.com/auth/" + name
		}
	}
	return scopes
}

// NamedByGKE reports whether a MIG's name is of the form that GKE gives its pools' groups.
func NamedByGKE(name string) bool {
	return (strings.HasPrefix(name, "gke-") || strings.HasPrefix(name, "gk3-")) && strings.HasSuffix(name, "-grp")
}
