// Package google holds what the GCE and GKE adapters share: credentials,
// errors, resource links and the Go client's quirks.
package google

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"
	transport "google.golang.org/api/transport/http"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/debug"
)

// tokenTime limits the fetch of a token. That fetch ignores the request's context, and every later request waits for it.
const tokenTime = 40 * time.Second

// NewClient returns the HTTP client of an API, and its endpoint. An empty endpoint means the API's default.
func NewClient(ctx context.Context, o cloud.Options, path, override string) (*http.Client, string, error) {
	c, err := cloud.ShareAlways(ctx, "sign in to "+path, func() (connection, error) { return signIn(ctx, o, path, override) })
	return c.client, c.endpoint, err
}

type connection struct {
	client   *http.Client
	endpoint string
}

func signIn(ctx context.Context, o cloud.Options, path, override string) (connection, error) {
	// The client fetches its tokens with this context for as long as it is used.
	lasting := context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: tokenTime})
	connect := func() (c connection, err error) {
		c.client, c.endpoint, err = transport.NewClient(lasting, append(clientOptions(o, path, override), option.WithScopes(compute.CloudPlatformScope))...)
		return c, err
	}
	// The search for credentials may ask a metadata server.
	c, err := cloud.Once(ctx, "sign in to Google", func(ctx context.Context) (connection, error) { return cloud.Interruptibly(ctx, connect) })
	if err != nil {
		return c, fmt.Errorf("no Google credentials (run `gcloud auth application-default login`, set GOOGLE_OAUTH_ACCESS_TOKEN, or try --sandbox): %w", err)
	}
	if o.Endpoint == "" {
		c.client.Transport = cloud.Interruptible(c.client.Transport)
	}
	next := c.client.Transport
	c.client.Transport = o.Limits.GoogleTransport(cloud.PeekAtPages(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.Header.Set("User-Agent", debug.UserAgent()+" "+r.UserAgent())
		return next.RoundTrip(r)
	}, nextPageToken))
	return c, nil
}

// clientOptions finds credentials and the endpoint as gcloud and Terraform do. path is the API's path under Options.Endpoint.
// override names the environment variable that overrides the API's endpoint.
func clientOptions(o cloud.Options, path, override string) []option.ClientOption {
	if o.Endpoint != "" {
		direct := &http.Client{Transport: o.Transport}
		if o.Transport == nil {
			direct.Transport = &http.Transport{MaxIdleConnsPerHost: 128}
		}
		return []option.ClientOption{option.WithEndpoint(o.Endpoint + path), option.WithHTTPClient(direct)}
	}
	var options []option.ClientOption
	if endpoint := os.Getenv(override); endpoint != "" {
		// Without a trailing slash, the client drops the last segment of the path.
		options = append(options, option.WithEndpoint(strings.TrimRight(endpoint, "/")+"/"))
	}
	if token := strings.TrimSpace(os.Getenv("GOOGLE_OAUTH_ACCESS_TOKEN")); token != "" {
		options = append(options, option.WithTokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})))
	}
	return options
}

const computePath, computeOverride = "/compute/v1/", "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE"

// NewCompute returns a Compute Engine client.
func NewCompute(ctx context.Context, o cloud.Options) (*compute.Service, error) {
	client, endpoint, err := NewClient(ctx, o, computePath, computeOverride)
	if err != nil {
		return nil, err
	}
	return cloud.ShareAlways(ctx, "make a Compute client", func() (*compute.Service, error) {
		return compute.NewService(ctx, option.WithHTTPClient(client), option.WithEndpoint(endpoint))
	})
}
