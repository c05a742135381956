package autoscaler

import (
	"fmt"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// maxPatternName is the longest name of a MIG whose successors' names are not cut and hashed.
const maxPatternName = 63 - len("-g999")

// followsGenerations reports whether the names of a MIG's successors follow from its own.
func followsGenerations(u layout.Unit) bool {
	return u.Group.Fleet.Platform() == fleet.GCE && !u.Adopted && len(u.Name) <= maxPatternName
}

// migFlag selects a MIG and its successors, NAME-g2 and so on, and nothing else.
// cluster-autoscaler puts the prefix into the pattern ^PREFIX.+, where a plain one
// would miss the MIG itself or catch strangers. The last alternative, which can
// never match, takes that ending off the first.
func migFlag(u layout.Unit) string {
	return fmt.Sprintf("--node-group-auto-discovery=mig:namePrefix=%s(-g[0-9]+)?$|$,min=%d,max=%d", u.Name, u.Size.Min, u.Size.Max)
}
