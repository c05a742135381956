package amazon

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// surgeTag starts the keys of the tags that hold a SurgeNote.
const surgeTag = OwnPrefix + "surge"

// shortIDLength is enough of an instance id to tell the members of one group apart.
const shortIDLength = 8

// SurgeNote tells how much of a group's desired capacity and max a roll has added.
// It is kept in the group's tags, so that one read gives the note and the sizes it
// explains. It is written before they change, and holds whether or not they then do.
type SurgeNote struct {
	// Size is the desired capacity without the roll's extra machines.
	Size int
	// Max is the group's own max, and RaisedMax the highest that the roll may have put in its place.
	Max, RaisedMax int
	// Added counts those among Old whose raise follows this note. The same request
	// moves the max to MaxAfter, so the max tells whether it has happened.
	// The note is then written again with no Added, since someone may edit the max.
	Added, MaxAfter int
	// Old has the ShortID of each machine for which an extra one was ordered.
	Old []string
	// Ending has those that drover is about to terminate with a decrement. Each takes
	// an extra machine with it. One that goes in another way is replaced by AWS, and takes none.
	Ending []string
	// By differs for each try at those terminations. AWS may decrement twice for one machine,
	// so of two runs that write the note at once, only the one that reads its own back goes on.
	By string
}

// ShortID returns the end of an instance id.
func ShortID(id string) string { return id[max(len(id)-shortIDLength, 0):] }

// String returns "" for a nil note.
func (n *SurgeNote) String() string {
	if n == nil {
		return ""
	}
	return fmt.Sprintf("size=%d/max=%d/raised=%d/added=%d/after=%d/by=%s/old=%s/ending=%s", n.Size, n.Max, n.RaisedMax, n.Added, n.MaxAfter, n.By,
		strings.Join(slicesx.SortedSet(n.Old), "+"), strings.Join(slicesx.SortedSet(n.Ending), "+"))
}

func surgeKey(part int) string {
	if part == 0 {
		return surgeTag
	}
	return surgeTag + "-" + strconv.Itoa(part+1)
}

func (g *Group) surgeTags() fleet.Labels {
	all, parts := g.TagValues(), fleet.Labels{}
	for {
		key := surgeKey(len(parts))
		value, found := all[key]
		if !found {
			return parts
		}
		parts[key] = value
	}
}

// SurgeNote returns nil if the group has none that can be read.
func (g *Group) SurgeNote() *SurgeNote {
	var text strings.Builder
	parts := g.surgeTags()
	for part := range len(parts) {
		text.WriteString(parts[surgeKey(part)])
	}
	var n SurgeNote
	sizes, machines, _ := strings.Cut(text.String(), "/old=")
	sizes, n.By, _ = strings.Cut(sizes, "/by=")
	if _, err := fmt.Sscanf(sizes, "size=%d/max=%d/raised=%d/added=%d/after=%d", &n.Size, &n.Max, &n.RaisedMax, &n.Added, &n.MaxAfter); err != nil {
		return nil
	}
	old, ending, _ := strings.Cut(machines, "/ending=")
	isPlus := func(r rune) bool { return r == '+' }
	n.Old, n.Ending = strings.FieldsFunc(old, isPlus), strings.FieldsFunc(ending, isPlus)
	return &n
}

// PutSurgeNote replaces the group's note in one request.
func (a *API) PutSurgeNote(ctx context.Context, g *Group, n *SurgeNote) error {
	tags := g.surgeTags()
	for key := range tags {
		tags[key] = "" // the last note may have had more parts
	}
	for part, text := range slices.Collect(slices.Chunk([]byte(n.String()), maxTagValue)) {
		tags[surgeKey(part)] = string(text)
	}
	return Conflicting(Do(ctx, "tag asg/"+g.Name(), a.AutoScaling.CreateOrUpdateTags, &autoscaling.CreateOrUpdateTagsInput{Tags: g.TagList(tags)}))
}

// DeleteSurgeNote names the values that were read, so that AWS keeps a note which a racing run has written since.
func (a *API) DeleteSurgeNote(ctx context.Context, g *Group) error {
	return Conflicting(Do(ctx, "untag asg/"+g.Name(), a.AutoScaling.DeleteTags, &autoscaling.DeleteTagsInput{Tags: g.TagList(g.surgeTags())}))
}
