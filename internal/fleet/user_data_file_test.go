package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUserDataFileStaysInsideTheRepository(t *testing.T) {
	const token = "hunter2"
	outside := t.TempDir()
	at := func(name string) string { return filepath.Join(outside, name) }
	write := func(name, text string) error {
		return errors.Join(os.MkdirAll(filepath.Dir(at(name)), 0o700), os.WriteFile(at(name), []byte(text), 0o600))
	}
	if err := errors.Join(
		write("credentials", token), write("repo/.git/config", token), write("repo/scripts/boot", "boot"), write("repo/fleets/near", "boot"), write("plain/near", "boot"),
		os.Symlink("../../credentials", at("repo/fleets/out")), os.Symlink("../..", at("repo/fleets/up")), os.Symlink("../scripts/boot", at("repo/fleets/in")),
		os.Symlink("../.git/config", at("repo/fleets/git")),
	); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ folder, path, want string }{
		{"repo/fleets", "near", ""},
		{"repo/fleets", "../scripts/boot", ""},
		{"repo/fleets", "in", ""},
		{"repo/fleets", "../../credentials", "outside"},
		{"repo/fleets", "../../missing", "outside"},
		{"repo/fleets", at("credentials"), "outside"},
		{"repo/fleets", "out", "outside"},
		{"repo/fleets", "up/credentials", "outside"},
		{"repo/fleets", "git", "lies in .git"},
		{"repo/fleets", "../scripts", "not a regular file"},
		{"repo/fleets", token, "no such file"},
		{"plain", "near", ""},
		{"plain", "../credentials", "outside"},
	} {
		file := filepath.Join(c.folder, "drover.yaml")
		if err := write(file, web+"userDataFile: "+c.path); err != nil {
			t.Fatal(err)
		}
		fleets, report := Load([]string{at(file)}, nil)
		got := fmt.Sprint(report.Diagnostics())
		if report.Failed() != (c.want != "") || !strings.Contains(got, c.want) || strings.Contains(got, token) || c.want == "" && *fleets[0].Groups[0].UserData != "boot" {
			t.Errorf("%s in %s: want %q, got %s", c.path, c.folder, c.want, got)
		}
	}
	if fleets, report := Load([]string{at("plain/drover.yaml")}, nil, outside); report.Failed() || *fleets[0].Groups[0].UserData != token {
		t.Errorf("a wider root: %v", report.Diagnostics())
	}
}
