package gke

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
)

func FuzzLabelNotes(f *testing.F) {
	labelText := regexp.MustCompile(`^[-_a-z0-9]{1,63}$`)
	f.Add("a b c d e f g h i j k l m n o p q r", "2")
	f.Add("", "x")
	f.Fuzz(func(t *testing.T, paths, generation string) {
		claims, stored := doc.Claims{}, doc.Obj(doc.Fields{labelClaims + "0": doc.Text(generation), labelClaims + "1": doc.Text(generation)})
		for path := range strings.FieldsSeq(paths) {
			claims.Add(path)
		}
		writeClaims(stored, claims)
		mark := cloud.Mark{Fleet: "f", Group: "g", Slot: "s", Generation: 1 + len(paths)}
		labels := markLabels(mark)
		for _, key := range stored.Names() {
			labels[key] = stored.Get(key).String()
		}
		for key, value := range labels {
			if !isNote(key) || !labelText.MatchString(key) || !labelText.MatchString(value) {
				t.Errorf("%s=%s is no label of drover's", key, value)
			}
		}
		if !maps.Equal(readClaims(labels), claims) || markOf(labels) != mark {
			t.Errorf("%v is read as %v and %+v", labels, readClaims(labels), markOf(labels))
		}
		if edited := markOf(labels.With(labelGeneration, generation)); edited != (cloud.Mark{}) && edited.Generation < 1 {
			t.Errorf("the generation %q gives %+v", generation, edited)
		}
	})
}
