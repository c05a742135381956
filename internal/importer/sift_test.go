package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSift(t *testing.T) {
	for _, c := range []struct {
		settings string
		limit    int
		want     string
	}{
		{"a b c", 9, "[a b c] []"},
		{"a bad b", 9, "[a b] [{[bad] bad}]"},
		{"left a right", 9, "[left a] [{[right] clash}]"},
		{"iops bad a type", 9, "[a type iops] [{[bad] bad}]"},
		{"bad a bad b", 1, "[a] [{[bad] bad} {[bad b] bad}]"},
	} {
		var taken []string
		refused := Sift(strings.Fields(c.settings), c.limit, func(batch []string) error {
			all := slices.Concat(taken, batch)
			has := func(setting string) bool { return slices.Contains(all, setting) }
			switch {
			case has("bad"):
				return errors.New("bad")
			case has("left") && has("right"):
				return errors.New("clash")
			case has("iops") && !has("type"):
				return errors.New("needs type")
			}
			taken = all
			return nil
		})
		if got := fmt.Sprint(taken, refused); got != c.want {
			t.Errorf("%s gives %s", c.settings, got)
		}
	}
}
