//go:build integration

package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/testkit/plancase"
)

var recordPlans = os.Getenv("UPDATE_PLANS") != ""

// TestTofuCheck makes the plan of one of check's cases afresh. With UPDATE_PLANS
// set it makes them all, and records them for the tests that need only Go.
func TestTofuCheck(t *testing.T) {
	for _, s := range plancase.Load(t, planCases) {
		if !recordPlans && s.Name != "gke" {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			w := newTofuWorld(t)
			w.files(s.Before)
			w.tofuApply("-parallelism=50")
			plans := s.Plans
			for _, step := range s.Steps {
				switch step[0] {
				case "scale":
					total, err := strconv.Atoi(step[2])
					must(t, errors.Join(err, w.cloud.Scale(context.Background(), step[1], total)))
				case "tofu":
					w.tofu(0, step[1:]...)
				case "fail":
					w.files(s.After)
					w.inject(sandbox.Fault{Kind: "denied", Call: step[1]})
					w.tofu(1, "apply", "-auto-approve")
				case "plan":
					w.files(s.After)
					w.wantFindings(w.tofuPlan(step[1:]...), plans[0])
					plans = plans[1:]
				default:
					t.Fatalf("unknown step %q", step)
				}
			}
		})
	}
}

// files writes a root module with its local modules.
func (w *tofuWorld) files(files map[string]string) {
	for name, content := range files {
		must(w.t, os.MkdirAll(filepath.Join(w.dir, filepath.Dir(name)), 0o700))
		w.file(name, content)
	}
	w.module(files["main.tf"])
	w.tofu(0, "get")
}

func (w *tofuWorld) wantFindings(name string, plan plancase.Plan) {
	var got []string
	for _, f := range w.check(name).Findings {
		got = append(got, f.line())
	}
	if slices.Sort(got); !slices.Equal(plan.Want, got) {
		w.t.Errorf("findings (-want +got):\n%s", cmp.Diff(plan.Want, got))
	}
	if !recordPlans {
		return
	}
	text, err := os.ReadFile(filepath.Join(w.dir, name))
	must(w.t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write([]byte(strings.ReplaceAll(string(text), w.url, "http://127.0.0.1")))
	must(w.t, errors.Join(err, packer.Close(), os.WriteFile(plan.Recording, packed.Bytes(), 0o600)))
}
