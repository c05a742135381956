package amazon

import (
	"io"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/cloud"
)

// hastyServer answers before the request's body has been read to its end.
type hastyServer struct{ body io.Reader }

func (s *hastyServer) Do(r *http.Request) (*http.Response, error) {
	s.body = r.Body
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestBodyEndsCleanlyAfterAQuickReply(t *testing.T) {
	cfg, err := Config(t.Context(), "", cloud.Options{Endpoint: "http://127.0.0.1:1"})
	if err != nil {
		t.Fatal(err)
	}
	server := &hastyServer{}
	cfg.HTTPClient = server
	if _, err := autoscaling.NewFromConfig(cfg).DeletePolicy(t.Context(), &autoscaling.DeletePolicyInput{PolicyName: new("cpu")}); err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, server.body); err != nil {
		t.Fatalf("net/http would drop the connection under the reply: %v", err)
	}
}
