// Package wire holds what Google's JSON APIs have in common: the error
// envelope, strict decoding, merge patches and the spelling of locations.
package wire

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
)

// Error is a refusal that is sent in Google's error envelope.
type Error struct {
	// Code is the HTTP status.
	Code int
	// Reason is the camelCase cause, such as "notFound".
	Reason  string
	Message string
	// Domain is the reason's namespace; empty means "global".
	Domain string
	// Status is the gRPC code's name, which GKE sends and Compute mostly omits.
	Status string
	// Info, if set, is sent as a google.rpc.ErrorInfo detail.
	Info *ErrorInfo
}

// ErrorInfo is the machine-readable cause of an Error.
type ErrorInfo struct {
	Reason string `json:"reason"`
	Domain string `json:"domain"`
}

func (e *Error) Error() string { return e.Message }

// MarshalJSON returns the whole envelope.
func (e *Error) MarshalJSON() ([]byte, error) {
	type item struct {
		Message string `json:"message"`
		Domain  string `json:"domain"`
		Reason  string `json:"reason"`
	}
	type detail struct {
		Type string `json:"@type"`
		ErrorInfo
	}
	type body struct {
		Code    int      `json:"code"`
		Message string   `json:"message"`
		Errors  []item   `json:"errors"`
		Status  string   `json:"status,omitempty"`
		Details []detail `json:"details,omitempty"`
	}
	b := body{Code: e.Code, Message: e.Message, Status: e.Status}
	b.Errors = []item{{Message: e.Message, Domain: cmp.Or(e.Domain, "global"), Reason: e.Reason}}
	if e.Info != nil {
		b.Details = []detail{{Type: "type.googleapis.com/google.rpc.ErrorInfo", ErrorInfo: *e.Info}}
	}
	return json.Marshal(map[string]body{"error": b})
}

// Reply is a value that encodes as the JSON body of a reply.
type Reply any

// Respond sends err if there is one, and else the reply.
func Respond(w http.ResponseWriter, reply Reply, err error) {
	var body []byte
	if err == nil {
		body, err = json.Marshal(reply)
	}
	status := http.StatusOK
	if err != nil {
		refusal, ok := errors.AsType[*Error](err)
		if !ok {
			refusal = &Error{Code: http.StatusInternalServerError, Reason: "internalError", Message: err.Error()}
		}
		status = refusal.Code
		body, _ = refusal.MarshalJSON() // strings and numbers always encode
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone needs no answer
}
