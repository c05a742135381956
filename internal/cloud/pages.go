package cloud

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"slices"

	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/debug"
)

// Pages reads every page of a list, and returns the pages in order. fetch returns the page that a token names, and the next
// page's token or "". The first page's token is "".
//
// Decoding a full page takes a good part of a round trip. So if the client uses PeekAtPages, Pages asks for the next page
// while the client still decodes the last. fetch may therefore run for several pages at once.
func Pages[T any](ctx context.Context, fetch func(ctx context.Context, token string) (page T, next string, err error)) ([]T, error) {
	return pagesFrom(ctx, "", fetch)
}

type nextPageKey struct{}

// PeekAtPages wraps the function that sends a client's requests. If a request is made for Pages, it reads the whole reply and
// passes what nextToken finds there to Pages. That token is only a hint: a wrong one costs requests, but changes no result.
func PeekAtPages(send debug.Sender, nextToken func(reply []byte) string) debug.Sender {
	return func(r *http.Request) (*http.Response, error) {
		reply, err := send(r)
		hint, isPage := r.Context().Value(nextPageKey{}).(func(string))
		if err != nil || !isPage || reply.StatusCode != http.StatusOK {
			return reply, err
		}
		body, err := io.ReadAll(reply.Body)
		if err = errors.Join(err, reply.Body.Close()); err != nil {
			return nil, err
		}
		hint(nextToken(body))
		reply.Body = io.NopCloser(bytes.NewReader(body))
		return reply, nil
	}
}

func pagesFrom[T any](ctx context.Context, token string, fetch func(context.Context, string) (T, string, error)) ([]T, error) {
	var (
		ahead   crash.WaitGroup
		hinted  string
		rest    []T
		restErr error
	)
	aheadCtx, stopAhead := context.WithCancel(ctx)
	defer ahead.Wait()
	defer stopAhead()
	hint := func(next string) {
		if next != "" && hinted == "" {
			hinted = next
			ahead.Go(func() { rest, restErr = pagesFrom(aheadCtx, next, fetch) })
			// If every core is decoding, the new goroutine would otherwise wait out this one's time slice before it sends.
			runtime.Gosched()
		}
	}
	page, next, err := fetch(context.WithValue(ctx, nextPageKey{}, hint), token)
	switch {
	case err != nil:
		return nil, err
	case next == "":
		return []T{page}, nil
	case next == hinted:
		ahead.Wait()
	default:
		// There was no hint, or it came from a try that failed afterwards.
		stopAhead()
		ahead.Wait()
		rest, restErr = pagesFrom(ctx, next, fetch)
	}
	if restErr != nil {
		return nil, restErr
	}
	return slices.Insert(rest, 0, page), nil
}
