package cloud

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestAMemoKeepsOnlyWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var memo Memo[int]
		for minute := range 24 * 60 {
			now := func() (int, error) { return minute, nil }
			if asked, err := memo.Get("in use", now); asked != 0 || err != nil {
				t.Fatalf("asked again in minute %d: %v", asked, err)
			}
			if _, err := memo.Get(strconv.Itoa(minute), now); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
		}
		if kept := len(memo.answers.entries); kept > 125 {
			t.Errorf("%d answers are kept", kept)
		}
	})
}
