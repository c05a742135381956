package amazon

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
	"github.com/drover-project/drover/internal/ptr"
)

// TemplateSpec is what a unit asks of its launch template.
type TemplateSpec struct {
	Unit *layout.Unit
	// Descent is zero for a unit that neither exists nor has a predecessor.
	Descent
	// Extra holds the fields that only the unit's platform sets.
	Extra doc.Fields
	// RootDevice names the boot disk where the platform picks the image.
	RootDevice string
	// SecurityGroups are for a new unit whose file names none.
	SecurityGroups []string
	// Retyped means that the unit's machine types change. The template may stay the same, since a mixed instances policy can hold them.
	Retyped bool
	// Copy means that Base belongs to a predecessor. The new unit gets its own template, which starts as a copy of Base.
	Copy bool
	// Inherits is as in Lineage.
	Inherits bool
	// Existing is the unit's name, or "" if the unit does not exist yet.
	Existing string
	// Others holds the versions of the unit's other predecessors, by unit name.
	Others map[string]*Version
	// BaseRoot is the predecessor's RootDevice.
	BaseRoot string
}

// Empty reports whether the file asks nothing of the template.
func (s TemplateSpec) Empty() bool {
	g := s.Unit.Group
	return len(wantedData(s.Unit, g.Image).Fields)+len(doc.Obj(s.Extra).Fields)+len(RawPatch(g, nil).Names()) == 0
}

// TemplatePlan is what should become of a unit's launch template.
type TemplatePlan struct {
	// Changes are the differences between the base and what the file asks for. If there are none, the unit keeps its version.
	Changes  []cloud.Change
	Warnings []string
	// Target is the version that the unit should run.
	// Its Version is "" until that version exists, and its ID is "" until the template exists.
	Target TemplateRef
	// Origin is the version that the unit was adopted with, or zero. A key that leaves the file gets its value from there.
	Origin TemplateRef

	// known lists existing versions that Place may reuse.
	// isOrigin means that known[0] is the version that the unit was adopted with, and that it has everything that the file asks for.
	known        []TemplateRef
	isOrigin     bool
	changesImage bool
	mark         cloud.Mark
	data         *doc.Node
	note         note
}

