//go:build integration

package e2e

import (
	"slices"
	"testing"
)

// TestDocsWithOutsidePrograms follows the pages that have a "needs" mark, with OpenTofu as terraform.
func TestDocsWithOutsidePrograms(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		if !slices.ContainsFunc(page.blocks, func(b codeBlock) bool { return b.mark == "needs" }) {
			continue
		}
		t.Run(page.name(), func(t *testing.T) {
			t.Parallel()
			w := newTofuWorld(t)
			w.env = append(w.env, w.tofuEnv...)
			r := newReader(w.world)
			r.install("terraform", w.program)
			r.install("curl", "curl")
			r.install("openssl", "openssl")
			r.prepare(page)
			switch page.name() {
			case "check":
				w.module(readFile(t, "testdata/docs/main.tf"))
				w.tofuApply()
				w.run(0, "sandbox", "scale", "web", "11")
			case "terraform":
				w.module(readFile(t, "testdata/docs/main.tf"))
			}
			r.followPage(t, page)
		})
	}
}
