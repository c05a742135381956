package aws

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	// spotMarketPrice is the hourly price that a spot launch's maximum price must reach, for every instance type.
	spotMarketPrice = 0.002
	// groupQuota caps a group's instances, so that a mistyped size cannot exhaust memory.
	groupQuota = 5000
	// fallbackType is launched where no instance type is named.
	fallbackType = "m5.large"
)

// shortage records why a group cannot launch, and when it will next record a failed launch.
type shortage struct {
	Message  string
	Attempts int
	RetryAt  time.Time
}

// offer is one kind of instance that a launch configuration allows.
type offer struct {
	exposesTags        bool
	template           templateRef // With the version as a number.
	machineType, image string
	maxPrice           string
	weight             int
	spotOnly           bool
	tags               tags
}

// offers resolves a configuration into the kinds of instance that it can launch, in order of preference.
func (r *region) offers(c launchConfig) ([]offer, error) {
	base, overrides, maxPrice := c.LaunchTemplate, []override{{}}, ""
	if mixed := c.MixedInstancesPolicy; mixed != nil {
		base, maxPrice = mixed.LaunchTemplate.LaunchTemplateSpecification, valueOr(mixed.InstancesDistribution.SpotMaxPrice, "")
		if len(mixed.LaunchTemplate.Overrides) > 0 {
			overrides = mixed.LaunchTemplate.Overrides
		}
	}
	var offers []offer
	for _, o := range overrides {
		ref := cmp.Or(o.LaunchTemplateSpecification, base)
		t := r.lookupTemplate(ref.templateKey)
		if t == nil {
			return nil, validationError("The specified launch template, with template ID %s, does not exist.", ref.LaunchTemplateID)
		}
		v, err := t.findVersion(ref.Version)
		if err != nil {
			return nil, err
		}
		data := v.data()
		if fault := data.launchFault(); fault != "" {
			return nil, validationError("%s", fault)
		}
		offers = append(offers, offer{
			template:    templateRef{t.key(), strconv.Itoa(v.Number)},
			machineType: cmp.Or(o.InstanceType, data.InstanceType, fallbackType),
			image:       r.resolveImage(cmp.Or(o.ImageID, data.ImageID)),
			maxPrice:    cmp.Or(maxPrice, data.InstanceMarketOptions.SpotOptions.MaxPrice),
			weight:      valueOr(o.WeightedCapacity, 0),
			spotOnly:    data.spot(),
			exposesTags: data.exposesTags(),
			tags:        tagsFor("instance", data.TagSpecifications),
		})
	}
	return offers, nil
}

// madeFrom reports whether the instance is what one of the offers would launch.
func (i *instance) madeFrom(offers []offer) bool {
	return slices.ContainsFunc(offers, func(o offer) bool { return o.template == i.Template && o.machineType == i.Type })
}

// obstacle returns AWS's message for why the offer cannot launch in the zone, or "" if it can.
func (t *turn) obstacle(o offer, zone string, spot bool) string {
	if o.exposesTags {
		reaching := where(sortedKeys(t.g.Tags), func(key string) bool { return t.g.Propagated[key] })
		if fault := metadataTagFault(append(reaching, sortedKeys(o.tags)...)); fault != "" {
			return fault
		}
	}
	if price, err := strconv.ParseFloat(o.maxPrice, 64); spot && err == nil && price < spotMarketPrice {
		return fmt.Sprintf("Could not launch Spot Instances. SpotMaxPriceTooLow - Your Spot request price of %s is lower than the minimum required Spot request fulfillment price of %v.", o.maxPrice, spotMarketPrice)
	}
	switch {
	case strings.HasSuffix(zone, "z") && !isOffered(o.machineType, zone):
		return fmt.Sprintf("Your requested instance type (%s) is not supported in your requested Availability Zone (%s).", o.machineType, zone)
	case t.world.InStock(zone, o.machineType, spot) && (!spot || t.world.HasSpotLeft(zone, func() int { return len(t.spotIn(zone)) })):
		return ""
	case spot:
		return "Could not launch Spot Instances. InsufficientInstanceCapacity - There is no Spot capacity available that matches your request."
	}
	return fmt.Sprintf("We currently do not have sufficient %s capacity in the Availability Zone you requested (%s). Our system will be working on provisioning additional capacity.", o.machineType, zone)
}

// launching returns the configuration for new members. During a refresh with a desired configuration, it returns that one:
// g.Launch changes only when the refresh succeeds.
func (g *group) launching() launchConfig {
	if running := g.runningRefresh(); running != nil && running.Desired != nil && running.Status != refreshRollingBack {
		return *running.Desired
	}
	return g.Launch
}

