package cloud

import (
	"math"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud/doc"
)

func FuzzMark(f *testing.F) {
	f.Add("drover/v1 fleet=shop group=web slot=us-west1-b generation=2 name=shop-web-g2")
	f.Add("drover/v1 generation=1\tslot=0 later=key group=a fleet=b fleet=c")
	f.Add("drover/v1 fleet=a group=b slot=c generation=-1")
	f.Add("drover/v1 fleet=a group=b slot=c generation=9223372036854775807")
	f.Add("drover/v2 fleet=a group=b slot=c generation=1")
	f.Fuzz(func(t *testing.T, text string) {
		m := ParseMark(text)
		if m == (Mark{}) {
			return
		}
		// Generation 0 is an adopted unit's, and a successor's is one more.
		if !strings.HasPrefix(text, MarkVersion) || m.Fleet == "" || m.Group == "" || m.Slot == "" || m.Generation < 1 || m.Generation > math.MaxInt32 {
			t.Errorf("%q is taken for the mark %+v", text, m)
		}
		for _, same := range []string{m.String(), text + " later=key", text + " fleet=other"} {
			if again := ParseMark(same); again != m {
				t.Errorf("%q is %+v, but %q is %+v", text, m, same, again)
			}
		}
	})
}

func FuzzClaims(f *testing.F) {
	f.Add("labels.a\ndisks.boot\n\né", uint(7))
	f.Fuzz(func(t *testing.T, paths string, cut uint) {
		claims := doc.Claims{}
		for path := range strings.SplitSeq(paths, "\n") {
			claims.Add(path)
		}
		text := claims.String()
		stored := doc.ParseClaims(MarkField(MarkVersion+" claims="+text+" later=key", "claims"))
		for path := range strings.SplitSeq(paths, "\n") {
			if !stored.Has(path) || len(stored) != len(claims) {
				t.Fatalf("%q has lost %q, or gained something", text, path)
			}
		}
		// A cloud may cut a note short, which must not claim somebody else's setting.
		for claim := range doc.ParseClaims(text[:cut%uint(len(text))]) {
			if !claims[claim] {
				t.Errorf("a cut of %q invents %q", text, claim)
			}
		}
	})
}
