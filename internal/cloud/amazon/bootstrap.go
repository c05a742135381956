package amazon

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
	"github.com/drover-project/drover/internal/ptr"
)

const clusterTagPrefix = "kubernetes.io/cluster/"

// EKSImage returns the SSM alias of the EKS-optimized image for a group that sets bootstrap.
// It returns "" for other groups, for groups that adopt units, and if the cluster's version is not known.
func EKSImage(g *fleet.Group) string {
	if g.Bootstrap() == "" || len(g.Adopt) > 0 || g.Fleet.Found.Cluster.Version == "" {
		return ""
	}
	needs, version := Needs(g.MachineTypes), g.Fleet.Found.Cluster.Version
	architecture, variant := "x86_64", "standard"
	if needs.Architecture == ARM {
		architecture = "arm64"
	}
	switch {
	case g.Bootstrap() == fleet.Bottlerocket && needs.NVIDIA:
		version += "-nvidia"
	case needs.NVIDIA:
		variant = "nvidia"
	case needs.Neuron:
		variant = "neuron"
	}
	if g.Bootstrap() == fleet.Bottlerocket {
		return "ssm:/aws/service/bottlerocket/aws-k8s-" + version + "/" + architecture + "/latest/image_id"
	}
	return "ssm:/aws/service/eks/optimized-ami/" + version + "/amazon-linux-2023/" + architecture + "/" + variant + "/recommended/image_id"
}

func checkBootstrap(u *layout.Unit, r *fleet.Report) {
	g, at := u.Group, blockOf(u.Group).At("bootstrap")
	named, onEKS := osimage.Named(g.Image), g.Fleet.Platform() == fleet.EKS
	switch {
	case g.Bootstrap() == "":
	case g.Fleet.Cluster() == "":
		r.Errorf(at, "bootstrap needs kubernetes.cluster, the name of the EKS cluster to join")
	case g.Role != fleet.Node:
		r.Errorf(at, "bootstrap is for nodes, and group %q has the role %s", g.Name, g.Role)
	case onEKS && g.Image == "" && !u.Adopted:
		r.Errorf(at, "EKS joins the nodes that boot its own images; bootstrap is for a group with an image")
	case named == osimage.Windows, named != osimage.Unknown && (named == osimage.Bottlerocket) != (g.Bootstrap() == fleet.Bottlerocket):
		r.Errorf(at, "the image is %s, which does not join by %s", named.Name, g.Bootstrap())
	case !onEKS && g.AWS.InstanceProfile == "" && !u.Adopted:
		r.Needsf(at, "group %q has no aws.instanceProfile, which plan needs: its role is how the cluster knows the nodes", g.Name)
	}
	if _, err := u.BootData(); err != nil {
		r.Errorf(g.UserDataSource(), "%v", err)
	}
}

// checkAccess warns of self-managed nodes that may not be able to join their cluster.
// Managed node groups need no check, because EKS creates the access entry for their role.
func (a *API) checkAccess(ctx context.Context, intents []cloud.Intent, found *cloud.Findings) error {
	checked := map[string]bool{}
	for _, intent := range intents {
		g := intent.Want.Group
		if g.Fleet.Platform() != fleet.AWS || g.Fleet.Cluster() == "" || !g.IsWorker() || intent.Want.Adopted && g.Bootstrap() == "" {
			continue
		}
		if g.Bootstrap() == "" && g.UserData == nil && g.AWS.InstanceProfile == "" && len(g.AWS.SecurityGroups) == 0 && intent.Have == nil && len(intent.Predecessors) == 0 && !checked[g.Name] {
			found.Warnf("group %s: its machines have no boot data, instance profile or security group, so they join %s only if their image sees to it; for EKS, set aws.bootstrap", g.Name, g.Fleet.Cluster())
			checked[g.Name] = true
		}
		if profile := g.AWS.InstanceProfile; g.Bootstrap() != "" && profile != "" && !checked["profile "+profile] {
			checked["profile "+profile] = true
			if err := a.checkEntry(ctx, g, found); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *API) checkEntry(ctx context.Context, g *fleet.Group, found *cloud.Findings) error {
	name, cluster := g.AWS.InstanceProfile[strings.LastIndex(g.AWS.InstanceProfile, "/")+1:], g.Fleet.Cluster()
	const what = "that the nodes' role may join the cluster"
	profile, err := Get(ctx, a.Pace, "read instance profile "+name, a.iam.GetInstanceProfile, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	switch {
	case found.Denied(err, "iam:GetInstanceProfile", what):
		return nil
	case cloud.KindOf(err) == cloud.NotFound, err == nil && len(profile.InstanceProfile.Roles) == 0:
		found.Errorf(g.Source.At("aws", "instanceProfile"), "there is no instance profile %s with a role", name)
		return nil
	case err != nil:
		return err
	}
	role := profile.InstanceProfile.Roles[0].Arn
	entry, err := Get(ctx, a.Pace, "read an access entry of cluster "+cluster, a.EKS.DescribeAccessEntry, &eks.DescribeAccessEntryInput{ClusterName: &cluster, PrincipalArn: role})
	// Any error is only a warning. A cluster that uses only aws-auth refuses this request, and the answer does not change the plan.
	if !found.Denied(err, "eks:DescribeAccessEntry", what) && (err != nil || !slices.Contains([]string{"EC2_LINUX", "EC2"}, aws.ToString(ptr.Deref(entry.AccessEntry).Type))) {
		found.Warnf("group %s: cluster %s shows no access entry of type EC2_LINUX for %s, so the nodes join only if aws-auth lists that role; "+
			"to add one, run `aws eks create-access-entry --cluster-name %[2]s --principal-arn %[3]s --type EC2_LINUX`", g.Name, cluster, aws.ToString(role))
	}
	return ctx.Err()
}

// describeBootData returns the value of the bootstrap key, if drover would generate this boot data.
// Otherwise it imports the data as userData and returns "".
func describeBootData(d *cloud.Description, data string, u *cloud.Unit, wording cloud.Wording) fleet.Bootstrap {
	join, isKnown := osimage.ReadJoin(data)
	// If the data has a part of the user's own and secrets are left out, the bootstrap key alone would make apply drop that part.
	if !isKnown || join.Own != "" && !wording.Secrets || u.Mark.Fleet == "" && join.Labels[fleet.GroupLabel] != "" {
		d.SetUserData(data, u, wording)
		return ""
	}
	delete(join.Labels, fleet.GroupLabel)
	d.Cluster, d.Labels, d.Taints, d.UserData = join.Cluster, join.Labels, join.Taints, ptr.NonZero(join.Own)

	return join.By
}
