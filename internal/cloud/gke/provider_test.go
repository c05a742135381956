package gke

import (
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// Open makes no request, so this reaches nobody.
func TestDefaultEndpointIsGoogles(t *testing.T) {
	t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "made-up")
	t.Setenv("GCE_METADATA_HOST", "127.0.0.1:1")
	t.Setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER", "")
	provider, err := Open(t.Context(), &fleet.Fleet{GKE: &fleet.GKEFleet{}}, cloud.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := provider.(*Provider).api.BasePath; got != "https://container.googleapis.com/" {
		t.Errorf("the endpoint is %q", got)
	}
}
