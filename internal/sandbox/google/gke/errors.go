package gke

import (
	"fmt"
	"net/http"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

func refusal(code int, status, reason, format string, args ...any) *wire.Error {
	return &wire.Error{Code: code, Status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return refusal(http.StatusBadRequest, "INVALID_ARGUMENT", "badRequest", format, args...)
}

func notFound(what, name string) error {
	return refusal(http.StatusNotFound, "NOT_FOUND", "notFound", "Not found: %s %q not found.", what, name)
}

func clusterBusy(op *operation) error {
	err := refusal(http.StatusBadRequest, "FAILED_PRECONDITION", "failedPrecondition", "Cluster is running incompatible operation %s.", op.Name)
	err.Info = &wire.ErrorInfo{Reason: "CLUSTER_ALREADY_HAS_OPERATION", Domain: "container.googleapis.com"}
	return err
}
