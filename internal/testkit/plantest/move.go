package plantest

import (
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"fixpoint/internal/plugin"
)

// LoadJSON replaces the state with the attributes that another provider saved.
func (i *Instance) LoadJSON(attributes string) *Instance {
	i.t.Helper()
	value, problems := i.resource.Upgrade(i.resource.Schema().Version, []byte(i.workspace.Localized(attributes)))
	mustSucceed(i.t, "upgrade", problems)
	i.State = plugin.State{Value: value}
	return i
}

// MoveTo returns what a moved block makes of the instance, whose type is from.
func (i *Instance) MoveTo(from, to string) *Instance {
	i.t.Helper()
	saved, err := ctyjson.Marshal(i.Value, i.Value.Type())
	if err != nil {
		i.t.Fatalf("saving state: %v", err)
	}
	moved := i.workspace.New(i.t, to)
	state, problems := moved.resource.(plugin.Mover).MoveFrom(from, i.resource.Schema().Version, saved, i.Private)
	mustSucceed(i.t, "move", problems)
	moved.State = state
	return moved
}
