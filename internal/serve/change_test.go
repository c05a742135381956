package serve

import (
	"testing"

	"github.com/drover-project/drover/internal/cloud"
)

func TestNoNodeIsDeletedWhileTheCloudIsAboutToEndOneItself(t *testing.T) {
	members := []cloud.Machine{{ProviderID: "a", State: cloud.Healthy}, {ProviderID: "b", State: cloud.Healthy}, {ProviderID: "c", State: cloud.Starting}}
	for target, wantRefusal := range map[int]bool{2: true, 3: false} {
		_, err := remove([]string{"a"})(unitState{unit: &cloud.Unit{Target: target, Members: members}})
		if (err != nil) != wantRefusal {
			t.Errorf("with three machines and a target of %d, the error is %v", target, err)
		}
	}
}
