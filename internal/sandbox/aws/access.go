package aws

import (
	"net/http"
	"slices"
)

// Every instance profile exists, and has one role with the same name. A cluster has an access entry for sampleRole, plus
// the entries that clients create.

const (
	iamVersion = "2010-05-08"
	sampleRole = "sample-nodes"
)

var iamActions = map[string]queryAction{"GetInstanceProfile": fromForm((*region).getInstanceProfile)}

type roleView struct{ RoleName, Arn string }

type profileOutput struct {
	InstanceProfile struct {
		InstanceProfileName string
		Roles               []roleView
	}
}

func (r *region) roleARN(name string) string { return "arn:aws:iam::" + r.account + ":role/" + name }

func (r *region) getInstanceProfile(in struct{ InstanceProfileName string }) (*profileOutput, error) {
	var out profileOutput
	out.InstanceProfile.InstanceProfileName, out.InstanceProfile.Roles = in.InstanceProfileName, []roleView{{in.InstanceProfileName, r.roleARN(in.InstanceProfileName)}}
	return &out, nil
}

type accessEntry struct {
	PrincipalARN string `json:"principalArn"`
	Type         string `json:"type"`
}

type accessEntryOutput struct {
	AccessEntry accessEntry `json:"accessEntry"`
}

func (r *region) createAccessEntry(request jsonRequest, in accessEntry) (*accessEntryOutput, error) {
	c, err := r.cluster(request.cluster)
	if err == nil {
		c.AccessEntries = append(c.AccessEntries, in)
	}
	return &accessEntryOutput{in}, err
}

func (r *region) describeAccessEntry(request jsonRequest, _ none) (*accessEntryOutput, error) {
	c, err := r.cluster(request.cluster)
	if err != nil {
		return nil, err
	}
	entries := append(slices.Clip(c.AccessEntries), accessEntry{r.roleARN(sampleRole), "EC2_LINUX"})
	if i := slices.IndexFunc(entries, func(e accessEntry) bool { return e.PrincipalARN == request.arn }); i >= 0 {
		return &accessEntryOutput{entries[i]}, nil
	}
	return nil, &apiError{http.StatusNotFound, "ResourceNotFoundException", "The specified principalArn could not be found."}
}
