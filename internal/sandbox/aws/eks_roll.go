package aws

import (
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// roll is the progress of UpdateNodegroupVersion.
type roll struct {
	Image nodeImage
	// Previous is what the group launched before; it is set once the roll begins.
	Previous *launchConfig `json:",omitempty"`
	// Surge is what the roll added to the group's maximum and desired capacity. Surged is the resulting desired capacity.
	Surge, Surged int
	// Moved is when the roll last made progress.
	Moved time.Time
	// Draining holds the ids of the last batch of instances whose pods the roll had to wait for.
	Draining []string `json:",omitempty"`
}

type updateVersionInput struct {
	Version            string        `json:"version"`
	ReleaseVersion     string        `json:"releaseVersion"`
	LaunchTemplate     *nodeTemplate `json:"launchTemplate"`
	ClientRequestToken string        `json:"clientRequestToken"`
}

func (r *region) updateNodegroupVersion(request jsonRequest, in updateVersionInput) (*updateOutput, error) {
	return r.startUpdate(request, receiptFor(in.ClientRequestToken, in), func(n *nodegroup, _ *group) (*update, error) {
		image, err := r.nextImage(n.Spec, in)
		if err != nil {
			return nil, err
		}
		params := []updateParam{{"Version", image.Version}, {"ReleaseVersion", image.Release}}
		if t := image.Template; t != nil {
			params = append(params, updateParam{"LaunchTemplateName", t.Name}, updateParam{"LaunchTemplateVersion", t.Version})
		}
		return &update{Type: "VersionUpdate", Params: params, Roll: &roll{Image: image}}, nil
	})
}

func (r *region) nextImage(spec nodegroupSpec, in updateVersionInput) (nodeImage, error) {
	current, ref := spec.LaunchTemplate, in.LaunchTemplate
	if current == nil && ref != nil {
		return nodeImage{}, invalidParameter("A launch template cannot be added to a node group that was created without one.")
	}
	if current != nil && ref == nil {
		ref = &nodeTemplate{ID: current.ID, Version: current.Version}
	}
	image, err := r.imageFor(spec, ref, in.Version, in.ReleaseVersion)
	switch {
	case err != nil:
		return image, err
	case current != nil && image.Template.ID != current.ID:
		return image, invalidParameter("The launch template of a node group cannot be changed, only its version.")
	case minorVersion(image.Version) > minorVersion(spec.Version) && image.Version != clusterVersion:
		return image, invalidParameter("Nodegroup Kubernetes version should be equal to Cluster kubernetes version %s or Nodegroup kubernetes version %s.", clusterVersion, spec.Version)
	case spec.amazonLinux() && image.Version == spec.Version && releaseDate(image.Release) < releaseDate(spec.ReleaseVersion):
		return image, invalidParameter("Requested release version %s is older than the nodegroup's release %s.", image.Release, spec.ReleaseVersion)
	}
	return image, nil
}

// releaseDate returns the end of a release such as "1.34.0-20260101".
func releaseDate(release string) string {
	_, date, _ := strings.Cut(release, "-")
	return date
}

func (s nodegroupSpec) runs(image nodeImage) bool {
	return s.Version == image.Version && s.ReleaseVersion == image.Release &&
		valueOr(s.LaunchTemplate, nodeTemplate{}) == valueOr(image.Template, nodeTemplate{})
}

// stepRoll advances a roll. The roll adds surge capacity, replaces the outdated nodes in batches, and removes the surge
// together with the last batch.
func (t *turn) stepRoll(n *nodegroup, u *update) {
	g, roll := t.g, u.Roll
	if roll.Previous == nil {
		t.beginRoll(n, u)
		return
	}
	outdated := t.outdatedNodes()
	switch {
	case !g.steady(t.now):
		if !g.booting(t.now) && t.reached(roll.Moved.Add(t.patience())) {
			t.failRoll(n, u, "NodeCreationFailure", strings.TrimSpace("Couldn't proceed with upgrade process as new nodes are not joining node group "+n.Spec.NodegroupName+". "+g.Shortage.Message))
		}
		return
	case len(outdated) > roll.Surge:
		outdated = outdated[:min(len(outdated)-roll.Surge, n.Spec.UpdateConfig.unavailable(g.Desired-roll.Surge))]
		if !t.drained(n, u, outdated) {
			return
		}
	case !t.drained(n, u, outdated):
		return
	case len(outdated) > 0 || roll.Surge > 0:
		t.endSurge(roll)
	default:
		n.adopt(roll.Image)
		n.endUpdate(u, t.now, nil)
	}
	for _, i := range outdated {
		t.dismiss(i, sim.Updated, "instance "+i.ID+" was taken out of service in response to a node group update")
	}
	roll.Moved = t.now
	t.again()
}

func (t *turn) outdatedNodes() []*instance {
	offers, _ := t.offers(t.g.Launch) // Without a template, all are outdated.
	return where(t.g.active(), func(i *instance) bool { return !i.madeFrom(offers) })
}

func (t *turn) beginRoll(n *nodegroup, u *update) {
	g, roll := t.g, u.Roll
	roll.Previous, roll.Moved = new(g.Launch), t.now
	own := t.Templates[n.Template]
	if own == nil {
		t.failRoll(n, u, "NodeCreationFailure", "The launch template "+n.Template+" was not found.")
		return
	}
	if !n.Spec.runs(roll.Image) {
		own.addVersion(roll.Image.Data, t.now)
		g.Launch = n.Spec.launchConfig(own)
	}
	if pace := n.Spec.UpdateConfig; pace.UpdateStrategy != "MINIMAL" && len(t.outdatedNodes()) > 0 {
		roll.Surge = max(2*len(g.Zones), pace.unavailable(g.Desired))
		g.Max += roll.Surge
		g.setDesired(g.Desired + roll.Surge)
		roll.Surged = g.Desired
	}
	t.again()
}

// endSurge removes the surge from the group's maximum and desired capacity. If someone else changed the desired capacity
// during the roll, their value stays, within the bounds.
func (t *turn) endSurge(roll *roll) {
	g := t.g
	desired := g.Desired
	if desired == roll.Surged {
		desired -= roll.Surge
	}
	g.Max = max(g.Max-roll.Surge, g.Min)
	g.setDesired(min(max(desired, g.Min), g.Max))
	roll.Surge = 0
}

func (t *turn) failRoll(n *nodegroup, u *update, code, why string) {
	t.endSurge(u.Roll)
	t.g.Launch = *u.Roll.Previous
	n.endUpdate(u, t.now, &updateError{code, why})
	t.again()
}

// drained reports whether the batch's nodes have lost their pods. If they have not, it schedules another check, or fails
// the roll once sim.DrainPatience has passed.
func (t *turn) drained(n *nodegroup, u *update, batch []*instance) bool {
	if t.world.Vacated == nil || !slices.ContainsFunc(batch, func(i *instance) bool { return !t.world.Vacated(i.providerID()) }) {
		return true
	}
	u.Roll.Draining = convert(batch, func(i *instance) string { return i.ID })
	if t.reached(u.Roll.Moved.Add(sim.DrainPatience)) {
		t.failRoll(n, u, "PodEvictionFailure", "Reached max retries while trying to evict pods from nodes in node group "+n.Spec.NodegroupName)
	} else {
		t.g.wake(t.present.Add(t.world.BootTime))
	}
	return false
}
