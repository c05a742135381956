package version

import (
	"strings"
	"testing"
)

func TestFromModule(t *testing.T) {
	unreleased := strings.TrimSpace(next) + "-dev"
	for module, want := range map[string]string{
		"":                                   unreleased,
		"(devel)":                            unreleased,
		"v0.0.0-20260102030405-0123456789ab": unreleased + ".g0123456789ab",
		"v0.0.0-20260102030405-0123456789ab+dirty": unreleased + ".g0123456789ab+dirty",
		"v1.2.3":                               "v1.2.3",
		"v1.2.4-0.20260102030405-0123456789ab": "v1.2.4-0.20260102030405-0123456789ab",
	} {
		if got := fromModule(module); got != want {
			t.Errorf("fromModule(%q) = %q, want %q", module, got, want)
		}
	}
}
