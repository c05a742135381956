package google

import (
	"context"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/api/googleapi"

	"github.com/drover-project/drover/internal/cloud"
)

// numbers is a scope whose resources are the even numbers below 100. Each request takes a second.
type numbers struct {
	batches     Batches[int]
	listErr     error
	gets, lists atomic.Int32
}

func (*numbers) matching(pattern string) map[string]*int {
	time.Sleep(time.Second)
	found, matches := map[string]*int{}, regexp.MustCompile("^"+pattern+"$")
	for n := 0; n < 100; n += 2 {
		if matches.MatchString(strconv.Itoa(n)) {
			found[strconv.Itoa(n)] = &n
		}
	}
	return found
}

func (s *numbers) list(_ context.Context, filter string) (map[string]*int, error) {
	s.lists.Add(1)
	return s.matching(strings.Trim(strings.TrimPrefix(filter, "name eq "), `"`)), s.listErr
}

// readAll reads every number below 100 at once, and checks each answer.
func (s *numbers) readAll(t *testing.T) {
	var reads sync.WaitGroup
	for n := range 100 {
		reads.Go(func() {
			name := strconv.Itoa(n)
			alone := func() (*int, error) { s.gets.Add(1); return s.matching(name)[name], nil }
			got, err := s.batches.Get(t.Context(), cloud.CloudPace, "zones/a", name, alone, s.list)
			if exists := n%2 == 0; err != nil || exists != (got != nil) || exists && *got != n {
				t.Errorf("the read of %d gives %v and %v", n, got, err)
			}
		})
	}
	reads.Wait()
}

func TestConcurrentReadsShareLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s numbers
		s.readAll(t)
		if gets, lists := s.gets.Load(), s.lists.Load(); gets != fewReads || lists > 100/namesPerFilter+1 {
			t.Errorf("100 reads took %d single requests and %d lists", gets, lists)
		}
	})
}

func TestACallerThatMayNotListReadsOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := numbers{listErr: &googleapi.Error{Code: http.StatusForbidden}}
		s.readAll(t)
		refused := s.lists.Load()
		if s.readAll(t); s.lists.Load() != refused || s.gets.Load() != 200 {
			t.Errorf("after %d refused lists there were %d in all, and %d single requests", refused, s.lists.Load(), s.gets.Load())
		}
	})
}
