package flow

import (
	"net/http"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const definition model.Address = "template"

func Template() object.Type {
	return object.Type{
		Pool: object.ServiceTemplates, Doc: "A template of OneFlow services.", NoteAttr: "permissions",
		Body: dialect.Members{
			documentAttributes(""),
			dialect.String("template", definition).Of(templateKind, "The template. It is compared by meaning, and a change does not reach the services that exist.").Required(),
		},
		Duplicates: &object.Duplicates{Alike: func(j *object.Job, document *api.Node) bool {
			body, _ := bodyOf(document) // One without a body is like no other.
			return body != nil && hasName(j, document) && sameMeaning(unwrap(j.Intent.Get(definition)), unwrap(wrap(body)))
		}},
		Adoption: templateAdoption, Inputs: indentedDefinition,
		Needs: templateNeeds, Review: reviewOwners, Fetch: fetch, Observe: observeTemplate,
		Allocate: func(j *object.Job) error {
			body := unwrap(j.Intent.Get(definition))
			source, _ := body["name"].(string)
			return create(j, source, "service_template", body, body)
		},
		Update: func(j *object.Job) error {
			if step, ok := j.Steps.Find(definition); ok {
				return write(j, http.MethodPut, "", unwrap(step.To))
			}
			return nil
		},
		EraseClaim: eraseClaim,
		Chown:      chownWith(func(j *object.Job, uid, gid int) error { return j.Do("chown", uid, gid) }),
	}
}

func hasName(j *object.Job, document *api.Node) bool {
	name := j.Intent.Get("name")
	return name == "" || name == document.Get("NAME")
}

func observeTemplate(r *object.Reading) error {
	observeOwners(r)
	body, err := bodyOf(r.Body)
	if err == nil {
		r.Out.Set(definition, wrap(body))
	}
	return err
}

// eraseClaim writes through the daemon, so it is only for a document that OneFlow is not at work on.
func eraseClaim(j *object.Job, document *api.Node) error {
	body, err := bodyOf(document)
	if err != nil {
		return err
	}
	delete(body, claimKey)
	return j.Do("update", api.Vector("TEMPLATE", "BODY", string(encode(body))), object.Merge)
}
