package gke

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// A pool's originals are stored on each of its MIGs, because a change to the pool's resource labels would roll its nodes.

// pathSeparator joins the steps of a path. No field name or key contains it.
const pathSeparator = " "

// policyPath is the path under which the original location policy is stored.
const policyPath = "locationPolicy"

// mostOriginal is the length of the longest original that is stored, which keeps a note to a few dozen ports.
// A setting with a longer original is not restored when it leaves the file.
const mostOriginal = 1024

func (r *record) ownMIGs() []*compute.InstanceGroupManager {
	migs := slicesx.Map(r.pool.InstanceGroupUrls, func(url string) *compute.InstanceGroupManager { return r.migs[migAt(url)] })
	return slices.DeleteFunc(migs, func(mig *compute.InstanceGroupManager) bool { return mig == nil })
}

// originalsText returns the longest of the MIGs' notes. They may differ if a run stopped before it had written them all.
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

// keepOriginals records the original of each value that asked overwrites. before is the pool that asked is laid over.
func (c comparison) keepOriginals(asked, before *doc.Node, path ...string) {
	if asked.Kind == doc.Object {
		for name, field := range asked.Fields {
			c.keepOriginals(field, before, append(slices.Clip(path), name)...)
		}
		return
	}
	dotted, joined := strings.Join(path, "."), strings.Join(path, pathSeparator)
	if dotted == "version" || !c.keepsOwn && returnsByItself(path) {
		return // GKE never downgrades the version, and the other settings need no original
	}
	live := before.Get(path...)
	if live == nil && asked.True() {
		live = doc.Bool(false)
	}
	text := doc.Original(c.originals, joined, json.RawMessage(live.JSON()))
	original, _ := doc.Parse(text) // text is always valid JSON
	isSame := func(_, a, b string) bool { return same(dotted, a, b) }
	if ptr.Deref(original).Kind == doc.Null {
		original = nil
	}
	wrap := func(n *doc.Node) *doc.Node { return doc.Obj(doc.Fields{"value": n}) }
	if len(text) <= mostOriginal && len(doc.Overlay(wrap(original), wrap(asked), nil, doc.Rules{Same: isSame, OmitsZeros: true}).Differences) > 0 {
		doc.Keep(c.originals, joined, text)
	}
}

// returnsByItself reports whether a setting of a pool that drover made needs no stored original.
// That is so if the setting has a default, is claimed, or is in every file.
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
	return p.storeOriginals(ctx, job.Have, text)
}

// storeOriginals writes the text on each of the pool's MIGs that has another.
func (p *Provider) storeOriginals(ctx context.Context, have *cloud.Unit, text string) error {
	what := "note the originals on " + have.String()
	for _, mig := range recordOf(have).ownMIGs() {
		if google.OriginalsNote.In(mig.NamedPorts) == text {
			continue
		}
		if err := p.migs.SetNamedPorts(ctx, what, migAt(mig.SelfLink), mig.NamedPorts, google.OriginalsNote.With(mig.NamedPorts, text)); err != nil {
			return err
		}
		ctx = cloud.FreshUntil(ctx, time.Time{}) // the remaining writes are guarded by their fingerprints
	}
	return nil
}
