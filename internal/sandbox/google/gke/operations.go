package gke

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/drover-project/drover/internal/sandbox/google/compute"
	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const (
	keptOperations  = 200
	operationsQuota = 5
	// bootsOfPatience, in multiples of BootTime, is how long GKE waits for nodes that cannot be created. It also sets the
	// length of a control plane upgrade.
	bootsOfPatience = 4

	grpcResourceExhausted = 8
	grpcAborted           = 10
	grpcInternal          = 13

	opUpdateCluster = "UPDATE_CLUSTER"
	opCreatePool    = "CREATE_NODE_POOL"
	opDeletePool    = "DELETE_NODE_POOL"
	opUpgrade       = "UPGRADE_NODES"
)

// change is a write that has been checked but not made.
type change struct {
	kind string
	pool string
	// lasts, if set, replaces the usual length of an operation.
	lasts time.Duration
	// waits keeps the operation open until the pool's nodes have settled.
	waits bool
	// before is a copy of the pool from before a roll, for a rollback.
	before *pool
	apply  func()
}

type operation struct {
	Name    string    `json:"name"`
	Kind    string    `json:"kind"`
	Pool    string    `json:"pool,omitempty"`
	Waits   bool      `json:"waits,omitempty"`
	Started time.Time `json:"started"`
	// Ends is the earliest time at which the operation can end. Once Done is set, it is the actual end.
	Ends time.Time `json:"ends"`
	Done bool      `json:"done,omitempty"`
	// Nodes is how many nodes a roll set out to replace, and NodesLeft how many of them remain.
	Nodes     int         `json:"nodes,omitempty"`
	NodesLeft int         `json:"nodesLeft,omitempty"`
	Error     *rpcStatus  `json:"error,omitempty"`
	Cause     []condition `json:"cause,omitempty"`
	// Before is a copy of the pool from before a roll, for a rollback. It is cleared when the roll succeeds.
	Before *pool `json:"before,omitempty"`
}

type rpcStatus struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (s *Service) patience() time.Duration {
	return s.world.OperationTime + bootsOfPatience*s.world.BootTime
}

func (c *cluster) running() []*operation {
	return slices.DeleteFunc(slices.Clone(c.Operations), func(op *operation) bool { return op.Done })
}

