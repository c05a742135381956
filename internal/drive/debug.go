package drive

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/debug"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// logDecision logs each part of a Decision, with its reason.
func logDecision(ctx context.Context, s rollout.Strategy, reads rollout.Reads, d rollout.Decision) {
	log := debug.Logger(ctx)
	if log == nil {
		return
	}
	line := func(what, why string) {
		units := slicesx.Map(reads.Units, cloud.Resource.String)
		log.LogAttrs(ctx, slog.LevelDebug, "decision", slog.String("strategy", strings.TrimPrefix(fmt.Sprintf("%T", s), "rollout.")),
			slog.String("units", strings.Join(units, " ")), slog.String("do", what), slog.String("why", why))
	}
	for _, e := range d.Drain {
		line("drain "+e.Node.Name, "its machine is to go")
	}
	for _, a := range d.Do {
		machines := slicesx.Map(a.Machines, func(m cloud.Machine) string { return " " + m.Name })
		line(describe(a)+strings.Join(machines, ""), a.Reason())
	}
	switch {
	case d.Err != nil:
		line("stop", d.Err.Error())
	case d.Done:
		line("finish", "nothing is left to do")
	case d.Wait != nil && len(d.Do) == 0:
		line("wait", d.Wait.For)
	}
}
