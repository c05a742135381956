package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// devAndProd returns two fleets, whose group web follows dev's in prod.
func devAndProd(s subject, devFields string, fields ...string) string {
	dev, prod := s, s
	dev.fleetName, prod.fleetName, dev.groupPrefix, prod.groupPrefix = "dev", "prod", "dev-", "prod-"
	return dev.fleet(group("web", 1, 4, append(slices.Clip(fields), devFields)...)) + "---\n" + prod.fleet(group("web", 1, 4, append(fields, "rollout: {after: [dev/dev-web]}")...))
}

func TestALaterStageWaitsForAnEarlierOne(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		w := newWorld(t, quick)
		w.apply(devAndProd(s, "role: node"))
		w.tap.take()
		p := w.apply(devAndProd(s, "role: node", "disk: {sizeGB: 50}"), "--no-drain", "--lock=false")
		wantText(t, p.stdout.String(), "Order: dev/dev-web; then prod/prod-web")
		wantText(t, p.stderr.String(), "waiting for dev/dev-web")
		begun := false
		for _, r := range w.tap.takeWrites() {
			begun = begun || strings.Contains(r.String(), "prod")
			if sweeps := r.method == "DELETE" && strings.Contains(r.url, "instanceTemplates"); begun && !sweeps && strings.Contains(r.String(), "dev-web") {
				t.Fatalf("dev is written to after prod: %v", r)
			}
		}

		// A failure holds the later stage, and so does a pause.
		prod := w.machines("prod")
		w.write(devAndProd(s, "rollout: {paused: true}", "disk: {sizeGB: 60}"))
		wantText(t, w.run(0, "apply", "--yes", "--no-drain").stdout.String(), "group prod-web: its changes wait", "dev/dev-web, which is paused", "0 replaced")
		wantText(t, w.run(0, "plan", "--group", "prod/prod-web").stdout.String(), "does not wait for dev/dev-web")
		must(t, w.sandbox.Stockout(t.Context(), sim.Stockout{Zone: s.zones[0]}))
		w.write(devAndProd(s, "role: node", "disk: {sizeGB: 60}"))
		wantText(t, w.run(1, "apply", "--yes", "--no-drain", "--timeout", "1s").stderr.String(), "group dev/dev-web", "dev/dev-web is not done")
		w.wantMachines("prod", 2, prod)
	})
}

func TestAGroupIsNotChangedWithoutTheFleetThatItFollows(t *testing.T) {
	t.Parallel()
	w, both := newWorld(t, quick), devAndProd(subjectNamed("gce"), "role: node")
	_, prod, _ := strings.Cut(both, "---\n")
	w.write(prod)
	wantText(t, w.run(1, "apply", "--yes").stderr.String(), "whose fleet is not in this run")
	w.wantNoWrites()

	w.apply(both, "--group", "prod/prod-web")
	w.wantMachines("web", 2, w.machines("prod"))
	if groups := w.run(0, "status", "--group", "dev/dev-web").stdout.String(); strings.Contains(groups, "prod") {
		t.Errorf("status shows %s", groups)
	}
	wantText(t, w.run(1, "plan", "--group", "dev/prod-web").stderr.String(), `there is no group "dev/prod-web"`)
}

func TestAGroupThatMovesToAnotherFleetIsPrunedOnlyOnceItServesThere(t *testing.T) {
	t.Parallel()
	w, from := newWorld(t, quick), subjectNamed("gce")
	to := from
	from.fleetName, to.fleetName = "from", "to"
	w.apply(from.fleet(group("keep", 1, 4), group("web", 1, 4)))
	old := w.machines("from-web")
	w.write(from.fleet(group("keep", 1, 4)) + "---\n" + to.fleet(group("web", 1, 4)))
	for _, zone := range from.zones {
		must(t, w.sandbox.Stockout(t.Context(), sim.Stockout{Zone: zone}))
	}
	wantText(t, w.run(1, "apply", "--yes", "--prune", "--allow-loss", "--timeout", "1s").stderr.String(), "to/web is not done")
	w.wantMachines("from-web", len(old), old)

	for _, zone := range from.zones {
		must(t, w.sandbox.ClearStockout(t.Context(), sim.Stockout{Zone: zone}))
	}
	w.run(0, "apply", "--yes", "--prune", "--allow-loss")
	if left := w.units("from-web"); len(left) > 0 {
		t.Errorf("%d units are left", len(left))
	}
}

