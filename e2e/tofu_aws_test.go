//go:build integration

package e2e

import (
	"encoding/base64"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

// awsTofuWorld has several fleets in one module, because the aws provider takes
// seconds to start. Each fleet has a region of its own.
type awsTofuWorld struct {
	*tofuWorld
	source string
	fleets []*fleet.Fleet
}

// newAWSTofuWorld renders the aws and eks fleets of a folder, and applies them with OpenTofu.
func newAWSTofuWorld(t *testing.T, dir string) *awsTofuWorld {
	t.Helper()
	w := &awsTofuWorld{tofuWorld: newTofuWorld(t)}
	w.tofuEnv = append(w.tofuEnv, "AWS_ENDPOINT_URL="+w.url) // for the load balancers too
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	must(t, err)
	for _, file := range files {
		source := readFile(t, file)
		if f := parseFleet(t, source); f.AWS != nil || f.EKS != nil {
			w.source, w.fleets = w.source+"---\n"+source, append(w.fleets, f)
		}
	}
	if len(w.fleets) < 2 {
		t.Fatalf("want an aws and an eks fleet in %s", dir)
	}
	w.write(w.source)
	if notes := w.render().stderr.String(); strings.Contains(notes, "left out") {
		t.Fatalf("want everything rendered, got %s", notes)
	}
	w.tofu(0, "fmt", "-check", "-diff", "main.tf")
	w.tofuApply("-parallelism=50")
	return w
}

// wantWhatDroverMakes applies the same fleets with drover, in another sandbox.
func (w *awsTofuWorld) wantWhatDroverMakes() {
	w.t.Helper()
	twin := newWorld(w.t, sandbox.Options{BootTime: quick.BootTime, OperationTime: quick.OperationTime})
	twin.apply(w.source)
	for _, f := range w.fleets {
		want, got := twin.awsUnits(f), w.awsUnits(f)
		if diff := cmp.Diff(want, got, sameSettings); diff != "" || len(want) < len(f.Groups) {
			w.t.Errorf("%d units of fleet %s (-drover +OpenTofu): %s", len(want), f.Name, diff)
		}
		for name, u := range got {
			if tags := (&amazon.Group{AutoScalingGroup: u.Group}).TagValues(); tags["drover/fleet"] != "" || u.NodeGroup != nil && u.NodeGroup.Tags["drover/fleet"] != "" {
				w.t.Errorf("%s is marked", name)
			}
		}
	}
}

// growAll takes every elastic unit to its maximum, and returns all machines.
func (w *awsTofuWorld) growAll() []string {
	w.t.Helper()
	before := len(w.machines(""))
	for _, f := range w.fleets {
		for name, u := range w.awsUnits(f) {
			must(w.t, w.cloud.Scale(w.t.Context(), name, int(*u.Group.MaxSize)))
		}
		// The provider reads EKS's own size, which trails the real one.
		w.eventually("desiredSize to follow", func() bool {
			for _, u := range w.awsUnits(f) {
				if u.NodeGroup != nil && *u.NodeGroup.ScalingConfig.DesiredSize != *u.Group.DesiredCapacity {
					return false
				}
			}
			return true
		})
	}
	grown := w.machines("")
	if len(grown) <= before {
		w.t.Fatalf("want more than %d machines, got %d", before, len(grown))
	}
	return grown
}

// wantImportToPlanAsEmpty imports with the user data, so that the plan compares that too.
func (w *awsTofuWorld) wantImportToPlanAsEmpty() {
	w.t.Helper()
	for _, f := range w.fleets {
		args := []string{"import", string(f.Platform()), "--region", f.Region(), "--include-secrets"}
		if f.EKS != nil {
			args = append(args, "--cluster", f.Cluster())
		}
		imported := w.run(0, args...)
		w.file("imported.yaml", imported.stdout.String())
		w.wantEmptyPlan("-f", "imported.yaml")
		var adopted []string
		fleets, _ := fleet.Parse("imported.yaml", imported.stdout.String())
		for _, found := range fleets {
			for _, g := range found.Groups {
				adopted = append(adopted, g.Adopt...)
			}
		}
		for name := range w.awsUnits(f) {
			if !slices.Contains(adopted, name) {
				w.t.Errorf("%s is not adopted by %v", name, imported)
			}
		}
	}
}

func TestTofuAWSRealFleets(t *testing.T) {
	t.Parallel()
	w := newAWSTofuWorld(t, sharedPath(t, "fleets"))
	w.wantWhatDroverMakes()
	w.growAll()
	w.wantHarmlessPlan("-detailed-exitcode")
	w.wantImportToPlanAsEmpty()
}

func TestTofuAWSEveryField(t *testing.T) {
	t.Parallel()
	w := newAWSTofuWorld(t, "testdata/terraform")
	w.wantWhatDroverMakes()
	w.wantTextIntact()

	grown := w.growAll()
	for i, alias := range []string{"/aws/service/example/image_id", "/images/custom"} {
		_, err := ssm.NewFromConfig(w.awsConfig(w.fleets[i].Region())).PutParameter(t.Context(),
			&ssm.PutParameterInput{Name: &alias, Value: new("ami-0fedcba9876543210"), Overwrite: new(true)})
		must(t, err)
	}
	w.wantEmptyTofuPlan()
	w.wantImportToPlanAsEmpty()

	// Other bounds and labels keep the growth, and only a replaced pin moves to the newer image.
	w.write(strings.NewReplacer("max: 6", "max: 9", "max: 7", "max: 9", "pool: ", "pool: new-").Replace(w.source))
	w.render()
	w.wantHarmlessPlan("-replace=terraform_data.all_front_image")
	w.tofu(0, "apply", "plan.bin")
	wantEqual(t, "machines", grown, w.machines(""))
	groups, nodeGroups := w.awsUnits(w.fleets[0]), w.awsUnits(w.fleets[1])
	wantEqual(t, "maximums", [2]int32{9, 9}, [2]int32{*groups["all-jobs-eu-west-1a"].Group.MaxSize, *nodeGroups["batch-us-west-2a"].Group.MaxSize})
	wantEqual(t, "image", "ami-0fedcba9876543210", *groups["all-front"].Template.ImageId)
}

// wantTextIntact spells the text out again, in case drover and the renderer garble it alike.
func (w *awsTofuWorld) wantTextIntact() {
	t := w.t.(*testing.T)
	groups, batch := w.awsUnits(w.fleets[0]), w.awsUnits(w.fleets[1])["batch-us-west-2a"]
	userData := func(u awsUnit) string {
		data, err := base64.StdEncoding.DecodeString(*u.Template.UserData)
		must(t, err)
		return string(data)
	}
	front := amazon.Group{AutoScalingGroup: groups["all-front"].Group}
	wantEqual(t, "tags", fleet.Labels{`say "${hi}"`: `%{ if x }$${y}\ "é" 日本 🐑`, "lines": "one\ntwo\n", "empty": ""}, front.TagValues())
	wantEqual(t, "user data", "#!/bin/sh\n  echo \"${HOME}\" '%{x}' $${y} \\n é 日本 🐑\n\nEOT\n", userData(groups["all-front"]))
	wantEqual(t, "user data that is not plain text", "one\r\ncafe\u0301", userData(groups["all-idle"]))
	wantEqual(t, "node group tags", map[string]string{"team": "café 日本", "cost centre": "a=b/c@d"}, batch.NodeGroup.Tags)
	wantText(t, userData(batch), "\n\necho \"${HOME}\" '%{x}' é 日本 🐑\n--B--\n")
}
