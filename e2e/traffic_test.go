package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// webFleets each take a size and more fields.
var webFleets = map[string]string{
	"gce": `gce: {project: demo-project, region: us-west1}
groups: [{name: web, zones: [us-west1-b], machineTypes: [e2-small], image: projects/demo-project/global/images/web-1, size: %d, %s}]`,
	"aws": `aws: {region: us-east-1, subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}}
defaults: {aws: {targetGroups: ['arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/front/0123456789abcdef']}}
groups: [{name: web, zones: [us-east-1a], machineTypes: [m5.large], image: ami-0123456789abcdef0, size: %d, %s}]`,
}

var toOtherZone = strings.NewReplacer("[us-west1-b]", "[us-west1-c]", "[us-east-1a]", "[us-east-1b]").Replace

func webFleet(platform string, size int, userData string) string {
	return "apiVersion: drover/v1\nkind: Fleet\nname: shop\n" + fmt.Sprintf(webFleets[platform], size, "layout: regional, userData: "+userData)
}

// underLoad returns a group of that size behind a load balancer, which answers every request.
func underLoad(t *testing.T, platform string, size int) (*world, *load) {
	t.Parallel()
	w, l := newLoadedWorld(t)
	w.apply(webFleet(platform, size, "v1"))
	if platform == "gce" {
		const service = `{"name": "front", "connectionDraining": {"drainingTimeoutSec": 1}, "backends": [{"group": "regions/us-west1/instanceGroups/shop-web"}]}`
		reply, err := http.Post(w.url+"/compute/v1/projects/demo-project/global/backendServices", "application/json", strings.NewReader(service))
		must(t, err)
		must(t, reply.Body.Close())
	}
	l.wait(2 * time.Second)
	l.take()
	return w, l
}

func TestNoRequestFails(t *testing.T) {
	t.Parallel()
	changes := map[string]func(w *world, platform string){
		"roll":     func(w *world, platform string) { w.apply(webFleet(platform, 1, "v2")) },
		"handover": func(w *world, platform string) { w.apply(toOtherZone(webFleet(platform, 1, "v1"))) },
		"shrink":   func(w *world, platform string) { w.apply(webFleet(platform, 1, "v1"), "--allow-loss") },
		"bad image": func(w *world, platform string) {
			w.write(webFleet(platform, 1, "never-serves"))
			wantText(w.t, w.run(1, "apply", "--yes", "--timeout=4s").String(), "back to the template that worked")
			w.write(webFleet(platform, 1, "v1"))
		},
		"kill": func(w *world, platform string) {
			w.write(webFleet(platform, 1, "v2"))
			killed := w.start("apply", "--yes")
			w.eventually("a new machine", func() bool { return len(w.units("web")[0].Machines) > 1 })
			must(w.t, killed.Process.Kill())
			killed.finish()
			w.run(0, "apply", "--yes")
		},
	}
	for name, change := range changes {
		for platform := range webFleets {
			t.Run(name+"/"+platform, func(t *testing.T) {
				w, l := underLoad(t, platform, 1+strings.Count(name, "shrink"))
				defer func() {
					l.wait(2 * time.Second)
					sent, failures := l.take()
					if t.Logf("%d of %d requests failed", len(failures), sent); len(failures) > 0 {
						t.Errorf("the first failure: %v", failures[0])
					}
				}()
				change(w, platform)
				w.wantEmptyPlan()
			})
		}
	}
}

// With --ignore-balancers a machine that runs is taken to serve. This shows that the load would notice.
func TestRequestsFailIfNoLoadBalancerIsAsked(t *testing.T) {
	t.Parallel()
	for platform := range webFleets {
		t.Run(platform, func(t *testing.T) {
			w, l := underLoad(t, platform, 1)
			w.apply(webFleet(platform, 1, "never-serves"), "--ignore-balancers")
			l.wait(time.Second)
			if sent, failures := l.take(); len(failures) == 0 {
				t.Errorf("none of %d requests failed", sent)
			}
		})
	}
}
