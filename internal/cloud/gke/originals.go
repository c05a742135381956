package gke

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// A pool's originals are noted on each of its MIGs, since a change to its resource labels would roll its nodes.

// pathSeparator is in no field's name or key.
const pathSeparator = " "

// policyPath is where the location policy is noted.
const policyPath = "locationPolicy"

// mostOriginal keeps a note to a few dozen ports. A longer value is not noted, and so stays overwritten.
const mostOriginal = 1024

func (r *record) ownMIGs() []*compute.InstanceGroupManager {
	migs := slicesx.Map(r.pool.InstanceGroupUrls, func(url string) *compute.InstanceGroupManager { return r.migs[migAt(url)] })
	return slices.DeleteFunc(migs, func(mig *compute.InstanceGroupManager) bool { return mig == nil })
}

// originalsText returns the longest note, in case a run was stopped between two MIGs.
func (r *record) originalsText() (text string) {
	for _, mig := range r.ownMIGs() {
		if noted := google.OriginalsNote.In(mig.NamedPorts); len(noted) > len(text) {
			text = noted
		}
	}
	return text
}

// restoreOriginals adds to wanted the originals of the settings that have left the file.
func restoreOriginals(wanted *doc.Node, originals *doc.Originals) {
	for _, joined := range originals.Under("") {
		path := strings.Split(joined, pathSeparator)
		if original, err := doc.Parse(doc.Original(originals, joined, json.RawMessage(nil))); err == nil && wanted.Get(path...) == nil && joined != policyPath {
			wanted.Set(original, path...)
		}
	}
}

// keepOriginals notes what the file's settings overwrite. before is the pool that they are laid over.
func (c comparison) keepOriginals(asked, before *doc.Node, path ...string) {
	if asked.Kind == doc.Object {
		for name, field := range asked.Fields {
			c.keepOriginals(field, before, append(slices.Clip(path), name)...)
		}
		return
	}
	dotted, joined := strings.Join(path, "."), strings.Join(path, pathSeparator)
	if dotted == "version" || !c.keepsOwn && returnsByItself(path) {
		return // GKE moves the version by itself, and never back
	}
	live := before.Get(path...)
	if live == nil && asked.True() {
		live = doc.Bool(false)
	}
	text := doc.Original(c.originals, joined, json.RawMessage(live.JSON()))
	original, _ := doc.Parse(text) // it has just been encoded, or has been read as JSON
	isSame := func(_, a, b string) bool { return same(dotted, a, b) }
	if ptr.Deref(original).Kind == doc.Null {
		original = nil
	}
	wrap := func(n *doc.Node) *doc.Node { return doc.Obj(doc.Fields{"value": n}) }
	if len(text) <= mostOriginal && len(doc.Overlay(wrap(original), wrap(asked), nil, doc.Rules{Same: isSame, OmitsZeros: true}).Differences) > 0 {
		doc.Keep(c.originals, joined, text)
	}
}

// returnsByItself reports whether a setting of a pool that drover made has a default, or is claimed, or is in every file.
func returnsByItself(path []string) bool {
	inConfig := len(path) > 1 && path[0] == "config" && slices.Contains([]string{"machineType", "labels", "taints", "tags", "resourceLabels"}, path[1])
	isSurge := path[0] == "upgradeSettings" && slices.Contains([]string{"maxSurge", "maxUnavailable"}, path[len(path)-1])
	return inConfig || isSurge || defaults().Get(path...) != nil && path[len(path)-1] != "enableSecureBoot"
}

func (p *Provider) writeOriginals(ctx context.Context, job cloud.Job) error {
	what, r := "note the originals on "+job.Have.String(), recordOf(job.Have)
	if len(r.ownMIGs()) == 0 {
		return noMIGYet(what, job.Have.Name)
	}
	text := google.OriginalsFor(job.Edit, p.compareExisting(job.Want, job.Have, job.Predecessors).originals)
	for _, mig := range r.ownMIGs() {
		if google.OriginalsNote.In(mig.NamedPorts) == text {
			continue
		}
		if err := p.migs.SetNamedPorts(ctx, what, migAt(mig.SelfLink), mig.NamedPorts, google.OriginalsNote.With(mig.NamedPorts, text)); err != nil {
			return err
		}
	}
	return nil
}
