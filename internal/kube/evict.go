package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drover-project/drover/internal/nodes"
)

// outcome is the server's answer to an eviction.
type outcome struct {
	leaving, refused bool
	// guarded means that the pod is guarded, so drover did not ask to evict it.
	guarded bool
	// byBudget means that the refusal looks like that of a budget with no disruptions left.
	byBudget bool
	reason   string
	// budgets names all the budgets that cover a refused pod.
	budgets []string
}

func (o outcome) describe(pod *corev1.Pod) nodes.Pod {
	left := nodes.Pod{Namespace: pod.Namespace, Name: pod.Name, Reason: o.reason}
	switch {
	case len(o.budgets) > 1:
		left.Budgets, left.Reason = o.budgets, overlapping
	case len(o.budgets) == 1 && o.byBudget:
		left.Budgets, left.Reason = o.budgets, ""
	}
	return left
}

// evict asks to evict a pod. A refusal is returned as an outcome, and is not retried here. An error means that the server gave no usable
// answer, or that drover lacks permission.
func (c *Cluster) evict(ctx context.Context, pod *corev1.Pod) (outcome, error) {
	if err := c.evictions.Acquire(ctx, 1); err != nil {
		return outcome{}, err
	}
	defer c.evictions.Release(1)
	return ask(ctx, c, fmt.Sprintf("evict pod %s in namespace %s", pod.Name, pod.Namespace), func(ctx context.Context) (outcome, error) {
		return outcomeOf(c.api.Evict(ctx, pod))
	})
}

func outcomeOf(err error) (outcome, error) {
	if err == nil || isGone(err) || apierrors.IsConflict(err) {
		// A conflict means that a newer pod has taken the name. The next list shows whether that pod is on this node.
		return outcome{leaving: true}, nil
	}
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return outcome{}, err
	}
	status := answer.Status()
	// Admission webhooks and policies may refuse with any status code, and their refusals are usually temporary.
	byAdmission := strings.Contains(status.Message, "denied the request") || strings.Contains(status.Message, "denied request")
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return outcome{reason: "its namespace is being deleted"}, nil
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return outcome{refused: true, byBudget: true, reason: status.Message}, nil
	case status.Code == http.StatusTooManyRequests && apierrors.IsUnexpectedServerError(err):
		return outcome{refused: true, reason: "the API server is shedding load"}, nil
	case apierrors.IsUnexpectedServerError(err):
		return outcome{}, err
	case status.Code == http.StatusTooManyRequests:
		return outcome{refused: true, byBudget: !byAdmission, reason: status.Message}, nil
	case status.Code == http.StatusInternalServerError, byAdmission:
		return outcome{refused: true, reason: status.Message}, nil
	}
	return outcome{}, err
}
