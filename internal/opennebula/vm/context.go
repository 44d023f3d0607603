package vm

import (
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/opennebula/object"
)

// imported has the name under which the VM was imported. Nobody knows what such a VM's context was sent as.
const imported = "@imported"

var (
	networkVariable = regexp.MustCompile(`^(ETH|PCI)\d+_`)
	serverVariable  = regexp.MustCompile(`^((ETH|PCI)\d+_.*|DISK_ID|TARGET|VMID|ONEGATE_ENDPOINT|VROUTER_.*)$`)
	// badEnding is what the server's grammar does not let follow a reference.
	badEnding = regexp.MustCompile(`^(\n*[ \t]*[=,\]]|\n*\[|\n+\w)`)
	hashLike  = regexp.MustCompile(`^\$\w+\$\S+$`)
)

// ownVariables are the names that the server expands although they are not among a VM's tags.
var ownVariables = strings.Fields("NAME UID UNAME GID GNAME VMID TEMPLATE TEMPLATE_ID CLONING_TEMPLATE_ID VROUTER_ID VROUTER_KEEPALIVED_ID")

func contextAttr(f object.Fields, live bool) *converge.Attr {
	f.Declare("CONTEXT.*", converge.Field{Doc: "The variables for the guest's contextualisation. In a VM, the server expands $NAME once, when it is written."})
	a := converge.Map("context", "CONTEXT", object.VectorOption)
	if live {
		a.Entries.Hidden = serverVariable.MatchString
	}
	return a
}

func expands(address string) bool {
	return converge.Key(address) == "CONTEXT" || slices.Contains([]string{"tags.sched_requirements", "OS.KERNEL_DS", "OS.INITRD_DS"}, address)
}

// separator is what the server joins a context's variables with, to expand them as one text.
const separator = "@^_^@"

// guardEnding keeps a last backslash, which the server drops if it also ends that text. It skips the empty variable
// that this adds.
func guardEnding(address, value string) string {
	if converge.Key(address) == "CONTEXT" && strings.HasSuffix(value, `\`) {
		return value + separator
	}
	return value
}

const encodeAdvice = "Pass the text with base64encode() in the variable's _BASE64 form, such as START_SCRIPT_BASE64 or CRYPTED_PASSWORD_BASE64."

// checkContext refuses what would make the server's expansion fail, or split a value.
func checkContext(d *converge.Desired) (problems diag.List) {
	for address, want := range d.Wants {
		if converge.Key(address) != "CONTEXT" || address == contextFiles {
			continue
		}
		stray := strings.Contains(object.Reference.ReplaceAllString(want.Value, ""), "$")
		badlyEnded := slices.ContainsFunc(object.References(want.Value), func(match []int) bool { return badEnding.MatchString(want.Value[match[1]:]) })
		switch {
		case strings.Contains(want.Value+"@", separator), strings.HasPrefix(want.Value, "^_^@"):
			problems = append(problems, object.Invalid(d, address, "The server splits a context at @^_^@, so this value would add a variable. "+encodeAdvice)...)
		case stray || badlyEnded:
			problems = append(problems, object.Invalid(d, address, "The server expands $ in a context and would reject this value: it takes only $NAME and "+
				"$NAME[KEY], and not before a comma, an equals sign, a bracket or a line that starts with a word. "+encodeAdvice)...)
		}
	}
	return problems
}

func reviewContext(p *converge.Proposal) {
	for _, step := range p.Steps.Of("CONTEXT") {
		_, key := converge.Split(step.Address)
		switch {
		case p.Creating:
			warnOfEmptying(p, step)
		case p.Observed["CONTEXT.DISK_ID"] == "" && p.Observed["@read"] != "":
			object.Keep(p, step, "The server cannot add a context to a VM that was made without one. Use -replace to start again.")
		case key == "DISK_ID", key == "TARGET":
			object.Keep(p, step, "The server manages the context's drive.")
		case networkVariable.MatchString(key) && strings.EqualFold(p.After("CONTEXT.NETWORK"), "YES"):
			object.Keep(p, step, "With NETWORK = YES the server writes it from the NIC and its network.")
		case looksExpanded(p, step), namesSameFiles(p, step):
			p.Drop(step.Address)
		default:
			warnOfEmptying(p, step)
		}
	}
}

// looksExpanded reports whether an imported VM has a value that the stated one may have been expanded to.
func looksExpanded(p *converge.Proposal, step converge.Step) bool {
	if p.Observed[imported] == "" || p.Observed[object.StoredForm(step.Address)] != "" || object.Edited(p, step) {
		return false
	}
	return object.CouldExpand(step.To, step.From, map[string]string{"NAME": p.Observed[imported], "VMID": p.Observed["id"]})
}

// warnOfEmptying tells of a name that the server does not know, and so replaces with nothing.
func warnOfEmptying(p *converge.Proposal, step converge.Step) {
	// The names that a template will bring are not known at plan.
	if step.Address == contextFiles || p.Creating && p.Inherits && !hashLike.MatchString(step.To) {
		return
	}
	for _, match := range object.References(step.To) {
		name := strings.ToUpper(step.To[match[2]:match[3]])
		if tag := object.TagAddress(name); match[4] < 0 && !slices.Contains(ownVariables, name) && p.Observed[tag] == "" && !p.Steps.Has(tag) {
			p.Warn(step.Path, "will lose part of "+step.Name(),
				"The value has a $ followed by a name that is not an attribute of the VM, and the server replaces that with nothing. "+encodeAdvice)
			return
		}
	}
}
