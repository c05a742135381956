package gke

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// comparison holds the file's settings laid over a pool's. Diff turns it into edits, and Write computes it again to send them.
type comparison struct {
	record  *record
	adopted bool
	// keepsOwn means that the pool is adopted or descends from an adopted one, and so gets none of drover's defaults.
	keepsOwn              bool
	lacksWorkloadIdentity bool
	// The documents are in canonical form. asked is what the file asks for, and wanted adds the originals that must be restored.
	live, asked, wanted, merged *doc.Node
	differences                 []doc.Difference
	originals                   *doc.Originals
	// policy is the wanted location policy, which is not in the documents. It is empty if GKE is to choose.
	policy fleet.LocationPolicy
}

// compareExisting compares an existing pool with the file.
// GKE takes rollout limits only as numbers, and a percentage gives another number whenever the autoscaler resizes the pool.
// To avoid false drift, the live numbers stay unless the pool is about to roll or both are 0.
func (p *Provider) compareExisting(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) comparison {
	g, live := want.Group, ptr.Deref(recordOf(have).pool.UpgradeSettings)
	c := p.compareWithOriginals(withLimitsFor(want, int(live.MaxSurge), int(live.MaxUnavailable)), have, predecessors)
	hasPercent := ptr.Deref(g.Rollout.MaxSurge).Percent || ptr.Deref(g.Rollout.MaxUnavailable).Percent
	limits := c.merged.Get("upgradeSettings")
	cannotRoll := limits.Get("maxSurge").Number()+limits.Get("maxUnavailable").Number() == 0
	if !hasPercent || !cannotRoll && !slices.ContainsFunc(c.differences, func(d doc.Difference) bool { return c.fieldOf(d).effect == cloud.Rolls }) {
		return c
	}
	perZone := have.Target / max(len(have.Zones), 1)
	return p.compareWithOriginals(withLimitsFor(want, g.MaxSurge(perZone), g.MaxUnavailable(perZone)), have, predecessors)
}

// compareWithOriginals compares using the pool's stored originals. A successor that has none yet takes over its predecessor's.
func (p *Provider) compareWithOriginals(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) comparison {
	r := recordOf(have)
	if len(predecessors) > 0 && r.originalsText() == "" && have.Mark.Generation > predecessors[0].Mark.Generation {
		c := p.compare(want, r, "")
		c.originals = p.compareNew(want, predecessors).originals
		return c
	}
	return p.compare(want, r, r.originalsText())
}

func (p *Provider) compareNew(want *layout.Unit, predecessors []*cloud.Unit) comparison {
	noted := ""
	if len(predecessors) > 0 {
		noted = recordOf(predecessors[0]).originalsText()
	}
	return p.compare(want, inheritance(want, predecessors), noted)
}

func (p *Provider) compare(u *layout.Unit, r *record, noted string) comparison {
	return compare(u, r, noted, p.clusterFacts.lacksWorkloadIdentity())
}

func compare(u *layout.Unit, r *record, noted string, lacksWorkloadIdentity bool) comparison {
	c := comparison{record: r, adopted: u.Adopted, keepsOwn: u.Adopted || descendsFromAdopted(r), live: livePool(r.document)}
	// A pool that was created without Workload Identity keeps its metadata server, because a change would alter every pod's identity.
	c.lacksWorkloadIdentity = lacksWorkloadIdentity || readClaims(ptr.Deref(r.pool.Config).ResourceLabels).Has(noWorkloadIdentity)
	c.asked, c.originals = wantedPool(u, r.document, c.keepsOwn, c.lacksWorkloadIdentity), doc.ParseOriginals(u.Group.Name, noted)
	if c.policy = u.Group.GKE.LocationPolicy; policyOf(r) != "" || c.policy == "" {
		c.policy = doc.Override(c.originals, policyPath, ptr.NonZero(c.policy), policyOf(r))
	}
	c.wanted = c.asked.Clone()
	restoreOriginals(c.wanted, c.originals)
	followFamily(c.wanted, c.live)
	if r.document != nil {
		c.wanted.Get("networkConfig").Remove("createPodRange") // GKE never returns this field
		c.asked.Get("networkConfig").Remove("createPodRange")
		if quota := []string{"config", "kubeletConfig", "cpuCfsQuota"}; c.wanted.Get(quota...) != nil && c.live.Get(quota...) == nil {
			c.live.Set(doc.Bool(true), quota...) // the only flag that defaults to true
		}
		c.keepOriginals(c.asked, c.live)
	}
	align(c.live, c.wanted)
	var claims doc.Claims
	switch {
	case u.Adopted:
	case c.keepsOwn:
		claims = readClaims(r.pool.Config.ResourceLabels)
	default:
		claims = claimsOn(r)
	}
	overlaid := doc.Overlay(c.live, c.wanted, claims, doc.Rules{Same: same, OmitsZeros: true})
	c.merged, c.differences = overlaid.Merged, overlaid.Differences
	return c
}

