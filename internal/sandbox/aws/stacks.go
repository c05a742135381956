package aws

import (
	"slices"
	"strings"
)

// Every CloudFormation stack exists until a client deletes it. Deleting a stack leaves all its resources in place.

const stacksVersion = "2010-05-15"

var stackActions = map[string]queryAction{"DescribeStacks": fromForm((*region).describeStacks), "DeleteStack": fromForm((*region).deleteStack)}

type stackInput struct{ StackName string }

type stackView struct{ StackName, StackStatus string }

type stacksOutput struct{ Stacks []stackView }

// name returns the stack's name. StackName may hold either a name or a stack id.
func (in stackInput) name() string {
	if parts := strings.Split(in.StackName, "/"); len(parts) == 3 {
		return parts[1]
	}
	return in.StackName
}

func (r *region) describeStacks(in stackInput) (*stacksOutput, error) {
	switch {
	case !slices.Contains(r.DeletedStacks, in.name()):
		return &stacksOutput{[]stackView{{in.name(), "CREATE_COMPLETE"}}}, nil
	case in.name() != in.StackName:
		return &stacksOutput{[]stackView{{in.name(), "DELETE_COMPLETE"}}}, nil
	}
	return nil, validationError("Stack with id %s does not exist", in.StackName)
}

func (r *region) deleteStack(in stackInput) (none, error) {
	r.DeletedStacks = sortedSet(append(r.DeletedStacks, in.name()))
	return none{}, nil
}