// admit refuses a change that conflicts with a running operation. Operations on different pools may overlap. A cluster
// update conflicts with every other operation, which is the strict reading of GKE's rules.
func (c *cluster) admit(ch change) error {
	running := c.running()
	for _, op := range running {
		if op.Pool == ch.pool || op.Pool == "" || ch.pool == "" || op.Kind == opUpdateCluster || ch.kind == opUpdateCluster {
			return clusterBusy(op)
		}
	}
	if len(running) >= operationsQuota {
		return refusal(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", "rateLimitExceeded", "Too many operations: cluster %q hits the concurrent operations quota %d.", c.Name, operationsQuota)
	}
	return nil
}

// start applies a change and returns its operation. If doomed is set, the operation fails and the change is not applied.
func (s *Service) start(c *cluster, ch change, doomed bool) (wire.Reply, error) {
	if err := c.admit(ch); err != nil {
		return nil, err
	}
	op := &operation{
		Name: fmt.Sprintf("operation-%d-%s", s.now.UnixMilli(), s.newUUID()), Kind: ch.kind, Pool: ch.pool,
		Started: s.now, Ends: s.now.Add(max(ch.lasts, s.world.OperationTime)),
	}
	if doomed {
		op.Error = &rpcStatus{Code: grpcInternal, Message: "Internal error."}
	} else {
		ch.apply()
		op.Waits, op.Before = ch.waits, ch.before
		if p := c.pool(ch.pool); p != nil {
			p.Etag = s.newUUID()
			if ch.waits && ch.kind != opCreatePool && ch.kind != opDeletePool {
				p.Status, op.Nodes = statusReconciling, s.nodes(p).Outdated
				op.NodesLeft = op.Nodes
			}
		}
	}
	if len(c.Operations) >= keptOperations {
		oldest := slices.IndexFunc(c.Operations, func(op *operation) bool { return op.Done })
		c.Operations = slices.Delete(c.Operations, oldest, oldest+1)
	}
	c.Operations = append(c.Operations, op)
	s.changes++
	doc := op.render(c)
	doc.Status, doc.Progress = "PENDING", nil
	return doc, nil
}

func (s *Service) newUUID() string {
	s.state.Serial++
	return uuid.NewSHA1(uuid.Nil, strconv.AppendUint(nil, s.state.Serial, 10)).String()
}

// progress ends a running operation if its time has come.
func (s *Service) progress(c *cluster, op *operation) {
	if s.now.Before(op.Ends) {
		return
	}
	if p := c.pool(op.Pool); op.Waits && p != nil {
		nodes := s.nodes(p)
		op.NodesLeft = min(nodes.Outdated, op.Nodes)
		switch {
		case nodes.Settled && op.Kind == opDeletePool:
			s.removePool(c, p)
		case nodes.Settled:
			p.Status, p.StatusMessage, p.Conditions, op.Before = statusRunning, "", nil, nil
		case nodes.Problem != "" && s.now.Sub(op.Started) >= s.patience():
			// The pool stays and its groups keep trying, but it is in error
			// until a later operation on its nodes succeeds.
			s.giveUp(op, nodes)
			p.Status, p.StatusMessage, p.Conditions = statusError, op.Error.Message, op.Cause
		default:
			return
		}
		op.Ends = s.now
	}
	op.Done = true
	s.changes++
}

func (s *Service) giveUp(op *operation, nodes compute.BackingState) {
	code := "GCE_STOCKOUT"
	if nodes.OverQuota {
		code = "GCE_QUOTA_EXCEEDED"
	}
	message := fmt.Sprintf("Google Compute Engine: Not all instances running in IGM after %s. Current errors: [%s]: %s", s.patience(), code, nodes.Problem)
	op.Error = &rpcStatus{Code: grpcResourceExhausted, Message: message}
	op.Cause = []condition{{Code: code, CanonicalCode: "RESOURCE_EXHAUSTED", Message: nodes.Problem}}
}

type operationDoc struct {
	Name               string      `json:"name"`
	Zone               string      `json:"zone"`
	OperationType      string      `json:"operationType"`
	Status             string      `json:"status"`
	SelfLink           string      `json:"selfLink"`
	TargetLink         string      `json:"targetLink"`
	StartTime          string      `json:"startTime"`
	EndTime            string      `json:"endTime,omitempty"`
	Progress           *progress   `json:"progress,omitempty"`
	StatusMessage      string      `json:"statusMessage,omitempty"`
	Error              *rpcStatus  `json:"error,omitempty"`
	NodePoolConditions []condition `json:"nodepoolConditions,omitempty"`
}

type progress struct {
	Metrics []metric `json:"metrics"`
}

type metric struct {
	Name     string     `json:"name"`
	IntValue wire.Int64 `json:"intValue"`
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func (op *operation) render(c *cluster) operationDoc {
	// Links in operations carry the project's number, not its id.
	root := c.locationLink(strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(c.Project))), 10))
	doc := operationDoc{
		Name: op.Name, Zone: c.Location, OperationType: op.Kind, Status: statusRunning, StartTime: timestamp(op.Started),
		SelfLink: root + "/operations/" + op.Name, TargetLink: root + "/clusters/" + c.Name,
	}
	if op.Pool != "" {
		doc.TargetLink += "/nodePools/" + op.Pool
	}
	failed := 0
	if op.Done {
		doc.Status, doc.EndTime, failed = "DONE", timestamp(op.Ends), op.NodesLeft
		doc.Error, doc.StatusMessage, doc.NodePoolConditions = op.Error, wire.Value(op.Error).Message, op.Cause
	}
	if op.Kind == opUpgrade {
		done := wire.Int64(op.Nodes - op.NodesLeft)
		doc.Progress = &progress{Metrics: []metric{
			{"NODES_TOTAL", wire.Int64(op.Nodes)}, {"NODES_FAILED", wire.Int64(failed)}, {"NODES_COMPLETE", done}, {"NODES_DONE", done},
		}}
	}
	return doc
}

func (s *Service) getOperation(req request) (wire.Reply, error) {
	for _, c := range s.clustersIn(req.project, req.location) {
		if i := slices.IndexFunc(c.Operations, func(op *operation) bool { return op.Name == req.operation }); i >= 0 {
			return c.Operations[i].render(c), nil
		}
	}
	return nil, notFound("operation", req.operation)
}

// cancelOperation stops a roll where it is. Guess: the pool is then RUNNING, and keeps its new settings.
func (s *Service) cancelOperation(req request) (wire.Reply, error) {
	for _, c := range s.clustersIn(req.project, req.location) {
		at := slices.IndexFunc(c.Operations, func(op *operation) bool { return op.Name == req.operation && op.Kind == opUpgrade && !op.Done })
		if at < 0 {
			continue
		}
		op := c.Operations[at]
		p := c.pool(op.Pool)
		for _, link := range p.InstanceGroupURLs {
			s.compute.StopBacking(link)
		}
		op.Done, op.Ends, op.Error = true, s.now, &rpcStatus{Code: grpcAborted, Message: "Operation was aborted."}
		p.Status, p.Etag = statusRunning, s.newUUID()
		s.changes++
		return struct{}{}, nil
	}
	return nil, invalid("Only a node upgrade that is under way can be cancelled.")
}

func (s *Service) listOperations(req request) (wire.Reply, error) {
	var reply struct {
		Operations []operationDoc `json:"operations,omitempty"`
	}
	for _, c := range s.clustersIn(req.project, req.location) {
		for _, op := range c.Operations {
			reply.Operations = append(reply.Operations, op.render(c))
		}
	}
	return reply, nil
}
