package vm

import (
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// imported has the name under which the VM was imported. Nobody knows what such a VM's context was sent as.
const imported model.Fact = "imported"

var (
	networkVariable = regexp.MustCompile(`^(ETH|PCI)\d+_`)
	serverVariable  = regexp.MustCompile(`^((ETH|PCI)\d+_.*|DISK_ID|TARGET|VMID|ONEGATE_ENDPOINT|VROUTER_.*)$`)
	// badEnding is what the server's grammar does not let follow a reference.
	badEnding = regexp.MustCompile(`^(\n*[ \t]*[=,\]]|\n*\[|\n+\w)`)
	hashLike  = regexp.MustCompile(`^\$\w+\$\S+$`)
)

// ownVariables are the names that the server expands although they are not among a VM's tags.
var ownVariables = strings.Fields("NAME UID UNAME GID GNAME VMID TEMPLATE TEMPLATE_ID CLONING_TEMPLATE_ID VROUTER_ID VROUTER_KEEPALIVED_ID")

func contextAttr(inVM bool) *dialect.Attr {
	a := dialect.Map("context", "CONTEXT", object.VectorOption).
		Of(object.Text, "The variables for the guest's contextualisation. In a VM, the server expands $NAME once, when it is written.")
	if inVM {
		a.Entries().Hidden = serverVariable.MatchString
	}
	return a
}

func expands(address model.Address) bool {
	return address.Key() == "CONTEXT" || slices.Contains([]model.Address{"tags.sched_requirements", "OS.KERNEL_DS", "OS.INITRD_DS"}, address)
}

// separator is what the server joins a context's variables with, to expand them as one text.
const separator = "@^_^@"

// guardEnding keeps a last backslash, which the server drops if it also ends that text. It skips the empty variable
// that this adds.
func guardEnding(address model.Address, value string) string {
	if address.Key() == "CONTEXT" && strings.HasSuffix(value, `\`) {
		return value + separator
	}
	return value
}

const encodeAdvice = "Pass the text with base64encode() in the variable's _BASE64 form, such as START_SCRIPT_BASE64 or CRYPTED_PASSWORD_BASE64."

// checkContext refuses what would make the server's expansion fail, or split a value.
func checkContext(d *converge.Desired) (problems diag.List) {
	for address, want := range d.Wants {
		if address.Key() != "CONTEXT" || address == contextFiles {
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

func reviewContext(p *converge.Plan) {
	for _, step := range p.Steps.Of("CONTEXT").Settings {
		key := step.Address.Option()
		switch {
		case p.Creating:
			warnOfEmptying(p, step)
		case p.Observed.Get("CONTEXT.DISK_ID") == "" && object.WasRead(p.Observed):
			object.Keep(p, step, "The server cannot add a context to a VM that was made without one. Use -replace to start again.")
		case key == "DISK_ID", key == "TARGET":
			object.Keep(p, step, "The server manages the context's drive.")
		case networkVariable.MatchString(key) && strings.EqualFold(p.After("CONTEXT.NETWORK"), "YES"):
			object.Keep(p, step, "With NETWORK = YES the server writes it from the NIC and its network.")
		case looksExpanded(p, step), namesSameFiles(p, step):
			p.Steps.Drop(step.Address)
		default:
			warnOfEmptying(p, step)
		}
	}
}

// looksExpanded reports whether an imported VM has a value that the stated one may have been expanded to.
func looksExpanded(p *converge.Plan, step converge.Step) bool {
	if p.Observed.Facts[imported] == "" || p.Observed.Facts[object.StoredForm(step.Address)] != "" || object.Edited(p, step) {
		return false
	}
	return object.CouldExpand(step.To, step.From, map[string]string{"NAME": p.Observed.Facts[imported], "VMID": p.Observed.Get("id")})
}

// warnOfEmptying tells of a name that the server does not know, and so replaces with nothing.
func warnOfEmptying(p *converge.Plan, step converge.Step) {
	// The names that a template will bring are not known at plan.
	if step.Address == contextFiles || p.Creating && p.Cloned && !hashLike.MatchString(step.To) {
		return
	}
	for _, match := range object.References(step.To) {
		name := strings.ToUpper(step.To[match[2]:match[3]])
		if tag := object.TagAddress(name); match[4] < 0 && !slices.Contains(ownVariables, name) && p.Observed.Get(tag) == "" && !p.Steps.Has(tag) {
			p.Warn(step.Path, "will lose part of "+step.Name(),
				"The value has a $ followed by a name that is not an attribute of the VM, and the server replaces that with nothing. "+encodeAdvice)
			return
		}
	}
}

const (
	contextFiles model.Address = "CONTEXT.FILES_DS"
	// fileNames is the fact that has the name of each image in an imported FILES_DS, by id.
	fileNames model.Fact = "file_names"
)

var (
	// storedFile is what the server makes of a reference: the image's source and its name.
	storedFile = regexp.MustCompile(`(\S+):'([^']*)'`)
	namedFile  = regexp.MustCompile(`(?i)\b(IMAGE|IMAGE_ID)\s*=\s*(?:"([^"]*)"|([^\s,\]]+))`)
)

// importFiles reports FILES_DS as references, the only form in which the server takes it.
func importFiles(r *object.Reading) {
	stored := r.Out.Get(contextFiles)
	if stored == "" {
		return
	}
	images, _ := r.List(r.Context, object.Images) // Without them the value stays as it is stored.
	var references []string
	names := map[string]string{}
	for _, file := range storedFile.FindAllStringSubmatch(stored, -1) {
		var found *api.Node
		for _, image := range images {
			if image.Get("SOURCE") == file[1] && (found == nil || image.Get("NAME") == file[2]) {
				found = image
			}
		}
		if found == nil {
			return
		}
		references, names[found.Get("ID")] = append(references, "$FILE[IMAGE_ID="+found.Get("ID")+"]"), found.Get("NAME")
	}
	if references != nil {
		r.Out.Settings[contextFiles], r.Out.Facts[object.StoredForm(contextFiles)], r.Out.Facts[fileNames] = strings.Join(references, " "), "="+stored, toJSON(names)
	}
}

// namesSameFiles reports whether a step for FILES_DS only spells the same images in another way.
func namesSameFiles(p *converge.Plan, step converge.Step) bool {
	want, have := namedFile.FindAllStringSubmatch(step.To, -1), namedFile.FindAllStringSubmatch(step.From, -1)
	if step.Address != contextFiles || len(want) != len(have) || len(want) == 0 {
		return false
	}
	for i, file := range want {
		value := have[i][2] + have[i][3]
		if !strings.EqualFold(file[1], have[i][1]) {
			if !strings.EqualFold(file[1], "IMAGE") {
				return false
			}
			value = fromJSON[map[string]string](p.Observed.Facts[fileNames])[value]
		}
		if file[2]+file[3] != value {
			return false
		}
	}
	return true
}
