package cloud

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

// pagedList is a list of the pages "", "b" and "c". A reply holds only the hint.
type pagedList struct {
	hints  map[string]string
	decode func(token string) error

	mu    sync.Mutex
	asked []string
}

func (l *pagedList) fetch(ctx context.Context, token string) (page, next string, _ error) {
	send := PeekAtPages(func(*http.Request) (*http.Response, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.asked = append(l.asked, token)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(l.hints[token]))}, nil
	}, func(reply []byte) string { return string(reply) })
	reply, err := send(new(http.Request).WithContext(ctx))
	if err != nil {
		return "", "", err
	}
	defer reply.Body.Close() //nolint:errcheck // it is in memory
	if body, _ := io.ReadAll(reply.Body); string(body) != l.hints[token] {
		return "", "", errors.New("the client did not get the whole reply")
	}
	return "page " + token, map[string]string{"": "b", "b": "c"}[token], l.decode(token)
}

var (
	trueHints = map[string]string{"": "b", "b": "c"}
	allPages  = []string{"page ", "page b", "page c"}
)

func TestPagesAreRequestedWhileEarlierOnesAreDecoded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lastRead := make(chan struct{})
		list := &pagedList{hints: trueHints, decode: func(token string) error {
			if token == "c" {
				close(lastRead)
			}
			<-lastRead
			return nil
		}}
		if pages, err := Pages(t.Context(), list.fetch); err != nil || !slices.Equal(pages, allPages) {
			t.Errorf("got %q, %v", pages, err)
		}
		if want := []string{"", "b", "c"}; !slices.Equal(list.asked, want) {
			t.Errorf("asked for %q, want %q", list.asked, want)
		}
	})
}

func TestHintsDoNotChangeThePages(t *testing.T) {
	for name, hints := range map[string]map[string]string{"none": nil, "wrong": {"": "c", "b": "x"}, "after the last page": {"c": "x"}} {
		list := &pagedList{hints: hints, decode: func(token string) error {
			if token == "x" {
				return errors.New("there is no such page")
			}
			return nil
		}}
		if pages, err := Pages(t.Context(), list.fetch); err != nil || !slices.Equal(pages, allPages) {
			t.Errorf("%s: got %q, %v", name, pages, err)
		}
	}
}

func TestAnyFailedPageFailsTheList(t *testing.T) {
	failure := errors.New("the page is damaged")
	for _, damaged := range []string{"", "b", "c"} {
		list := &pagedList{hints: trueHints, decode: func(token string) error { return map[string]error{damaged: failure}[token] }}
		if pages, err := Pages(t.Context(), list.fetch); !errors.Is(err, failure) || pages != nil {
			t.Errorf("page %q: got %q, %v", damaged, pages, err)
		}
	}
}
