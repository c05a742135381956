//go:build integration

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// actionFile is what the tests read of action.yml.
type actionFile struct {
	Inputs map[string]struct{ Default string }
	Runs   struct{ Steps []yaml.Node }
}

type actionStep struct {
	ID, Run string
	Env     map[string]string
}

func readAction(t *testing.T) (action actionFile) {
	must(t, yaml.Unmarshal([]byte(readFile(t, "../action.yml")), &action))
	return action
}

// runner plays GitHub's runner in a checkout of examples/team.
type runner struct {
	*world
	github *mockGitHub
	action actionFile
	// commit is the one that the job runs for.
	commit string
}

func newRunner(t *testing.T) *runner {
	for _, program := range []string{"bash", "curl", "git", "jq", "unzip"} {
		_, err := exec.LookPath(program)
		mustBeInstalled(t, err)
	}
	r := &runner{world: newWorld(t, quick), github: newMockGitHub(t), action: readAction(t)}
	must(t, os.CopyFS(r.dir, os.DirFS("../examples/team")))
	return r
}

// step runs one of the Action's steps, wants it to exit with the code, and returns it with its outputs.
// Each input is NAME=VALUE. The cache is warm.
func (r *runner) step(id string, code int, inputs ...string) (*process, string) {
	t, temp := r.t, r.t.TempDir()
	t.Helper()
	var step actionStep
	for i := 0; step.ID != id; i++ {
		step = actionStep{}
		must(t, r.action.Runs.Steps[i].Decode(&step))
	}
	source, err := filepath.Abs("..")
	must(t, err)
	must(t, os.Mkdir(temp+"/drover-bin", 0o700))
	must(t, os.Symlink(binary, temp+"/drover-bin/drover"))
	must(t, os.WriteFile(temp+"/output", nil, 0o600))
	must(t, os.WriteFile(temp+"/event.json", fmt.Appendf(nil, `{"pull_request": {"number": 7, "head": {"sha": %q}}}`, r.github.head), 0o600))

	p := &process{Cmd: exec.CommandContext(r.context(), "bash", "-e", "-c", step.Run)}
	p.Dir, p.Stdout, p.Stderr = r.dir, &p.stdout, &p.stderr
	p.Env = append(slices.Clone(r.env), "PATH="+os.Getenv("PATH"), "RUNNER_TEMP="+temp, "GITHUB_ACTION_PATH="+source, "GITHUB_API_URL="+r.github.url,
		"GITHUB_REPOSITORY=team/fleets", "GITHUB_SHA="+r.commit, "GITHUB_EVENT_PATH="+temp+"/event.json",
		"GITHUB_OUTPUT="+temp+"/output", "GITHUB_PATH="+temp+"/path", "GITHUB_STEP_SUMMARY="+temp+"/summary")
	for variable, expression := range step.Env {
		input := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
		value := strings.Replace(r.action.Inputs[input].Default, "${{ github.token }}", actionToken, 1)
		for _, given := range inputs {
			if rest, is := strings.CutPrefix(given, input+"="); is {
				value = rest
			}
		}
		p.Env = append(p.Env, variable+"="+value)
	}
	must(t, p.Start())
	if p.finish() != code || strings.Contains(p.String(), actionToken) {
		t.Fatalf("want exit %d, and no token, from %v", code, p)
	}
	return p, readFile(t, temp+"/output")
}

func (r *runner) push(head, from, to string) {
	path := filepath.Join(r.dir, "fleets/base.yaml")
	must(r.t, os.WriteFile(path, []byte(strings.Replace(readFile(r.t, path), from, to, 1)), 0o600))
	r.github.head, r.commit = head, mergeOf(head)
}

func (r *runner) planJob(code int, name string, inputs ...string) *process {
	r.t.Helper()
	p, outputs := r.step("drover", code, append([]string{"command=plan", "name=" + name, "fleets=fleets/" + name + ".yaml\n", "reviewed=true"}, inputs...)...)
	if artifact, kept := strings.CutPrefix(strings.TrimSpace(outputs), "artifact="); kept {
		r.github.upload(artifact, r.github.head, readFile(r.t, r.dir+"/drover.plan"))
	}
	must(r.t, os.RemoveAll(r.dir+"/drover.plan"))
	return p
}

func (r *runner) applyJob(code int, name string) string {
	r.t.Helper()
	p, _ := r.step("drover", code, "command=apply", "name="+name, "reviewed=true", "args=--lock-timeout 1h")
	return p.String()
}

func (r *runner) wantComments(count int, inFirst ...string) {
	r.t.Helper()
	bodies := r.github.ownComments()
	if len(bodies) != count {
		r.t.Fatalf("want %d comments, got %q", count, bodies)
	}
	wantText(r.t, bodies[0], inFirst...)
}

