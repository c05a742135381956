package aws

import (
	"strconv"
	"strings"
)

const groupResourceType = "auto-scaling-group"

type groupTag struct {
	ResourceID, ResourceType, Key string
	Value                         *string
	PropagateAtLaunch             *bool
}

type groupTagsInput struct{ Tags []groupTag }

func checkTagBatch(batch []groupTag) error {
	if len(batch) > 25 {
		return validationError("The number of tags in one request is limited to 25")
	}
	return checkTagText(batch)
}

func checkTagText(batch []groupTag) error {
	for _, tag := range batch {
		if fault := tagFault(tag.Key, valueOr(tag.Value, "")); fault != "" {
			return validationError("%s", fault)
		}
	}
	return nil
}

func (g *group) checkTags(batch []groupTag) error {
	added := tags{}
	for _, tag := range batch {
		added[tag.Key] = ""
	}
	if g.Tags.overfullWith(added) {
		return badRequest("LimitExceeded", "An AutoScalingGroup may have at most %d tags.", maxTags)
	}
	return nil
}

func (g *group) putTags(batch []groupTag) {
	for _, tag := range batch {
		g.Tags[tag.Key], g.Propagated[tag.Key] = valueOr(tag.Value, ""), valueOr(tag.PropagateAtLaunch, true)
	}
}

// tagsByGroup validates a batch of tags, which may address several groups, and splits it by group.
func (r *region) tagsByGroup(batch []groupTag) (map[*group][]groupTag, error) {
	if len(batch) == 0 {
		return nil, validationError("At least one tag is required.")
	}
	if err := checkTagBatch(batch); err != nil {
		return nil, err
	}
	byGroup := map[*group][]groupTag{}
	for _, tag := range batch {
		if tag.ResourceType != groupResourceType {
			return nil, validationError("The resource type of tag '%s' must be %s.", tag.Key, groupResourceType)
		}
		if r.Groups[tag.ResourceID] == nil {
			return nil, validationError("AutoScalingGroup not found - %s", tag.ResourceID)
		}
		g, err := r.groupToChange(tag.ResourceID)
		if err != nil {
			return nil, err
		}
		byGroup[g] = append(byGroup[g], tag)
	}
	return byGroup, nil
}

func (r *region) putGroupTags(in groupTagsInput) (none, error) {
	byGroup, err := r.tagsByGroup(in.Tags)
	if err != nil {
		return none{}, err
	}
	for _, tag := range in.Tags {
		if tag.PropagateAtLaunch == nil {
			return none{}, validationError("Incomplete tags information for these tags: %s has no PropagateAtLaunch.", tag.Key)
		}
	}
	for g, batch := range byGroup {
		if err := g.checkTags(batch); err != nil {
			return none{}, err
		}
	}
	for g, batch := range byGroup {
		g.putTags(batch)
	}
	return none{}, nil
}

func (r *region) deleteGroupTags(in groupTagsInput) (none, error) {
	byGroup, err := r.tagsByGroup(in.Tags)
	for g, batch := range byGroup {
		for _, tag := range batch {
			// Given a value, AWS deletes the tag only if it has that value.
			if tag.Value == nil || *tag.Value == g.Tags[tag.Key] {
				delete(g.Tags, tag.Key)
				delete(g.Propagated, tag.Key)
			}
		}
	}
	return none{}, err
}

func (g *group) viewTags() []groupTag {
	return convert(sortedKeys(g.Tags), func(key string) groupTag {
		return groupTag{g.Name, groupResourceType, key, new(g.Tags[key]), new(g.Propagated[key])}
	})
}

type describeTagsInput struct {
	autoScalingPage
	Filters []autoScalingFilter
}

type groupTagsOutput struct {
	Tags      []groupTag
	NextToken string
}

var groupTagFields = filterFields[groupTag]{
	"auto-scaling-group":  func(t groupTag) string { return t.ResourceID },
	"key":                 func(t groupTag) string { return t.Key },
	"value":               func(t groupTag) string { return *t.Value },
	"propagate-at-launch": func(t groupTag) string { return strconv.FormatBool(*t.PropagateAtLaunch) },
}

func (r *region) describeGroupTags(in describeTagsInput) (*groupTagsOutput, error) {
	var found []groupTag
	for _, g := range r.Groups {
		found = append(found, g.viewTags()...)
	}
	for _, filter := range in.Filters {
		field := groupTagFields[filter.Name]
		if field == nil {
			return nil, validationError("Filter type %s is not correct. Allowed Filter types are: %s", filter.Name, strings.Join(sortedKeys(groupTagFields), ", "))
		}
		found = where(found, func(t groupTag) bool { return selected(filter.Values, field(t)) })
	}
	found, next, err := paginate(r, found, func(t groupTag) string { return t.ResourceID + " " + t.Key }, in.page(), pageSizes{1, 50, 100})
	return &groupTagsOutput{found, next}, err
}
