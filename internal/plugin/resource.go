package plugin

import (
	"context"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/readonly"
)

func (s *server) ValidateResourceConfig(_ context.Context, request *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	resource, x := lookUp(s.provider.Resources, request.TypeName)
	config := x.decode(request.Config)
	x.run(func() diag.List { return resource.Validate(config) })
	return &tfprotov6.ValidateResourceConfigResponse{Diagnostics: x.report()}, nil
}

func (s *server) UpgradeResourceState(_ context.Context, request *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	resource, x := lookUp(s.provider.Resources, request.TypeName)
	var upgraded cty.Value
	x.run(func() (found diag.List) {
		upgraded, found = resource.Upgrade(request.Version, request.RawState.JSON)
		return found
	})
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: x.encode(upgraded), Diagnostics: x.report()}, nil
}

func (s *server) ImportResourceState(ctx context.Context, request *tfprotov6.ImportResourceStateRequest) (*tfprotov6.ImportResourceStateResponse, error) {
	ctx, done := s.interruptible(ctx)
	defer done()
	resource, x := lookUp(s.provider.Resources, request.TypeName)
	var state State
	x.run(func() (found diag.List) {
		if listable, ok := asListable(resource); ok && request.Identity != nil && request.ID == "" {
			state, found = importByIdentity(listable, request.Identity)
		} else {
			state, found = resource.Import(ctx, request.ID)
		}
		return found
	})
	response := &tfprotov6.ImportResourceStateResponse{}
	if !x.diagnostics.Failed() {
		response.ImportedResources = []*tfprotov6.ImportedResource{
			{TypeName: request.TypeName, State: x.encode(state.Value), Private: state.Private, Identity: identityOf(resource, state.Value)},
		}
	}
	response.Diagnostics = x.report()
	return response, nil
}

func (s *server) MoveResourceState(_ context.Context, request *tfprotov6.MoveResourceStateRequest) (*tfprotov6.MoveResourceStateResponse, error) {
	resource, x := lookUp(s.provider.Resources, request.TargetTypeName)
	var state State
	x.run(func() (found diag.List) {
		mover, ok := resource.(Mover)
		if !ok {
			found.Fail(nil, "Cannot move to "+request.TargetTypeName, "No other type can be moved to this one.")
			return found
		}
		state, found = mover.MoveFrom(request.SourceTypeName, request.SourceSchemaVersion, request.SourceState.JSON, request.SourcePrivate)
		return found
	})
	return &tfprotov6.MoveResourceStateResponse{
		TargetState: x.encode(state.Value), TargetPrivate: state.Private, TargetIdentity: identityOf(resource, state.Value), Diagnostics: x.report(),
	}, nil
}

func (s *server) ReadResource(ctx context.Context, request *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	ctx, done := s.interruptible(ctx)
	defer done()
	resource, x := lookUp(s.provider.Resources, request.TypeName)
	state := State{x.decode(request.CurrentState), request.Private}
	x.run(func() (found diag.List) {
		state, found = resource.Read(ctx, state)
		return found
	})
	return &tfprotov6.ReadResourceResponse{
		NewState: x.encode(state.Value), Private: state.Private, NewIdentity: identityOf(resource, state.Value), Diagnostics: x.report(),
	}, nil
}

func (s *server) PlanResourceChange(_ context.Context, request *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	resource, x := lookUp(s.provider.Resources, request.TypeName)
	prior, config := State{x.decode(request.PriorState), request.PriorPrivate}, x.decode(request.Config)
	var plan Plan
	x.run(func() (found diag.List) {
		plan, found = resource.Plan(prior, config)
		return found
	})
	response := &tfprotov6.PlanResourceChangeResponse{
		PlannedState:    request.PriorState,
		PlannedPrivate:  plan.Private,
		PlannedIdentity: identityOf(resource, plan.Value),
		// Under the strict rules a plan has as many blocks as the configuration, so no state could be quiet both
		// with and without a block that spells out the defaults. Apply stays strictly checked.
		UnsafeToUseLegacyTypeSystem: true, //nolint:staticcheck // Deprecated to keep new providers away from it.
	}
	if !plan.Unchanged {
		response.PlannedState = x.encode(plan.Value)
	}
	for _, path := range plan.Replace {
		response.RequiresReplace = append(response.RequiresReplace, wirePath(path))
	}
	response.Diagnostics = x.report()
	return response, nil
}

func (s *server) ApplyResourceChange(ctx context.Context, request *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	ctx, done := s.interruptible(ctx)
	defer done()
	resource, x := lookUp(s.provider.Resources, request.TypeName)
	prior, config := x.decode(request.PriorState), x.decode(request.Config)
	planned := State{x.decode(request.PlannedState), request.PlannedPrivate}
	state := State{prior, request.PlannedPrivate}
	x.run(func() (found diag.List) {
		if err := readonly.Check(); err != nil {
			return diag.Error("Cannot apply", err)
		}
		state, found = resource.Apply(WithTypeName(ctx, request.TypeName), prior, planned, config)
		return found
	})
	return &tfprotov6.ApplyResourceChangeResponse{
		NewState: x.encode(state.Value), Private: state.Private, NewIdentity: identityOf(resource, state.Value), Diagnostics: x.report(),
	}, nil
}
