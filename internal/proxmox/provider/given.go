package provider

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
)

const byteOrderMark = "\ufeff"

// read returns the arguments of a block, without what an editor adds to a file. As in the incumbents, an argument
// that is written as "" has no value, whatever the environment says.
func read(arguments plugin.Arguments, block cty.Value) (plugin.Given, diag.List) {
	given, problems := arguments.Read(block)
	for _, a := range arguments {
		switch {
		case a.Type != cty.String:
		case !block.IsNull() && block.GetAttr(a.Name).RawEquals(cty.StringVal("")):
			given[a.Name] = ""
		case strings.HasSuffix(a.Name, "password"):
			given[a.Name] = tidyPassword(given[a.Name])
		default:
			given[a.Name] = tidy(given[a.Name])
		}
	}
	return given, problems
}

func tidy(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), byteOrderMark))
}

// tidyPassword keeps the blanks around a password, which may be part of it, unless it is evidently a file's content.
func tidyPassword(text string) string {
	if strings.ContainsAny(text, byteOrderMark+"\r\n") {
		return tidy(text)
	}
	return text
}

// dispensable is what a plan can do without, so that it need not be known before the apply.
var dispensable = []string{
	"preflight", "parallel_restarts", "ssh", "tmp_dir", "random_vm_ids", "random_vm_id_start", "random_vm_id_end", "pm_timeout", "pm_parallel", "pm_debug", "pm_log_enable",
	"pm_log_file", "pm_log_levels", "pm_minimum_permission_check", "pm_minimum_permission_list", "pm_dangerously_ignore_unknown_attributes",
}

// withoutDispensableUnknowns takes those out of a provider block. Half of the range of random ids is none.
func withoutDispensableUnknowns(config cty.Value) cty.Value {
	if !config.IsKnown() || config.IsNull() {
		return config
	}
	members := config.AsValueMap()
	for name, value := range members {
		if slices.Contains(dispensable, name) && !value.IsWhollyKnown() {
			members[name] = cty.NullVal(value.Type())
			if strings.HasPrefix(name, "random_vm_id") {
				members["random_vm_ids"] = cty.NullVal(cty.Bool)
			}
		}
	}
	return cty.ObjectVal(members)
}
