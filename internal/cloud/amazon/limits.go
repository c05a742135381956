package amazon

import (
	"context"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"

	"github.com/drover-project/drover/internal/cloud/limits"
)

// keptBy returns middleware that makes each request wait for its rate limit, before the request is signed.
func keptBy(limiter *limits.Limiter) func(*middleware.Stack) error {
	wait := func(ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler) (middleware.BuildOutput, middleware.Metadata, error) {
		action, await := middleware.GetOperationName(ctx), limiter.Wait
		if action == "TerminateInstances" {
			await = limiter.WaitBriefly // this is the only rate-limited action that removes machines
		}
		if err := await(ctx, limits.AWS(middleware.GetServiceID(ctx), awsmiddleware.GetRegion(ctx), action)); err != nil {
			return middleware.BuildOutput{}, middleware.Metadata{}, err
		}
		return next.HandleBuild(ctx, in)
	}
	return func(stack *middleware.Stack) error {
		return stack.Build.Add(middleware.BuildMiddlewareFunc("RateLimits", wait), middleware.After)
	}
}
