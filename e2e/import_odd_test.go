package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

var ancientTemplate = regexp.MustCompile(`<LaunchTemplate>(<\w+>[^<]*</\w+>)*?<LaunchTemplateName>ancient<.*?</LaunchTemplate>`)

// launchConfigurationWorld passes the template named ancient off as a launch configuration, which the sandbox lacks.
func launchConfigurationWorld(t *testing.T) *world {
	cloud, err := sandbox.New(quick)
	must(t, err)
	w := offlineWorld(t)
	w.serve(cloud, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		cloud.ServeHTTP(reply, r)
		maps.Copy(out.Header(), reply.Header())
		out.WriteHeader(reply.Code)
		_, _ = out.Write(ancientTemplate.ReplaceAll(reply.Body.Bytes(), []byte("<LaunchConfigurationName>ancient</LaunchConfigurationName>"))) // a failure shows in the client
	}))
	return w
}

func TestOddAutoScalingGroupsImportOrSayWhyNot(t *testing.T) {
	t.Parallel()
	w := launchConfigurationWorld(t)
	const data = "ImageId=ami-1 InstanceType=m5.large"
	w.makeLaunchTemplate("plain", "boot", data)
	w.makeLaunchTemplate("zipped", "\x1f\x8b"+secret, data+" KeyName=theirs")
	w.makeLaunchTemplate("literal", "{{drover.group}} "+secret, data+" InstanceMarketOptions.MarketType=spot InstanceMarketOptions.SpotOptions.MaxPrice=0.25")
	w.makeLaunchTemplate("ancient", "boot", data)
	create := func(name, subnets, more string) {
		if !strings.Contains(more, "Launch") {
			more += " LaunchTemplate.LaunchTemplateName=plain LaunchTemplate.Version=1"
		}
		w.callAWS("CreateAutoScalingGroup", "MinSize=0 MaxSize=3 AutoScalingGroupName="+name+" VPCZoneIdentifier="+subnets+" "+more)
	}
	create("Web_1a", "subnet-0a", "Tags.member.1.Key=Name Tags.member.1.Value=Web_1a")
	create("Web_1b", "subnet-0b", "Tags.member.1.Key=Name Tags.member.1.Value=Web_1b")
	create("api-a-20260102030405060700000009", "subnet-0a", "Tags.member.1.Key=Name Tags.member.1.Value=api-a")
	create("api-b-2026010203040506080000000a", "subnet-0b", "Tags.member.1.Key=Name Tags.member.1.Value=api-b")
	create("lone-2026010203040506090000000b", "subnet-0a", "")
	create("uneven-a", "subnet-0a", "")
	create("uneven-b", "subnet-0b", "MaxSize=4")
	create("crowded", "subnet-0a,subnet-1a", "")
	create("zipped", "subnet-0a", "LaunchTemplate.LaunchTemplateName=zipped")
	create("literal", "subnet-0a", "LaunchTemplate.LaunchTemplateName=literal")
	create("ancient", "subnet-0a", "LaunchTemplate.LaunchTemplateName=ancient")
	create("kops", "subnet-0a", "Tags.member.1.Key=kops.k8s.io/instancegroup Tags.member.1.Value=nodes")
	create("nodes", "subnet-0a", `Tags.member.1.Key=k8s.io/cluster-autoscaler/main Tags.member.1.Value=owned
		Tags.member.2.Key=k8s.io/cluster-autoscaler/node-template/label/odd Tags.member.2.Value=a/b
		Tags.member.3.Key=k8s.io/cluster-autoscaler/node-template/label/tier Tags.member.3.Value=web`)
	w.callAPI(http.MethodGet, "/clusters/main/node-groups", "")

	p := w.run(0, "import", "aws", "--region", "us-east-1", "--include-secrets", "-o", "json")
	var result importResult
	must(t, json.Unmarshal(p.stdout.Bytes(), &result))
	wantText(t, result.File, "adopt: [Web_1a, Web_1b]", "adopt: [uneven-b]", "keyPair: theirs", "maxPrice: 0.25", "---\n", "name: main", "cluster: main", "tier: web")
	wantText(t, result.File, "[subnet-0a, subnet-1a]", "- name: api\n", "- name: lone\n")
	wantText(t, fmt.Sprint(result.LeftOut), "{kops kops runs it}", "EKS runs it}")
	wantText(t, p.stderr.String(), "group ancient: it starts machines from a launch configuration", "keep them: tags.Name",
		"labels.odd: it is not in the file",
		"group zipped: userData: it is not in the file, and stays as it is: userData is not UTF-8", "group literal: userData: it is not in the file")
	if strings.Contains(p.String(), secret) {
		t.Errorf("a secret is in %v", p)
	}
	w.write(result.File)
	w.wantEmptyPlan()
}

func TestNewUnitOfAnImportedGroupIsNotSilentlyWithoutUserData(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.makeLaunchTemplate("web", secret, "ImageId=ami-1 InstanceType=m5.large")
	for _, zone := range []string{"a", "b"} {
		w.callAWS("CreateAutoScalingGroup", "MinSize=0 MaxSize=3 LaunchTemplate.LaunchTemplateName=web AutoScalingGroupName=web-"+zone+" VPCZoneIdentifier=subnet-0"+zone)
	}
	file := w.importLive("aws", "--region", "us-east-1").File
	w.write(strings.NewReplacer("us-east-1b]\n", "us-east-1b, us-east-1c]\n", "set-1:\n", "set-1:\n      us-east-1c: subnet-0c\n").Replace(file))
	wantText(t, fmt.Sprint(w.plan().Warnings), "a new unit gets no user data")
}

