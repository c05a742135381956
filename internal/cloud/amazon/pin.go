package amazon

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// pin is the image that a template is to boot.
type pin struct {
	image string
	// alias is the digest of the SSM parameter that the image came from, if any.
	alias string
	// previous is the image that the last upgrade replaced, if any.
	previous string
	warning  string
}

// pinImage picks a unit's image. For an alias it keeps the image that the unit, or else another unit of its group, has pinned.
// The image changes only if the file names another alias, or with --upgrade-images or --previous-images.
func (t *Templates) pinImage(g *fleet.Group, base, origin *Version) (pin, error) {
	alias := aliasOf(g.Image)
	if alias == "" {
		return pin{image: cmp.Or(g.Image, cmp.Or(origin, base).image())}, nil
	}
	t.mu.Lock()
	holder := t.images.pinned[g.Name]
	t.mu.Unlock()
	if base.pinnedTo(alias) {
		holder = base
	} else if aliasOf(origin.image()) == alias {
		holder = origin
	}
	kept, newest := pin{image: holder.image(), alias: digest(alias, shortDigest), previous: holder.previousImage()}, t.Parameter(alias)
	switch {
	case aliasOf(kept.image) != "":
		// The adopted template names the alias itself, so EC2 resolves it at each launch. That stays as it is.
	case t.move == cloud.PreviousImages && kept.previous != "":
		kept.image, kept.previous = kept.previous, ""
	case t.move == cloud.PreviousImages && kept.image != "":
		kept.warning = cloud.NoPreviousImage(kept.image)
	case !strings.HasPrefix(newest, "ami-"):
		if kept.image == "" {
			return pin{}, fmt.Errorf("%s: there is no SSM parameter %s that holds an image id", g.Source.At("image"), alias)
		}
		kept.warning = fmt.Sprintf("SSM parameter %s no longer holds an image id; the pinned %s stays", alias, kept.image)
	case kept.image == newest:
	case kept.image == "" || t.move == cloud.UpgradeImages:
		kept.image, kept.previous = newest, kept.image
	case newest == kept.previous || t.imageFacts(newest).created < t.imageFacts(kept.image).created:
		kept.warning = cloud.OtherImage(newest, "older", kept.image)
	default:
		kept.warning = cloud.OtherImage(newest, "newer", kept.image)
	}
	return kept, nil
}

func (v *Version) previousImage() string { return ptr.Deref(ptr.Deref(v).note).previous }

// pinnedTo reports whether the version's image was resolved from the alias.
// A version that drover did not write has no record of that, so its image is assumed to come from the alias.
func (v *Version) pinnedTo(alias string) bool {
	switch {
	case alias == "" || v.image() == "":
		return false
	case aliasOf(v.image()) != "":
		return aliasOf(v.image()) == alias
	}
	return v.note == nil || v.note.alias == digest(alias, shortDigest)
}
