package amazon

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// pin is the image that a template is to boot.
type pin struct {
	image string
	// alias is the digest of the parameter that it came from, if any.
	alias   string
	warning string
}

// pinImage keeps the image that the unit or else its group has pinned, unless
// the file has moved to another alias or an upgrade was asked for.
func (t *Templates) pinImage(g *fleet.Group, base *Version) (pin, error) {
	alias := aliasOf(g.Image)
	if alias == "" {
		return pin{image: cmp.Or(g.Image, base.image())}, nil
	}
	newest := t.Parameter(alias)
	t.mu.Lock()
	kept := pin{image: t.images.pinned[g.Name], alias: digest(alias, shortDigest)}
	t.mu.Unlock()
	if base.pinnedTo(alias) {
		kept.image = base.image()
	}
	switch {
	case aliasOf(kept.image) != "":
		// An adopted template that has EC2 follow the alias is left to do so.
	case !strings.HasPrefix(newest, "ami-"):
		if kept.image == "" {
			return pin{}, fmt.Errorf("%s: there is no SSM parameter %s that holds an image id", g.Source.At("image"), alias)
		}
		kept.warning = fmt.Sprintf("SSM parameter %s no longer holds an image id; the pinned %s stays", alias, kept.image)
	case kept.image == "" || t.upgrade:
		kept.image = newest
	case kept.image != newest:
		kept.warning = NewerImage(newest, kept.image)
	}
	return kept, nil
}

// pinnedTo reports whether the version's image stands for the alias. Nothing
// says where someone else's image came from, so it is taken to.
func (v *Version) pinnedTo(alias string) bool {
	switch {
	case alias == "" || v.image() == "":
		return false
	case aliasOf(v.image()) != "":
		return aliasOf(v.image()) == alias
	}
	return v.note == nil || v.note.alias == digest(alias, shortDigest)
}

// NewerImage words the warning about a pin that has fallen behind.
func NewerImage(newest, pinned string) string {
	return fmt.Sprintf("image %s is newer than the pinned %s; --upgrade-images moves to it", newest, pinned)
}
