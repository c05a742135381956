package account

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

const run = Run("conf-0123abcd")

// listing is a cloud that answers its nth listing as the test says.
type listing struct {
	vendor
	looks  int
	answer func(n int) ([]holding, error)
}

func (l *listing) holdings(context.Context) ([]holding, error) {
	l.looks++
	return l.answer(l.looks)
}

func accountOn(cloud vendor) *Account {
	return &Account{Options: Options{Run: run, Poll: time.Microsecond, Timeout: time.Minute}, vendor: cloud}
}

func TestSweepDeletesWhatAFailedListingShowsAndSaysWhyItWaits(t *testing.T) {
	var removed []string
	hold := func(name string, template bool) holding {
		return holding{kind: "kind", name: name, template: template, remove: func() error { removed = append(removed, name); return nil }}
	}
	cloud := &listing{answer: func(n int) ([]holding, error) {
		switch {
		case n == 1:
			return []holding{hold("group", false), hold("template", true)}, errors.New("no answer")
		case n <= looksPerNote:
			return []holding{hold("template", true)}, errors.New("no answer")
		}
		return nil, nil
	}}
	var notes strings.Builder
	if err := accountOn(cloud).Sweep(t.Context(), &notes); err != nil || !slices.Equal(removed, []string{"group"}) {
		t.Errorf("want only the group removed, since an unseen one may use the template; got %v, %v", removed, err)
	}
	if want := "Still cleaning up [kind/template]; last error: no answer\n"; notes.String() != want {
		t.Errorf("want %q, got %q", want, &notes)
	}
}

func TestSweepCountsOnlyEmptyListingsInARow(t *testing.T) {
	cloud := &listing{answer: func(n int) ([]holding, error) {
		if n == emptyLooks {
			return nil, errors.New("no answer")
		}
		return nil, nil
	}}
	if err := accountOn(cloud).Sweep(t.Context(), t.Output()); err != nil || cloud.looks != 2*emptyLooks {
		t.Fatalf("got %d listings, %v", cloud.looks, err)
	}
}

func TestRelayWaitsForAnIDThatIsNotListedYet(t *testing.T) {
	a := accountOn(&listing{answer: func(n int) ([]holding, error) {
		if n < emptyLooks {
			return nil, nil
		}
		return []holding{{ids: []string{"lt-new"}}}, nil
	}})
	if err := a.vouchFor(t.Context(), []string{"lt-new"}); err != nil {
		t.Error(err)
	}
	if a.vouchFor(t.Context(), []string{"lt-new", "lt-theirs"}) == nil {
		t.Error("want another's id refused")
	}
}

func TestRelayRefusesAnAutoscalerOnAnothersGroup(t *testing.T) {
	a := accountOn(&listing{answer: func(int) ([]holding, error) { return nil, nil }})
	const zone = "/compute/v1/projects/p/zones/us-west1-b/"
	for group, want := range map[string]bool{"conf-0123abcd-web": true, "shop-web": false} {
		body := `{"name": "conf-0123abcd-web", "target": "` + zone + "instanceGroupManagers/" + group + `"}`
		project := &googleProject{Options: Options{ID: "p"}}
		targets, write := project.targets(httptest.NewRequest(http.MethodPost, zone+"autoscalers", nil), []byte(body))
		if err := a.vouchFor(t.Context(), targets); !write || (err == nil) != want {
			t.Errorf("an autoscaler on %s: write %v, %v", group, write, err)
		}
	}
}
