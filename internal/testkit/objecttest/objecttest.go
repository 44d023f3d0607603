// Package objecttest checks what every declared type promises.
package objecttest

import (
	"strings"
	"testing"

	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// Suite is the field walk of one type, with the checks of its lifecycle.
type Suite struct {
	Names object.Names
	// Walk gets its Workspace and Type from the suite.
	plantest.Walk
	// Singleton is for an object that exists without its resource.
	Singleton bool
	// Public is for an object that a caller without privileges may read.
	Public bool
}

// Run runs the checks in a subtest that is named after the type.
func (s Suite) Run(t *testing.T, c *pvetest.Cluster) {
	s.Workspace, s.Type = c.Workspace, s.Names[0]
	t.Run(s.Type, func(t *testing.T) {
		s.Walk.Run(t)
		t.Run("lifecycle", func(t *testing.T) { s.lifecycle(t, c) })
		c.SweepWalk(t, s.Walk, pvetest.Swept{Singleton: s.Singleton})
		t.Run("untidy", s.Untidy)
	})
}

func (s Suite) importID(instance *plantest.Instance) string {
	if s.ImportID != nil {
		return s.ImportID(instance)
	}
	return strings.Trim(instance.Get("id"), `"`)
}

func (s Suite) lifecycle(t *testing.T, c *pvetest.Cluster) {
	instance := c.New(t, s.Type)
	instance.Apply(s.Base)
	if len(s.Names) > 1 {
		c.ResetRequests()
		moved := instance.MoveTo(s.Names[0], s.Names[1])
		moved.Expect(plantest.Nothing, s.Base)
		moved.MoveTo(s.Names[1], s.Names[0]).Expect(plantest.Nothing, s.Base)
		if writes := c.Writes(); writes != nil {
			t.Errorf("moving wrote %v", writes)
		}
	}

	// The incumbent's state has the same attributes, and nothing private.
	foreign := instance.Fork()
	foreign.Private = nil
	foreign.Expect(plantest.Nothing, s.Base)
	foreign.NoRefresh = true
	foreign.Expect(plantest.Nothing, s.Base)

	// What the server fills in by itself is nothing to warn of.
	if imported := c.New(t, s.Type); !s.Singleton && !imported.TryImport(s.importID(instance)).Failed() {
		if outcome := imported.Plan(s.Base); outcome.Says(", which the configuration does not") {
			t.Errorf("a false alarm after an import: %s", outcome)
		}
	}

	if !s.Public {
		stranger := Stranger(t, c).New(t, s.Type)
		stranger.State = instance.State
		if problems := stranger.Refresh(); !problems.Failed() || stranger.Value.IsNull() {
			t.Errorf("a caller who may not see it gets no error, or loses the state: %v", problems)
		}
	}
	if s.Singleton {
		instance.Destroy()
		return
	}
	second := c.New(t, s.Type)
	outcome := second.TryApply(s.Base, nil)
	if _, id := outcome.OfferedImport(t); id != s.importID(instance) || !second.Value.IsNull() {
		t.Errorf("creating it again: %s", outcome)
	}
	instance.Fork().Destroy()
	instance.Expect(plantest.Create, s.Base)
	if problems := c.New(t, s.Type).TryImport(s.importID(instance)); !plantest.Says(problems, "non-existent") {
		t.Errorf("importing what is gone: %v", problems)
	}
	instance.NoRefresh = true
	instance.Destroy()
}

// Stranger returns a workspace whose token has no privileges.
func Stranger(t *testing.T, c *pvetest.Cluster) plantest.Workspace {
	t.Helper()
	token := c.Token("stranger", nil)
	t.Cleanup(func() { c.Do("DELETE /access/users/stranger@pve") })
	return c.WithToken(token)
}

// Reads fails the test unless a data source has the values, which are HCL by expression.
func Reads(t *testing.T, c *pvetest.Cluster, source, body string, want map[string]string) {
	t.Helper()
	value, problems := c.ReadData(t, source, body)
	if problems.Failed() {
		t.Fatalf("%s: %v", source, problems.Err())
	}
	if errs := value.Type().TestConformance(c.Provider.DataSources[source].Schema().Type()); errs != nil {
		t.Fatalf("%s does not fit its schema: %v", source, errs)
	}
	for expression, text := range want {
		if got := c.Generalized(plantest.Show(plantest.Lookup(t, value, expression))); got != text {
			t.Errorf("%s: %s is %s, not %s", source, expression, got, text)
		}
	}
}

// Has fails the test unless the object at a path has the values. An empty one must be absent.
func Has(t *testing.T, c *pvetest.Cluster, path string, want map[string]string) {
	t.Helper()
	have := c.Object(path)
	for key, value := range want {
		if have[key] != value {
			t.Errorf("%s: %s is %q, not %q", path, key, have[key], value)
		}
	}
}

// Sent returns the values of a parameter in the calls since ResetRequests.
func Sent(c *pvetest.Cluster, name string) string {
	var values []string
	for _, request := range c.Requests() {
		if request.Path != "/access/ticket" {
			values = append(values, request.Params[name]...)
		}
	}
	return c.Generalized(strings.Join(values, " "))
}

// Refuses fails the test unless a configuration is refused with the phrase before anything is written.
func Refuses(t *testing.T, c *pvetest.Cluster, typeName, body, phrase string) {
	t.Helper()
	if outcome := c.New(t, typeName).Expect(plantest.Refused, body); !outcome.Says(phrase) {
		t.Errorf("the refusal lacks %q: %s", phrase, outcome)
	}
}
