package market

import (
	"context"
	"fmt"
	"slices"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/needs"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/preflight"
)

// applianceTypes is in the order of the server's numbers, which start at 1.
var applianceTypes = []string{"IMAGE", "VMTEMPLATE", "SERVICE_TEMPLATE"}

// The states of an appliance.
const (
	applianceNew = iota
	applianceReady
	applianceLocked
	applianceFailed
	applianceDisabled
)

// failure is the fact that has the server's message for an appliance that could not be made.
const failure model.Fact = "failure"

func Appliance() object.Type {
	base64 := object.Text.Sampled("QT0x", "QT0y")
	return object.Type{
		Pool: object.Appliances, Doc: "An appliance in a marketplace.", HoldsData: true, NoteAttr: "permissions",
		Body: dialect.Members{
			object.Identity(object.Name), ownership("permissions", "group"), object.Lock(), object.Description(), object.Tags("type"), object.Sections(),
			object.Timeouts("create", "update", "delete"),
			dialect.Number("market_id", "market").Of(object.ID, "The marketplace that holds it.").Required(),
			dialect.String("type", "type").Of(model.OneOf(applianceTypes...), "What it holds.").Required(),
			dialect.Number("origin_id", "origin").Of(object.ID, "The image that it is a copy of.").Unset(-1),
			dialect.String("publisher", "tags.publisher").Of(object.Text, "Who publishes it."),
			dialect.String("version", "tags.version").Of(object.Text, "Its version."),
			dialect.String("vmtemplate64", "tags.vmtemplate64").Of(base64, "The VM template that an export makes, in Base64."),
			dialect.String("apptemplate64", "tags.apptemplate64").Of(base64, "The template of the object that an export makes, in Base64."),
			object.Flag("disabled", disabled, "Whether it cannot be exported."),
		},
		Data: func(appliance model.Object) string {
			if appliance.Get("type") != "IMAGE" || appliance.Facts[failure] != "" {
				return ""
			}
			return "its copy of the image"
		},
		Adoption: lifecycle.Adoption{Subject: object.Markets}, Except: ofPublicMarketplaces,
		Needs: applianceNeeds, Review: reviewAppliance, Observe: observeAppliance, Allocate: createAppliance, Update: enable,
		Delete: func(j *object.Job) error {
			// The server forgets it whether or not the driver succeeds, so no state shows a failure.
			const noSuchState = applianceDisabled + 1
			return j.DeleteAndWait(noSuchState)
		},
	}
}

func observeAppliance(r *object.Reading) error {
	r.Out.Set("market", r.Body.Get("MARKETPLACE_ID"))
	if r.Body.Int("ORIGIN_ID") >= 0 {
		r.Out.Set("origin", r.Body.Get("ORIGIN_ID"))
	}
	if number := r.Body.Int("TYPE") - 1; number >= 0 && number < len(applianceTypes) {
		r.Out.Set("type", applianceTypes[number])
	}
	switch r.Body.Int("STATE") {
	case applianceDisabled:
		r.Out.Set(disabled, "YES")
	case applianceFailed:
		r.Out.Facts[failure] = object.Failure(r.Body, "The marketplace could not store it").Error()
	}
	return nil
}

func reviewAppliance(p *converge.Plan) {
	origin, _ := p.Steps.Find("origin")
	if p.Creating {
		if p.After("type") == "IMAGE" && origin.To == "" && !origin.Unknown {
			p.Refuse(nil, "has no origin_id", "An appliance of the type IMAGE is a copy of an image. Give that image's id.")
		}
		return
	}
	if !origin.Stated {
		object.LeaveToServer(p, "origin")
	}
	// The incumbent replaces it for neither, and its image may be gone.
	object.KeepIf(p, func(step converge.Step) bool { return step.Address == "origin" || step.Address == "type" },
		"The server cannot change it. Write the server's value to accept it, or use -replace to start again.")
	object.ReplaceIfEdited(p, "market")
	if message := p.Observed.Facts[failure]; message != "" {
		p.Steps.Drop(disabled)
		p.Warn(nil, "has failed", message+". Use -replace to try again.")
	}
}

// storing is the use of a marketplace for a new appliance.
const storing preflight.Use = "storing"

func applianceNeeds(_ context.Context, _ object.Survey, o *lifecycle.Outlook) (all []preflight.Need) {
	if step, _ := o.Steps.Find("market"); o.Creating && step.To != "" {
		all = append(all, preflight.Need{Thing: object.Marketplaces.Thing(step.To), Use: storing, Path: step.Path})
	}
	if step, _ := o.Steps.Find("origin"); o.Creating && step.To != "" && o.After("type") == "IMAGE" {
		all = append(all, needs.Object(object.Images, step.To).At(step.Path))
	}
	return all
}

// Judge says why a marketplace would not take an appliance, or else nothing.
func Judge(ctx context.Context, survey object.Survey, need preflight.Need) (problem string, err error) {
	if need.Use != storing {
		return "", nil
	}
	body, err := survey.Find(ctx, object.Marketplaces, need.Name)
	switch {
	case api.IsMissing(err):
		return fmt.Sprintf("There is no marketplace %s.", need.Name), nil
	case listsItsOwn(body):
		return fmt.Sprintf("The marketplace %s (%s) is a public one, and takes no appliances.", need.Name, body.Get("NAME")), nil
	}
	return "", err
}

func listsItsOwn(marketplace *api.Node) bool {
	driver := marketplace.Get(driverKey)
	return driver == string(dockerHub) || slices.ContainsFunc(backends, func(b backend) bool { return b.driver == driver && b.public })
}

// ofPublicMarketplaces takes a built-in marketplace for one, also if the user may not see it.
func ofPublicMarketplaces(ctx context.Context, cloud *object.Cloud) (func(*api.Node) bool, error) {
	marketplaces, err := cloud.List(ctx, object.Marketplaces)
	public := map[int]bool{}
	for _, marketplace := range marketplaces {
		public[marketplace.Int("ID")] = listsItsOwn(marketplace)
	}
	return func(appliance *api.Node) bool {
		id := appliance.Int("MARKETPLACE_ID")
		return id < object.FirstCustomID || public[id]
	}, err
}

func createAppliance(j *object.Job) error {
	template := j.Draft()
	template.Set("TYPE", j.Intent.Get("type"))
	template.Set("ORIGIN_ID", fmt.Sprint(api.Number(j.Intent.Get("origin"))))
	// The server keeps an appliance whose image it cannot use, although the call fails.
	if err := j.AllocateTemplate(template, api.Number(j.Intent.Get("market"))); err != nil && (api.Unanswered(err) || !j.KeepIfMade()) {
		return err
	}
	return j.Until(func(body *api.Node) (string, error) {
		switch body.Int("STATE") {
		case applianceFailed:
			return "", object.Failure(body, "the marketplace could not store it")
		case applianceNew, applianceLocked:
			return "the marketplace to store the appliance", nil
		}
		return "", nil
	})
}
