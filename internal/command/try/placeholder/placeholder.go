// Package placeholder stands in for the types that we lack during a trial, so that the rest of a project can be
// planned. A placeholder repeats what the state holds. It compares nothing and never reaches a server.
package placeholder

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
)

// Name identifies a resource type or a data source.
type Name struct {
	Type string
	Data bool
}

func (n Name) String() string {
	if n.Data {
		return "data." + n.Type
	}
	return n.Type
}

// Type is what a project shows of a type.
type Type struct {
	Name
	Provider string
	Shape    Shape
	Version  int64
	// Stored are the type's objects in the state.
	Stored []json.RawMessage
}

// AddTo makes the provider serve the type.
func (t *Type) AddTo(provider *plugin.Provider) {
	schema := t.Shape.schema()
	schema.Version = t.Version
	if t.Data {
		provider.DataSources[t.Type] = dataSource{served{t, schema}}
	} else {
		provider.Resources[t.Type] = resource{served{t, schema}}
	}
}

type served struct {
	*Type
	schema *plugin.Schema
}

func (s served) Schema() *plugin.Schema       { return s.schema }
func (s served) Validate(cty.Value) diag.List { return nil }

func (s served) lacking(consequence string) diag.List {
	return diag.Error("Fixpoint lacks "+s.String(), errors.New(consequence))
}

func (s served) decode(stored []byte) (cty.Value, diag.List) {
	var value ctyjson.SimpleJSONValue
	if err := value.UnmarshalJSON(stored); err != nil {
		return cty.NilVal, diag.Error("Cannot read the state of "+s.String(), err)
	}
	return s.Shape.fit(value.Value, cty.NullVal(cty.DynamicPseudoType)), nil
}

type resource struct{ served }

func (r resource) Upgrade(_ int64, stateJSON []byte) (cty.Value, diag.List) {
	return r.decode(stateJSON)
}

func (r resource) Import(context.Context, string) (plugin.State, diag.List) {
	return plugin.State{}, r.lacking("It cannot be imported.")
}

func (r resource) Read(_ context.Context, prior plugin.State) (plugin.State, diag.List) {
	return prior, nil
}

func (r resource) Plan(_ context.Context, prior plugin.State, config cty.Value) (plugin.Plan, diag.List) {
	switch {
	case config.IsNull():
		prior.Value = config
	case prior.Value.IsNull():
		prior.Value = r.Shape.fit(config, cty.DynamicVal)
	}
	return plugin.Plan{State: prior}, nil
}

func (r resource) Apply(_ context.Context, prior cty.Value, _ plugin.State, _ cty.Value) (plugin.State, diag.List) {
	return plugin.State{Value: prior}, r.lacking("It cannot be applied.")
}

type dataSource struct{ served }

// Read returns the earlier result that has the arguments of the configuration.
func (d dataSource) Read(_ context.Context, config cty.Value) (cty.Value, diag.List) {
	for _, stored := range d.Stored {
		if result, problems := d.decode(stored); problems.Failed() || agrees(config, result) {
			return result, problems
		}
	}
	return cty.NilVal, d.lacking("The state has no earlier result for these arguments, so what depends on it cannot be planned.")
}

// agrees reports whether result has every value that is stated. Arguments have no types here, so 1 is "1".
func agrees(stated, result cty.Value) bool {
	switch {
	case stated.IsNull():
		return true
	case result.IsNull() || stated.CanIterateElements() != result.CanIterateElements() || hasKeys(stated) != hasKeys(result):
		return false
	case hasKeys(stated):
		given, found := stated.AsValueMap(), result.AsValueMap()
		return !slices.ContainsFunc(slices.Collect(maps.Keys(given)), func(key string) bool { return !agrees(given[key], found[key]) })
	case stated.CanIterateElements():
		// A set is stored in an order of its own.
		return stated.LengthInt() == result.LengthInt() && !slices.ContainsFunc(stated.AsValueSlice(), func(element cty.Value) bool {
			return !slices.ContainsFunc(result.AsValueSlice(), func(other cty.Value) bool { return agrees(element, other) })
		})
	}
	converted, err := convert.Convert(stated, result.Type())
	return err == nil && converted.RawEquals(result)
}

func hasKeys(value cty.Value) bool { return value.Type().IsObjectType() || value.Type().IsMapType() }
