package google

import (
	"cmp"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
)

// Reservation returns the reservationAffinity for any, none or a reservation's name.
func Reservation(name string) *doc.Node {
	kind, isKeyword := map[string]string{"any": "ANY_RESERVATION", "none": "NO_RESERVATION"}[strings.ToLower(name)]
	if name == "" {
		return nil
	}
	affinity := doc.Obj(doc.Fields{"consumeReservationType": doc.Text(cmp.Or(kind, "SPECIFIC_RESERVATION"))})
	if !isKeyword {
		affinity.Set(doc.Text("compute.googleapis.com/reservation-name"), "key")
		affinity.Set(doc.Of(doc.Text(name)), "values")
	}
	return affinity
}
