package plugin

import (
	"context"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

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

func (s *server) GenerateResourceConfig(_ context.Context, request *tfprotov6.GenerateResourceConfigRequest) (*tfprotov6.GenerateResourceConfigResponse, error) {
	resource, x := lookUp(s.provider.Resources, request.TypeName)
	config := x.decode(request.State)
	x.run(func() diag.List {
		if generator, ok := resource.(Generator); ok && !config.IsNull() {
			config = generator.GenerateConfig(config)
		}
		return nil
	})
	return &tfprotov6.GenerateResourceConfigResponse{Config: x.encode(config), Diagnostics: x.report()}, nil
}
