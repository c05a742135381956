package aws

import (
	"maps"
	"strings"
)

type ec2Tag struct {
	Key   string
	Value *string
}

type tagSpecification struct {
	ResourceType string
	Tags         []ec2Tag `query:"Tag"`
}

func (t tags) ec2View() []ec2Tag {
	return convert(sortedKeys(t), func(key string) ec2Tag { return ec2Tag{key, new(t[key])} })
}

func tagsFrom(list []ec2Tag) tags {
	found := tags{}
	for _, tag := range list {
		found[tag.Key] = valueOr(tag.Value, "")
	}
	return found
}

func tagsFor(resourceType string, specs []tagSpecification) tags {
	found := tags{}
	for _, spec := range specs {
		if spec.ResourceType == resourceType {
			maps.Copy(found, tagsFrom(spec.Tags))
		}
	}
	return found
}

func checkEC2Tags(existing, added tags) error {
	for _, key := range sortedKeys(added) {
		if fault := tagFault(key, added[key]); fault != "" {
			return invalidValue("%s", fault)
		}
	}
	if existing.overfullWith(added) {
		return badRequest("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")
	}
	return nil
}

type ec2TagsInput struct {
	ResourceIDs []string `query:"ResourceId"`
	Tags        []ec2Tag `query:"Tag"`
}

type ec2Done struct{ Return bool }

// ec2Tags returns the tags of each resource, to be changed in place.
func (r *region) ec2Tags(ids []string) ([]tags, error) {
	if len(ids) == 0 {
		return nil, badRequest("MissingParameter", "The request must contain the parameter resourceIdSet")
	}
	var found []tags
	for _, id := range ids {
		switch {
		case strings.HasPrefix(id, "lt-"):
			t, err := r.findTemplate(templateKey{LaunchTemplateID: id})
			if err != nil {
				return nil, err
			}
			found = append(found, t.Tags)
		case strings.HasPrefix(id, "i-"):
			instances, err := r.findInstances([]string{id})
			if err != nil {
				return nil, err
			}
			found = append(found, instances[0].Tags)
		default:
			return nil, badRequest("InvalidID", "The ID '%s' is not valid: the sandbox tags launch templates and instances.", id)
		}
	}
	return found, nil
}

func (r *region) createEC2Tags(in ec2TagsInput) (*ec2Done, error) {
	targets, err := r.ec2Tags(in.ResourceIDs)
	if err != nil {
		return nil, err
	}
	if len(in.Tags) == 0 {
		return nil, badRequest("MissingParameter", "The request must contain the parameter tagSet")
	}
	added := tagsFrom(in.Tags)
	for n, target := range targets {
		if err := checkEC2Tags(target, added); err != nil {
			return nil, err
		}
		machines, _ := r.findInstances(in.ResourceIDs[n : n+1]) // empty if the id is a template's
		if fault := metadataTagFault(sortedKeys(added)); fault != "" && len(machines) > 0 && machines[0].ExposesTags {
			return nil, invalidValue("%s", fault)
		}
	}
	for _, target := range targets {
		maps.Copy(target, added)
	}
	return &ec2Done{true}, nil
}

// deleteEC2Tags removes the named tags. If the request gives a value, the tag is removed only if it has that value. A
// request that names no tags removes all but the reserved aws: tags.
func (r *region) deleteEC2Tags(in ec2TagsInput) (*ec2Done, error) {
	targets, err := r.ec2Tags(in.ResourceIDs)
	if err != nil {
		return nil, err
	}
	for _, tag := range in.Tags {
		if fault := tagFault(tag.Key, ""); fault != "" {
			return nil, invalidValue("%s", fault)
		}
	}
	for _, target := range targets {
		if len(in.Tags) == 0 {
			maps.DeleteFunc(target, func(key, _ string) bool { return !strings.HasPrefix(key, reservedPrefix) })
		}
		for _, tag := range in.Tags {
			if tag.Value == nil || *tag.Value == target[tag.Key] {
				delete(target, tag.Key)
			}
		}
	}
	return &ec2Done{true}, nil
}
