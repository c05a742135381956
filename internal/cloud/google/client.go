// Package google holds what the GCE and GKE adapters share: credentials,
// errors, resource links and the Go client's quirks.
package google

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"golang.org/x/oauth2"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/drover-project/drover/internal/cloud"
)

// ClientOptions finds credentials and the endpoint as gcloud and Terraform do.
// path is where the API lies under Options.Endpoint, and override names the
// environment variable that moves it.
func ClientOptions(o cloud.Options, path, override string) []option.ClientOption {
	if o.Endpoint != "" {
		direct := &http.Client{Transport: o.Transport}
		if o.Transport == nil {
			direct.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
		}
		return []option.ClientOption{option.WithEndpoint(o.Endpoint + path), option.WithHTTPClient(direct)}
	}
	options := []option.ClientOption{option.WithUserAgent("drover")}
	if endpoint := os.Getenv(override); endpoint != "" {
		// Without the last slash the client drops the path's last part.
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
	service, err := compute.NewService(ctx, ClientOptions(o, computePath, computeOverride)...)
	return service, CredentialsError(err)
}

// CredentialsError adds the way out to a failure to make a client.
func CredentialsError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("no Google credentials (run `gcloud auth application-default login`, set GOOGLE_OAUTH_ACCESS_TOKEN, or try --sandbox): %w", err)
}
