package plugin

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
)

func TestConfigureGetsTheBlockEvenIfItIsUnknown(t *testing.T) {
	c, block := newClient(t), with(named(""), "name", cty.UnknownVal(cty.String))
	validated := call(c, c.server.ValidateProviderConfig, tfprotov6.ValidateProviderConfigRequest{Config: c.send(block)})
	says(t, call(c, c.server.ConfigureProvider, tfprotov6.ConfigureProviderRequest{Config: validated.PreparedConfig}).Diagnostics)
	same(t, c.got, []any{block})
}

func TestAnArgumentComesFromTheBlockOrTheFirstVariableThatIsSet(t *testing.T) {
	for _, test := range []struct {
		stated                       cty.Value
		first, second, want, problem string
	}{
		{stated: cty.StringVal("block"), first: "a", want: "block"},
		{stated: cty.NullVal(cty.String), first: " a \r\n", second: "b", want: " a "},
		{stated: cty.StringVal(""), second: "b", want: "b"},
		{stated: cty.False, first: "true", want: "false"},
		{stated: cty.NullVal(cty.Bool), first: " Yes", want: "true"},
		{stated: cty.NullVal(cty.Bool)},
		{stated: cty.NullVal(cty.Bool), second: "maybe", problem: "FAKE_SECOND must be true or false."},
		{stated: cty.NumberIntVal(0), first: "4", want: "0"},
		{stated: cty.NumberFloatVal(1.5), problem: "name must be a whole number."},
	} {
		t.Setenv("FAKE_FIRST", test.first)
		t.Setenv("FAKE_SECOND", test.second)
		arguments := Arguments{{Name: "name", Type: test.stated.Type(), Variables: []string{"FAKE_FIRST", "FAKE_SECOND"}}}
		given, problems := arguments.Read(with(named(""), "name", test.stated))
		if problems.Failed() {
			same(t, problems[0].Detail, test.problem)
		} else if given["name"] != test.want || test.problem != "" {
			t.Errorf("%#v gives %q", test, given["name"])
		}
	}
}
