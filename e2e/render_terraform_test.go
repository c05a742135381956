package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each fleet in testdata/terraform has its module beside it, followed by the
// renderer's own warnings as comments. UPDATE_SCRIPTS=1 rewrites them.
func TestRenderedModules(t *testing.T) {
	t.Parallel()
	for _, platform := range []string{"gce", "gke"} {
		w := offlineWorld(t)
		w.write(terraformFleet(t, platform))
		p := w.run(0, "render", "terraform")
		got := p.stdout.String() + "\n"
		for line := range strings.Lines(strings.TrimPrefix(p.stderr.String(), w.run(0, "validate").stderr.String())) {
			got += "# " + line
		}
		golden := filepath.Join("testdata", "terraform", platform+".tf")
		if os.Getenv("UPDATE_SCRIPTS") != "" {
			must(t, os.WriteFile(golden, []byte(got), 0o600))
		}
		if got != readFile(t, golden) {
			t.Errorf("%s is not what is rendered; rewrite it with UPDATE_SCRIPTS=1 and read the difference", golden)
		}
	}
}

func terraformFleet(t *testing.T, platform string) string {
	return readFile(t, filepath.Join("testdata", "terraform", platform+".yaml"))
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}
