package simulation

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	endpoint      = "http://127.0.0.1:1"
	latency       = 50 * time.Millisecond
	bootTime      = 60 * time.Second
	operationTime = time.Second
	joinTime      = 15 * time.Second
	drainTime     = 20 * time.Second
	settleTime    = 10 * time.Second
)

// world is a sandbox and a cluster that take one request at a time, in an order
// that the seed decides.
type world struct {
	t       testing.TB
	rng     *rand.Rand
	cloud   *sandbox.Server
	control sandbox.Client
	cluster *cluster
	began   time.Time

	// units and hosts are as of the last survey.
	units    []sim.Unit
	hosts    []sim.Host
	surveyed time.Time
	// departures and harms are those that no survey has handed on yet.
	departures []sim.Departure
	harms      []sim.Harm
	// look is the referee's, and follows every survey.
	look func(actor)
	// unmarked are the resources that were there before the fleet.
	unmarked []string
	// before and after are called round each request.
	before func(*request)
	after  func(*request)

	events []event
	ticks  int

	mu      sync.Mutex
	waiting []*request
	wake    chan struct{}
	// trace is what a failure shows.
	trace     []string
	lastState string
	counts    counts
}

func newWorld(t testing.TB, seed uint64, pageSize int) *world {
	w := &world{
		t: t, rng: rand.New(rand.NewPCG(seed, 0)), cluster: newCluster(), began: time.Now(), wake: make(chan struct{}, 1),
		before: func(*request) {}, after: func(*request) {}, counts: counts{grants: map[changeKind]int{}},
	}
	var err error
	w.cloud, err = sandbox.New(sandbox.Options{BootTime: bootTime, OperationTime: operationTime, PageSize: pageSize, Departed: w.noteDeparture, Harmed: w.noteHarm})
	w.must(err)
	w.control = sandbox.Client{URL: endpoint, Transport: w.cloud}
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) chance(percent float64) bool { return w.rng.Float64()*100 < percent }

func pick[T any](w *world, choices ...T) T { return choices[w.rng.IntN(len(choices))] }

// tick numbers the events of a history.
func (w *world) tick() int {
	w.ticks++
	return w.ticks
}

// survey shows the cluster and the referee what the cloud has done by itself.
func (w *world) survey() { w.surveyAfter(actor{}) }

// surveyAfter shows what an actor has done. There must have been a survey at the same instant, before it acted.
func (w *world) surveyAfter(by actor) {
	units, hosts, err := w.cloud.Survey(context.Background())
	w.must(err)
	w.units, w.hosts, w.surveyed = units, hosts, time.Now()
	w.cluster.follow(hosts)
	if w.look != nil {
		w.look(by)
	}
}

func (w *world) noteDeparture(d sim.Departure) {
	if w.look != nil {
		w.departures = append(w.departures, d)
	}
}

func (w *world) noteHarm(h sim.Harm) {
	if w.look != nil {
		w.harms = append(w.harms, h)
	}
}

// takeDepartures returns the new departures in the order of their instants.
func (w *world) takeDepartures() []sim.Departure {
	taken := w.departures
	w.departures = nil
	slices.SortStableFunc(taken, func(a, b sim.Departure) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Group, b.Group)) })
	return taken
}

// rest lets the cloud go on by itself.
func (w *world) rest(d time.Duration) {
	time.Sleep(d)
	w.survey()
}
