package amazon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// surgeTag starts the keys of the tags that hold a SurgeNote.
const surgeTag = OwnPrefix + "surge"

// shortIDLength is enough of an instance id to tell the members of one group apart.
const shortIDLength = 8

// SurgeNote records how much of a group's desired capacity and max a roll has added.
// It is kept in the group's tags, so that one read returns both the note and the sizes that it explains.
// drover writes the note before it changes the sizes, so the note must be valid whether or not that change then happens.
type SurgeNote struct {
	// Size is the desired capacity without the roll's extra machines.
	Size int
	// Max is the group's own max. RaisedMax is the highest max that the roll may have set in its place.
	Max, RaisedMax int
	// Added is the number of extra machines that the update after this note adds.
	// That update also sets the max to MaxAfter, so the live max shows whether the update has happened.
	// Someone may edit the max later, so drover then writes the note again with both fields at 0.
	// A negative Added announces an update that calls extra machines off. That update has happened if the max is no longer RaisedMax.
	Added, MaxAfter int
	// Old has the ShortID of each machine for which an extra one was ordered.
	Old []string
	// Ending holds the ShortID of each machine that drover is about to terminate with a decrement. Once such a machine has gone,
	// the surge is smaller by one. A machine that goes in any other way is replaced by AWS, and leaves the surge as it is.
	Ending []string
	// By identifies one attempt at those terminations. AWS may decrement twice if two runs terminate the same machine.
	// So if two runs write the note at once, only the run that reads its own By back goes on.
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

func (g *Group) surgeTags() fleet.Labels {
	all, parts := g.TagValues(), fleet.Labels{}
	for {
		key := chunkKey(surgeTag, len(parts))
		value, found := all[key]
		if !found {
			return parts
		}
		parts[key] = value
	}
}

// SurgeNote returns the group's note, or nil if it has none or the note does not parse.
func (g *Group) SurgeNote() *SurgeNote {
	var text strings.Builder
	parts := g.surgeTags()
	for part := range len(parts) {
		text.WriteString(parts[chunkKey(surgeTag, part)])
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
		tags[key] = "" // blank the parts that a longer, earlier note used
	}
	for part, text := range slices.Collect(slices.Chunk([]byte(n.String()), maxTagValue)) {
		tags[chunkKey(surgeTag, part)] = string(text)
	}
	return Conflicting(Do(ctx, "tag asg/"+g.Name(), a.AutoScaling.CreateOrUpdateTags, &autoscaling.CreateOrUpdateTagsInput{Tags: g.TagList(tags)}))
}

// DeleteSurgeNote deletes the note's tags only if they still have the values that were read.
// A note that a racing run has written since then stays.
func (a *API) DeleteSurgeNote(ctx context.Context, g *Group) error {
	return Conflicting(Do(ctx, "untag asg/"+g.Name(), a.AutoScaling.DeleteTags, &autoscaling.DeleteTagsInput{Tags: g.TagList(g.surgeTags())}))
}
