package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

const savedPlan = "change.plan"

func (w *world) save(fleet string, args ...string) *process {
	w.t.Helper()
	w.write(fleet)
	return w.run(0, append([]string{"plan", "--out", savedPlan}, args...)...)
}

func (w *world) wantRefusal(code int, cause string, args ...string) {
	w.t.Helper()
	w.tap.take()
	wantText(w.t, w.run(code, append([]string{"apply", savedPlan}, args...)...).stderr.String(), cause)
	w.wantNoWrites()
}

func inEachSubject(t *testing.T, test func(*testing.T, subject)) {
	t.Parallel()
	for _, s := range subjects {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

func TestASavedPlanOutlivesAnAutoscalersMovesAndKeepsTheLossRule(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		w := newWorld(t, quick)
		w.save(s.fleet(group("web", 1, 5)))
		w.run(0, "apply", savedPlan)
		w.save(s.fleet(group("web", 1, 6, s.rolls...)), "--no-drain")
		w.grow("web", 3)
		wantText(t, w.run(0, "apply", savedPlan).stdout.String(), "6 replaced")
		w.wantEmptyPlan()
		w.tap.take()
		w.run(0, "apply", savedPlan)
		w.wantNoWrites()

		smaller := s.fleet(group("web", 1, 2, s.rolls...))
		w.save(smaller, "--no-drain")
		w.wantRefusal(3, "would lose 2 machines")
		w.save(smaller, "--no-drain", "--allow-loss")
		w.grow("web", 4)
		w.wantRefusal(3, "the saved plan showed 2")
		w.run(0, "apply", savedPlan, "--max-loss", "4")
		w.wantMachines("web", 4, nil)
	})
}

func TestASavedPlanFinishesAfterAKillAtAnyWrite(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		other := s
		if other.extra = strings.Replace(s.extra, "per-zone", "regional", 1); other.extra == s.extra {
			other.extra = strings.Replace(s.extra, "regional", "per-zone", 1)
		}
		for name, next := range map[string]string{
			"a roll and a new group": s.fleet(group("web", 1, 5, "disk: {sizeGB: 50}"), group("jobs", 0, 1)), "a handover": other.fleet(group("web", 1, 4)),
		} {
			w := newWorld(t, quick)
			w.apply(s.fleet(group("web", 1, 4)))
			w.save(next, "--no-drain")
			// Each run gets one write further than the last.
			for runs := 0; ; runs++ {
				p, started := w.command("apply", savedPlan, "--lock=false"), make(chan struct{})
				var writes atomic.Int32
				w.tap.setHook(func(r request, pass func()) {
					if r.write && int(writes.Add(1)) == 1+runs/30 {
						<-started
						_ = p.Process.Kill() // if it is too late, the exit code tells
					}
					pass()
				})
				must(t, p.Start())
				if close(started); p.finish() == 0 {
					break
				} else if p.ProcessState.ExitCode() != -1 {
					t.Fatalf("%s, after %d kills: %v", name, runs, p)
				}
			}
			w.wantEmptyPlan()
		}
	})
}

func TestASavedPlanIsRefusedOnceAUnitThatItTouchesHasChanged(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		w, reviewed := newWorld(t, quick), s.fleet(group("web", 1, 4, "disk: {sizeGB: 50}"), group("jobs", 1, 2))
		w.apply(s.fleet(group("web", 1, 4), group("jobs", 1, 2)))
		w.save(reviewed, "--no-drain")

		w.apply(s.fleet(group("web", 1, 4, "disk: {sizeGB: 60}"), group("jobs", 1, 2)), "--no-drain")
		w.wantRefusal(1, "files of fleet shop have changed")
		w.write(reviewed)
		w.wantRefusal(1, "group web has changed since the plan was saved")

		// Another group's change is none of its business.
		w.save(reviewed, "--no-drain")
		w.apply(s.fleet(group("web", 1, 4, "disk: {sizeGB: 60}"), group("jobs", 1, 2, "disk: {sizeGB: 70}")), "--no-drain")
		jobs := w.machines("jobs")
		w.write(reviewed)
		wantText(t, w.run(0, "apply", savedPlan).stdout.String(), "group jobs has changes", "2 replaced")
		w.wantMachines("jobs", 2, jobs)
	})
}

func TestASavedPlanSeesASettingThatDroverDoesNotModel(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*world){
		"aws": func(w *world) {
			w.callAWS("UpdateAutoScalingGroup", "AutoScalingGroupName=shop-web-us-east-1a DefaultCooldown=77")
		},
		"gce": func(w *world) {
			w.callAPI(http.MethodPatch, "/compute/v1/projects/demo-project/zones/us-west1-b/instanceGroupManagers/shop-web-us-west1-b", `{"listManagedInstancesResults": "PAGINATED"}`)
		},
	} {
		w, s := newWorld(t, quick), subjectNamed(name)
		w.apply(s.fleet(group("web", 1, 4)))
		w.save(s.fleet(group("web", 1, 4, "disk: {sizeGB: 50}")), "--no-drain")
		edit(w)
		w.wantRefusal(1, "is not what it was")
	}
}

