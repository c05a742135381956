package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/http"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// bufferedReply is an http.ResponseWriter that keeps the reply for later.
type bufferedReply struct {
	bytes.Buffer
	header http.Header
	status int
}

func newBufferedReply() *bufferedReply {
	return &bufferedReply{header: http.Header{}, status: http.StatusOK}
}

func (b *bufferedReply) Header() http.Header    { return b.header }
func (b *bufferedReply) WriteHeader(status int) { b.status = status }

func (b *bufferedReply) sendTo(w http.ResponseWriter) {
	maps.Copy(w.Header(), b.header)
	w.WriteHeader(b.status)
	_, _ = b.WriteTo(w) // a client that has gone needs no answer
}

// writeFailure reports a problem of the sandbox itself. It uses the error format of the API that was called, so that the
// caller's SDK can show the message.
func writeFailure(w http.ResponseWriter, call sim.Call, status int, err error) {
	const code = "SandboxFailure"
	xmlError := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", code, html.EscapeString(err.Error()))
	var contentType, body string
	switch api, _, _ := strings.Cut(call.Name, "."); api {
	case "", "compute", "container":
		wire.Respond(w, nil, &wire.Error{Code: status, Reason: "sandboxFailure", Message: err.Error()})
		return
	case "ec2":
		contentType, body = "text/xml", "<Response><Errors>"+xmlError+"</Errors></Response>"
	case "eks", "ssm":
		message, _ := json.Marshal(err.Error()) // a string always encodes
		contentType, body = "application/json", fmt.Sprintf(`{"__type":%q,"message":%s}`, code, message)
	default:
		contentType, body = "text/xml", "<ErrorResponse>"+xmlError+"</ErrorResponse>"
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write([]byte(body))
}
