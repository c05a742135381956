package eks

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// release is the build of EKS's image that nodes boot. An empty version or build leaves the choice to EKS.
type release struct {
	amiType types.AMITypes
	// version is the Kubernetes version, such as 1.34. build is the release version, such as 1.34.0-20260101.
	version, build string
}

func releaseOf(n *types.Nodegroup) release {
	switch {
	case n == nil:
		return release{}
	case n.AmiType == types.AMITypesCustom:
		return release{amiType: n.AmiType}
	}
	return release{amiType: n.AmiType, version: aws.ToString(n.Version), build: aws.ToString(n.ReleaseVersion)}
}

var imageFolders = map[types.AMITypes]string{
	types.AMITypesAl2X8664:            "amazon-linux-2",
	types.AMITypesAl2X8664Gpu:         "amazon-linux-2-gpu",
	types.AMITypesAl2Arm64:            "amazon-linux-2-arm64",
	types.AMITypesAl2023X8664Standard: "amazon-linux-2023/x86_64/standard",
	types.AMITypesAl2023X8664Nvidia:   "amazon-linux-2023/x86_64/nvidia",
	types.AMITypesAl2023X8664Neuron:   "amazon-linux-2023/x86_64/neuron",
	types.AMITypesAl2023Arm64Standard: "amazon-linux-2023/arm64/standard",
	types.AMITypesAl2023Arm64Nvidia:   "amazon-linux-2023/arm64/nvidia",
}

// parameter returns the SSM parameter in which AWS publishes the newest build, or "" if drover knows of none.
func (r release) parameter() string {
	if imageFolders[r.amiType] == "" || r.version == "" {
		return ""
	}
	return "/aws/service/eks/optimized-ami/" + r.version + "/" + imageFolders[r.amiType] + "/recommended/release_version"
}

// buildDate returns the date at the end of an Amazon Linux build. The dates sort in the order of the builds.
func buildDate(build string) string {
	_, date, _ := strings.Cut(build, "-")
	return date
}

// minor returns 34 for 1.34.
func minor(version string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(version, "1.")) // validated, or from EKS
	return n
}

// readReleases reads the cluster and looks up the newest builds.
// It also records the build that each group's units run, so that the group's new units start on the same one.
func (p *Provider) readReleases(ctx context.Context, owned []*cloud.Unit) error {
	out, err := amazon.Get(ctx, p.api.Pace, "read cluster "+p.cluster, p.api.EKS.DescribeCluster, &eks.DescribeClusterInput{Name: &p.cluster})
	if err != nil {
		return err
	}
	current := aws.ToString(ptr.Deref(out.Cluster).Version)
	var parameters []string
	releases := map[string]release{}
	for _, g := range p.fleet.Groups {
		releases[g.Name] = release{amiType: amiTypeOf(g), version: current}
	}
	for _, u := range owned {
		live, group := releaseOf(recordOf(u).nodegroup), p.owner.GroupOf(u)
		parameters = append(parameters, live.parameter())
		if releases[group] == (release{amiType: live.amiType, version: live.version}) {
			releases[group] = live
		}
	}
	p.mu.Lock()
	p.version, p.releases, p.securityGroups = current, releases, nil
	if id := ptr.Deref(ptr.Deref(out.Cluster).ResourcesVpcConfig).ClusterSecurityGroupId; id != nil {
		p.securityGroups = []string{*id}
	}
	p.mu.Unlock()
	return p.templates.LookUpParameters(ctx, parameters)
}

// wantedVersion returns the Kubernetes version that the file gives or implies, or "".
func wantedVersion(options fleet.EKSGroup, amiType types.AMITypes) string {
	if major, rest, ok := strings.Cut(options.ReleaseVersion, "."); ok && isAmazonLinux(amiType) {
		return major + "." + strings.Split(rest, ".")[0]
	}
	return options.Version
}

// wantedRelease keeps a unit on its build unless the file or --upgrade-images moves it.
func (p *Provider) wantedRelease(plan *unitPlan) (to release, warning string, err error) {
	g, n := plan.Want.Group, plan.nodegroup
	p.mu.Lock()
	pinned, cluster := p.releases[g.Name], p.version
	p.mu.Unlock()
	options, at, from := g.EKS, g.Source.At("eks"), releaseOf(n)
	to = from
	if n == nil {
		if to = pinned.succeeding(releaseOf(recordOf(plan.Origin).nodegroup), plan.to.amiType); p.move == cloud.UpgradeImages {
			to.build = ""
		}
	}
	if to.amiType == types.AMITypesCustom {
		if options.Version != "" || options.ReleaseVersion != "" {
			return to, "", fmt.Errorf("%s: its image is custom, so it takes no eks.version or eks.releaseVersion", at)
		}
		return release{amiType: to.amiType}, "", nil
	}
	if options.Version == fleet.ControlPlaneVersion {
		options.Version = cluster
	}
	to = to.overridden(plan.tags.ledger.Originals, wantedVersion(options, to.amiType), options.ReleaseVersion, n != nil || plan.Origin != nil)
	if to.version != from.version || n == nil {
		if err := checkVersion(to, from, pinned.version); err != nil {
			return to, "", fmt.Errorf("%s: %w", at.At("version"), err)
		}
	}
	if options.ReleaseVersion == "" {
		to.build, warning = p.moveBuild(plan, to)
	}
	return to, warning, nil
}

