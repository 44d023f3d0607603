package flow

import (
	"testing"

	"fixpoint/internal/model"
)

func FuzzTemplate(f *testing.F) {
	for _, roles := range []string{
		`{"vm_template": "1", "vm_template_contents": "A=1\nA=[B=\"2\",\nC]\nD=[]\n]"}`, `{"cardinality": 1e400, "scheduled_policies": [{"adjust": "2"}, 3]}`, `null, []`,
	} {
		f.Add(`{"TEMPLATE": {"BODY": {"name": "a", "roles": [` + roles + `]}}}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := templateKind.Parse(text)
		if err != nil {
			return
		}
		if again, err := templateKind.Parse(parsed); err != nil || again != parsed {
			t.Errorf("%s parses as %s: %v", parsed, again, err)
		}
		converted := unwrap(parsed)
		if inFormat6(converted) && len(children(converted, "roles")) > 0 {
			convertTo7(converted)
		}
		if !templateKind.Same(parsed, wrap(converted), model.Object{}) {
			t.Errorf("%s differs from what the server would store", parsed)
		}
	})
}