// Compare applies the file's settings to the unit's base version, and returns the plan for its template. It makes no request.
func (t *Templates) Compare(spec TemplateSpec) (TemplatePlan, error) {
	spec.Descent = t.seenBy(spec.Unit.Group.Name, spec.Descent)
	g, base, origin := spec.Unit.Group, spec.Base, spec.origin
	if base == nil && spec.Existing != "" && spec.Unit.Adopted && g.UserData == nil && g.Bootstrap() == "" {
		return TemplatePlan{}, fmt.Errorf(`%s: the launch template of %s has been deleted, and may have had settings that the file lacks; `+
			`point the group at another, or spell out its settings with userData, or userData: "" for none`, g.Source, spec.Existing)
	}
	baseRoot := cmp.Or(spec.RootDevice, t.rootOf(base))
	if spec.Copy {
		if baseRoot = cmp.Or(spec.BaseRoot, t.rootOf(base)); spec.RootDevice != "" {
			base = base.withoutImage()
		}
	}
	if spec.RootDevice != "" {
		origin = origin.withoutImage()
	}
	pinned, err := t.pinImage(g, base, origin)
	if err != nil {
		return TemplatePlan{}, err
	}
	facts, newImage := t.imageFacts(pinned.image), pinned.image != base.image()
	if pinned.image == "" && spec.RootDevice == "" && base == nil {
		return TemplatePlan{}, fmt.Errorf("%s: it needs an image: an AMI id or an SSM alias", g.Source)
	} else if newImage && !facts.exists {
		return TemplatePlan{}, fmt.Errorf("%s: there is no image %s in %s", g.Source.At("image"), pinned.image, g.Fleet.Region())
	}
	os := cmp.Or(facts.os, osimage.Of(g))
	root := cmp.Or(dataDeviceOf(spec.Unit, os), facts.rootDevice, spec.RootDevice, baseRoot)

	wanted := wantedData(spec.Unit, pinned.image)
	maps.Copy(wanted.Fields, doc.Obj(spec.Extra).Fields)
	wanted = doc.Patch(wanted, canonical(RawPatch(g, nil), root))
	if root == "" && wanted.Get(disks, rootDisk) != nil {
		return TemplatePlan{}, fmt.Errorf("%s: image %s has gone, so nothing tells which disk it boots from; give the group another image", g.Source.At("disk"), pinned.image)
	}
	before, by := ptr.Deref(base).note, digest(g.Name, shortDigest)
	var claimed doc.Claims
	if base != nil && t.isOwn(base, g.Name) {
		claimed = before.claims // claims of another group, which had the unit before, are not this group's to remove
	}
	originData := origin.document(cmp.Or(t.rootOf(spec.origin), baseRoot))
	derive := func(wanted *doc.Node) doc.Result {
		return doc.Derive(base.document(baseRoot), wanted, originData, claimed, spelling)
	}
	result := derive(spec.withNewDefaults(wanted))
	if base != nil && !spec.Copy && len(result.Differences) > 0 && len(derive(wanted).Differences) == 0 {
		result = derive(wanted)
	} else {
		wanted = spec.withNewDefaults(wanted)
	}
	plan := TemplatePlan{
		Changes: changesOf(result.Differences, base == nil), Target: ptr.Deref(spec.Live).Ref, Origin: ptr.Deref(spec.origin).Ref, mark: cloud.MarkOf(spec.Unit), data: result.Merged, changesImage: newImage,
		note: note{root: root, alias: pinned.alias, by: by, from: spec.from, previous: pinned.previous, claims: result.Claims},
	}
	if movesDisk := base != nil && root == os.DataDevice && baseRoot != root; movesDisk && (plan.Moves() || spec.Copy) {
		plan.Changes = append(plan.Changes, cloud.Change{Field: "disk", From: baseRoot, To: root})
	} else if movesDisk {
		plan.note.root = baseRoot
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("disk is set on %s, and %s keeps containers on %s; the next change that replaces the machines moves it", baseRoot, os.Name, root))
	}
	if spec.lostOwn {
		plan.Warnings = append(plan.Warnings, cloud.OwnTemplateGone(cmp.Or(spec.Existing, "its predecessor"), "launch template "+spec.Live.Ref.String()))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Others)) {
		other := spec.Others[name].document(baseRoot)
		if unlike := doc.Unlike(other, spec.Base.document(baseRoot), plan.data, spelling); len(unlike) > 0 {
			plan.Warnings = append(plan.Warnings, cloud.UnlikePredecessor(name, changesOf(unlike, false)))
		}
	}
	if (spec.from != "" || spec.Unit.Adopted) && origin == nil {
		if err := plan.checkWithdrawn(spec, doc.Withdrawn(base.document(baseRoot), wanted, claimed, spelling)); err != nil {
			return plan, err
		}
	}
	if spec.IsHandEdited() && !spec.Copy {
		plan.undoHandEdit(spec, spec.Live.document(plan.note.root))
	}
	// Only the adopted unit itself may return to its original version.
	// A successor may not, because the owner of that template may delete it together with the predecessor.
	isAdoptedUnit := spec.Unit.Adopted && !spec.Inherits && !spec.Copy
	if isAdoptedUnit && origin != nil && len(doc.Overlay(originData, wanted, nil, spelling).Differences) == 0 {
		plan.known, plan.isOrigin = []TemplateRef{origin.Ref}, true
	}
	if spec.Copy {
		// EC2 refuses an empty template, so it gets one harmless setting.
		if len(plan.data.Fields) == 0 {
			plan.data.Set(doc.Bool(true), disks, rootDisk, "Ebs", "DeleteOnTermination")
		}
		plan.Changes, plan.Target = changesOf(doc.Overlay(nil, plan.data, nil, doc.Rules{}).Differences, len(plan.data.Fields) > 1), TemplateRef{}
	} else if !newImage && len(claimed) > 0 && pinned.alias != "" && !base.pinnedTo(aliasOf(g.Image)) {
		// The file names a new alias that resolves to the same image. A new version must record that alias.
		// Otherwise the alias's next image would look like a change in the file, and would not wait for --upgrade-images.
		plan.Changes = append(plan.Changes, cloud.Change{Field: "image", From: pinned.image, To: g.Image})
	}
	if pinned.warning != "" {
		plan.Warnings = append(plan.Warnings, pinned.warning)
	}
	if base == nil && t.lacksUserData(g) {
		plan.Warnings = append(plan.Warnings, "a new unit gets no user data, although the adopted ones have some; give userData, which `drover import --include-secrets` prints")
	}
	if len(plan.Changes) == 0 && !spec.Retyped {
		return plan, nil
	}
	if len(plan.note.String()) > maxDescription {
		plan.Warnings = append(plan.Warnings, "raw sets more fields than a template version has room to record; to remove one later, set it to null")
	}
	return plan, facts.check(spec.Unit, pinned.image, root)
}

