package fleet

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/ptr"
)

// Rollout limits how machines are replaced and waited for.
type Rollout struct {
	MaxSurge       *Amount   `json:"maxSurge" doc:"How many extra machines a unit may have during a roll: a number, or a percentage of its live size, rounded up. Not on EKS. Default: the group's minimum divided by its number of zones and then by 4, rounded up, and at least 1. drover divides by the number of zones even for a regional unit."`
	MaxUnavailable *Amount   `json:"maxUnavailable" doc:"How many machines a unit may lack during a roll: a number, or a percentage of its live size. A percentage is rounded down, but to at least 1 if maxSurge is 0. Default: 0, or 1 on EKS."`
	Timeout        *Duration `json:"timeout" doc:"How long drover waits for a unit's machines before it fails. Default: 45m, or 75m on GKE."`
	Warmup         *Duration `json:"warmup" doc:"How long a new machine must have run before it counts as serving. It applies only while the group's machines are being replaced. GCE and AWS only. Default: none, or 5m for a control plane without cluster access. In an AWS instance refresh, the default is the Auto Scaling group's own warm-up. If it has none, the default is the longer of 5m and the health check's grace period."`
	Soak           *Duration `json:"soak" doc:"How long the first new machine, the canary, must keep serving before drover removes any old machine."`
	After          []string  `json:"after" doc:"Groups that must be done and serving before drover changes this one. Write each as GROUP or FLEET/GROUP."`
	Paused         bool      `json:"paused" doc:"Halts any roll or handover where it is, so that drover replaces no machine. Other changes are still applied."`
}

// Amount is a number of machines or a percentage of them. In the file it is 3 or 25%.
type Amount struct {
	N       int
	Percent bool
}

// Machines returns a number as an Amount, and nil for nil.
func Machines(n *int) *Amount {
	if n == nil {
		return nil
	}
	return &Amount{N: *n}
}

func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.N) + "%"
	}
	return strconv.Itoa(a.N)
}

func (a *Amount) decode(d *decoder, at Source) {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(at.node.Value), "%")
	if !isPercent {
		a.N = d.integer(at)
		return
	}
	n, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || n < 0 || n > 100 {
		d.mismatch(at, "a number of machines, or a whole percentage from 0% to 100%")
		return
	}
	*a = Amount{N: n, Percent: n > 0}
}

func (a Amount) encode() *yaml.Node { return bareNode(a.String()) }

// MaxSurge returns rollout.maxSurge, or its default, for a unit of the given size. A percentage is rounded up.
func (g *Group) MaxSurge(size int) int {
	switch given := g.Rollout.MaxSurge; {
	case given == nil:
		perZone := ceilDiv(g.Total().Min, max(len(g.Zones), 1))
		return max(ceilDiv(perZone, 4), 1)
	case given.Percent:
		return max(ceilDiv(size*given.N, 100), 1)
	default:
		return given.N
	}
}

// MaxUnavailable returns rollout.maxUnavailable for a unit of the given size. A percentage is rounded down. If maxSurge is 0, it gives at
// least 1, since the roll could not proceed otherwise.
func (g *Group) MaxUnavailable(size int) int {
	switch given := ptr.Deref(g.Rollout.MaxUnavailable); {
	case !given.Percent:
		return given.N
	case g.Surges():
		return size * given.N / 100
	default:
		return max(size*given.N/100, 1)
	}
}

// Surges reports whether a roll may have extra machines.
func (g *Group) Surges() bool { return g.MaxSurge(0) > 0 }

// MayLackMachines reports whether rollout.maxUnavailable is above 0, as a number or as a percentage.
func (g *Group) MayLackMachines() bool { return ptr.Deref(g.Rollout.MaxUnavailable).N > 0 }

// Soaks reports whether the canary must serve for a while.
func (g *Group) Soaks() bool { return g.Rollout.Soak.Or(0) > 0 }

func checkRollout(g *Group, r *Report) {
	if !g.Surges() && !g.MayLackMachines() && g.Role != ControlPlane && g.Fleet.Platform() != EKS {
		r.Errorf(g.Source.At("rollout", "maxSurge"), "with maxSurge and maxUnavailable both 0 no machine could be replaced; raise one")
	}
	if g.Rollout.Warmup != nil && g.Fleet.Platform().InCluster() {
		r.Errorf(g.Source.At("rollout", "warmup"), "a node pool or node group takes no warmup, since its platform waits for each Node")
	}
	if g.Rollout.Timeout.Or(DefaultTimeout) == 0 {
		r.Errorf(g.Source.At("rollout", "timeout"), "timeout must be above 0")
	}
}