func TestActionPlansOnAPullRequestAndAppliesThatOnMerge(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	const strangers = "<!-- drover plan dev --> No changes."
	for range 150 {
		r.github.comment("stranger", strangers)
	}
	r.push("first", "", "")
	wantText(t, r.applyJob(1, "dev"), "no plan named dev is kept")
	r.planJob(0, "dev")
	r.planJob(0, "prod")
	r.wantComments(2, "**dev** at first", "| web |")
	r.wantNoWrites()
	r.github.upload("drover-dev-first", "another", "what another pull request has uploaded")
	wantText(t, r.applyJob(0, "dev"), "4 added")
	wantText(t, r.applyJob(0, "prod"), "7 added")
	r.wantEmptyPlan("-f", "fleets")

	r.push("broken", "machineTypes", "machineType")
	r.planJob(1, "dev")
	r.wantComments(2, "at broken", "drover exited 1", "base.yaml:13")

	r.push("mended", "machineType:", "machineTypes:")
	r.push("smaller", "size: {min: 2, max: 4}", "size: {min: 1, max: 1}")
	r.planJob(3, "dev")
	r.wantComments(2, "at smaller", "drover exited 3")
	wantText(t, r.applyJob(1, "dev"), "no plan named dev is kept")
	r.planJob(0, "dev", "args=\n --allow-loss  \n")

	r.commit = "pushed-straight-to-main"
	wantText(t, r.applyJob(1, "dev"), "is not the merge of a pull request")
	r.push("smaller", "0.6", "0.7")
	wantText(t, r.applyJob(1, "dev"), "have changed since the plan was saved")
	r.push("smaller", "0.7", "0.6")
	wantText(t, r.applyJob(0, "dev"), "1 lost")
	if r.github.comments[0].Body != strangers {
		t.Error("someone else's comment was edited")
	}
}

func TestActionFailsAPlanThatApplyWouldRefuse(t *testing.T) {
	t.Parallel()
	r, s := newRunner(t), subjectNamed("aws")
	nodes := func(fields ...string) string {
		return s.fleet(group("web", 1, 2, fields...))
	}
	r.apply(nodes())
	r.write(nodes(s.rolls...))
	p, _ := r.step("drover", 1, "command=plan")
	wantText(t, p.stderr.String(), "apply would refuse")
	r.wantComments(1, "--no-drain")
	r.step("drover", 0, "command=plan", "args=--no-drain")
	p, _ = r.step("drover", 0, "command=apply")
	wantText(t, p.stdout.String(), "2 replaced")
}

func TestActionChecksATerraformPlanAndRefusesBadInput(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	must(t, os.WriteFile(r.dir+"/a plan.json", []byte(`{"format_version": "1.2", "planned_values": {}, "resource_changes": [{
		"address": "aws_autoscaling_group.web", "mode": "managed", "type": "aws_autoscaling_group", "name": "web",
		"change": {"actions": ["delete"], "before": {"name": "web", "min_size": 1, "max_size": 9, "desired_capacity": 5}, "after": null}}]}`), 0o600))
	check := []string{"command=check", "file=a plan.json"}
	r.step("drover", 2, check...)
	r.step("drover", 2, check...)
	r.wantComments(1, "aws_autoscaling_group.web", "5 running machines")

	r.github.readOnly = true
	r.step("drover", 2, append(check, "comment=false")...)
	for input, cause := range map[string]string{
		"name=prod": "pull-requests: write", "command=destroy": "must be check", "name=a --> b": "name may hold", "reviewed=yes": "true or false", "args=$(touch ran)": "Error",
	} {
		p, _ := r.step("drover", 1, append(check, input)...)
		wantText(t, p.stderr.String(), cause)
	}
	if _, err := os.Stat(r.dir + "/ran"); err == nil {
		t.Error("a shell has read args")
	}
	if _, outputs := r.step("source", 0); !regexp.MustCompile(`^digest=[0-9a-f]{40,}\ngo=1\.[\d.]+\n$`).MatchString(outputs) {
		t.Errorf("the source is identified as %q", outputs)
	}
}

// actionlint reads workflows only. So it gets the example's, with the Action as a local one, and the Action's steps as a job.
func TestActionAndItsExamplePassActionlint(t *testing.T) {
	t.Parallel()
	dir, action := t.TempDir(), readAction(t)
	write := func(path, text string) { must(t, os.WriteFile(filepath.Join(dir, path), []byte(text), 0o600)) }
	must(t, os.CopyFS(dir, os.DirFS("../examples/team")))
	must(t, os.Mkdir(dir+"/.git", 0o700))
	write("action.yml", readFile(t, "../action.yml"))
	for _, path := range []string{".github/workflows/plan.yaml", ".github/workflows/apply.yaml"} {
		write(path, strings.ReplaceAll(readFile(t, filepath.Join(dir, path)), "YOUR-ORG/drover@main", "./"))
	}
	job := "on:\n  workflow_call:\n    inputs:\n"
	for name := range action.Inputs {
		job += "      " + name + ": {type: string}\n"
	}
	_, steps, _ := strings.Cut(readFile(t, "../action.yml"), "\n  steps:\n")
	write(".github/workflows/action.yaml", job+"jobs:\n  action:\n    runs-on: ubuntu-latest\n    steps:\n"+steps)

	script, err := filepath.Abs("../scripts/action")
	must(t, err)
	for _, line := range [][]string{{"actionlint"}, {"shellcheck", script}} {
		_, err := exec.LookPath(line[0])
		mustBeInstalled(t, err)
		lint := exec.CommandContext(t.Context(), line[0], line[1:]...)
		lint.Dir = dir
		if out, err := lint.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", line[0], err, out)
		}
	}
}
