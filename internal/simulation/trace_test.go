package simulation

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

func (w *world) clock(at time.Time) time.Duration {
	return at.Sub(w.began).Round(10 * time.Millisecond)
}

func (w *world) log(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trace = append(w.trace, fmt.Sprintf("%11s ", w.clock(time.Now()))+fmt.Sprintf(format, args...))
}

// logState logs the state of the cloud if it has changed.
func (w *world) logState(state string) {
	if state != w.lastState {
		w.lastState = state
		w.log("    %s", state)
	}
}

var clutter = regexp.MustCompile(`(https://www.googleapis.com)?(/compute/v1|/v1)?/?projects/demo-project/((regions|zones|locations)/[a-z0-9-]+/|global/)?(clusters/main/)?` +
	`|[?&](alt=json|prettyPrint=false|requestId=TOKEN|Version=[0-9-]{10})|^POST / Action=\w+&|^[A-Z]+ `)

// logRequest logs a request without what all requests share.
func (w *world) logRequest(r *request) {
	text, outcome := r.text, ""
	if r.kind == toCloud {
		text = r.method() + " " + clutter.ReplaceAllString(text, "")
		if !r.accepted {
			outcome = " (refused)"
		}
	}
	w.log("run %d%s: %.260s", r.run.id, outcome, text)
}

func (h *history) story() string {
	const key = "NAME=TARGET[machines]: a letter is a machine's zone, a capital if it serves, with ' if it is outside the target\n"
	return key + strings.Join(h.trace, "\n")
}
