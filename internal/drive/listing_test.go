package drive

import (
	"testing"
	"time"
)

func TestOnlyALongListLivesLongerForBeingSlow(t *testing.T) {
	for length, want := range map[int]time.Duration{3: 2 * time.Second, 50: 10 * time.Second, 1000: 30 * time.Second} {
		l := listing{last: &list{length: length}, fastest: 3 * time.Second}
		if got := l.life(2 * time.Second); got != want {
			t.Errorf("a list of %d units lives for %s, want %s", length, got, want)
		}
	}
}