// followFamily picks a new disk type if the machine type changes, the file gives no disk type, and the new machines cannot boot from
// the live one.
func followFamily(wanted, live *doc.Node) {
	machineType, disk := wanted.Get("config", "machineType").String(), live.Get("config", "diskType").String()
	isNew := machineType != live.Get("config", "machineType").String()
	if isNew && disk != "" && wanted.Get("config", "diskType") == nil && !google.BootsFrom(machineType, disk) {
		wanted.Set(doc.Text(google.DefaultDisk(machineType)), "config", "diskType")
	}
}

// align prepares live and wanted for Overlay. It adds to live an empty object for each object that only wanted has, since GKE leaves
// out an object that holds only zeros. It pads wanted's lists of objects with nulls, so that they replace the live lists whole.
func align(live, wanted *doc.Node) {
	for name, child := range wanted.Fields {
		switch {
		case child.Kind == doc.Object:
			if live.Fields[name] == nil {
				live.Fields[name] = doc.Obj(nil)
			}
			if live.Fields[name].Kind == doc.Object {
				align(live.Fields[name], child)
			}
		case len(child.Items) > 0 && child.Items[0].Kind == doc.Object:
			for len(child.Items) < len(live.Get(name).Elements()) {
				child.Items = append(child.Items, doc.Absent())
			}
		}
	}
}

// claimed returns the settings that drover must remove if they leave the file. There are none for a pool that keeps its own settings.
func (c comparison) claimed() *doc.Node {
	if c.keepsOwn {
		return doc.Obj(nil) // its stored originals say what to restore
	}
	return c.asked
}

// fieldOf returns the updatable field that holds a difference. If no call can make the change, the field needs a successor.
func (c comparison) fieldOf(d doc.Difference) field {
	i := slices.IndexFunc(updatable, func(f field) bool { return f.holds(d.Path) })
	// An update can clear an object by sending an empty one, but cannot clear any other kind of value.
	if i < 0 || updatable[i].in(c.merged) == nil && ptr.Deref(updatable[i].in(c.live)).Kind != doc.Object {
		return field{part: partFixed, effect: cloud.NeedsSuccessor}
	}
	return updatable[i]
}

// edits returns one edit for each call that the differences need, in the order of sending.
func (c comparison) edits(pool cloud.Resource) []cloud.Edit {
	changes := map[string][]cloud.Change{}
	for _, d := range c.differences {
		part, change := c.fieldOf(d).part, changeOf(d)
		if change.From == "" && change.To == "true" && strings.HasPrefix(d.Path, "management.") {
			change.From = "false" // GKE omits false, but an unset value here would read as true
		}
		changes[part] = append(changes[part], change)
	}
	var edits []cloud.Edit
	for _, f := range slices.Concat(updatable, []field{{part: partFixed, effect: cloud.NeedsSuccessor}}) {
		if changes[f.part] != nil {
			edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: pool, Part: f.part, Changes: changes[f.part], Effect: f.effect})
			delete(changes, f.part)
		}
	}
	return edits
}

