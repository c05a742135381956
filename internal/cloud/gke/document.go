package gke

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
)

// gVisorKey is the label and taint that GKE adds to a sandboxed pool, and refuses as input.
const gVisorKey = "sandbox.gke.io/runtime"

// canonical returns a copy of a pool in the form that pools are compared in.
// Taints and network tags become maps, and the boot disk's type and size move from bootDisk to diskType and diskSizeGb.
func canonical(pool *doc.Node) *doc.Node {
	pool = pool.Clone()
	config := pool.Get("config")
	keyList(config, "tags", func(tag *doc.Node) (string, *doc.Node) { return tag.String(), tag })
	keyList(config, "taints", func(t *doc.Node) (string, *doc.Node) {
		key, effect := t.Get("key").String(), t.Get("effect").String()
		return taintID(key, effect), doc.Text(key + "=" + t.Get("value").String() + ":" + effect)
	})
	if scopes := config.Get("oauthScopes"); scopes != nil {
		slices.SortFunc(scopes.Items, func(a, b *doc.Node) int { return strings.Compare(a.Text, b.Text) })
	}
	if disk := config.Get("bootDisk"); disk != nil {
		config.Set(disk.Get("diskType"), "diskType")
		if size := disk.Get("sizeGb").String(); size != "" {
			config.Set(&doc.Node{Kind: doc.Literal, Text: size}, "diskSizeGb")
		}
		disk.Remove("diskType")
		disk.Remove("sizeGb")
	}
	return pool
}

func keyList(parent *doc.Node, name string, entry func(item *doc.Node) (key string, value *doc.Node)) {
	if list := parent.Get(name); list != nil && list.Kind == doc.List {
		keyed := doc.Obj(nil)
		for _, item := range list.Items {
			key, value := entry(item)
			keyed.Set(value, key)
		}
		parent.Set(keyed, name)
	}
}

func taintID(key, effect string) string { return key + ":" + effect }

// forAPI returns a copy of a canonical pool with its taints and network tags as lists again.
func forAPI(pool *doc.Node) *doc.Node {
	pool = pool.Clone()
	config := pool.Get("config")
	tags, taints := config.Get("tags").Names(), doc.Of()
	for _, id := range config.Get("taints").Names() {
		pair, effect, _ := strings.Cut(config.Get("taints", id).String(), ":")
		key, value, _ := strings.Cut(pair, "=")
		taints.Items = append(taints.Items, taintNode(key, value, effect))
	}
	config.Remove("tags")
	config.Remove("taints")
	pool.Set(doc.Set(tags), "config", "tags")
	if len(taints.Items) > 0 {
		pool.Set(taints, "config", "taints")
	}
	return pool
}

// livePool returns a pool in canonical form, without the values that GKE refuses in a request.
func livePool(document *doc.Node) *doc.Node {
	if document == nil {
		return doc.Obj(nil)
	}
	pool := canonical(document)
	pool.Get("config", "labels").Remove(gVisorKey)
	pool.Get("config", "taints").Remove(taintID(gVisorKey, taintEffects[fleet.NoSchedule]))
	pool.Get("management").Remove("upgradeOptions")
	if pool.Get("upgradeSettings", "strategy") == nil {
		pool.Set(doc.Text(strategySurge), "upgradeSettings", "strategy")
	}
	return pool
}

// settingsIn is livePool without the pool's name, zones, sizes and output-only fields.
func settingsIn(document *doc.Node) *doc.Node {
	pool := livePool(document)
	for _, name := range slices.Concat(outputOnly, slices.Collect(maps.Keys(notForRaw))) {
		path := strings.Split(name, ".")
		pool.Get(path[:len(path)-1]...).Remove(path[len(path)-1])
	}
	return pool
}

// revisionOf hashes the settings whose change replaces nodes. It leaves out the version, which GKE upgrades by itself.
func revisionOf(document *doc.Node) string {
	pool, sum := livePool(document), sha256.New()
	for _, f := range updatable {
		if f.effect == cloud.Rolls && f.path != "version" {
			sum.Write(f.in(pool).JSON())
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// addedScopes are those that GKE adds when the cluster sends logs and metrics.
var addedScopes = google.Scopes([]string{"logging.write", "monitoring", "monitoring.write"})

// same reports whether a live value satisfies the wanted one, given how GKE rewrites its input.
// A newer version satisfies an older one.
func same(path, live, wanted string) bool {
	switch {
	case path == "version":
		return slices.Compare(versionNumbers(live), versionNumbers(wanted)) >= 0
	case path == "config.imageType":
		return strings.EqualFold(live, wanted)
	case path == "config.oauthScopes":
		asked := strings.Split(wanted, ", ")
		return slices.Equal(asked, slices.DeleteFunc(strings.Split(live, ", "), func(scope string) bool {
			return slices.Contains(addedScopes, scope) && !slices.Contains(asked, scope)
		}))
	case strings.HasPrefix(path, "networkConfig."):
		// A bare name reads back as a link, and a netmask as a range.
		return google.SameLink(live, wanted) || strings.HasSuffix(live, "/"+strings.TrimPrefix(wanted, "/"))
	}
	return false
}

var digits = regexp.MustCompile(`[0-9]+`)

// versionNumbers returns the numbers in a version. An alias such as latest has none, so any version satisfies it.
func versionNumbers(version string) []int {
	var numbers []int
	for _, text := range digits.FindAllString(version, -1) {
		n, _ := strconv.Atoi(text) // too many digits give the largest number
		numbers = append(numbers, n)
	}
	return numbers
}
