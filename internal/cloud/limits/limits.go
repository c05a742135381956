// Package limits knows the clouds' default rate limits, and keeps a process inside them.
package limits

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// Limit is one budget of requests. The zero value means that none is published.
type Limit struct {
	Name string
	// Scope is the project or region that the budget applies to.
	Scope string
	// Burst is how many requests may come at once.
	Burst int
	// Refill is how many tokens the bucket gains each second. If it is 0, there is no bucket, and Burst is a quota per minute.
	Refill float64
	// Unpublished means that the cloud does not say what the quota is, and Burst is a former default.
	Unpublished bool
}

// The quotas for each minute.
const (
	computeQuota = 1500

	containerQuota = 3000
)

// postedReads are the last path segments of the reads that use POST.
var postedReads = []string{"wait", "listManagedInstances", "listInstances", "getHealth"}

// Google returns the limit that a request to Compute Engine or GKE counts against.
func Google(r *http.Request) Limit {
	_, rest, _ := strings.Cut(r.URL.Path, "/projects/")
	parts := append(strings.Split(rest, "/"), "", "")
	project, kind, place := parts[0], parts[1], parts[2]
	limit := Limit{Scope: project, Burst: computeQuota, Unpublished: true}
	switch kind {
	case "":
		return Limit{}
	case "locations":
		return Limit{Name: "GKE requests", Scope: project, Burst: containerQuota}
	case "zones":
		place = place[:max(strings.LastIndex(place, "-"), 0)]
		fallthrough
	case "regions":
		limit.Name, limit.Scope = "Compute regional ", project+"/"+place
	default:
		limit.Name = "Compute global "
	}
	if r.Method == http.MethodGet || slices.Contains(postedReads, path.Base(r.URL.Path)) {
		limit.Name += "reads"
	} else {
		limit.Name += "writes"
	}
	return limit
}

// AWS returns the limit that an action counts against. service is the SDK's name for it.
// Auto Scaling and EKS publish none.
func AWS(service, region, action string) Limit {
	switch {
	case strings.HasPrefix(service, "Elastic Load Balancing"):
		return Limit{Name: service, Scope: region, Burst: 40, Refill: 10}
	case service != "EC2":
		return Limit{}
	}
	limit := Limit{Name: "EC2 " + action, Scope: region, Burst: 50, Refill: 5}
	switch action {
	case "CreateLaunchTemplateVersion", "ModifyLaunchTemplate", "TerminateInstances":
		limit.Burst = 100
	case "CreateTags", "DeleteTags":
		limit.Burst, limit.Refill = 100, 10
	}
	if strings.HasPrefix(action, "Describe") {
		limit.Burst, limit.Refill = 100, 20
	}
	return limit
}
