package google

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// Shorten undoes Resolve: it returns a link's name if base gives the rest, and else its partial URL.
func Shorten(text string, base Link) string {
	link := Resolve(text, base)
	if base.Name = link.Name; link == base {
		return link.Name
	}
	return link.String()
}

// ShortScopes undoes Scopes. It returns nil for the one scope that goes without saying.
func ShortScopes(scopes []string) (names []string) {
	for _, scope := range scopes {
		names = append(names, strings.TrimPrefix(scope, Scopes([]string{""})[0]))
	}
	if slices.Equal(names, []string{"cloud-platform"}) {
		return nil
	}
	return names
}

// TakeReservation undoes Reservation, and leaves an affinity that no name stands for.
func TakeReservation(parent *doc.Node) string {
	live := parent.Get("reservationAffinity")
	for _, name := range append([]string{"any", "none"}, live.Get("values").Texts()...) {
		if slices.Equal(Reservation(name).JSON(), live.JSON()) {
			parent.Remove("reservationAffinity")
			return name
		}
	}
	return ""
}

// TakeGPUs takes a list of accelerators that is one type and a count, and leaves any other.
func TakeGPUs(parent *doc.Node, name string) *fleet.GPUs {
	first := parent.Get(name, "0")
	if len(parent.Get(name).Elements()) != 1 || !slices.Equal(first.Names(), []string{"acceleratorCount", "acceleratorType"}) {
		return nil
	}
	parent.Remove(name)
	return &fleet.GPUs{Type: first.Get("acceleratorType").String(), Count: first.Get("acceleratorCount").Number()}
}
