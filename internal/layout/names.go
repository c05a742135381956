package layout

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// nameLimits are the longest unit names. An Auto Scaling group could have 255
// characters, but its launch template shares the name.
var nameLimits = map[fleet.Platform]int{fleet.GCE: 63, fleet.GKE: 40, fleet.AWS: 128, fleet.EKS: 63}

func unitName(g *fleet.Group, suffixes ...string) string {
	parts := append([]string{g.Fleet.Name, g.Name}, suffixes...)
	if g.Fleet.Platform().InCluster() {
		parts = parts[1:]
	}
	return Fit(strings.Join(parts, "-"), nameLimits[g.Fleet.Platform()])
}

// AtGeneration returns the unit as a successor of that generation. Generations 0 and 1 keep the plain name.
func (u Unit) AtGeneration(generation int) Unit {
	if generation > 1 {
		u.Generation = generation
		u.Name = Fit(u.Name+"-g"+strconv.Itoa(generation), nameLimits[u.Group.Fleet.Platform()])
	}
	return u
}

// Fit returns the name, or if it is too long, its start and a short hash of the whole.
func Fit(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := "-" + hex.EncodeToString(sum[:4])
	return strings.TrimRight(name[:limit-len(suffix)], "-") + suffix
}
