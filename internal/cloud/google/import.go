package google

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// Shorten undoes Resolve. It returns just the name if the rest of the link equals base, and otherwise the partial URL.
func Shorten(text string, base Link) string {
	link := Resolve(text, base)
	if base.Name = link.Name; link == base {
		return link.Name
	}
	return link.String()
}

// ShortScopes undoes Scopes. It returns nil if the only scope is cloud-platform, the default.
func ShortScopes(scopes []string) (names []string) {
	for _, scope := range scopes {
		names = append(names, strings.TrimPrefix(scope, Scopes([]string{""})[0]))
	}
	if slices.Equal(names, []string{"cloud-platform"}) {
		return nil
	}
	return names
}

// TakeReservation undoes Reservation, and removes the affinity from parent.
// If no name can express the affinity, it leaves it and returns "".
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

// TakeGPUs removes and returns a list of accelerators that holds only one type and its count.
// It leaves any other list and returns nil.
func TakeGPUs(parent *doc.Node, name string) *fleet.GPUs {
	first := parent.Get(name, "0")
	if len(parent.Get(name).Elements()) != 1 || !slices.Equal(first.Names(), []string{"acceleratorCount", "acceleratorType"}) {
		return nil
	}
	parent.Remove(name)
	return &fleet.GPUs{Type: first.Get("acceleratorType").String(), Count: first.Get("acceleratorCount").Number()}
}
