package gce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// maxBaseName leaves room for the five characters that Compute adds to a machine's name.
const maxBaseName = 58

// Write carries out one edit. The job's token is the request's id, so that
// Compute ignores a repeat.
func (p *Provider) Write(ctx context.Context, job cloud.Job) error {
	edit := job.Edit
	what := string(edit.Action) + " " + edit.Resource.String()
	switch edit.Action {
	case cloud.Delete:
		return p.delete(ctx, what, job)
	case cloud.Resize:
		return p.resize(ctx, what, job)
	}
	switch {
	case edit.NeedsEmptyUnit:
		// Write the join note first.
		// If the deletion stops here and the MIG returns to the file, the note makes it join its services again.
		if ports := recordOf(job.Have).mig.NamedPorts; !slices.ContainsFunc(ports, google.IsJoinNote) && job.Have.HandoverNote == "" {
			if err := p.migs().SetNamedPorts(ctx, what, job.Have.Resource, ports, slices.Concat(ports, joinPlan{noted: true}.notes())); err != nil {
				return err
			}
		}
		return p.balancers.Leave(ctx, edit.Resource, backendsOf(job.Have))
	case edit.Part == cloud.PartJoined && edit.Resource.Kind == kindMIG:
		ports := slices.DeleteFunc(slices.Clone(recordOf(job.Have).mig.NamedPorts), google.IsJoinNote)
		return p.migs().SetNamedPorts(ctx, what, edit.Resource, recordOf(job.Have).mig.NamedPorts, ports)
	}
	plan, err := p.planUnit(job.Want, job.Have, job.Predecessors)
	if err != nil {
		return err
	}
	if edit.Part == partLeavePools {
		mig := recordOf(job.Have).mig
		return p.patch(ctx, what, plan.unit, mig.Fingerprint, patchTo(mig, plan.inAllPools(), plan.to).body, job.Token)
	}
	if edit.Resource.Kind == kindAutoscaler || edit.Resource.Kind == kindMIG && plan.to.freesMachines(plan.from) {
		if err := p.dropEmptyConfigs(ctx, job.Have); err != nil {
			return err
		}
	}
	switch edit.Resource.Kind {
	case kindTemplate:
		return p.createTemplate(ctx, what, plan.template, job.Token)
	case kindInstanceGroup:
		read := ptr.Deref(recordOf(job.Have).mig).NamedPorts
		return p.migs().SetNamedPorts(ctx, what, edit.Resource, read, slices.Concat(plan.to.namedPorts, slicesx.Filter(read, google.IsNote)))
	case google.KindNote:
		return p.writeNote(ctx, what, job, plan)
	case google.KindService:
		if at := slices.IndexFunc(plan.joins.changes, func(c google.BackendChange) bool { return c.Edit.Resource == edit.Resource }); at >= 0 {
			return p.balancers.Change(ctx, plan.unit, plan.joins.changes[at])
		}
		return p.balancers.Join(ctx, edit.Resource, plan.joins.joins)
	case kindAutoscaler:
		return p.writeScaler(ctx, what, job, plan)
	}
	if edit.Action == cloud.Create {
		err = p.mutate(ctx, what, p.insertMIG(plan.unit, p.newMIG(job, plan), job.Token))
	} else {
		err = p.updateMIG(ctx, what, job.Have, plan, job.Token)
	}
	return p.unlessTemplateWent(ctx, plan.template.template, err)
}

func (p *Provider) createTemplate(ctx context.Context, what string, plan templatePlan, token string) error {
	if !plan.missing {
		return nil // a sibling has made it
	}
	_, err, _ := p.inserts.Do(plan.Name, func() (any, error) {
		body := &compute.InstanceTemplate{Name: plan.Name, Description: plan.Description, Properties: plan.Properties}
		err := p.mutate(ctx, what, google.Sender(p.api.InstanceTemplates.Insert(p.project, body).RequestId(token)))
		if err != nil && cloud.KindOf(err) != cloud.Conflict {
			return nil, err
		}
		// After a conflict, this finds the template that a racing or killed run created.
		made, readErr := p.fetchTemplate(ctx, plan.SelfLink)
		switch {
		case made == nil:
			return nil, errors.Join(readErr, err)
		case made.group != plan.group:
			return nil, fmt.Errorf("%s: the name is taken by a template that drover did not make", what)
		}
		return nil, nil
	})
	return err
}

// unlessTemplateWent returns err, unless the write failed because another run has deleted the template as unused.
// It then returns a Conflict, so that the template is created again.
func (p *Provider) unlessTemplateWent(ctx context.Context, t *template, err error) error {
	if kind := cloud.KindOf(err); kind != cloud.NotFound && kind != cloud.Invalid || t.group == "" {
		return err
	}
	if found, readErr := p.getTemplate(ctx, p.link(t.SelfLink)); found != nil || readErr != nil {
		return err
	}
	p.forgetTemplate(t)
	return google.Conflict("use "+t.resource().String(), err)
}

