package output

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
)

// Progress shows a run as it goes. On a terminal it keeps a live row for each unit. Elsewhere it prints a
// line whenever a unit's state changes.
type Progress struct {
	mu   sync.Mutex
	out  io.Writer
	live *mpb.Progress
	rows map[*plan.Unit]*row
	// width is the length of the longest unit name. columns is the width of the terminal.
	width, columns int
	// prefixes holds the fleet prefix for the unit names of each plan.
	prefixes map[*plan.Plan]string
}

type row struct {
	bar  *mpb.Bar
	news atomic.Pointer[string]
}

// NewProgress starts showing the progress of the plans on w.
func NewProgress(w io.Writer, plans Plans) *Progress {
	p := &Progress{out: Styled(w), rows: map[*plan.Unit]*row{}, prefixes: plans.prefixes(), columns: Width(w)}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		p.live = mpb.New(mpb.WithOutput(w), mpb.WithRefreshRate(100*time.Millisecond))
		p.out = &colorprofile.Writer{Forward: p.live, Profile: profile(w)}
	}
	for _, fleetPlan := range plans {
		for _, g := range fleetPlan.Groups {
			for _, u := range g.Units {
				if len(u.Steps) > 0 {
					p.width = max(p.width, len(p.prefixes[fleetPlan]+u.Name()))
				}
			}
		}
	}
	return p
}

// ObserverOf returns the callback for one fleet's events. The callback is safe for concurrent use.
func (p *Progress) ObserverOf(fleetPlan *plan.Plan) func(apply.Event) {
	return func(event apply.Event) { p.observe(p.prefixes[fleetPlan], event) }
}

func (p *Progress) observe(prefix string, event apply.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if event.Unit == nil {
		p.print(Plain(strings.TrimLeft(strings.TrimSuffix(prefix, "/")+"  ", " ")) + fmt.Sprintf("%s %s (%s)", event.Step.Action, Plain(event.Step.Resource.String()), event.Step.Why))
		return
	}
	name, r := fmt.Sprintf("%-*s", p.width, Plain(prefix+event.Unit.Name())), p.rows[event.Unit]
	if event.Kind == apply.Finished {
		if r != nil && r.bar != nil {
			r.bar.Abort(true)
		}
		// A finished unit is checked again if other units' machines depend on it, and then gets a new row.
		delete(p.rows, event.Unit)
		if r != nil || event.Outcome.State != apply.Done && event.Outcome.State != apply.Interrupted {
			p.print(name + "  " + describeOutcome(event.Outcome))
		}
		return
	}
	news := newsOf(event)
	if r == nil {
		r = p.newRow(event.Unit, name)
	}
	if last := r.news.Swap(new(Plain(news))); r.bar == nil && *last != Plain(news) {
		p.print(name + "  " + Plain(news))
	}
	if s := event.Status; r.bar != nil && s.Goal > 0 {
		r.bar.SetTotal(int64(max(s.Goal, s.Healthy)), false)
		r.bar.SetCurrent(int64(s.Healthy))
	}
}

func newsOf(event apply.Event) string {
	var news string
	switch s := event.Status; {
	case event.Kind == apply.Writing:
		return fmt.Sprint(actionOf(event.Step), " ", event.Step.Resource)
	case event.Kind == apply.Queued:
		return "waiting for " + event.After.FullName()
	case s.Stage == rollout.Replacing:
		news = fmt.Sprintf("%d old, %d new, %d draining", s.Old, s.Healthy, s.Draining)
	case s.Stage == rollout.Shrinking && s.Draining == 0:
		news = "its machines are leaving"
	case s.Stage == rollout.Shrinking:
		news = "draining " + plural.Of(s.Draining, "node")
	case s.Old > 0:
		news = "waiting: " + plural.Of(s.Old, "machine") + " left to replace"
	case s.Healthy > s.Goal:
		news = fmt.Sprintf("waiting for it to shrink: %d running", s.Healthy)
	case s.Healthy == s.Goal:
		news = fmt.Sprintf("waiting for it to settle: %d running", s.Healthy)
	default:
		news = fmt.Sprintf("waiting: %d of %d running", s.Healthy, s.Goal)
	}
	wait := ptr.Deref(event.Wait)
	if wait.For != "" && event.Status.Stage != rollout.Awaiting {
		news += "; waiting: " + wait.For
	}
	if wait.Problem != nil {
		news += ", " + wait.Problem.Brief()
	}
	return news
}

func (p *Progress) newRow(u *plan.Unit, name string) *row {
	r := &row{}
	r.news.Store(new(""))
	if p.live != nil {
		r.bar = p.live.New(0, mpb.BarStyle().Lbound("").Filler("█").Tip("█").Padding("░").Rbound(""), mpb.BarWidth(12),
			mpb.PrependDecorators(decor.Name(name+" ")),
			mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO, decor.WCSyncWidthR), decor.Any(func(decor.Statistics) string { return "  " + *r.news.Load() })))
	}
	p.rows[u] = r
	return r
}

func describeOutcome(o *apply.Outcome) string {
	switch {
	case o.State == apply.Interrupted:
		return yellow("stopped")
	case o.State != apply.Done:
		return red(string(o.State))
	case o.Last == nil:
		return green("deleted")
	}
	return green("done") + fmt.Sprintf(": %d running", o.Last.Running)
}

// Note shows a line among the progress.
func (p *Progress) Note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.print(Plain(text))
}

func (p *Progress) print(line string) {
	_, _ = io.WriteString(p.out, Wrap(line, p.columns)+"\n") // a failed write must not stop the run
}

// Close waits until the live rows are gone.
func (p *Progress) Close() {
	if p.live != nil {
		for _, r := range p.rows {
			r.bar.Abort(true)
		}
		p.live.Wait()
	}
}
