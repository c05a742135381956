package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/drover-project/drover/internal/cloud/doc"
)

// wantHandEditUndone takes a unit of two machines that has been pointed at a stranger's template.
func (w *world) wantHandEditUndone(fields ...string) {
	w.t.Helper()
	ours := w.machines("web")
	must(w.t, w.cloud.Scale(w.context(), "shop-web", 3))
	w.machines("web")
	out := w.run(0, "apply", "--yes", "--no-drain").stdout.String()
	if wantText(w.t, out, append(fields, "1 replaced")...); strings.Contains(out, secret) {
		w.t.Errorf("a secret is in:\n%s", out)
	}
	w.wantMachines("web", 3, ours)
	w.wantEmptyPlan()
}

func TestAStrangersTemplateOnAMIGIsDrift(t *testing.T) {
	t.Parallel()
	const compute = "/compute/v1/projects/demo-project"
	const mig = compute + "/regions/us-west1/instanceGroupManagers/shop-web"
	w, s := newWorld(t, quick), subjectNamed("gce")
	s.extra = "layout: regional"
	w.apply(s.fleet(group("web", 1, 4)))
	link := w.callAPI(http.MethodGet, mig, "").Get("instanceTemplate").String()
	copied := w.callAPI(http.MethodGet, link[strings.Index(link, "/compute/"):], "")
	copied.Set(doc.Text("copy"), "name")
	copied.Set(doc.Of(doc.Obj(doc.Fields{"email": doc.Text("admin@demo-project.iam.gserviceaccount.com")})), "properties", "serviceAccounts")
	copied.Set(doc.Of(doc.Obj(doc.Fields{"key": doc.Text("ssh-keys"), "value": doc.Text(secret)})), "properties", "metadata", "items")
	w.callAPI(http.MethodPost, compute+"/global/instanceTemplates", string(copied.JSON()))
	w.callAPI(http.MethodPatch, mig, `{"instanceTemplate": "global/instanceTemplates/copy", "versions": [{"instanceTemplate": "global/instanceTemplates/copy"}]}`)

	w.wantHandEditUndone("admin@demo-project", "ssh-keys")
	if got := w.callAPI(http.MethodGet, mig, "").Get("instanceTemplate").String(); got != link {
		t.Errorf("it runs %s, not %s", got, link)
	}
}

func TestAStrangersTemplateOnAnASGIsDrift(t *testing.T) {
	t.Parallel()
	const edit = " LaunchTemplateData.KeyName=backdoor LaunchTemplateData.IamInstanceProfile.Name=admin"
	for name, c := range map[string]struct{ action, parameters, runs string }{
		"version": {"CreateLaunchTemplateVersion", "LaunchTemplateName=shop-web SourceVersion=1", "shop-web LaunchTemplate.Version=2"},
		"copy":    {"CreateLaunchTemplate", "LaunchTemplateName=copy LaunchTemplateData.ImageId=ami-1 LaunchTemplateData.InstanceType=m5.large", "copy LaunchTemplate.Version=1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s := newWorld(t, quick), regionalOnAWS()
			w.apply(s.fleet(group("web", 1, 4)))
			w.callAWS(c.action, c.parameters+edit)
			w.callAWS("UpdateAutoScalingGroup", "AutoScalingGroupName=shop-web LaunchTemplate.LaunchTemplateName="+c.runs)

			w.wantHandEditUndone("keyPair: backdoor", "instanceProfile: admin")
			if data := string(w.stateOfASG("shop-web").Get("vm").JSON()); strings.Contains(data, "backdoor") || strings.Contains(data, "admin") {
				t.Errorf("the edit is still in %s", data)
			}
		})
	}
}

func TestBoundsThatAScheduleExplainsAreNotDrift(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), regionalOnAWS()
	w.apply(s.fleet(group("web", 1, 4)))
	w.callAWS("PutScheduledUpdateGroupAction", "AutoScalingGroupName=shop-web ScheduledActionName=morning Recurrence=@daily MinSize=5 MaxSize=12")
	w.callAWS("UpdateAutoScalingGroup", "AutoScalingGroupName=shop-web MinSize=5 MaxSize=12")
	w.machines("web")
	wantText(t, w.run(0, "plan", "--detailed-exitcode").stdout.String(), "scheduled action morning")

	// Another change leaves them too.
	w.apply(s.fleet(group("web", 1, 4, "tags: {team: a}")))
	if asg := w.describeASG("shop-web"); asg.Get("MinSize").String() != "5" || asg.Get("MaxSize").String() != "12" {
		t.Errorf("the bounds have moved: %s", asg.JSON())
	}

	w.callAWS("UpdateAutoScalingGroup", "AutoScalingGroupName=shop-web MaxSize=11")
	wantText(t, w.run(2, "plan", "--detailed-exitcode").stdout.String(), "max: 11 → 8")
}

func TestPreviousImagesUndoesAnUpgrade(t *testing.T) {
	t.Parallel()
	setParameter := func(name string) func(*world, string) {
		return func(w *world, value string) {
			_, err := ssm.NewFromConfig(w.awsConfig("us-east-1")).PutParameter(t.Context(), &ssm.PutParameterInput{Name: &name, Value: &value, Overwrite: new(true)})
			must(w.t, err)
		}
	}
	for name, c := range map[string]struct {
		fields, old, next string
		publish           func(w *world, image string)
	}{
		"gce": {"", "debian-12-v20980101", "debian-12-v20990101", func(w *world, image string) {
			w.callAPI(http.MethodPost, "/compute/v1/projects/debian-cloud/global/images", `{"family": "debian-12", "name": "`+image+`"}`)
		}},
		"aws": {"image: 'ssm:/images/web'", "ami-0000000a", "ami-0000000b", setParameter("/images/web")},
		"eks": {"", "1.34.1-20980101", "1.34.2-20990101", setParameter("/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/release_version")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, quick)
			file := subjectNamed(name).fleet(strings.TrimSuffix(group("web", 1, 2, c.fields), ", "))
			c.publish(w, c.old)
			w.apply(file)
			c.publish(w, c.next)
			wantText(t, w.apply(file, "--upgrade-images", "--no-drain").stdout.String(), c.old+" → "+c.next)
			wantText(t, w.apply(file, "--previous-images", "--no-drain").stdout.String(), c.next+" → "+c.old, "2 replaced")
			w.wantEmptyPlan()

			if name == "aws" {
				w.apply(file, "--upgrade-images", "--no-drain")
				c.publish(w, c.old)
				if out := w.run(0, "plan").stdout.String(); strings.Contains(out, "newer") || !strings.Contains(out, c.old) {
					t.Errorf("want the reverted parameter named, and not as newer:\n%s", out)
				}
			}
		})
	}
}
