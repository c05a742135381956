package simulation

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	connectionDraining = 60 * time.Second
	targetGroup        = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/front/0123456789abcdef"
)

// addBalancer puts MIGs behind a backend service. On AWS the file names the target group.
func (h *history) addBalancer(units []sim.Unit) {
	if h.file.platform != fleet.GCE {
		return
	}
	var backends []string
	for _, u := range units {
		backends = append(backends, fmt.Sprintf(`{"group":"projects/demo-project%s/instanceGroups/%s"}`, scopeOf(u.Name), u.Name))
	}
	body := fmt.Sprintf(`{"name":"front","connectionDraining":{"drainingTimeoutSec":%.0f},"backends":[%s]}`, connectionDraining.Seconds(), strings.Join(backends, ","))
	if !h.call(http.MethodPost, project+"/global/backendServices", body) {
		h.t.Fatalf("the sandbox refuses the backend service %s", body)
	}
}

func (h *history) addHooks(units []sim.Unit) {
	const hook = "&LifecycleHookName=flush&LifecycleTransition=autoscaling:EC2_INSTANCE_TERMINATING&HeartbeatTimeout=30"
	for _, u := range units {
		if !h.call(http.MethodPost, "/", "Action=PutLifecycleHook&Version=2011-01-01&AutoScalingGroupName="+u.Name+hook) {
			h.t.Fatalf("the sandbox refuses the hook %s", hook)
		}
	}
}

// addUnmarkedUnits has another tool make the units of a first group that is to adopt them, and names them in the file.
func (w *world) addUnmarkedUnits(f file) file {
	if !f.groups[0].adopts {
		return f
	}
	theirs := f
	theirs.name, theirs.groups = "legacy", f.groups[:1]
	r := w.newRun(0, theirs)
	r.network, r.pace.Poll, r.pace.MaxPoll = otherTool{r}, bootTime, bootTime
	w.must(r.finish())
	w.survey()

	f.groups = slices.Clone(f.groups)
	for _, u := range w.units {
		if g := &f.groups[0]; strings.Contains(u.Name, g.name) {
			g.adopted = append(g.adopted, u.Name)
		}
	}
	var err error
	w.unmarked, err = w.control.Resources(context.Background())
	w.must(err)
	return f
}

// otherTool is a network that shows the cloud another name for drover, so that what a run makes bears no mark.
type otherTool struct{ http.RoundTripper }

func (o otherTool) RoundTrip(out *http.Request) (response *http.Response, err error) {
	const own, other = "drover", "grazer"
	out = out.Clone(out.Context())
	if out.URL, err = url.Parse(strings.ReplaceAll(out.URL.String(), own, other)); err != nil {
		return nil, err
	}
	if out.Body, err = replaceIn(out.Body, own, other); err != nil {
		return nil, err
	}
	if response, err = o.RoundTripper.RoundTrip(out); err != nil {
		return nil, err
	}
	response.Body, err = replaceIn(response.Body, other, own)
	return response, err
}

func replaceIn(body io.ReadCloser, from, to string) (io.ReadCloser, error) {
	if body == nil {
		return http.NoBody, nil
	}
	text, err := io.ReadAll(body)
	return io.NopCloser(bytes.NewReader(bytes.ReplaceAll(text, []byte(from), []byte(to)))), err
}
