package amazon

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/drover-project/drover/internal/slicesx"
)

// aliasOf returns the SSM parameter that an image names, or "".
func aliasOf(image string) string {
	if strings.HasPrefix(image, "/") {
		return image
	}
	if name, ok := strings.CutPrefix(strings.TrimPrefix(image, "resolve:"), "ssm:"); ok {
		return name
	}
	return ""
}

// LookUpParameters reads the SSM parameters that have not been read yet.
func (t *Templates) LookUpParameters(ctx context.Context, names []string) error {
	t.mu.Lock()
	names = slices.DeleteFunc(slicesx.SortedSet(names), func(name string) bool {
		_, known := t.images.parameters[name]
		return known || name == ""
	})
	t.mu.Unlock()
	return Each(ctx, slices.Collect(slices.Chunk(names, parametersPerCall)), func(ctx context.Context, batch []string) error {
		out, err := Get(ctx, t.api.Pace, "read SSM parameters", t.api.ssm.GetParameters, &ssm.GetParametersInput{Names: batch})
		if err != nil {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, name := range batch {
			t.images.parameters[name] = ""
		}
		for _, p := range out.Parameters {
			name, value := aws.ToString(p.Name)+aws.ToString(p.Selector), aws.ToString(p.Value)
			// Kept values go into saved plans, and a file may name any parameter. So only AMI ids and AWS's public parameters are kept.
			if strings.HasPrefix(value, "ami-") || strings.HasPrefix(name, "/aws/service/") {
				value = t.resolved.Keep(name, value)
			}
			t.images.parameters[name] = value
		}
		return nil
	})
}

// Parameter returns the value of a parameter that has been looked up, or "".
func (t *Templates) Parameter(name string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.images.parameters[name]
}
