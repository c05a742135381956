//go:build integration

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/testkit/apicheck"
)

// cli runs a line of gcloud or aws, whose words hold no space, against the sandbox. It returns what that prints.
func (w *world) cli(line string) string {
	w.t.Helper()
	words := strings.Fields(line)
	program, err := exec.LookPath(words[0])
	mustBeInstalled(w.t, err)
	var stderr bytes.Buffer
	command := exec.CommandContext(w.t.Context(), program, words[1:]...)
	command.Stderr, command.Env = &stderr, append(sealedEnv(w.dir), "PATH="+os.Getenv("PATH"), "HTTPS_PROXY="+w.url,
		"CLOUDSDK_AUTH_ACCESS_TOKEN=made-up", "CLOUDSDK_CORE_PROJECT=demo", "CLOUDSDK_CORE_DISABLE_PROMPTS=1", "CLOUDSDK_CORE_CHECK_GCE_METADATA=false",
		"CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true", "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE="+w.url+"/compute/v1/", "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER="+w.url+"/",
		"AWS_ENDPOINT_URL="+w.url, "AWS_ACCESS_KEY_ID=made-up", "AWS_SECRET_ACCESS_KEY=made-up", "AWS_REGION=us-east-1")
	out, err := command.Output()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", line, err, &stderr)
	}
	return string(out)
}

// The vendors' own tools make a group, drover imports it and changes one field, and they read that back.
func TestVendorCLIs(t *testing.T) {
	t.Parallel()
	const template = "gcloud compute instance-templates create web --machine-type=e2-small --image-family=debian-12 --image-project=debian-cloud --metadata=startup-script=hello"
	for name, c := range map[string]struct {
		make                []string
		flags, old, with    string
		readBack, wantsText string
	}{
		"zonal MIG": {
			[]string{
				template, "gcloud compute instance-groups managed create web --template=web --size=2 --zone=us-west1-b",
				"gcloud compute instance-groups managed set-autoscaling web --zone=us-west1-b --max-num-replicas=5 --target-cpu-utilization=0.6 --cool-down-period=90",
				"gcloud compute instance-groups managed set-named-ports web --zone=us-west1-b --named-ports=http:80",
			},
			"gce --project demo --region us-west1", "cpu: 0.6", "cpu: 0.45",
			"gcloud compute instance-groups managed describe web --zone=us-west1-b", "utilizationTarget: 0.45",
		},
		"regional MIG": {
			[]string{
				template, "gcloud compute instance-groups managed create web --template=web --size=3 --region=us-west1",
				"gcloud compute instance-groups managed create other --template=web --size=1 --zone=us-west1-b", "gcloud compute instance-groups managed list",
			},
			"gce --project demo --region us-west1 --unit web", "e2-small", "e2-medium",
			"gcloud compute instances list --format=value(machineType.basename())", "e2-medium",
		},
		"node pool": {
			[]string{
				"gcloud container get-server-config --location=us-west1",
				"gcloud container node-pools create web --cluster=main --location=us-west1 --num-nodes=1 --machine-type=e2-standard-4 --enable-autoscaling --min-nodes=1 --max-nodes=3",
				"gcloud container clusters list",
			},
			"gke --project demo --location us-west1 --cluster main", "e2-standard-4", "e2-standard-8",
			"gcloud container node-pools list --cluster=main --location=us-west1", "e2-standard-8",
		},
		"Auto Scaling group": {
			[]string{
				"aws sts get-caller-identity",
				`aws ec2 create-launch-template --launch-template-name web --launch-template-data {"ImageId":"ami-0123456789abcdef0","InstanceType":"t3.micro"}`,
				"aws autoscaling create-auto-scaling-group --auto-scaling-group-name web --launch-template LaunchTemplateName=web,Version=$Latest " +
					"--min-size 1 --max-size 5 --default-instance-warmup 1 --vpc-zone-identifier subnet-0000000a,subnet-0000000b",
			},
			"aws --region us-east-1", "t3.micro", "t3.small",
			"aws autoscaling describe-auto-scaling-groups --query AutoScalingGroups[].Instances[].InstanceType", "t3.small",
		},
		"node group": {
			[]string{
				"aws eks create-nodegroup --cluster-name main --nodegroup-name web --node-role arn:aws:iam::123456789012:role/nodes " +
					"--subnets subnet-0000000a subnet-0000000b --scaling-config minSize=1,maxSize=7,desiredSize=2 --instance-types t3.medium",
				"aws eks wait nodegroup-active --cluster-name main --nodegroup-name web",
			},
			"eks --region us-east-1 --cluster main", "max: 7", "max: 9",
			"aws eks describe-nodegroup --cluster-name main --nodegroup-name web", `"maxSize": 9`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := offlineWorld(t)
			cloud, err := sandbox.New(quick)
			must(t, err)
			w.serve(cloud, apicheck.Witness(t, cloud))
			for _, line := range c.make {
				w.cli(line)
			}
			w.machines("web")
			file := w.importLive(strings.Fields(c.flags)...).File
			wantText(t, file, c.old)
			w.apply(strings.Replace(file, c.old, c.with, 1), "--no-drain")
			w.wantEmptyPlan()
			wantText(t, w.cli(c.readBack), c.wantsText)
		})
	}
}