// scaleOut launches the capacity that the group lacks. Spot and on-demand each fill only their own share, so a spot
// shortage never falls back to on-demand.
func (t *turn) scaleOut() {
	g := t.g
	staying := g.staying()
	missing := g.Desired - capacity(staying)
	if missing <= 0 || !g.runs("Launch") {
		g.Shortage = shortage{}
		return
	}
	config := g.launching()
	offers, err := t.offers(config)
	if err != nil {
		t.reportShortage(g.Zones[0], err.Error())
		return
	}
	onDemand := missing
	if config.MixedInstancesPolicy != nil {
		onDemand = min(max(config.split().onDemand(g.Desired)-onDemandCapacity(staying), 0), missing)
	} else if offers[0].spotOnly {
		onDemand = 0
	}
	byZone := capacityByZone(staying)
	onDemandMiss := t.fill(onDemand, false, offers, byZone)
	spotMiss := t.fill(min(missing-onDemand, g.Desired-capacity(g.staying())), true, offers, byZone)
	if failed := cmp.Or(onDemandMiss, spotMiss); failed != nil {
		t.reportShortage(failed.zone, failed.why)
	} else {
		g.Shortage = shortage{}
	}
}

// miss is a launch that could not happen.
type miss struct{ zone, why string }

// fill launches capacity in one market, and returns what stopped it, if anything.
func (t *turn) fill(wanted int, spot bool, offers []offer, byZone map[string]int) *miss {
	for wanted > 0 {
		o, zone, failed := t.choose(spot, offers, byZone)
		if failed != nil {
			return failed
		}
		units := t.launch(o, zone, spot).units()
		byZone[zone] += units
		wanted -= units
	}
	return nil
}

// choose picks the emptiest zone that has any of the offers in stock.
func (t *turn) choose(spot bool, offers []offer, byZone map[string]int) (offer, string, *miss) {
	zones := slices.SortedStableFunc(slices.Values(t.g.Zones), func(a, b string) int { return cmp.Compare(byZone[a], byZone[b]) })
	if running, full := t.quotaUse(); full {
		return offer{}, "", &miss{zones[0], fmt.Sprintf("You have reached your quota of instances: %d instance(s) are already running.", running)}
	}
	balancedOnly := t.g.Settings.AvailabilityZoneDistribution.Text("CapacityDistributionStrategy") == "balanced-only"
	for _, zone := range zones {
		if balancedOnly && byZone[zone] > byZone[zones[0]] {
			break
		}
		for _, o := range offers {
			if t.obstacle(o, zone, spot) == "" {
				return o, zone, nil
			}
		}
	}
	return offer{}, "", &miss{zones[0], t.obstacle(offers[0], zones[0], spot)}
}

// quotaUse reports whether the region's quota or groupQuota is used up, and how many instances count against it.
func (t *turn) quotaUse() (running int, full bool) {
	if quota, capped := t.world.Quotas[t.name]; capped {
		if running := len(where(t.allInstances(), (*instance).alive)); running >= quota {
			return running, true
		}
	}
	return len(t.g.Members), len(t.g.Members) >= groupQuota
}

const launchCause = "an instance was started in response to a difference between desired and actual capacity"

func (t *turn) launch(o offer, zone string, spot bool) *instance {
	g, runs := t.g, t.now.Add(t.world.BootTime)
	o.template = g.takeWarmed(o.template)
	i := &instance{
		ID: t.newID("i"), Group: g.Name, Zone: zone, Type: o.machineType, Image: o.image, Template: o.template,
		Spot: spot, ExposesTags: o.exposesTags, Weight: o.weight, Protected: *g.Settings.NewInstancesProtectedFromScaleIn,
		Launched: t.now, HeldFrom: runs, Holds: g.holdsFrom(onLaunch, runs), NeverServes: sim.NeverServes(t.userData(o.template)),
		Tags: tags{
			groupNameTag:                    g.Name,
			"aws:ec2launchtemplate:id":      o.template.LaunchTemplateID,
			"aws:ec2launchtemplate:version": o.template.Version,
		},
	}
	i.Serial, i.ReadyAt = t.Serial, i.released()
	if at := slices.IndexFunc(g.Subnets, func(id string) bool { return t.SubnetZones[id] == zone }); at >= 0 {
		i.Subnet = g.Subnets[at]
	}
	maps.Copy(i.Tags, o.tags)
	for key, value := range g.Tags {
		if g.Propagated[key] {
			i.Tags[key] = value
		}
	}
	g.Members = append(g.Members, i)
	t.record(g, activity{Description: "Launching a new EC2 instance: " + i.ID, Cause: launchCause, Zone: zone, End: i.ReadyAt})
	t.again()
	return i
}

// reportShortage records a failed launch, at intervals that grow to a minute.
func (t *turn) reportShortage(zone, why string) {
	s := &t.g.Shortage
	message := why + " Launching EC2 instance failed."
	if message == s.Message && !t.reached(s.RetryAt) {
		return
	}
	t.record(t.g, activity{
		Description: "Launching a new EC2 instance.  Status Reason: " + message,
		Cause:       launchCause, Zone: zone, End: t.now, Failure: message,
	})
	pause := min(max(t.world.BootTime, 100*time.Millisecond)<<min(s.Attempts, 10), time.Minute)
	// When catching up after a long gap, simulate only the attempts of the last five minutes.
	s.Message, s.Attempts, s.RetryAt = message, s.Attempts+1, later(t.now.Add(pause), t.present.Add(-5*time.Minute))
	t.g.wake(s.RetryAt)
}
