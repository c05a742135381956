package account

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	googleauth "golang.org/x/oauth2/google"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	"google.golang.org/api/option"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
)

const computePath = "/compute/v1/"

type googleProject struct {
	Options
	compute    *compute.Service
	container  *container.Service
	authorised http.RoundTripper
}

func openGoogle(ctx context.Context, o Options) (vendor, error) {
	// The clients renew their tokens with this context. It must outlive an interrupt, so that the clean-up can still run.
	lasting := context.WithoutCancel(ctx)
	// User credentials and a bare access token belong to no project. Only a key's or a machine's credentials can be checked.
	if strings.TrimSpace(os.Getenv("GOOGLE_OAUTH_ACCESS_TOKEN")) == "" {
		found, err := googleauth.FindDefaultCredentials(ctx, compute.CloudPlatformScope)
		if err != nil {
			return nil, fmt.Errorf("finding Google credentials: %w", err)
		}
		if found.ProjectID != "" && found.ProjectID != o.ID {
			return nil, fmt.Errorf("the credentials belong to project %s, not %s", found.ProjectID, o.ID)
		}
	}
	client, endpoint, err := google.NewClient(lasting, cloud.Options{}, "", "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER")
	if err != nil {
		return nil, err
	}
	p := &googleProject{Options: o, authorised: client.Transport}
	if p.container, err = container.NewService(lasting, option.WithHTTPClient(client), option.WithEndpoint(endpoint)); err != nil {
		return nil, err
	}
	if p.compute, err = google.NewCompute(lasting, cloud.Options{}); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *googleProject) RoundTrip(r *http.Request) (*http.Response, error) {
	base, rest := p.container.BasePath, strings.TrimPrefix(r.URL.RequestURI(), "/")
	if inCompute, ok := strings.CutPrefix(r.URL.RequestURI(), computePath); ok {
		base, rest = p.compute.BasePath, inCompute
	}
	var err error
	if r.URL, err = url.Parse(base + rest); err != nil {
		return nil, err
	}
	r.Header.Del("Authorization")
	return p.authorised.RoundTrip(r)
}

func (p *googleProject) targets(r *http.Request, body []byte) ([]string, bool) {
	last := path.Base(r.URL.Path)
	switch {
	case r.Method == http.MethodGet, r.Method == http.MethodPost && slices.Contains([]string{"wait", "listManagedInstances", "listInstances", "getHealth"}, last):
		return nil, false
	case !strings.Contains(r.URL.Path, "/projects/"+p.ID+"/"):
		return nil, true
	case !slices.Contains([]string{"instanceTemplates", "instanceGroupManagers", "instanceGroups", "autoscalers", "nodePools"}, last):
		return []string{r.URL.Path}, true
	}
	// A write to a collection names its resource in the query or the body.
	var named struct {
		Name, Target string
		NodePool     struct{ Name string }
	}
	if json.Unmarshal(body, &named) != nil {
		return nil, true
	}
	targets := []string{cmp.Or(r.URL.Query().Get("autoscaler"), named.NodePool.Name, named.Name)}
	// An autoscaler resizes its target group, so that group must belong to the run too.
	if named.Target != "" {
		targets = append(targets, named.Target)
	}
	return targets, true
}

func (p *googleProject) holdings(ctx context.Context) ([]holding, error) {
	held, lockErr := p.heldLock(ctx)
	if p.Platform == fleet.GKE {
		pools, err := p.heldPools(ctx)
		return append(held, pools...), cmp.Or(err, lockErr)
	}
	hold := func(kind, name string, remove func() error) {
		if p.Run.owns(name) {
			held = append(held, holding{kind: kind, name: name, template: kind == "instanceTemplates", remove: remove})
		}
	}
	autoscalersErr := p.compute.Autoscalers.AggregatedList(p.ID).Pages(ctx, func(page *compute.AutoscalerAggregatedList) error {
		for _, scope := range page.Items {
			for _, a := range scope.Autoscalers {
				hold("autoscalers", a.Name, func() error {
					if a.Zone == "" {
						return errorOf(p.compute.RegionAutoscalers.Delete(p.ID, path.Base(a.Region), a.Name).Context(ctx).Do())
					}
					return errorOf(p.compute.Autoscalers.Delete(p.ID, path.Base(a.Zone), a.Name).Context(ctx).Do())
				})
			}
		}
		return nil
	})
	migs, migsErr := p.migs(ctx)
	for _, m := range migs {
		hold("instanceGroupManagers", m.Name, func() error {
			if m.Zone == "" {
				return errorOf(p.compute.RegionInstanceGroupManagers.Delete(p.ID, path.Base(m.Region), m.Name).Context(ctx).Do())
			}
			return errorOf(p.compute.InstanceGroupManagers.Delete(p.ID, path.Base(m.Zone), m.Name).Context(ctx).Do())
		})
	}
	templatesErr := p.compute.InstanceTemplates.List(p.ID).Pages(ctx, func(page *compute.InstanceTemplateList) error {
		for _, t := range page.Items {
			hold("instanceTemplates", t.Name, func() error { return errorOf(p.compute.InstanceTemplates.Delete(p.ID, t.Name).Context(ctx).Do()) })
		}
		return nil
	})
	return held, cmp.Or(autoscalersErr, migsErr, templatesErr, lockErr)
}

func (p *googleProject) heldLock(ctx context.Context) ([]holding, error) {
	f := &fleet.Fleet{Name: string(p.Run), GCE: &fleet.GCEFleet{Project: p.ID, Region: p.Region}}
	if p.Platform == fleet.GKE {
		f.GCE, f.GKE = nil, &fleet.GKEFleet{Project: p.ID, Location: p.Location, Cluster: p.Cluster}
	}
	project, zone, name := google.LockGroup(f)
	if _, err := p.compute.InstanceGroups.Get(project, zone, name).Context(ctx).Do(); google.Status(err) == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []holding{{kind: "instanceGroups", name: name, remove: func() error {
		return errorOf(p.compute.InstanceGroups.Delete(project, zone, name).Context(ctx).Do())
	}}}, nil
}

func (p *googleProject) heldPools(ctx context.Context) ([]holding, error) {
	pools, err := p.pools(ctx)
	var held []holding
	for _, pool := range pools {
		held = append(held, holding{kind: "nodePools", name: pool.Name, remove: func() error {
			if pool.Status == "STOPPING" {
				return nil
			}
			return errorOf(p.container.Projects.Locations.Clusters.NodePools.Delete(p.clusterPath() + "/nodePools/" + pool.Name).Context(ctx).Do())
		}})
	}
	return held, err
}

func errorOf[T any](_ T, err error) error { return err }