// checkWithdrawn handles the fields that have left the file when the version with their original values is gone.
// It warns that each is removed. For user data it fails instead, because a machine without it would boot and do nothing.
func (p *TemplatePlan) checkWithdrawn(spec TemplateSpec, fields []string) error {
	for _, field := range fields {
		if field == "UserData" {
			return fmt.Errorf(`%s: %s; give it, or write userData: "" for none`, spec.Unit.Group.Source, cloud.OriginGone(spec.describeOrigin(), "userData"))
		}
		p.Warnings = append(p.Warnings, cloud.OriginGone(spec.describeOrigin(), cmp.Or(fieldNames[field], field))+"; it is removed")
	}
	return nil
}

// undoHandEdit restates the changes so that they start from the version that someone else put the unit on. live is that version's data.
func (p *TemplatePlan) undoHandEdit(spec TemplateSpec, live *doc.Node) {
	undone := changesOf(doc.Diff(live, p.data, spelling), false)
	if spec.Base != nil {
		p.known = []TemplateRef{spec.Base.Ref}
		undone = append(undone, slices.DeleteFunc(p.Changes, func(c cloud.Change) bool {
			return slices.ContainsFunc(undone, func(other cloud.Change) bool { return other.Field == c.Field })
		})...)
	}
	p.Changes = append(undone, cloud.Change{Field: "writtenBy", From: "someone else", To: "drover"})
	p.Warnings = append(p.Warnings, cloud.HandEdited(spec.Existing, "launch template "+spec.Live.Ref.String()))
}

// ReturnsToOrigin reports whether the unit goes back to the version that it was adopted with.
func (p TemplatePlan) ReturnsToOrigin() bool { return p.Moves() && p.isOrigin }

// Place sets the Target of a plan that has changes, and reuses an existing version if one has the wanted data.
// It prefers a version that machines still run, so that going back to it leaves them current.
// Its last choice is the newest version of the named template, which another run may have made. If none fits, the plan is Pending.
func (t *Templates) Place(plan *TemplatePlan, name string, running ...TemplateRef) error {
	if len(plan.Changes) == 0 {
		return nil
	}
	if plan.isOrigin {
		plan.Target = plan.known[0]
		return nil
	}
	found, exists := t.find(Latest(name))
	if exists && !t.owns(found) {
		return fmt.Errorf("launch template %s exists and this fleet did not make it; delete it, or rename the group", name)
	}
	plan.Target = TemplateRef{ID: found.id, Name: name}
	for _, ref := range slices.Concat(running, plan.known, []TemplateRef{Latest(name)}) {
		if v := t.cached(t.Resolve(ref)); v != nil && t.isOwn(v, plan.mark.Group) && plan.isMetBy(v) {
			plan.Target = v.Ref
			break
		}
	}
	return nil
}

func (p TemplatePlan) isMetBy(v *Version) bool {
	return v.note.alias == p.note.alias && v.note.from == p.note.from && len(doc.Diff(v.document(p.note.root), p.data, spelling)) == 0
}

// Moves reports whether the unit is to go to another version.
func (p TemplatePlan) Moves() bool { return len(p.Changes) > 0 }

// ChangesImage reports whether the machines are to boot another image.
func (p TemplatePlan) ChangesImage() bool { return p.changesImage }

// FollowsAlias reports whether EC2 is to look the image up at each launch.
func (p TemplatePlan) FollowsAlias() bool { return aliasOf(p.data.Get("ImageId").String()) != "" }

// Pending reports whether the version has yet to be made.
func (p TemplatePlan) Pending() bool { return p.Moves() && p.Target.Version == "" }

// Edits returns the edit that makes the version, if it is pending.
func (p TemplatePlan) Edits(effect cloud.Effect) []cloud.Edit {
	if !p.Pending() {
		return nil
	}
	edit := cloud.Edit{Action: cloud.Update, Resource: p.Target.Resource(), Changes: p.Changes, Effect: effect}
	if p.Target.ID == "" {
		edit.Action = cloud.Create
	}
	return []cloud.Edit{edit}
}

// Move describes a unit's move to the target version.
// If that version exists already, no edit of the template lists its changes, so Move lists them too.
func (p TemplatePlan) Move(from TemplateRef) []cloud.Change {
	move := []cloud.Change{{Field: "template", From: from.String(), To: p.Target.String()}}
	switch {
	case !p.Moves():
		return nil
	case !p.Pending():
		return slices.Concat(move, p.Changes)
	case p.Target.ID == "":
		move[0].To = p.Target.Name + " version 1"
	default:
		move[0].To = p.Target.Name + " (new version)"
	}
	return move
}

// Ready returns a conflict if the version cannot be referred to yet.
func (p TemplatePlan) Ready() error {
	if !p.Pending() {
		return nil
	}
	return &cloud.Error{Kind: cloud.Conflict, Call: "use " + p.Target.Resource().String(), Cause: errors.New("its new version is not listed yet")}
}