func (p *Provider) newMIG(job cloud.Job, plan unitPlan) *compute.InstanceGroupManager {
	mig := patchTo(nil, plan.from, plan.to).body
	mig.Name, mig.BaseInstanceName = plan.unit.Name, layout.Fit(plan.unit.Name, maxBaseName)
	mig.Description = markText(job.Want, mig.Name, plan.inherits)
	mig.InstanceTemplate, mig.NamedPorts = p.link(plan.template.SelfLink).String(), google.OriginalsNote.With(plan.joins.notes(), plan.originals.Widened())
	mig.TargetSize, mig.ForceSendFields = int64(job.Size), append(mig.ForceSendFields, "TargetSize")
	if plan.unit.Zone == "" {
		for _, zone := range job.Want.Zones {
			link := "projects/" + p.project + "/zones/" + zone
			mig.DistributionPolicy.Zones = append(mig.DistributionPolicy.Zones, &compute.DistributionPolicyZoneConfiguration{Zone: link})
		}
	}
	if len(job.Predecessors) > 0 {
		inherit(mig, recordOf(job.Predecessors[0]).mig, plan)
	}
	google.AddPatch(mig, plan.raw.Whole)
	return mig
}

func (p *Provider) updateMIG(ctx context.Context, what string, have *cloud.Unit, plan unitPlan, token string) error {
	mig, loose := recordOf(have).mig, loosened(plan.from, plan.to)
	if first := patchTo(mig, plan.from, loose); len(first.changes) > 0 {
		if err := p.patch(ctx, what, plan.unit, mig.Fingerprint, first.body, google.RequestID(token, "loosen")); err != nil {
			return err
		}
		// That patch changed the fingerprint. The Conflict makes the driver read again and then send the rest.
		return google.Conflict(what, errors.New("its shape has yet to change"))
	}
	body := patchTo(mig, plan.from, plan.inAllPools()).body
	google.AddPatch(body, plan.raw.Patch)
	if plan.retemplate {
		p.retemplate(body, recordOf(have), plan.template.SelfLink)
	}
	if updaterActive(mig) && (plan.retemplate || body.InstanceFlexibilityPolicy != nil) {
		// Switch off an updater that a killed run left on, or it would roll out this change without a canary.
		body.UpdatePolicy = new(ptr.Deref(body.UpdatePolicy))
		body.UpdatePolicy.Type = opportunistic
	}
	return p.patch(ctx, what, plan.unit, mig.Fingerprint, body, token)
}

// retemplate sets the template in a PATCH body. It also sets versions, since the old ones would override the new template.
// Google's updater identifies a version by its template and its name.
// So if some machines already have this template, the version takes their name, and the updater leaves them alone.
func (p *Provider) retemplate(body *compute.InstanceGroupManager, r *record, link string) {
	body.InstanceTemplate = p.link(link).String()
	version := &compute.InstanceGroupManagerVersion{InstanceTemplate: body.InstanceTemplate}
	if len(r.mig.Versions) > 0 {
		version.Name = r.mig.Versions[0].Name
	}
	for _, m := range r.machines {
		if runs := ptr.Deref(m.Version); p.link(runs.InstanceTemplate) == p.link(link) {
			version.Name = runs.Name
		}
	}
	body.Versions = []*compute.InstanceGroupManagerVersion{version}
}

// patch sends a PATCH of a MIG. HTTP 412 can mean a stale fingerprint or a lasting refusal.
// patch returns a Conflict only if the fingerprint has really changed.
func (p *Provider) patch(ctx context.Context, what string, unit cloud.Resource, fingerprint string, body *compute.InstanceGroupManager, id string) error {
	body.Fingerprint = fingerprint
	err := p.mutate(ctx, what, p.patchMIG(unit, body, id))
	if google.Status(err) == http.StatusPreconditionFailed {
		if now, readErr := p.migs().Get(ctx, unit); readErr == nil && now != nil && now.Fingerprint != fingerprint {
			return google.Conflict(what, errors.Unwrap(err))
		}
	}
	return err
}

func (p *Provider) writeScaler(ctx context.Context, what string, job cloud.Job, plan unitPlan) error {
	at, body := job.Edit.Resource, plan.scaler.body
	if len(plan.scaler.edits) == 0 || plan.scaler.edits[0].Action != job.Edit.Action {
		return google.Conflict(what, errors.New("it is not as it was read"))
	}
	if body.Name = at.Name; job.Edit.Action == cloud.Update {
		return p.mutate(ctx, what, p.patchScaler(at, body, job.Token))
	}
	body.Target = google.Link{Project: p.project, Scope: p.scope(at), Kind: "instanceGroupManagers", Name: plan.unit.Name}.String()
	return p.mutate(ctx, what, p.insertScaler(at, body, job.Token))
}
