package version

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// standInGo writes how it was called where the binary would go: a real target takes minutes.
const standInGo = `#!/bin/sh
test "$GOOS/$GOARCH" != "${BROKEN:-}" || exit 1
for arg; do
	if test "${previous:-}" = -o; then out=$arg; fi
	previous=$arg
done
printf '%s\n' "cgo=$CGO_ENABLED $GOOS/$GOARCH" "$@" >"$out"
`

// dist runs scripts/dist, and returns its folder and what it printed.
func dist(t *testing.T, env ...string) (dir, printed string, err error) {
	t.Helper()
	tools, dir := t.TempDir(), filepath.Join(t.TempDir(), "with space")
	if err := os.WriteFile(filepath.Join(tools, "go"), []byte(standInGo), 0o700); err != nil {
		t.Fatal(err)
	}
	script := exec.Command("../../scripts/dist")
	script.Env = append(env, "DIST="+dir, "PATH="+tools+":"+os.Getenv("PATH"))
	out, err := script.CombinedOutput()
	return dir, string(out), err
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).Output()
	if err != nil {
		t.Fatalf("%s %v: %v", program, args, err)
	}
	return string(out)
}

func TestDistPacksStampsAndSumsEveryTarget(t *testing.T) {
	dir, printed, err := dist(t, "VERSION=v9.8.7")
	if err != nil {
		t.Fatal(err, printed)
	}
	var sums, call string
	for _, target := range []string{"darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64"} {
		name := "drover_v9.8.7_" + strings.ReplaceAll(target, "/", "_")
		archive := filepath.Join(dir, name+".tar.gz")
		sums += fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(output(t, "cat", archive))), name)
		listing := output(t, "tar", "-tzf", archive)
		for _, file := range []string{"LICENSE", "README.md", "docs/reference/output.md", "examples/routers.yaml"} {
			if !strings.Contains(listing, name+"/"+file+"\n") {
				t.Errorf("%s lacks %s", name, file)
			}
		}
		if call = output(t, "tar", "-xzOf", archive, name+"/drover"); !strings.HasPrefix(call, "cgo=0 "+target+"\nbuild\n-trimpath\n") {
			t.Errorf("%s was built with:\n%s", name, call)
		}
	}
	if got := output(t, "cat", filepath.Join(dir, "checksums.txt")); got != sums {
		t.Errorf("checksums.txt is\n%swant\n%s", got, sums)
	}

	// The linker ignores a stamp for a variable that does not exist.
	_, flags, _ := strings.Cut(call, "-ldflags\n")
	flags, _, _ = strings.Cut(flags, "\n")
	if got := output(t, "go", "run", "-ldflags", flags, "./testdata/print"); got != "v9.8.7" {
		t.Errorf("linked with %q, the version is %q", flags, got)
	}
}

func TestDistNarrowsTargetsAndFindsAVersion(t *testing.T) {
	dir, printed, err := dist(t, "TARGETS=darwin/arm64")
	archives, _ := filepath.Glob(filepath.Join(dir, "drover_v[0-9]*.tar.gz"))
	if err != nil || len(archives) != 1 || !strings.HasSuffix(archives[0], "_darwin_arm64.tar.gz") {
		t.Fatalf("got %v, %v\n%s", archives, err, printed)
	}
}

func TestDistLeavesNothingWhenItFails(t *testing.T) {
	for setting, want := range map[string]string{
		"TARGETS=linux/amd64 plan9/386": "no target plan9/386",
		"VERSION=release/1":             "VERSION may hold only",
		"BROKEN=darwin/amd64":           "darwin_amd64",
	} {
		dir, printed, err := dist(t, setting)
		if _, missing := os.Stat(dir); err == nil || missing == nil || !strings.Contains(printed, want) {
			t.Errorf("%s: want a failure with %q and no folder, got %v\n%s", setting, want, err, printed)
		}
	}
}
