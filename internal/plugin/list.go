package plugin

import (
	"context"
	"errors"
	"math"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"

	"fixpoint/internal/diag"
)

// ValidateListResourceConfig accepts any block that fits the schema: only the server knows which names exist.
func (s *server) ValidateListResourceConfig(context.Context, *tfprotov6.ValidateListResourceConfigRequest) (*tfprotov6.ValidateListResourceConfigResponse, error) {
	return &tfprotov6.ValidateListResourceConfigResponse{}, nil
}

func (s *server) ListResource(ctx context.Context, request *tfprotov6.ListResourceRequest) (*tfprotov6.ListResourceServerStream, error) {
	return &tfprotov6.ListResourceServerStream{Results: func(yield func(tfprotov6.ListResourceResult) bool) {
		ctx, done := s.interruptible(ctx)
		defer done()
		resource, x := lookUp(s.listable(), request.TypeName)
		x.run(func() diag.List {
			in := &exchange{valueType: resource.ListSchema().Type()}
			config := in.decode(request.Config)
			if in.diagnostics.Failed() {
				return in.diagnostics
			}
			var count int64
			for found, problems := range resource.List(ctx, config) {
				if found.Name != "" {
					count++
				}
				if !yield(listResult(resource, found, problems, request.IncludeResource)) || request.Limit > 0 && count >= request.Limit {
					break
				}
			}
			return nil
		})
		if x.diagnostics.Failed() {
			yield(tfprotov6.ListResourceResult{Diagnostics: x.report()})
		}
	}}, nil
}

func listResult(resource Listable, found Listed, problems diag.List, withState bool) tfprotov6.ListResourceResult {
	x := &exchange{valueType: resource.Schema().Type(), diagnostics: problems}
	result := tfprotov6.ListResourceResult{DisplayName: found.Name, Identity: identityOf(resource, found.State)}
	if withState && found.Name != "" {
		result.Resource = x.encode(found.State)
	}
	result.Diagnostics = x.report()
	return result
}

var identityType = cty.Object(map[string]cty.Type{"id": cty.Number})

// identitySchema must stay at version 0: Terraform refuses to hand a state with a later one back to an incumbent.
var identitySchema = &tfprotov6.ResourceIdentitySchema{IdentityAttributes: []*tfprotov6.ResourceIdentitySchemaAttribute{
	{Name: "id", Type: tftypes.Number, RequiredForImport: true, Description: "The guest's id in its cluster or zone."},
}}

func asListable(resource Resource) (Listable, bool) {
	listable, ok := resource.(Listable)
	return listable, ok && listable.ListSchema() != nil
}

func (s *server) listable() map[string]Listable {
	byName := map[string]Listable{}
	for name, resource := range s.provider.Resources {
		if listable, ok := asListable(resource); ok {
			byName[name] = listable
		}
	}
	return byName
}

func (s *server) GetResourceIdentitySchemas(context.Context, *tfprotov6.GetResourceIdentitySchemasRequest) (*tfprotov6.GetResourceIdentitySchemasResponse, error) {
	schemas := map[string]*tfprotov6.ResourceIdentitySchema{}
	for name := range s.listable() {
		schemas[name] = identitySchema
	}
	return &tfprotov6.GetResourceIdentitySchemasResponse{IdentitySchemas: schemas}, nil
}

// identityOf derives the identity from the state alone, so a state that was saved without one needs no migration.
func identityOf(resource Resource, state cty.Value) *tfprotov6.ResourceIdentityData {
	listable, ok := asListable(resource)
	if !ok || state == cty.NilVal {
		return nil
	}
	id, known := listable.Identify(state)
	if !known {
		return nil
	}
	x := &exchange{valueType: identityType}
	return &tfprotov6.ResourceIdentityData{IdentityData: x.encode(cty.ObjectVal(map[string]cty.Value{"id": cty.NumberIntVal(int64(id))}))}
}

func importByIdentity(resource Listable, data *tfprotov6.ResourceIdentityData) (State, diag.List) {
	x := &exchange{valueType: identityType}
	var identity struct {
		ID int `cty:"id"`
	}
	if value := x.decode(data.IdentityData); x.diagnostics.Failed() || gocty.FromCtyValue(value, &identity) != nil || identity.ID < 0 || identity.ID > math.MaxInt32 {
		return State{}, diag.Error("Invalid import identity", errors.New("id must be the guest's number, such as 100"))
	}
	return resource.ImportIdentity(identity.ID), nil
}
