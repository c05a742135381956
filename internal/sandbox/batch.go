package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// batchPath is Compute's batch endpoint, which takes several requests as the parts of one multipart body. gcloud lists through it.
const batchPath = "/batch/compute/v1"

func (s *Server) serveBatch(w http.ResponseWriter, r *http.Request) {
	reply := newBufferedReply()
	if err := s.answerParts(reply, r); err != nil {
		writeFailure(w, sim.Call{}, http.StatusBadRequest, fmt.Errorf("reading the batch: %w", err))
		return
	}
	reply.sendTo(w)
}

func (s *Server) answerParts(reply *bufferedReply, batch *http.Request) error {
	_, parameters, err := mime.ParseMediaType(batch.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	parts, answers := multipart.NewReader(batch.Body, parameters["boundary"]), multipart.NewWriter(reply)
	reply.Header().Set("Content-Type", "multipart/mixed; boundary="+answers.Boundary())
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return answers.Close()
		} else if err != nil {
			return err
		}
		request, err := http.ReadRequest(bufio.NewReader(part))
		if err != nil {
			return err
		}
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return err
		}
		answer := newBufferedReply()
		if lost := s.serveCloud(answer, request.WithContext(batch.Context()), body); lost {
			panic(http.ErrAbortHandler)
		}
		id := strings.Replace(part.Header.Get("Content-ID"), "<", "<response-", 1)
		out, err := answers.CreatePart(textproto.MIMEHeader{"Content-Type": {"application/http"}, "Content-ID": {id}})
		if err != nil {
			return err
		}
		response := http.Response{StatusCode: answer.status, ProtoMajor: 1, ProtoMinor: 1, Header: answer.header, ContentLength: int64(answer.Len()), Body: io.NopCloser(answer)}
		if err := response.Write(out); err != nil {
			return err
		}
	}
}
