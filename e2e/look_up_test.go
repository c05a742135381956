package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/sandbox"
)

func TestWhatTheCloudWouldRefuseStopsThePlan(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ subject, old, with, want string }{
		{"aws", "m5.large", "m5.xlrage", `"m5.xlarge"`},
		{"eks", "m5.large", "m5.xlrage", `"m5.xlarge"`},
		{"aws", "subnet-0000000b", "subnet-0000000c", "subnet-0000000c lies in us-east-1c"},
		{"eks", "subnet-0000000b", "subnet-0000000c", "subnet-0000000c lies in us-east-1c"},
		{"eks", "layout:", "eks: {version: '1.99'}, layout:", "1.34"},
		{"eks", "layout:", "eks: {amiType: AL2_x86_64}, layout:", "Amazon Linux 2 only up to"},
		{"gce", "e2-small", "e2-smal", `"e2-small"`},
		{"gce", "e2-small", "t2a-standard-2", "Arm"},
		{"gce", "layout:", "machineTypes: [n4-standard-2], disk: {type: pd-balanced}, layout:", "hyperdisk-balanced"},
		{"gce", "layout:", "disk: {type: pd-sdd}, layout:", `"pd-ssd"`},
		{"gce", "layout:", "gce: {localSSDs: 1}, layout:", "no local SSD"},
		{"gke", "e2-medium", "e2-meduim", `"e2-medium"`},
		{"gke", "layout:", "gke: {raw: {version: banana}}, layout:", "banana"},
		{"gke", "layout:", "gke: {raw: {version: '1.36'}}, layout:", "newer than the control plane"},
	} {
		t.Run(c.subject+"/"+c.with, func(t *testing.T) {
			t.Parallel()
			w, good := newWorld(t, quick), subjectNamed(c.subject).fleet(group("web", 1, 2))
			for _, exists := range []bool{false, true} {
				if exists {
					w.apply(good)
				}
				w.tap.take()
				w.write(strings.Replace(good, c.old, c.with, 1))
				wantText(t, w.run(1, "apply", "--yes", "--no-drain").stderr.String(), "drover.yaml:", c.want)
				w.wantNoWrites()
			}
		})
	}
}

func TestATypeMustBeOfferedInEveryZone(t *testing.T) {
	t.Parallel()
	for name, edits := range map[string][]string{
		"gce": {"us-west1-c", "us-west1-z", "e2-small", "n2-standard-2"},
		"aws": {"us-east-1b", "us-east-1z", "subnet-0000000b", "subnet-00000099", "m5.large", "m6i.large"},
	} {
		w := newWorld(t, quick)
		w.write(strings.NewReplacer(edits...).Replace(subjectNamed(name).fleet(group("web", 1, 2))))
		wantText(t, w.run(1, "plan").stderr.String(), edits[1], edits[len(edits)-1])
	}
}

func TestADeniedLookUpIsAWarning(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]string{"aws": "DescribeInstanceTypeOfferings", "eks": "DescribeSubnets", "gce": "machineTypes", "gke": "clusters.get"} {
		w := newWorld(t, quick)
		w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, Call: call})
		wantText(t, w.apply(subjectNamed(name).fleet(group("web", 1, 2))).stdout.String(), "cannot check")
		w.wantMachines("web", 2, nil)
	}
}

func TestAnotherAccountIsLeftAlone(t *testing.T) {
	t.Parallel()
	const other = "210987654321"
	writers := [][]string{{"apply", "--yes", "--allow-loss"}, {"destroy", "--yes", "--allow-loss", "--no-drain"}, {"scale", "web", "4"}}
	for _, name := range []string{"aws", "eks"} {
		w, ours := newWorld(t, quick), subjectNamed(name).fleet(group("web", 1, 2))
		wantText(t, w.apply(ours).stdout.String(), "account 123456789012")
		env := w.env
		w.env = append(slices.Clone(env), "DROVER_SANDBOX_ACCOUNT="+other)
		w.apply(strings.ReplaceAll(ours, "subnet-0000000", "subnet-0999000"))
		w.tap.take()

		pinned := strings.Replace(ours, "region:", "account: '123456789012', region:", 1)
		for file, want := range map[string]string{ours: "none of these subnets exists", pinned: "the credentials are for account " + other} {
			w.write(file)
			for _, args := range writers {
				wantText(t, w.run(1, args...).stderr.String(), want)
			}
		}
		w.wantNoWrites()

		// An account that has no such group is no reason to say that all is done.
		w.env = append(slices.Clone(env), "DROVER_SANDBOX_ACCOUNT=333333333333")
		w.write(ours)
		wantText(t, w.run(1, writers[1]...).stderr.String(), "none of these subnets exists")

		// A role leads back to the file's account.
		w.write(strings.Replace(pinned, "region:", "assumeRole: 'arn:aws:iam::123456789012:role/drover', region:", 1))
		w.wantEmptyPlan()
	}
}
