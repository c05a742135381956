package google

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

// Page is one page of an aggregated list, in a form that all kinds share.
type Page[T any] struct {
	Items []T
	Next  string
	// Unreachables are the scopes that did not answer.
	Unreachables []string
	// Warning is the code of the whole page's warning, if it has one.
	Warning string
}

// Add takes in one scope's items and the code of its warning.
func (p *Page[T]) Add(scope string, items []T, warning string) {
	p.Items = append(p.Items, items...)
	if incomplete(warning) {
		p.Unreachables = append(p.Unreachables, scope)
	}
}

func incomplete(warning string) bool { return warning == "UNREACHABLE" || warning == "PARTIAL_SUCCESS" }

// ListAll reads every page of an aggregated list. Compute answers such a list
// with success even when scopes are missing from it; that is an error here if
// they are global or in the region. An outage elsewhere blocks nothing. With no
// region, every scope counts. What was listed comes with such an error.
func ListAll[T any](ctx context.Context, pace cloud.Pace, what, region string, fetch func(ctx context.Context, token string) (Page[T], error)) ([]T, error) {
	all, err := cloud.Share(ctx, what+" for "+region, func() ([]T, error) { return listPages(ctx, pace, what, region, fetch) })
	return slices.Clone(all), err
}

func listPages[T any](ctx context.Context, pace cloud.Pace, what, region string, fetch func(ctx context.Context, token string) (Page[T], error)) ([]T, error) {
	var (
		all    []T
		silent []string
	)
	for token := ""; ; {
		page, err := cloud.Ask(ctx, pace, what, func(ctx context.Context) (Page[T], error) {
			page, err := fetch(ctx, token)
			return page, Wrap(what, err)
		})
		if err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
		missing := page.Unreachables
		if len(missing) == 0 && incomplete(page.Warning) {
			missing = []string{"some zones"}
		}
		silent = append(silent, slices.DeleteFunc(missing, func(scope string) bool { return elsewhere(scope, region) })...)
		if token = page.Next; token == "" {
			break
		}
	}
	if len(silent) == 0 {
		return all, nil
	}
	slices.Sort(silent)
	return all, &cloud.Error{Kind: cloud.Partial, Call: what, Cause: silentScopes(slices.Compact(silent))}
}

// silentScopes are those that a list lacks.
type silentScopes []string

func (s silentScopes) Error() string {
	return "no answer from " + strings.Join(s, ", ") + "; try again later"
}

// UnreadZones takes the error of ListAll. If the list lacks only zones, it returns those and no error.
func UnreadZones(err error) (zones []string, _ error) {
	silent, _ := errors.AsType[silentScopes](err)
	for _, scope := range silent {
		zone, isZone := strings.CutPrefix(scopePattern.FindString(scope), "zones/")
		if !isZone {
			return nil, err
		}
		zones = append(zones, zone)
	}
	if len(zones) == 0 {
		return nil, err
	}
	return zones, nil
}

// Outage holds the zones that did not answer the read which a run was planned from. Nothing
// asks them afterwards, since each request would be retried for minutes. A nil Outage has none.
type Outage struct{ zones atomic.Pointer[[]string] }

// Set replaces the zones.
func (o *Outage) Set(zones []string) { o.zones.Store(&zones) }

// Zones returns them.
func (o *Outage) Zones() []string {
	if o == nil {
		return nil
	}
	return ptr.Deref(o.zones.Load())
}

// Has reports whether the zone is among them.
func (o *Outage) Has(zone string) bool { return slices.Contains(o.Zones(), zone) }

var scopePattern = regexp.MustCompile(`(zones|regions)/[^/]+`)

// elsewhere is true only of a scope that is plainly in another region.
func elsewhere(scope, region string) bool {
	place := scopePattern.FindString(scope)
	return region != "" && place != "" && !InRegion(place, region)
}

// ListMIGs returns the project's zonal and regional managed instance groups,
// of all regions. It is complete for the given one.
func ListMIGs(ctx context.Context, service *compute.Service, pace cloud.Pace, project, region string) ([]*compute.InstanceGroupManager, error) {
	type migPage = Page[*compute.InstanceGroupManager]
	return ListAll(ctx, pace, "list instance groups", region, func(ctx context.Context, token string) (migPage, error) {
		list, err := service.InstanceGroupManagers.AggregatedList(project).Context(ctx).Do(PageToken(token)...)
		if err != nil {
			return migPage{}, err
		}
		page := migPage{Next: list.NextPageToken, Unreachables: list.Unreachables, Warning: ptr.Deref(list.Warning).Code}
		for scope, part := range list.Items {
			page.Add(scope, part.InstanceGroupManagers, ptr.Deref(part.Warning).Code)
		}
		return page, nil
	})
}

// PageToken asks any list call for the page after the one that gave the token.
func PageToken(token string) []googleapi.CallOption {
	if token == "" {
		return nil
	}
	return []googleapi.CallOption{googleapi.QueryParameter("pageToken", token)}
}