func TestASavedPlanShipsTheImageThatWasReviewedAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fields  string
		publish func(w *world, number string)
	}{
		"gce": {"userData: " + secret, func(w *world, number string) {
			w.callAPI(http.MethodPost, "/compute/v1/projects/debian-cloud/global/images", `{"family": "debian-12", "name": "image-`+number+`"}`)
		}},
		"aws": {"image: 'ssm:/images/web', userData: " + secret, func(w *world, number string) {
			in := &ssm.PutParameterInput{Name: new("/images/web"), Value: new("ami-" + number), Overwrite: new(true)}
			_, err := ssm.NewFromConfig(w.awsConfig("us-east-1")).PutParameter(t.Context(), in)
			must(t, err)
		}},
	} {
		w, s := newWorld(t, quick), subjectNamed(name)
		w.apply(s.fleet(group("web", 1, 2, strings.Replace(c.fields, secret, "first", 1))))
		c.publish(w, "0000000b")
		planned := w.save(s.fleet(group("web", 1, 2, c.fields)), "--upgrade-images", "--no-drain")
		c.publish(w, "0000000c")
		if strings.Contains(readFile(t, filepath.Join(w.dir, savedPlan)), secret) {
			t.Errorf("%s: the saved plan holds a secret", name)
		}
		if shown := w.run(0, "show", savedPlan).stdout.String(); shown != planned.stdout.String() {
			t.Errorf("show prints\n%s\nand plan\n%s", shown, &planned.stdout)
		}
		w.run(0, "apply", savedPlan)
		wantText(t, w.run(0, "plan", "--detailed-exitcode").stdout.String(), "0000000c is", "than the pinned", "0000000b;")
	}
}

func TestAFileThatIsNoWholeSavedPlanIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	w, file := newWorld(t, quick), subjectNamed("gce").fleet(group("web", 1, 2))
	w.save(file)
	path := filepath.Join(w.dir, savedPlan)
	whole := readFile(t, path)
	for _, c := range []struct{ text, cause string }{
		{whole[:len(whole)/2], "is truncated"},
		{"", "is truncated"},
		{strings.Replace(whole, "e2-small", "e2-micro", 1), "has been edited"},
		{whole + whole, "has been edited"},
		{strings.Replace(whole, `"formatVersion": 1`, `"formatVersion": 2`, 1), "newer than this drover's"},
		{file, "is not a saved plan"},
		{w.run(0, "plan", "-o", "json").stdout.String(), "is not a saved plan"},
	} {
		must(t, os.WriteFile(path, []byte(c.text), 0o600))
		w.wantRefusal(1, c.cause)
		wantText(t, w.run(1, "show", savedPlan).stderr.String(), c.cause)
	}

	must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(whole, "\n", "\r\n")), 0o600))
	w.wantRefusal(1, "would change the saved plan", "--prune")
	w.write(strings.Replace(file, "name: shop", "name: other", 1))
	w.wantRefusal(1, "the plan is for another fleet")
	w.write(strings.ReplaceAll(file, "\n", "\r\n"))
	w.run(0, "apply", savedPlan)
	w.wantMachines("web", 2, nil)
}

// testdata/saved-plan-1 holds a plan of format 1, its files, and the sandbox that it was made on. Nothing rewrites them.
func TestAPlanOfFormatOneIsShownAndApplied(t *testing.T) {
	t.Parallel()
	const frozen = "testdata/saved-plan-1"
	options := quick
	options.StateDir = t.TempDir()
	must(t, os.WriteFile(filepath.Join(options.StateDir, "sandbox.json"), unpacked(t, frozen+"/sandbox.json.gz"), 0o600))
	w := newWorld(t, options)
	must(t, os.CopyFS(w.dir, os.DirFS(frozen)))
	var shown planResult
	must(t, json.Unmarshal(w.run(0, "show", savedPlan, "-o", "json").stdout.Bytes(), &shown))
	if len(shown.Steps) == 0 {
		t.Error("it shows no step")
	}
	wantText(t, w.run(0, "show", savedPlan, "-o", "markdown").stdout.String(), "| web |")
	wantText(t, w.run(0, "apply", savedPlan).stdout.String(), "Done. Machines: 0 kept, 0 added, 8 replaced, 0 lost.")
	w.wantEmptyPlan("-f", "fleets.yaml")
}

func TestASavedPlanThatMakesAGroupDoesNotUndoANewerApply(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		w, reviewed := newWorld(t, quick), s.fleet(group("web", 2, 2))
		w.save(reviewed, "--max-loss", "9", "--no-drain")
		w.apply(s.fleet(group("web", 4, 4)))
		w.write(reviewed)
		w.wantRefusal(1, "group web has changed since the plan was saved")
	})
}

func TestASavedPlanPrunesOnlyWhileTheOtherGroupsAreAsItFoundThem(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		w, reviewed := newWorld(t, quick), s.fleet(group("web", 1, 1))
		w.apply(s.fleet(group("web", 1, 1), group("jobs", 1, 1)))
		w.save(reviewed, "--prune", "--allow-loss", "--no-drain")
		w.apply(s.fleet(group("jobs", 1, 1)), "--prune", "--allow-loss", "--no-drain")
		w.write(reviewed)
		w.wantRefusal(1, "group web has changed since the plan was saved")
	})
}

func TestAPlanIsSavedOverNothingButAnother(t *testing.T) {
	t.Parallel()
	w, file := newWorld(t, quick), subjectNamed("gce").fleet(group("web", 1, 2))
	w.save(file)
	w.save(file)
	wantText(t, w.run(1, "plan", "--out", "drover.yaml").stderr.String(), "is not a saved plan")
	w.run(0, "validate")
}
