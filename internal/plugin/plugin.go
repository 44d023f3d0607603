// Package plugin speaks the Terraform plugin protocol. The rest of the project sees only cty values and the
// interfaces in this file.
package plugin

import (
	"context"
	"iter"
	"maps"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
)

// Provider is everything that one provider program serves.
type Provider struct {
	Config *Schema
	// Configure may get unknown values, and a plan may never need the server. So it must not wait long for one, or fail without it.
	Configure   func(ctx context.Context, config cty.Value) diag.List
	Resources   map[string]Resource
	DataSources map[string]DataSource
}

// State is what the CLI stores for one resource instance.
type State struct {
	Value   cty.Value
	Private []byte
}

// Plan is a planned state, with the attributes that force a replacement.
type Plan struct {
	State
	Replace []cty.Path
	// Unchanged is set if Value is the prior state.
	Unchanged bool
}

// Resource is a managed resource type. A null value means that the object does not exist.
type Resource interface {
	Schema() *Schema
	Validate(config cty.Value) diag.List
	Upgrade(version int64, stateJSON []byte) (cty.Value, diag.List)
	Import(ctx context.Context, id string) (State, diag.List)
	Read(ctx context.Context, prior State) (State, diag.List)
	Plan(ctx context.Context, prior State, config cty.Value) (Plan, diag.List)
	Apply(ctx context.Context, prior cty.Value, planned State, config cty.Value) (State, diag.List)
}

type typeNameKey struct{}

// WithTypeName gives Resource.Apply the name that the configuration has for the type. A type may have several.
func WithTypeName(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, typeNameKey{}, name)
}

func TypeName(ctx context.Context) string {
	name, _ := ctx.Value(typeNameKey{}).(string)
	return name
}

// Mover is a resource type that a moved block can reach from another type.
type Mover interface {
	MoveFrom(sourceType string, version int64, stateJSON, private []byte) (State, diag.List)
}

// Generator is a resource type that writes its own configuration for -generate-config-out.
type Generator interface {
	GenerateConfig(state cty.Value) cty.Value
}

// Listable is a resource type whose objects may have an identity, which is one number, and be found by a list block.
type Listable interface {
	Resource
	// ListSchema describes a list block's config. It is nil for a type that has neither list nor identity.
	ListSchema() *Schema
	// Identify returns the identity of the object in a state, if that is known.
	Identify(state cty.Value) (id int, known bool)
	// ImportIdentity is Import by identity.
	ImportIdentity(id int) State
	// List reads the objects that a list block selects. Name is empty where there are only diagnostics.
	List(ctx context.Context, config cty.Value) iter.Seq2[Listed, diag.List]
}

// Listed is one result of a list block.
type Listed struct {
	Name  string
	State cty.Value
}

type DataSource interface {
	Schema() *Schema
	Validate(config cty.Value) diag.List
	Read(ctx context.Context, config cty.Value) (cty.Value, diag.List)
}

// Query is a DataSource whose state is its configuration with the outputs filled in.
type Query struct {
	Declared *Schema
	// Check finds fault with the values that are known. It may be nil.
	Check func(config cty.Value) diag.List
	Find  func(ctx context.Context, config cty.Value) (outputs map[string]cty.Value, problems diag.List)
}

func (q Query) Schema() *Schema { return q.Declared }

func (q Query) Validate(config cty.Value) diag.List {
	if q.Check == nil {
		return nil
	}
	return q.Check(config)
}

func (q Query) Read(ctx context.Context, config cty.Value) (cty.Value, diag.List) {
	members := config.AsValueMap()
	outputs, problems := q.Find(ctx, config)
	maps.Copy(members, outputs)
	return cty.ObjectVal(members), problems
}