// overridden returns the release with the file's version and build applied, and records the release from before in o.
// That original comes back once the file gives neither.
func (r release) overridden(o *doc.Originals, version, build string, exists bool) release {
	live := [2]string{r.version, r.build}
	original := doc.Original(o, "release", live)
	wanted := live
	switch {
	case version == "" && build == "", build == "" && version == original[0] && version != r.version:
		wanted = original
	case version != "" && version != r.version:
		wanted = [2]string{version, build}
	case build != "":
		wanted[1] = build
	case version == original[0]:
		wanted = original // only the build has left the file
	}
	if exists && wanted != original {
		doc.Keep(o, "release", original)
	}
	r.version, r.build = wanted[0], wanted[1]
	return r
}

// checkVersion checks that EKS allows the move to a Kubernetes version.
// from is zero for a new node group, and cluster is "" if the cluster has not been read.
func checkVersion(to, from release, cluster string) error {
	switch {
	case cluster != "" && minor(to.version) > minor(cluster):
		return fmt.Errorf("version %s is newer than the cluster's %s; upgrade the cluster first", to.version, cluster)
	case cluster != "" && minor(cluster)-minor(to.version) > mostSkew:
		return fmt.Errorf("nodes may be at most %d minor versions behind the cluster's %s", mostSkew, cluster)
	case from.version != "" && minor(to.version) > minor(from.version) && to.version != cluster:
		return fmt.Errorf("EKS upgrades a node group only to the cluster's version, which is %s", cluster)
	}
	return checkAL2(to.amiType, to.version)
}

const mostSkew = 3

// previousTag holds the build that a node group ran before --upgrade-images.
const previousTag = amazon.OwnPrefix + "previous-release"

// moveBuild applies --upgrade-images or --previous-images to a build that the file does not pin. It also sets plan.previous.
func (p *Provider) moveBuild(plan *unitPlan, to release) (build, warning string) {
	runs := ptr.Deref(cmp.Or(plan.nodegroup, recordOf(plan.Origin).nodegroup))
	previous, newest := runs.Tags[previousTag], p.templates.Parameter(to.parameter())
	if !strings.HasPrefix(previous, to.version+".") || previous == aws.ToString(runs.ReleaseVersion) {
		previous = ""
	}
	if plan.nodegroup == nil {
		plan.previous = previous
	}
	switch {
	case p.move == cloud.UpgradeImages && to.build == "":
		// Name the build, or EKS would take whichever is the newest at the time of the write.
		if plan.previous = aws.ToString(runs.ReleaseVersion); strings.HasPrefix(newest, to.version+".") {
			to.build = newest
		}
	case to.build == "":
	case p.move == cloud.PreviousImages && previous != "":
		to.build, plan.previous = previous, ""
	case p.move == cloud.PreviousImages:
		warning = cloud.NoPreviousImage(to.build)
	case p.move == cloud.UpgradeImages && to.parameter() == "":
		warning = "--upgrade-images knows the releases of Amazon Linux only; set eks.releaseVersion"
	case buildDate(newest) <= buildDate(to.build):
	case p.move == cloud.UpgradeImages:
		to.build, plan.previous = newest, to.build
	default:
		warning = cloud.OtherImage(newest, "newer", to.build)
	}
	return to.build, warning
}

// precedes reports whether r is an older build of the same version as from. EKS cannot move a node group to an older build.
func (r release) precedes(from release) bool {
	return isAmazonLinux(r.amiType) && r.version == from.version && r.build != "" && buildDate(r.build) < buildDate(from.build)
}

// succeeding returns the release of a new unit. It is the origin's if there is one, and otherwise r, the group's.
// The build is dropped if the image family changes.
func (r release) succeeding(origin release, amiType types.AMITypes) release {
	if origin.version != "" {
		r = origin
	}
	if familyOf(r.amiType) != familyOf(amiType) {
		r.build = ""
	}
	r.amiType = amiType
	return r
}

func (r release) changes(to release) (changes cloud.Changes) {
	changes.Add("version", r.version, to.version)
	if to.build == "" && r.build != "" {
		to.build = "(the newest)"
	}
	changes.Add("releaseVersion", r.build, to.build)
	return changes
}

// olderThanCluster warns if a new node group is to run an older version than its cluster. EKS documents that it refuses that.
func (p *Provider) olderThanCluster(plan *unitPlan) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if version := plan.release.version; version == "" || minor(version) >= minor(p.version) {
		return nil
	}
	return []string{fmt.Sprintf("a new node group is to run Kubernetes %s, and EKS documents that it makes them only on the cluster's version; "+
		"if it refuses, set eks.version to %q", plan.release.version, p.version)}
}
