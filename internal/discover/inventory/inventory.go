// Package inventory lists a cloud's groups for discovery. It lists every group, because neither cloud can filter by the union
// of several selectors. It returns an error rather than a partial list.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/discover"
)

// List returns every group of the kind in the place.
func List(ctx context.Context, kind discover.Kind, place discover.Place, options cloud.Options) ([]discover.Group, error) {
	if kind == discover.MIG {
		return listMIGs(ctx, place, options)
	}
	return listASGs(ctx, place.Region, options)
}

// AmbientPlace returns the place that the cloud vendor's own tools would use. Parts that are not configured stay empty. With a
// sandbox, it reads only environment variables and no configuration file.
func AmbientPlace(ctx context.Context, kind discover.Kind, options cloud.Options) (discover.Place, error) {
	switch {
	case kind == discover.MIG:
		place := discover.Place{
			Project: cmp.Or(os.Getenv("CLOUDSDK_CORE_PROJECT"), os.Getenv("GOOGLE_CLOUD_PROJECT")),
			Region:  os.Getenv("CLOUDSDK_COMPUTE_REGION"),
		}
		return place.Or(discover.Place{Zone: os.Getenv("CLOUDSDK_COMPUTE_ZONE")}), nil
	case options.Endpoint != "":
		return discover.Place{Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))}, nil
	}
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return discover.Place{}, fmt.Errorf("looking for the AWS region: %w", err)
	}
	return discover.Place{Region: cfg.Region}, nil
}