func TestImportOfAFleetThatDroverMade(t *testing.T) {
	t.Parallel()
	w, flags := newWorld(t, quick), []string{"gce", "--project", "demo-project", "--region", "us-west1"}
	w.apply(subjectNamed("gce-autoscaled").fleet(group("api", 1, 2), group("web", 1, 2, "userData: "+secret)))
	wantText(t, w.importLive(flags...).File, "name: shop\n", "name: api\n", "name: web-adopted\n")

	// One unit brings its whole group, and the rest is not passed over in silence.
	wantText(t, w.importLive(append(flags, "--unit", "shop-api-us-west1-b")...).File, "[us-west1-b, us-west1-c]", "--prune would delete them: web")
	wantText(t, w.run(1, append([]string{"import"}, append(flags, "--name", "other")...)...).stderr.String(), "it belongs to fleet shop")
}

func TestImportOfAGroupThatAFleetHasAdopted(t *testing.T) {
	t.Parallel()
	w, flags := newWorld(t, quick), []string{"aws", "--region", "us-east-1"}
	w.makeLaunchTemplate("web", secret, "ImageId=ami-1 InstanceType=m5.large")
	w.callAWS("CreateAutoScalingGroup", "MinSize=0 MaxSize=3 LaunchTemplate.LaunchTemplateName=web AutoScalingGroupName=web VPCZoneIdentifier=subnet-0a")
	w.apply(strings.Replace(w.importLive(append(flags, "--name", "shop", "--include-secrets")...).File, secret, "another", 1))

	// Under the old name, a file without the user data would bring back the first.
	wantText(t, w.importLive(append(flags, "--name", "shop")...).File, "name: web-adopted\n")
	wantText(t, w.importLive(flags...).File, "name: web\n", "fleet shop made its template")
}

func TestImportReadsInBatches(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gce-autoscaled", "aws"} {
		w, s := newWorld(t, sandbox.Options{BootTime: quick.BootTime, OperationTime: quick.OperationTime}), subjectNamed(name)
		var requests []int
		for _, count := range []int{3, 12} {
			var groups []string
			for i := range count {
				groups = append(groups, group(fmt.Sprint("g", i), 1, 2))
			}
			w.apply(s.fleet(groups...))
			w.tap.take()
			fleets, _ := fleet.Parse("f", s.fleet(groups...))
			w.run(0, append([]string{"import"}, importFlags(fleets[0])...)...)
			requests = append(requests, len(w.tap.take()))
		}
		// AWS lists the hooks of only one group at a time.
		if perUnit := map[string]int{"aws": 1}[name]; requests[1]-requests[0] != perUnit*(24-6) {
			t.Errorf("%s: 6 units took %d requests and 24 took %d", name, requests[0], requests[1])
		}
	}
}

func TestOddPoolsSayWhyTheyAreLeftOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	create := func(name, zone, autoscaling string) {
		w.callAPI(http.MethodPost, demoCluster+"/nodePools", fmt.Sprintf(`{"nodePool": {"name": %q, "initialNodeCount": 1, "locations": [%q],
			"autoscaling": {"enabled": true, %s}}}`, name, zone, autoscaling))
	}
	create("total-a", "us-west1-a", `"totalMaxNodeCount": 3`)
	create("total-b", "us-west1-b", `"totalMaxNodeCount": 3`)
	create("each-a", "us-west1-a", `"maxNodeCount": 4`)
	create("each-b", "us-west1-b", `"maxNodeCount": 3`)
	create("pinned", "us-west1-a", `"minNodeCount": 1, "maxNodeCount": 1`)
	create("nap", "us-west1-a", `"maxNodeCount": 3, "autoprovisioned": true`)
	result := w.importLive("gke", "--project", "demo", "--region", "us-west1", "--cluster", "main")
	wantText(t, result.File, "size: {min: 0, max: 6}", "adopt: [total-a, total-b]", "sizePerZone: {min: 0, max: 4}", "adopt: [each-b]")
	wantText(t, fmt.Sprint(result.LeftOut), "{nap GKE runs it} {pinned its autoscaler's min equals its max")
}

func TestImportKeepsARollByPercentage(t *testing.T) {
	t.Parallel()
	const nodegroups = "/clusters/main/node-groups"
	w := newWorld(t, quick)
	w.callAPI(http.MethodPost, nodegroups, `{"nodegroupName": "old", "nodeRole": "arn:aws:iam::123456789012:role/nodes", "subnets": ["subnet-0a"],
		"updateConfig": {"maxUnavailablePercentage": 33}}`)
	w.eventually("the node group", func() bool {
		return w.callAPI(http.MethodGet, nodegroups+"/old", "").Get("nodegroup", "status").String() == "ACTIVE"
	})
	wantText(t, w.importLive("eks", "--region", "us-east-1", "--cluster", "main").File, "maxUnavailable: 33%")
}
