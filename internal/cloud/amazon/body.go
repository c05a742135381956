package amazon

import (
	"context"
	"io"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// plainBodies hides the WriteTo method of request bodies, to avoid a race. The SDK closes a body once
// the reply's headers arrive, and WriteTo fails from then on. If net/http has not yet checked for the
// end of the body, it sees that failure and drops the connection while the reply is still being read.
func plainBodies(stack *middleware.Stack) error {
	hide := func(ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler) (_ middleware.BuildOutput, _ middleware.Metadata, err error) {
		if request, ok := in.Request.(*smithyhttp.Request); ok {
			if body, ok := request.GetStream().(io.ReadSeeker); ok {
				if in.Request, err = request.SetStream(struct{ io.ReadSeeker }{body}); err != nil {
					return middleware.BuildOutput{}, middleware.Metadata{}, err
				}
			}
		}
		return next.HandleBuild(ctx, in)
	}
	return stack.Build.Add(middleware.BuildMiddlewareFunc("PlainBodies", hide), middleware.After)
}
