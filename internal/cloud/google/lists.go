package google

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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

// Add adds one scope's items to the page. If the warning says that they are incomplete, it records the scope as unreachable.
func (p *Page[T]) Add(scope string, items []T, warning string) {
	p.Items = append(p.Items, items...)
	if incomplete(warning) {
		p.Unreachables = append(p.Unreachables, scope)
	}
}

func incomplete(warning string) bool { return warning == "UNREACHABLE" || warning == "PARTIAL_SUCCESS" }

// ListAll reads every page of an aggregated list. Compute reports success for such a list even when scopes are missing from it.
// ListAll returns a Partial error, along with the items that it did get, if a missing scope is global or in the region.
// An outage in another region is ignored. If region is "", every scope counts.
func ListAll[T any](ctx context.Context, pace cloud.Pace, what, region string, fetch func(ctx context.Context, token string) (Page[T], error)) ([]T, error) {
	all, err := cloud.Share(ctx, what+" for "+region, func() ([]T, error) { return listPages(ctx, pace, what, region, fetch) })
	return slices.Clone(all), err
}

func listPages[T any](ctx context.Context, pace cloud.Pace, what, region string, fetch func(ctx context.Context, token string) (Page[T], error)) ([]T, error) {
	pages, err := cloud.Pages(ctx, func(ctx context.Context, token string) (Page[T], string, error) {
		page, err := cloud.Ask(ctx, pace, what, func(ctx context.Context) (Page[T], error) {
			page, err := fetch(ctx, token)
			return page, Wrap(what, err)
		})
		return page, page.Next, err
	})
	if err != nil {
		return nil, err
	}
	var (
		all    []T
		silent []string
	)
	for _, page := range pages {
		all = append(all, page.Items...)
		missing := page.Unreachables
		if len(missing) == 0 && incomplete(page.Warning) {
			missing = []string{"some zones"}
		}
		silent = append(silent, slices.DeleteFunc(missing, func(scope string) bool { return elsewhere(scope, region) })...)
	}
	if len(silent) == 0 {
		return all, nil
	}
	slices.Sort(silent)
	return all, &cloud.Error{Kind: cloud.Partial, Call: what, Cause: silentScopes(slices.Compact(silent))}
}

// nextPageToken returns the next page's token in a reply, or "". It skips the items without decoding them.
func nextPageToken(reply []byte) string {
	var page struct {
		Next string `json:"nextPageToken"`
	}
	_ = json.Unmarshal(reply, &page, jsontext.AllowDuplicateNames(true)) // the client reports a malformed reply
	return page.Next
}

// silentScopes is the error that names the scopes missing from a list.
type silentScopes []string

func (s silentScopes) Error() string {
	return "no answer from " + strings.Join(s, ", ") + "; try again later"
}

// SilentZones implements cloud.ZonesError.
func (s silentScopes) SilentZones() (zones []string) {
	for _, scope := range s {
		zone, isZone := strings.CutPrefix(scopePattern.FindString(scope), "zones/")
		if !isZone {
			return nil
		}
		zones = append(zones, zone)
	}
	return zones
}

// UnreadZones examines an error of ListAll. If only zones are missing from the list, it returns those zones and no error.
// It returns any other error unchanged.
func UnreadZones(err error) ([]string, error) {
	if zones := cloud.SilentZones(err); len(zones) > 0 {
		return zones, nil
	}
	return nil, err
}

// Outage holds the zones that did not answer the read that a run was planned from.
// drover sends no later request to them, since each would be retried for minutes. A nil Outage has no zones.
type Outage struct{ zones atomic.Pointer[[]string] }

// Set replaces the zones.
func (o *Outage) Set(zones []string) { o.zones.Store(&zones) }

// Zones returns the zones that did not answer.
func (o *Outage) Zones() []string {
	if o == nil {
		return nil
	}
	return ptr.Deref(o.zones.Load())
}

// Has reports whether the zone did not answer.
func (o *Outage) Has(zone string) bool { return slices.Contains(o.Zones(), zone) }

var scopePattern = regexp.MustCompile(`(zones|regions)/[^/]+`)

// elsewhere reports whether a scope is clearly in another region.
func elsewhere(scope, region string) bool {
	place := scopePattern.FindString(scope)
	return region != "" && place != "" && !InRegion(place, region)
}

// ListMIGs returns the project's zonal and regional managed instance groups in all regions.
// A missing scope is an error only in the given region.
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