func TestAPausedGroupKeepsItsMachines(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		w := newWorld(t, quick)
		w.apply(s.fleet(group("web", 1, 4)))
		machines := w.machines("web")
		for range 2 {
			wantText(t, w.apply(s.fleet(group("web", 1, 5, "disk: {sizeGB: 50}, rollout: {paused: true}"))).stdout.String(), "rollout.paused")
			w.wantMachines("web", 2, machines)
		}
		wantText(t, w.apply(s.fleet(group("web", 1, 5, "disk: {sizeGB: 50}")), "--no-drain").stdout.String(), "2 replaced")
	})
}

func TestEveryOldMachineStaysWhileTheCanarySoaks(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		w := newWorld(t, quick)
		w.apply(s.fleet(group("web", 1, 4)))
		old := w.machines("web")
		w.write(s.fleet(group("web", 1, 4, "disk: {sizeGB: 50}, rollout: {soak: 1h}")))
		p := w.command("apply", "--yes", "--no-drain")
		w.startUntil(p, "the canary must serve for 1h")
		time.Sleep(10 * quick.BootTime)
		must(t, p.Process.Kill())
		p.finish()
		var running []string
		for _, u := range w.units("web") {
			for _, m := range u.Machines {
				running = append(running, m.ID)
			}
		}
		if len(running) <= len(old) || slices.ContainsFunc(old, func(id string) bool { return !slices.Contains(running, id) }) {
			t.Fatalf("want a canary beside %v, got %v", old, running)
		}
		w.apply(s.fleet(group("web", 1, 4, "disk: {sizeGB: 50}, rollout: {soak: 200ms}")), "--no-drain")
		w.wantEmptyPlan()
	})
}

func TestPercentagesAreOfTheLiveSize(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"gce": "up to 4 at a time", "aws": "up to 4 at a time", "gke": "rollout.maxSurge: 1 → 4", "eks": "rollout.maxUnavailable: 50%"} {
		w, s, limit := newWorld(t, quick), subjectNamed(name), "rollout: {maxSurge: 50%}"
		if name == "eks" {
			limit = "rollout: {maxUnavailable: 50%}"
		}
		shown := w.apply(s.fleet(group("web", 1, 8, limit))).stdout.String()
		w.grow("web", 8)
		w.wantEmptyPlan()
		wantText(t, shown+w.apply(s.fleet(group("web", 1, 8, limit, "disk: {sizeGB: 50}")), "--no-drain").stdout.String(), want)
		w.grow("web", 2)
		w.wantEmptyPlan()
	}
}

func TestFailFastStartsNothingNew(t *testing.T) {
	t.Parallel()
	s := subjectNamed("gce")
	file := func(fields ...string) string {
		return s.fleet(
			group("bad", 1, 1, "zones: [us-west1-a], rollout: {timeout: 1ms}"),
			group("slow", 1, 1, append(fields, "zones: [us-west1-b], rollout: {soak: 2s}")...),
			group("last", 1, 1, append(fields, "zones: [us-west1-b], rollout: {after: [slow]}")...))
	}
	for flag, replaced := range map[string]string{"--fail-fast": "1 replaced", "--fail-fast=false": "2 replaced"} {
		w := newWorld(t, quick)
		w.apply(file(), "--group", "slow,last")
		must(t, w.sandbox.Stockout(t.Context(), sim.Stockout{Zone: "us-west1-a"}))
		w.write(file("disk: {sizeGB: 50}"))
		out := w.run(1, "apply", "--yes", flag).stdout.String()
		wantText(t, out[strings.Index(out, "Not finished"):], replaced)
	}
}

func TestDebugLogsRequestsAndDecisionsAndNoSecret(t *testing.T) {
	t.Parallel()
	for name, field := range map[string]string{"gce": "userData: " + secret, "gke": "gke: {metadata: {key: " + secret + "}}", "aws": "userData: " + secret} {
		w := newWorld(t, quick)
		w.env = append(w.env, "DROVER_DEBUG=1")
		log := w.apply(subjectNamed(name).fleet(group("web", 1, 2, field))).stderr.String()
		for _, line := range []string{`msg=request call="create .* method=POST .* status=200 took=\S+s requestId=\w`, `msg=decision .* do="create .* why="the unit does not exist yet"`} {
			if !regexp.MustCompile(line).MatchString(log) {
				t.Errorf("%s: no line is like %s in\n%s", name, line, log)
			}
		}
		if strings.Contains(log, secret) || strings.Contains(log, "aHVudGVyMg") {
			t.Errorf("%s: a secret is in\n%s", name, log)
		}
		for _, r := range w.tap.take() {
			if !strings.Contains(r.userAgent, "drover/v") {
				t.Fatalf("%s: the user agent of %s is %q", name, r.url, r.userAgent)
			}
		}
	}
}
