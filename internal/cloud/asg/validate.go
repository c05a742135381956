package asg

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/suggest"
)

// Auto Scaling's limits.
const (
	maxMachineTypes = 40
	maxBalancers    = 50
	minPrice        = 0.001
	maxDelay        = 24 * time.Hour
)

var (
	groupName      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[!-9;-~]{1,255}$`) })
	balancerName   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9]([-a-zA-Z0-9]{0,30}[a-zA-Z0-9])?$`) })
	targetGroupARN = regexp.MustCompile(`^arn:[-a-z]+:elasticloadbalancing:([-a-z0-9]+):\d+:targetgroup/.+$`)
	profileName    = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(arn:[-a-z]+:iam::\d+:instance-profile/.+|[-\w+=,.@]{1,128})$`)
	})

	terminationPolicies = []string{
		"Default", "AllocationStrategy", "ClosestToNextInstanceHour", "NewestInstance", "OldestInstance",
		"OldestLaunchConfiguration", "OldestLaunchTemplate",
	}
)

// Validate reports, offline, what Auto Scaling would refuse or cannot honour.
func Validate(f *fleet.Fleet, r *fleet.Report) {
	amazon.CheckAccess(f, r)
	amazon.CheckSubnetSets(f, r)
	samples := slices.Collect(amazon.Samples(f))
	tags := make([]int, len(samples))
	crash.OnEveryCore(len(samples), func(i int) {
		first, rest := planOffline(samples[i], nil).firstTags()
		tags[i] = len(first) + len(rest)
	})
	for i, u := range samples {
		g := u.Group
		amazon.CheckUnit(u, maxMachineTypes, r)
		amazon.CheckTagCount(g, tags[i], r)
		checkMachines(u, r)
		checkSpot(g, r)
		checkBalancers(u, r)
		checkScaling(g, r)
		checkSignals(g, r)
		checkHooks(g, r)
		checkWarmPool(g, r)
		checkGroupRaw(g, r)
	}
}

func checkMachines(u *layout.Unit, r *fleet.Report) {
	g := u.Group
	if g.Image == "" && !u.Adopted && g.Bootstrap() == "" {
		r.Needsf(g.Source, "group %q has no image, which plan needs to make machines", g.Name)
	}
	if g.IsWorker() && g.UserData == nil && g.Source.Blank("userData") && !u.Adopted {
		r.BootWarnf(g.Source.At("userData"), "group %q has no userData, so its machines join the cluster only if the image sees to it", g.Name)
	}
	if name := g.AWS.InstanceProfile; name != "" && !profileName().MatchString(name) {
		r.Errorf(g.Source.At("aws", "instanceProfile"), "%q is not the name or ARN of an instance profile", suggest.Clip(name))
	}
	for _, name := range g.Adopt {
		if !groupName().MatchString(name) {
			r.Errorf(g.Source.At("adopt").Item(name), "%q cannot name an Auto Scaling group; give its name, not its ARN", suggest.Clip(name))
		}
	}
	market := amazon.RawPatch(g, nil).Get("InstanceMarketOptions")
	switch at := amazon.RawSource(g, "InstanceMarketOptions"); {
	case market == nil || market.Kind == doc.Null:
	case market.Get("MarketType").String() == "spot":
		r.Errorf(at, "raw: use spot instead of InstanceMarketOptions")
	case g.IsSpot() || len(g.MachineTypes) > 1:
		r.Errorf(at, "raw: InstanceMarketOptions rules out spot and a second machine type")
	}
}

func checkSpot(g *fleet.Group, r *fleet.Report) {
	if !g.IsSpot() {
		// This is only a warning, because spotStrategy may come from defaults that are meant for the fleet's spot groups.
		if g.AWS.SpotStrategy != "" && len(g.Adopt) == 0 {
			r.Warnf(g.Source.At("aws", "spotStrategy"), "spotStrategy has no effect on group %q, which is not spot", g.Name)
		}
		return
	}
	at := g.Source.At("spot")
	if price := g.Spot.MaxPrice; price > 0 && price < minPrice {
		r.Errorf(at.At("maxPrice"), "maxPrice is at least %g", minPrice)
	}
	if g.Role == fleet.ControlPlane && g.Spot.OnDemandPercent != 0 {
		r.Errorf(at.At("onDemandPercent"), "each control-plane member is one machine, which a percentage cannot split; use onDemandBase")
	}
}

func checkBalancers(u *layout.Unit, r *fleet.Report) {
	options, at := u.Group.AWS, u.Group.Source.At("aws")
	for key, list := range map[string][]string{"loadBalancers": options.LoadBalancers, "targetGroups": fleet.Names(options.TargetGroups)} {
		if len(list) > maxBalancers {
			r.Errorf(at.At(key), "a group takes at most %d %s", maxBalancers, key)
		}
	}
	for i, name := range options.LoadBalancers {
		if !balancerName().MatchString(name) {
			r.Errorf(at.At("loadBalancers").Index(i), "%q is not the name of a classic load balancer; other kinds are reached through targetGroups", suggest.Clip(name))
		}
	}
	for i, ref := range options.TargetGroups {
		if len(ref.Tags) > 0 || balancerName().MatchString(ref.Name) {
			continue
		}
		if parts := targetGroupARN.FindStringSubmatch(ref.Name); parts == nil {
			r.Errorf(at.At("targetGroups").Index(i), "%q is not the name or the ARN of a target group", suggest.Clip(ref.Name))
		} else if region := u.Group.Fleet.Region(); region != "" && parts[1] != region {
			r.Errorf(at.At("targetGroups").Index(i), "the target group is not in region %s", region)
		}
	}
	if options.HealthCheck == fleet.HealthELB && len(options.LoadBalancers)+len(options.TargetGroups) == 0 && !u.Adopted {
		r.Warnf(at.At("healthCheck"), "healthCheck ELB has no effect until group %q has a load balancer or target group", u.Group.Name)
	}
}

func checkScaling(g *fleet.Group, r *fleet.Report) {
	checkDelay(g.AWS.HealthCheckGrace, g.Source.At("aws", "healthCheckGrace"), r)
	for i, name := range g.AWS.TerminationPolicies {
		if !slices.Contains(terminationPolicies, name) && !strings.HasPrefix(name, "arn:") {
			r.Errorf(g.Source.At("aws", "terminationPolicies").Index(i), "%q is neither a termination policy nor the ARN of a function%s",
				suggest.Clip(name), suggest.Hint(name, terminationPolicies))
		}
	}
	if g.Autoscaler == nil {
		return
	}
	checkDelay(g.Autoscaler.Cooldown, g.Source.At("autoscaler", "cooldown"), r)
	if g.Total().Min == 0 && len(g.Adopt) == 0 && g.CPUTarget() > 0 && len(g.Schedules) == 0 {
		r.Warnf(g.SizeSource(), "target tracking cannot scale on CPU from 0 machines; give group %q a min of at least 1", g.Name)
	}
}

func checkDelay(d *fleet.Duration, at fleet.Source, r *fleet.Report) {
	if delay := d.Or(0); delay != delay.Truncate(time.Second) || delay > maxDelay {
		r.Errorf(at, "Auto Scaling takes whole seconds here, up to %s", maxDelay)
	}
}
