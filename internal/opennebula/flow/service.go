package flow

import (
	"fmt"
	"math"
	"net/http"
	"slices"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	source model.Address = "template_id"
	extra  model.Address = "extra_template"
	// noSource is the template_id of an imported service whose template cannot be told.
	noSource = "-1"

	// partsFact names what is destroyed with the service, and failureFact says why it has failed.
	partsFact   model.Fact = "parts"
	failureFact model.Fact = "failure"
	// withoutExtra is on a service that we have made without an extra_template.
	withoutExtra model.Fact = "plain"
)

func Service() object.Type {
	return object.Type{
		Pool: object.Services, Doc: "A OneFlow service, with its VMs and the networks that it makes.", HoldsData: true, NoteAttr: "state",
		Body: dialect.Members{
			documentAttributes(" and its VMs"), outputs(), object.Timeouts("create", "update", "delete"),
			dialect.Number("template_id", source).Required().
				Of(model.Whole(-1, math.MaxInt32), "The service template that it is made from. After an import it is -1 if that cannot be told."),
			dialect.String("extra_template", extra).Of(extraKind, "What to lay over the template, such as the values of its user inputs and networks.").
				Role(model.CreateOnly).Where(object.Masked).Where(func(f *model.Field) { f.WarnsOnChange = true }),
		},
		Duplicates: &object.Duplicates{Alike: isAlike, Starting: func(document *api.Node) (queued, busy bool) {
			s, err := statusOf(document)
			return err == nil && s.deploying(), false
		}},
		Data: loss, DestroyWarning: func(service model.Object, replaced bool) string {
			if lost := loss(service); lost != "" && !replaced {
				return "This deletes " + lost + "."
			}
			return ""
		},
		Adoption: serviceAdoption, Census: object.Those(isAlive),
		Needs: serviceNeeds, Review: reviewService, Fetch: fetch, Observe: observeService,
		Allocate: createService, EraseClaim: eraseServiceClaim, Delete: deleteService,
		Chown: chownWith(func(j *object.Job, uid, gid int) error {
			return write(j, http.MethodPost, "/action", action("chown", tree{"owner_id": uid, "group_id": gid}))
		}),
	}
}

func loss(service model.Object) string {
	parts := service.Facts[partsFact]
	if !object.WasRead(service) {
		parts = "its VMs and the networks that it has made"
	} else if parts == "" {
		return ""
	}
	return parts + ", with each disk that is not a persistent image"
}

func observeService(r *object.Reading) error {
	s, err := statusOf(r.Body)
	if err != nil {
		return err
	} else if s.State == stateDone {
		return lifecycle.ErrGone
	}
	observeOwners(r)
	r.CarryFacts(withoutExtra)
	observeOutputs(r.Out.Facts, s)
	r.Out.Facts.Set(partsFact, joinParts(s.parts()))
	if s.State.failed() {
		r.Out.Facts[failureFact] = s.failure().Error()
	}
	if !s.atRest() && !s.heldInPart() {
		object.Claim.Postpone(r.Out)
	}
	if r.Carry(source); r.Out.Get(source) != "" {
		return nil
	}
	templates, err := r.List(r.Context, object.ServiceTemplates)
	r.Out.Set(source, sourceOf(s, templates))
	return err
}

// sourceOf returns the id of the one template that a service can have been made from. It does not record that id, but
// has the template's name and time of registration.
func sourceOf(service status, templates []*api.Node) string {
	found := slices.DeleteFunc(slices.Clone(templates), func(document *api.Node) bool {
		template, err := statusOf(document)
		return err != nil || template.Name != service.Name || template.Registered != service.Registered
	})
	if len(found) != 1 {
		return noSource
	}
	return found[0].Get("ID")
}

func isAlike(j *object.Job, document *api.Node) bool {
	s, err := statusOf(document)
	if err != nil || s.State == stateDone || !hasName(j, document) {
		return false
	}
	template, err := j.Shared(j.Context, "document.info", api.Number(j.Intent.Get(source)))
	return err == nil && sourceOf(s, []*api.Node{template}) != noSource && (j.Intent.Get("name") != "" || document.Get("NAME") == s.Name)
}

func reviewService(p *converge.Plan) {
	reviewOwners(p)
	step, changes := p.Steps.Find(source)
	switch {
	case step.To == noSource && p.Creating:
		p.Refuse(step.Path, "has no template", "A new service needs the id of a service template.")
	case p.Creating || !changes:
	case step.To == noSource, step.From == noSource && !object.Edited(p, step):
		p.Steps.Drop(source)
	case step.Unknown, object.Edited(p, step):
		p.Replace(step, "A service cannot change its template.")
	default:
		object.Keep(p, step, "A service cannot change its template. Write the former to keep it, or use -replace to start again and lose its VMs.")
	}
	if p.Creating || p.JustCreated || p.Replaces() {
		return
	}
	// The engine speaks only of a change between two values. After an import nothing tells what there was.
	if p.Intent.Get(extra) != "" && p.Observed.Facts[withoutExtra] != "" {
		p.Warn(nil, "keeps what it was made from", "extra_template is only used at creation, when it had none. Use -replace to start again and lose its VMs.")
	}
	if failure := p.Observed.Facts[failureFact]; failure != "" {
		p.Warn(nil, "has failed", "It is left as it is: "+failure+". Recover it with OneFlow, or use -replace to start again and lose its VMs.")
	}
}

func createService(j *object.Job) error {
	id, merge := api.Number(j.Intent.Get(source)), tree{}
	if text := j.Intent.Get(extra); text != "" {
		merge, _ = parseTree([]byte(text)) // The kind has checked it.
	}
	if err := reach(j, object.ServiceTemplates, id); err != nil {
		return err
	}
	err := create(j, fmt.Sprint(id), pathOf(object.ServiceTemplates, id)+"/action", action("instantiate", tree{"merge_template": merge}), merge)
	if j.Next.Set(source, j.Intent.Get(source)); j.Intent.Get(extra) == "" {
		j.Next.Facts.Set(withoutExtra, "1")
	}
	if err != nil {
		return err
	}
	return j.Until(func(document *api.Node) (string, error) {
		switch s, err := statusOf(document); {
		case err != nil:
			return "", err
		case s.State.failed():
			return "", s.failure()
		case s.deploying():
			return "the service to leave the state " + s.State.String(), nil
		case s.State.in(stateUndeploying, stateUndeployingNets, stateDone):
			return "", fmt.Errorf("it has gone on to the state %s", s.State)
		}
		return "", nil
	})
}

// eraseServiceClaim leaves the claim on a service that OneFlow is at work on: a write behind its back could cost it its list of VMs.
func eraseServiceClaim(j *object.Job, document *api.Node) error {
	switch s, err := statusOf(document); {
	case err != nil:
		return err
	case s.atRest():
		return write(j, http.MethodPut, "", tree{"append": true, "template": string(encode(tree{claimKey: nil}))})
	case s.heldInPart():
		return eraseClaim(j, document)
	}
	return nil
}
