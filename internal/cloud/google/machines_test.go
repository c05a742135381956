package google_test

import (
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

// cluster-autoscaler deletes a machine whose id no Node has.
func TestProviderIDsHoldTheProjectsIDAndNotItsNumber(t *testing.T) {
	for given, linked := range map[string]string{"123456789012": "demo-project", "demo-project": "123456789012"} {
		u := &cloud.Unit{ByZone: map[string]cloud.ZoneCount{}}
		machine := &compute.ManagedInstance{Instance: "https://www.googleapis.com/compute/v1/projects/" + linked + "/zones/us-west1-b/instances/web-abcd"}
		google.MIGs{Project: given}.AddMember(u, machine, false)
		if got, want := u.Members[0].ProviderID, "gce://demo-project/us-west1-b/web-abcd"; got != want {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}
