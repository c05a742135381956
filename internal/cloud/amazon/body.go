package amazon

import (
	"context"
	"io"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// plainBodies hides the WriteTo method of request bodies. The SDK closes a body
// once the reply's headers are in, after which its WriteTo fails. If net/http has
// yet to check for the body's end, it then drops the connection under the reply.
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
