package aws

import (
	"maps"
	"net/http"
	"strings"
)

type eksTags struct {
	Tags tags `json:"tags"`
}

// eksTagsOf returns the tags of a cluster or node group, to be changed in place.
func (r *region) eksTagsOf(arn string) (tags, error) {
	if name, ok := strings.CutPrefix(arn, r.arn("eks", "cluster/")); ok && validClusterName().MatchString(name) {
		c, err := r.cluster(name)
		if err != nil {
			return nil, err
		}
		return c.Tags, nil
	}
	for _, c := range r.Clusters {
		for _, n := range c.Nodegroups {
			if n.ARN == arn {
				return n.Spec.Tags, nil
			}
		}
	}
	return nil, &apiError{http.StatusNotFound, "NotFoundException", "No resource found for " + arn + "."}
}

// eksTagsFault says why the tags cannot be added, or "".
func eksTagsFault(existing, added tags) string {
	for _, key := range sortedKeys(added) {
		if fault := tagFault(key, added[key]); fault != "" {
			return fault
		}
	}
	if existing.overfullWith(added) {
		return "A resource may have at most 50 tags."
	}
	return ""
}

func (r *region) listEKSTags(request jsonRequest, _ none) (eksTags, error) {
	found, err := r.eksTagsOf(request.arn)
	return eksTags{found}, err
}

func (r *region) putEKSTags(request jsonRequest, in eksTags) (none, error) {
	target, err := r.eksTagsOf(request.arn)
	if err != nil {
		return none{}, err
	}
	if len(in.Tags) == 0 {
		return none{}, badRequest("BadRequestException", "At least one tag is required.")
	}
	if fault := eksTagsFault(target, in.Tags); fault != "" {
		return none{}, badRequest("BadRequestException", "%s", fault)
	}
	maps.Copy(target, in.Tags)
	return none{}, nil
}

func (r *region) deleteEKSTags(request jsonRequest, _ none) (none, error) {
	target, err := r.eksTagsOf(request.arn)
	if err != nil {
		return none{}, err
	}
	if len(request.query["tagKeys"]) == 0 {
		return none{}, badRequest("BadRequestException", "At least one tag key is required.")
	}
	for _, key := range request.query["tagKeys"] {
		delete(target, key)
	}
	return none{}, nil
}
