package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const sharedBase = `apiVersion: drover/v1
kind: Fleet
x-small: &small [e2-small]
gce: {project: dev, region: us-west1}
defaults: {zones: [us-west1-b], machineTypes: *small, size: 1, tags: {team: a, tier: b}, spot: true}
groups:
  - {name: web, userDataFile: boot.sh, tags: {own: c}, spot: true, gce: {metadata: {token: hunter2}}}
  - {name: jobs}
`

// loadTree loads the paths in a repository that holds the files, and a base in common/.
func loadTree(t *testing.T, files map[string]string, paths ...string) ([]*Fleet, string) {
	t.Helper()
	t.Chdir(t.TempDir())
	files["repo/.git/HEAD"], files["repo/common/boot.sh"], files["outside.yaml"] = "", "boot", sharedBase
	if files["repo/common/base.yaml"] == "" {
		files["repo/common/base.yaml"] = sharedBase
	}
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	fleets, report := Load(paths, nil)
	return fleets, fmt.Sprint(report.Diagnostics())
}

func TestAFleetIsLaidOverTheOneThatItExtends(t *testing.T) {
	fleets, problems := loadTree(t, map[string]string{"repo/prod.yaml": "\ufeff" + strings.ReplaceAll(`extends: common/base.yaml
name: prod
gce: {project: prod}
defaults: {sizePerZone: 3, tags: {tier: null}}
groups:
  - {name: extra, rollout: {after: [web, jobs]}}
  - {name: web, spot: null, tags: {more: d}}
  - {name: jobs, enabled: false}
`, "\n", "\r\n")}, "repo/prod.yaml")
	if problems != "[]" {
		t.Fatal(problems)
	}
	f := fleets[0]
	extra, web := f.Groups[0], f.Groups[1]
	if got := fmt.Sprintln(len(f.Groups), f.Scope(), web.Total(), web.Tags, web.IsSpot(), extra.IsSpot(), *web.UserData, extra.After[0].Name, len(extra.After)); got !=
		"2 prod/us-west1 3 more=d,own=c,team=a false true boot web 1\n" {
		t.Error(got)
	}
	merged, err := f.Merged()
	if text := string(merged); err != nil || strings.Contains(text, "hunter2") || strings.Contains(text, "x-small") || !strings.Contains(text, "machineTypes: [e2-small]") {
		t.Errorf("%v\n%s", err, text)
	}
}

func TestAFaultIsShownInTheFileThatGaveTheValue(t *testing.T) {
	const top = "extends: common/base.yaml\nname: prod\n"
	deep := map[string]string{"repo/prod.yaml": "name: prod\nextends: 0.yaml"}
	for i := range MaxExtends + 1 {
		deep[fmt.Sprintf("repo/%d.yaml", i)] = fmt.Sprintf("extends: %d.yaml", i+1)
	}
	for want, files := range map[string]map[string]string{
		"repo/common/base.yaml:5:":           {"repo/prod.yaml": top + "groups: [{name: web, size: 2}]", "repo/common/base.yaml": strings.Replace(sharedBase, "us-west1-b", "us-east1-b", 1)},
		"repo/common/base.yaml:8:":           {"repo/prod.yaml": top, "repo/common/base.yaml": strings.Replace(sharedBase, "{name: jobs}", "{name: jobs, sise: 1}", 1)},
		"repo/prod.yaml:3:":                  {"repo/prod.yaml": top + "groups: [{name: web, size: many}]"},
		`group "web" is repeated`:            {"repo/prod.yaml": top + "groups: [{name: web}, {name: web}]"},
		"goes round in a circle":             {"repo/prod.yaml": top, "repo/common/base.yaml": "extends: ../prod.yaml"},
		"outside the fleet file's":           {"repo/prod.yaml": "name: prod\nextends: ../outside.yaml"},
		"no such file":                       {"repo/prod.yaml": "name: prod\nextends: missing.yaml"},
		"holds 2 documents":                  {"repo/prod.yaml": top, "repo/common/base.yaml": sharedBase + "---\n" + sharedBase},
		"more than 8 files deep":             deep,
		"prod/jobs after prod/web after":     {"repo/prod.yaml": top + "groups: [{name: web, rollout: {after: [jobs]}}, {name: jobs, rollout: {after: [prod/web]}}]"},
		`has no group "job"; did you mean`:   {"repo/prod.yaml": top + "groups: [{name: web, rollout: {after: [job]}}]"},
		"a whole percentage from 0% to 100%": {"repo/prod.yaml": top + "groups: [{name: web, rollout: {maxSurge: 120%}}]"},
	} {
		t.Run(want, func(t *testing.T) {
			if _, problems := loadTree(t, files, "repo/prod.yaml"); !strings.Contains(problems, want) {
				t.Error(problems)
			}
		})
	}
}

func TestABaseWithoutANameIsNoFleetOfItsOwn(t *testing.T) {
	fleets, problems := loadTree(t, map[string]string{"repo/common/dev.yaml": "extends: base.yaml\nname: dev", "repo/common/prod.yaml": "extends: dev.yaml\nname: prod"}, "repo/common")
	if len(fleets) != 2 || problems != "[]" {
		t.Errorf("%d fleets: %s", len(fleets), problems)
	}
}

func TestAPercentageRoundsTowardsCapacity(t *testing.T) {
	for limits, want := range map[string]string{"maxSurge: 25%, maxUnavailable: 25%": "3 2", "maxSurge: 1%, maxUnavailable: 1%": "1 0", "maxSurge: 0%, maxUnavailable: 1%": "0 1"} {
		g := mustParse(t, web+"rollout: {"+limits+"}").Groups[0]
		if got := fmt.Sprint(g.MaxSurge(10), g.MaxUnavailable(10)); got != want {
			t.Errorf("%s of 10: got %s, want %s", limits, got, want)
		}
	}
}
