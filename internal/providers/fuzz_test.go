package providers

import (
	"maps"
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/plugin"
)

// Any text that is given as a state is refused, or becomes a value of the schema that can be planned with.
func FuzzOldState(f *testing.F) {
	resources := map[string]plugin.Resource{}
	for _, provider := range ByName {
		maps.Copy(resources, provider().Resources)
	}
	names := slices.Sorted(maps.Keys(resources))
	for i := range names {
		for _, seed := range []string{
			`{"id":"100"}`, `{"id":null,"tags":{"a":null},"disk":[null,{"slot":0,"size":"1G","type":"scsi"}],"network":[{}],"cpu":"host"}`,
			`{"id":"a/b","disk":[{"interface":"","size":1e400}],"network_device":[null],"context":{"":""},"nic":[null],"rule":[null]}`, `null`, `[`,
		} {
			f.Add(uint(i), []byte(seed))
		}
	}
	f.Fuzz(func(t *testing.T, which uint, state []byte) {
		name := names[which%uint(len(names))]
		resource := resources[name]
		value, problems := resource.Upgrade(0, state)
		if problems.Failed() {
			return
		}
		if errs := value.Type().TestConformance(resource.Schema().Type()); errs != nil {
			t.Fatalf("%s: %v", name, errs)
		}
		resource.Plan(t.Context(), plugin.State{Value: value}, cty.UnknownAsNull(value))
	})
}
