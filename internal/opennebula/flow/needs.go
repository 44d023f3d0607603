package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/needs"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/preflight"
)

const (
	// instantiating is the use of a service template. Its value is a request.
	instantiating preflight.Use = "instantiating"
	// format7 is the use of OneFlow for a template that is not in the format of OpenNebula 6.
	format7 preflight.Use = "format 7"
)

func templateNeeds(_ context.Context, _ object.Survey, o *lifecycle.Outlook) []preflight.Need {
	step, writes := o.Steps.Find(definition)
	if !writes || o.Destroys {
		return nil
	}
	all := []preflight.Need{running}
	if !inFormat6(unwrap(step.To)) {
		all = append(all, preflight.Need{Thing: running.Thing, Use: format7, Path: step.Path})
	}
	return all
}

func serviceNeeds(_ context.Context, _ object.Survey, o *lifecycle.Outlook) (all []preflight.Need) {
	if o.Creating || o.Destroys || o.Steps.Has("uid", "gid", "user", "group") {
		all = append(all, running)
	}
	if step, _ := o.Steps.Find(source); o.Creating && step.To != "" {
		need := preflight.Need{Thing: object.ServiceTemplates.Thing(step.To), Path: step.Path}
		if merge, _ := o.Steps.Find(extra); !merge.Unknown {
			need.Use, need.Value = instantiating, requestOf(o.Intent.Get(extra))
		}
		all = append(all, need)
	}
	return all
}

// requestOf returns the parts of an extra_template that decide whether OneFlow takes it. A need is saved, so the values
// of the inputs stay out.
func requestOf(extra string) string {
	merge, _ := parseTree([]byte(extra)) // An absent one has nothing.
	inputs := tree{}
	for _, key := range []string{"custom_attrs_values", "user_inputs_values"} {
		for name := range child(merge, key) {
			inputs[name] = true
		}
	}
	request := tree{"inputs": inputs, "roles": merge["roles"] != nil}
	if merge["networks_values"] != nil {
		networks := tree{}
		for _, values := range children(merge, "networks_values") {
			for name := range values {
				networks[name] = true
			}
		}
		request["networks"] = networks
	}
	return string(encode(request))
}

// Judge answers the needs of this package's types. ask answers those for the daemon's objects.
func Judge(ctx context.Context, cloud *object.Cloud, survey object.Survey, need preflight.Need, ask func(preflight.Need) (string, error)) (problem string, err error) {
	switch {
	case need.Thing == running.Thing && need.Use == format7:
		if err := cloud.Ready(ctx); err != nil || !cloud.Before(object.Release70) {
			return "", err
		}
		return "OneFlow 6 takes only its own format, in which each role has a vm_template.", nil
	case need.Thing == running.Thing && errors.Is(cloud.NoFlow, ErrNoEndpoint):
		return "I" + ErrNoEndpoint.Error()[1:] + ".", nil
	case need.Thing != object.ServiceTemplates.Thing(need.Name):
		return "", nil
	}
	document, err := survey.Find(ctx, object.ServiceTemplates, need.Name)
	switch {
	case api.IsDenied(err):
		return fmt.Sprintf("This user may not use service template %s.", need.Name), nil
	case api.IsMissing(err), err == nil && document.Int("TYPE") != object.ServiceTemplates.DocumentType():
		return fmt.Sprintf("There is no service template %s.", need.Name), nil
	case err != nil || need.Use != instantiating:
		return "", err
	}
	body, _ := bodyOf(document) // OneFlow says what is wrong with it.
	request, _ := parseTree([]byte(need.Value))
	return judgeRequest(body, request, ask)
}

func judgeRequest(body, request tree, ask func(preflight.Need) (string, error)) (string, error) {
	inputs := slices.Concat(model.Sorted(child(body, "user_inputs")), model.Sorted(child(body, "custom_attrs")))
	if missing := object.Without(inputs, model.Sorted(child(request, "inputs"))); len(missing) > 0 {
		return "Its extra_template has no value for these inputs of its template: " + strings.Join(missing, ", ") + ".", nil
	}
	if given := child(request, "networks"); given != nil {
		if missing := object.Without(model.Sorted(child(body, "networks")), model.Sorted(given)); len(missing) > 0 {
			return "The networks_values of its extra_template lack these networks of its template: " + strings.Join(missing, ", ") + ".", nil
		}
	}
	// An extra_template that has roles may give them other VM templates.
	if request["roles"] == true {
		return "", nil
	}
	for _, role := range children(body, "roles") {
		id, named := wholeNumber(role["template_id"])
		if !named {
			id, named = wholeNumber(role["vm_template"])
		}
		if count, _ := wholeNumber(role["cardinality"]); !named || count == 0 {
			continue
		}
		if problem, err := ask(needs.Object(object.Templates, fmt.Sprint(id))); err != nil {
			return "", err
		} else if problem != "" {
			return fmt.Sprintf("Its role %v cannot be deployed. %s", role["name"], problem), nil
		}
	}
	return "", nil
}
