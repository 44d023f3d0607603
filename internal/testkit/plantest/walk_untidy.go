package plantest

import (
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/testkit/acceptance"
)

// Untidy gives each text the blanks, line breaks and byte order mark that typing or file() leave around it. The provider or the server
// may refuse that before anything is made. Otherwise the apply must succeed, and the next plan be empty.
func (w Walk) Untidy(t *testing.T) {
	acceptance.SimulatorOnly(t)
	walker := w.walker()
	walker.eachInput(t, walker.dialect.Root, position{}, func(at position, a *dialect.Attr, set func(cty.Value) cty.Value) {
		sample := walker.samples(t, at, a)[0]
		for _, around := range [][2]string{{" ", " "}, {"", "\r\n"}, {"\ufeff", "\n"}} {
			untidy, _ := cty.Transform(sample, func(_ cty.Path, value cty.Value) (cty.Value, error) {
				if value.Type() == cty.String && !value.IsNull() {
					value = cty.StringVal(around[0] + value.AsString() + around[1])
				}
				return value, nil
			})
			if untidy.RawEquals(sample) {
				return
			}
			config, instance := set(untidy), w.Workspace.New(t, w.Type)
			outcome := instance.apply(config, config, nil)
			if instance.Value.IsNull() {
				continue
			}
			if next := instance.Fork().plan(config); outcome.Diagnostics.Failed() || next.Action != Nothing {
				t.Errorf("with %s = %s the apply is %s\nand the next plan %s", at.path(a.Name), Show(untidy), outcome, next)
			}
			instance.Destroy()
		}
	})
}
