// Package terraform writes fleets as one Terraform or OpenTofu module.
package terraform

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// Render returns the module. What Terraform cannot express goes into the report.
func Render(fleets []*fleet.Fleet, r *fleet.Report) string {
	m := newModule(r)
	// The fleets are sorted, so that reordering the files changes no resource address.
	for _, f := range slices.SortedFunc(slices.Values(fleets), func(a, b *fleet.Fleet) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Platform(), b.Platform()), cmp.Compare(a.Scope(), b.Scope()))
	}) {
		if !hasShape(f, r) {
			continue
		}
		switch f.Platform() {
		case fleet.GCE:
			m.inProject(f, &f.GCE.Project, renderGCE)
		case fleet.GKE:
			m.inProject(f, &f.GKE.Project, renderGKE)
		case fleet.AWS:
			renderAWS(m, f)
		case fleet.EKS:
			renderEKS(m, f)
		}
		if f.Access() != (fleet.AWSAccess{}) {
			r.Warnf(f.Source.At(string(f.Platform())), "the module does not pin the account or the role; give its provider allowed_account_ids and assume_role")
		}
		warnOfDroverOnly(f, r)
	}
	return m.String()
}

// setTimeouts gives rollout.timeout to a resource that rolls its own nodes.
func setTimeouts(b *block, g *fleet.Group) {
	if timeout := g.Rollout.Timeout; timeout != nil {
		timeouts := b.block("timeouts")
		timeouts.set("create", text(timeout.String()))
		timeouts.set("update", text(timeout.String()))
	}
}

// warnOfDroverOnly warns about the settings, on any platform, that have no effect unless drover itself runs.
func warnOfDroverOnly(f *fleet.Fleet, r *fleet.Report) {
	if f.Kubernetes != nil && f.Kubernetes.Context != "" {
		r.Warnf(f.Source.At("kubernetes", "context"), "kubernetes.context is left out: Terraform neither drains nodes nor waits for them to be Ready")
	}
	if i := slices.IndexFunc(f.Groups, func(g *fleet.Group) bool { return g.Kops.Imported }); i >= 0 {
		r.Warnf(f.Groups[i].Source.At("kops", "imported").Key(), "%s or kops.raw; `drover render kops` writes them for kops", fleet.KopsRuns)
	}
	for _, g := range f.Groups {
		if len(g.Adopt) > 0 {
			r.Warnf(g.Source.At("adopt"), "adopt is left out: group %q is rendered as new units, and Terraform does not take over %s",
				g.Name, strings.Join(g.Adopt, ", "))
		}
		if g.AsksForFallback() {
			r.Warnf(g.Source.At("spot", "fallback"), "spot.fallback is left out: only `drover serve` carries it out")
		}
	}
}
