package compute

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// A finished operation is kept for a day. When there are more than manyOperations, it is kept only long enough for its
// caller to poll it.
const (
	operationLife      = 24 * time.Hour
	operationShortLife = 30 * time.Second
	manyOperations     = 1000
)

type operation struct {
	record
	Type      string     `json:"type"`
	Target    ref        `json:"target"`
	TargetID  wire.Int64 `json:"targetId,omitempty"`
	RequestID string     `json:"requestId,omitempty"`
	Ends      time.Time  `json:"ends"`
	Done      bool       `json:"done,omitempty"`
	// Deletes says that the target goes when the operation ends.
	Deletes bool     `json:"deletes,omitempty"`
	Failure *failure `json:"failure,omitempty"`
}

// failure is why an operation ends in error. If a write returns a *failure, the request is accepted and its operation
// fails. Such a write must not have changed anything.
type failure struct {
	Status int `json:"status"`
	problem
}

func (f *failure) Error() string { return f.Message }

type problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type problems struct {
	Errors []problem `json:"errors"`
}

// outcome is what an accepted write acts on.
type outcome struct {
	target  record
	deletes bool
}

func (s *Service) runWrite(write writeFunc, req request) (wire.Reply, error) {
	requestID := req.query.Get("requestId")
	if requestID != "" {
		if id, err := uuid.Parse(requestID); err != nil || id == uuid.Nil {
			return nil, invalid("requestId", requestID, "Must be a valid UUID other than the zero UUID.")
		}
		if op, repeated := s.requestIDs[requestKey(req.ref, requestID)]; repeated {
			return op.render(), nil
		}
	}
	var result outcome
	var err error
	if req.trouble.FailOperation {
		err = &failure{http.StatusServiceUnavailable, problem{"INTERNAL_ERROR", "Internal error. Please try again or contact Google Support."}}
	} else {
		result, err = write(s, req)
	}
	failed, accepted := errors.AsType[*failure](err)
	if accepted {
		result = outcome{target: record{Ref: req.target()}}
	} else if err != nil {
		return nil, err
	}
	op := s.newOperation(req.call, result.target)
	op.RequestID, op.Deletes, op.Failure = requestID, result.deletes, failed
	s.track(op)
	return op.render(), nil
}

func requestKey(r ref, requestID string) string { return r.project + "/" + requestID }

// target returns the resource that a request is about, whether the path, the query or the body names it.
func (req request) target() ref {
	var body struct {
		Name string `json:"name"`
	}
	_ = json.Unmarshal(req.body, &body) // not every body has a name
	return req.ref.named(cmp.Or(req.ref.name, req.query.Get("autoscaler"), body.Name, "unnamed"))
}

// operationEnd is when an operation that starts now is done.
func (s *Service) operationEnd() time.Time { return s.now.Add(s.world.OperationTime) }

func (s *Service) newOperation(call string, target record) *operation {
	id := s.newID()
	name := fmt.Sprintf("operation-%d-%013x-%08x-%08x", s.now.UnixMilli(), s.serial, uint32(id>>32), uint32(id))
	// Compute's own operationType is inconsistent in this way.
	if target.Ref.kind == kindTemplate && strings.HasSuffix(call, ".delete") {
		call = "delete"
	}
	return &operation{
		record: record{Ref: target.Ref.ofKind(kindOperation).named(name), ID: id, Created: s.now},
		Type:   call, Target: target.Ref, TargetID: target.ID, Ends: s.operationEnd(),
	}
}

// track indexes a new or loaded operation. If the operation is unfinished, track schedules its end.
func (s *Service) track(op *operation) {
	s.changes++
	s.operations.put(op)
	s.operationsByAge = append(s.operationsByAge, op)
	if op.RequestID != "" {
		s.requestIDs[requestKey(op.Ref, op.RequestID)] = op
	}
	if op.Done {
		return
	}
	if op.Failure == nil {
		s.busy[op.Target] = op
	}
	s.agenda.add(op.Ends, func() { s.finish(op) })
}

func (s *Service) finish(op *operation) {
	op.Done = true
	if s.busy[op.Target] == op {
		delete(s.busy, op.Target)
	}
	if !op.Deletes {
		return
	}
	switch op.Target.kind {
	case kindTemplate:
		s.removeTemplate(op.Target)
	case kindGroup:
		s.removeGroup(op.Target)
	case kindAutoscaler:
		s.removeAutoscaler(op.Target)
	case kindInstanceGroup:
		s.unmanaged.remove(op.Target)
	case kindBackendService:
		s.backends.remove(op.Target)
	}
}

// checkIdle refuses a write to a resource that has an operation under way.
// Guess: Compute refuses every such overlap.
func (s *Service) checkIdle(r ref) error {
	if s.busy[r] != nil {
		return notReady(r)
	}
	return nil
}

// findIdle returns a resource that is ready to be changed or used.
func findIdle[T keyed](s *Service, t *table[T], r ref) (T, error) {
	row, err := t.find(r)
	return row, firstError(err, s.checkIdle(r))
}

func (s *Service) pruneOperations() {
	for len(s.operationsByAge) > 0 {
		op, life := s.operationsByAge[0], operationLife
		if len(s.operationsByAge) > manyOperations {
			life = operationShortLife
		}
		if !op.Done || s.now.Sub(op.Ends) < life {
			return
		}
		s.operations.remove(op.Ref)
		delete(s.requestIDs, requestKey(op.Ref, op.RequestID))
		s.operationsByAge = s.operationsByAge[1:]
		s.changes++
	}
}

type operationDoc struct {
	identity
	ClientOperationID   string     `json:"clientOperationId,omitempty"`
	OperationType       string     `json:"operationType"`
	TargetLink          string     `json:"targetLink"`
	TargetID            wire.Int64 `json:"targetId,omitempty"`
	Status              string     `json:"status"`
	User                string     `json:"user"`
	Progress            int        `json:"progress"`
	InsertTime          string     `json:"insertTime"`
	StartTime           string     `json:"startTime"`
	EndTime             string     `json:"endTime,omitempty"`
	Error               *problems  `json:"error,omitempty"`
	HTTPErrorStatusCode int        `json:"httpErrorStatusCode,omitempty"`
	HTTPErrorMessage    string     `json:"httpErrorMessage,omitempty"`
}

func (op *operation) render() operationDoc {
	doc := operationDoc{
		identity: op.identity("operation"), ClientOperationID: op.RequestID, OperationType: op.Type,
		TargetLink: op.Target.link(), TargetID: op.TargetID, Status: "RUNNING", User: "sandbox@example.com",
		InsertTime: timestamp(op.Created), StartTime: timestamp(op.Created),
	}
	doc.CreationTimestamp = ""
	if !op.Done {
		return doc
	}
	doc.Status, doc.Progress, doc.EndTime = "DONE", 100, timestamp(op.Ends)
	if f := op.Failure; f != nil {
		doc.Error = &problems{Errors: []problem{f.problem}}
		doc.HTTPErrorStatusCode, doc.HTTPErrorMessage = f.Status, strings.ToUpper(http.StatusText(f.Status))
	}
	return doc
}

func (s *Service) getOperation(req request) (wire.Reply, error) {
	op, err := s.operations.find(req.ref)
	if err != nil {
		return nil, err
	}
	return op.render(), nil
}

func (s *Service) listOperations(req request) (wire.Reply, error) {
	return list(s, req, listing[*operation, operationDoc]{table: &s.operations, kind: "operation", render: (*operation).render})
}
