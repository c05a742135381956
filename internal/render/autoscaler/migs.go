package autoscaler

import (
	"fmt"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// maxPatternName is the longest MIG name that leaves room for a generation suffix. A longer one is truncated and hashed.
const maxPatternName = 63 - len("-g999")

// followsGenerations reports whether the unit is a MIG whose successors are named NAME-g2, NAME-g3 and so on.
func followsGenerations(u layout.Unit) bool {
	return u.Group.Fleet.Platform() == fleet.GCE && !u.Adopted && len(u.Name) <= maxPatternName
}

// migFlag returns a discovery flag that matches exactly a MIG and its successors (NAME-g2 and so on).
//
// cluster-autoscaler turns the prefix into the pattern ^PREFIX.+, so a plain prefix would either miss the MIG itself or match
// unrelated ones. This prefix ends in "|$", which moves the ".+" into a second alternative that can never match.
func migFlag(u layout.Unit) string {
	return fmt.Sprintf("--node-group-auto-discovery=mig:namePrefix=%s(-g[0-9]+)?$|$,min=%d,max=%d", u.Name, u.Size.Min, u.Size.Max)
}