// request returns the body of the call for one part. It holds only the fields that differ, each with its complete value.
func (c comparison) request(part string) *doc.Node {
	pool, body := forAPI(c.merged), doc.Obj(nil)
	for _, d := range c.differences {
		f := c.fieldOf(d)
		if f.part != part {
			continue
		}
		if value, at := f.in(pool), strings.Split(f.request, "."); value != nil {
			body.Set(value, at...)
		} else {
			body.Set(doc.Obj(nil), at[0])
		}
	}
	switch part {
	case partRollout:
		if settings := body.Get("upgradeSettings"); settings.Get("strategy").String() == strategySurge {
			settings.Remove("blueGreenSettings")
		} else {
			settings.Remove("maxSurge")
			settings.Remove("maxUnavailable")
		}
	case partMachine:
		// The size is a number in a pool, and text in a request.
		size := doc.Text(pool.Get("config", "diskSizeGb").String())
		if body.Get("diskSizeGb") != nil {
			body.Set(size, "diskSizeGb")
		}
		if body.Get("bootDisk") != nil {
			body.Set(size, "bootDisk", "sizeGb")
			body.Set(pool.Get("config", "diskType"), "bootDisk", "diskType")
		}
	case partTags:
		if labels := body.Get("resourceLabels", "labels"); labels != nil && !c.adopted {
			writeClaims(labels, claimsAfter(c.record, c.claimed()))
		}
	}
	return body
}

// fieldNames turns the API's paths into the fleet file's. The first match counts.
var fieldNames = strings.NewReplacer(
	"config.labels.", "labels.",
	"config.resourceLabels.", "tags.",
	"config.machineType", "machineType",
	"config.imageType", "image",
	"config.diskSizeGb", "disk.sizeGB",
	"config.diskType", "disk.type",
	"config.bootDisk.provisionedIops", "disk.iops",
	"config.bootDisk.provisionedThroughput", "disk.throughput",
	"config.bootDiskKmsKey", "diskKmsKey",
	"config.spot", "spot",
	"config.preemptible", "preemptible",
	"config.serviceAccount", "serviceAccount",
	"config.oauthScopes", "scopes",
	"config.minCpuPlatform", "minCpuPlatform",
	"config.localSsdCount", "localSSDs",
	"config.accelerators[0].acceleratorType", "gpus.type",
	"config.accelerators[0].acceleratorCount", "gpus.count",
	"config.sandboxConfig.type", "sandbox",
	"config.shieldedInstanceConfig.enableSecureBoot", "shielded.secureBoot",
	"config.shieldedInstanceConfig.enableIntegrityMonitoring", "shielded.integrityMonitoring",
	"config.workloadMetadataConfig.mode", "workloadMetadata",
	"maxPodsConstraint.", "",
	"management.", "",
	"upgradeSettings.max", "rollout.max",
	"nodeDrainConfig.respectPdbDuringNodePoolDeletion", "respectPDBs",
)

// headerValue matches the headers that containerd sends to a registry, which may hold a token.
var headerValue = regexp.MustCompile(`^config\.containerdConfig\..*\.header\[\d+\]\.value`)

// changeOf turns a difference into a change for the plan. It hides secret values.
func changeOf(d doc.Difference) cloud.Change {
	switch {
	case strings.HasPrefix(d.Path, "config.metadata."):
		return cloud.MetadataChange(strings.TrimPrefix(d.Path, "config."), d.From, d.To)
	case headerValue.MatchString(d.Path):
		return cloud.Hidden(strings.TrimPrefix(d.Path, "config."), d.From, d.To)
	case strings.HasPrefix(d.Path, "config.taints."):
		return cloud.Change{Field: "taints", From: kubernetesTaint(d.From), To: kubernetesTaint(d.To)}
	case strings.HasPrefix(d.Path, "config.tags."):
		return cloud.Change{Field: "networkTags", From: d.From, To: d.To}
	}
	return cloud.Change{Field: fieldNames.Replace(d.Path), From: d.From, To: d.To}
}

// kubernetesTaint respells a taint's effect as the fleet file has it.
func kubernetesTaint(taint string) string {
	var respelt string
	for effect, atGKE := range taintEffects {
		if pair, ok := strings.CutSuffix(taint, ":"+atGKE); ok {
			respelt = pair + ":" + string(effect)
		}
	}
	return cmp.Or(respelt, taint)
}
