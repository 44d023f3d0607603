package flow

import (
	"bytes"
	"context"
	"encoding/json"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

var serviceAdoption = lifecycle.Adoption{
	Subject: object.OneFlow, Refers: map[string][]lifecycle.Reference{"template_id": lifecycle.Naming(object.ServiceTemplates.ByID())},
}

var templateAdoption = lifecycle.Adoption{
	Subject: object.OneFlow,
	Refers:  map[string][]lifecycle.Reference{"template": {{Noun: object.Templates.ByID(), Pattern: `"(?:template_id|vm_template)": ?(\d+)`}}},
}

func indentedDefinition(_ *api.Node, template model.Object) []dialect.Input {
	var text bytes.Buffer
	if json.Indent(&text, []byte(template.Get(definition)), "", "  ") != nil {
		return nil
	}
	return []dialect.Input{{Address: definition, Value: text.String() + "\n"}}
}

func isAlive(document *api.Node) bool {
	s, err := statusOf(document)
	return err != nil || s.State != stateDone // The read says what is wrong.
}

// OfServices is the exception for what a service has made in a pool. A body has the id of that at a path.
func OfServices(pool object.Pool, id ...string) object.Exception {
	return func(ctx context.Context, cloud *object.Cloud) (func(*api.Node) bool, error) {
		documents, err := cloud.List(ctx, object.Services)
		made := map[int]bool{}
		for _, document := range documents {
			s, _ := statusOf(document) // What is no service has no parts.
			for _, part := range s.parts() {
				made[part.id] = made[part.id] || part.pool == pool
			}
		}
		return func(body *api.Node) bool { return made[body.Int(id...)] }, err
	}
}
