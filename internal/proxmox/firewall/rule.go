package firewall

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

// The slots are rule0, rule1 and so on, which are positions: a rule has no other identity.
const (
	ruleFamily model.Family = "rule"
	classRule  model.Class  = "rule"
)

// optionICMP is the one option that bpg has no attribute for. It stays with its rule.
const optionICMP = "icmp-type"

// ruleOptions has the server's names, except that a rule which calls a group has "group" and no type or action.
var ruleOptions = map[string]struct {
	kind model.Kind
	doc  string
}{
	"type":    {model.OneOf("in", "out", "forward"), "The direction of the traffic."},
	"action":  {policy, "What happens to the traffic that matches."},
	"group":   {groupName, "A security group whose rules apply at this position, in place of a type and an action."},
	"enable":  {model.Flag, "Whether the rule is in effect."},
	"comment": {comment, commentDoc},
	"source":  {addresses, "The senders that match: addresses, networks, a range, an alias, or an IP set as +name."},
	"dest":    {addresses, "The receivers that match, written as source is."},
	"sport":   {ports, "The source ports that match: numbers, service names or ranges such as 80:85."},
	"dport":   {ports, "The destination ports that match, written as sport is."},
	"proto":   {model.Matching(`[\w.+-]+`, "a protocol's name or number", "tcp", "udp").Before(strings.ToLower), "The IP protocol that matches."},
	"macro":   {model.Matching(`[\w-]+`, "a macro's name", "SSH", "HTTPS").SameIf(strings.EqualFold), "A predefined set of protocols and ports, such as SSH."},
	"iface":   {model.Matching(`[\w.:-]+`, "an interface's name", "net0", "net1"), "The only interface that the rule applies to, such as net0 on a guest."},
	"log":     {ruleLog, "The level at which matching packets are logged."},
}

var (
	// trafficOptions decide what a rule does to a packet.
	trafficOptions = []string{"type", "action", "group", "source", "dest", "sport", "dport", "proto", "macro", "iface"}
	// groupOptions are all that a rule which calls a group can have.
	groupOptions = []string{"group", "iface", "enable", "comment"}
)

func ruleMember() dialect.Member {
	attr := func(kind func(string, model.Address) *dialect.Attr, name, option string) *dialect.Attr {
		return kind(name, model.Key("%").At(option)).Of(ruleOptions[option].kind, ruleOptions[option].doc)
	}
	attrs := dialect.Attrs{
		attr(dialect.String, "security_group", "group"), attr(dialect.Bool, "enabled", "enable").Default("1"),
		dialect.Number("pos", "%.pos").Of(model.Text, "The rule's position, from 0.").Output(),
	}
	for _, option := range strings.Fields("type action comment source dest sport dport proto macro iface log") {
		attrs = append(attrs, attr(dialect.String, option, option))
	}
	return dialect.Device(ruleFamily.All(), dialect.Block{
		Name: "rule", Doc: "The rules in order. The first that matches a packet decides.",
		Class: classRule, Slots: dialect.Positional(ruleFamily, 1<<20),
	}.With(attrs))
}

// A rule holds its options by name.
type rule map[string]string

func (r rule) set(option, value string) {
	if value != "" {
		r[option] = value
	}
}

// rulesIn returns the rules that settings describe, as the server would keep them.
func rulesIn(s model.Object) []rule {
	var rules []rule
	for _, slot := range s.Devices.Of(classRule) {
		r := rule{}
		for option := range ruleOptions {
			if s.Get(slot.At("group")) == "" || slices.Contains(groupOptions, option) {
				r.set(option, s.Get(slot.At(option)))
			}
		}
		r.set(optionICMP, s.Get(slot.At(optionICMP)))
		rules = append(rules, r)
	}
	return rules
}

func putRules(s model.Object, rules []rule) {
	for position, r := range rules {
		slot := ruleFamily.Nth(position)
		s.Devices[slot], s.Settings[slot.At("pos")] = classRule, strconv.Itoa(position)
		for option, value := range r {
			s.Set(slot.At(option), value)
		}
	}
}

func (r rule) enabled() bool { return r["enable"] != "0" }

func (r rule) disabled() rule {
	off := maps.Clone(r)
	off["enable"] = "0"
	return off
}

// meaning is the same text for all spellings of an option's value.
func (r rule) meaning(option string) string {
	value := ruleOptions[option].kind.Canonical(r[option])
	switch option {
	case "enable":
		return cmp.Or(value, "1")
	case "log":
		return cmp.Or(value, "nolog")
	case "macro":
		return strings.ToLower(value)
	case "source", "dest", "sport", "dport":
		return strings.Join(slices.Sorted(slices.Values(model.Words(value))), ",")
	}
	return value
}

// normalForm is a rule's meaning in a form that compares with ==.
type normalForm struct {
	traffic              [10]string
	enable, log, comment string
}

func (r rule) normalForm() normalForm {
	g := normalForm{enable: r.meaning("enable"), log: r.meaning("log"), comment: r.meaning("comment")}
	for i, option := range trafficOptions {
		g.traffic[i] = r.meaning(option)
	}
	return g
}

func normalForms(rules []rule) []normalForm {
	all := make([]normalForm, len(rules))
	for i, r := range rules {
		all[i] = r.normalForm()
	}
	return all
}

// wire returns the rule in the server's terms.
func (r rule) wire() url.Values {
	params := url.Values{"enable": {r.meaning("enable")}}
	for option := range ruleOptions {
		if r[option] != "" {
			params.Set(option, r[option])
		}
	}
	if group := r["group"]; group != "" {
		params.Del("group")
		params.Set("type", "group")
		params.Set("action", group)
	}
	return params
}

// editTo returns the parameters that turn the rule into another.
func (r rule) editTo(target rule) url.Values {
	params := target.wire()
	var unset []string
	for option := range r.wire() {
		if !params.Has(option) {
			unset = append(unset, option)
		}
	}
	if r[optionICMP] != "" && (r.meaning("proto") != target.meaning("proto") || target["dport"] != "") {
		unset = append(unset, optionICMP)
	}
	if slices.Sort(unset); len(unset) > 0 {
		params.Set("delete", strings.Join(unset, ","))
	}
	return params
}

func (r rule) String() string {
	words := []string{r["type"], r["action"]}
	if r["group"] != "" {
		words = []string{"group", r["group"]}
	}
	for _, option := range trafficOptions[3:] {
		if r[option] != "" {
			words = append(words, option+"="+r[option])
		}
	}
	return strings.Join(words, " ")
}

func checkRules(d *converge.Desired) (problems diag.List) {
	for position := 0; d.Devices[ruleFamily.Nth(position)].Class != ""; position++ {
		slot := ruleFamily.Nth(position)
		if path := d.Devices[slot].Path; !d.Gives(slot.At("group")) && (!d.Gives(slot.At("type")) || !d.Gives(slot.At("action"))) {
			problems.Fail(path, "Incomplete "+diag.PathString(path), "A rule needs a type and an action, or else a security_group.")
		}
		problems = append(problems, checkTraffic(d, slot)...)
		for _, option := range slices.Sorted(maps.Keys(ruleOptions)) {
			if want := d.Wants[slot.At(option)]; d.Wants[slot.At("group")].Value != "" && want.Value != "" && !slices.Contains(groupOptions, option) {
				problems.Warn(want.Path, diag.PathString(want.Path)+" has no effect", "A rule that calls a security group takes only iface, enabled and comment.")
			}
		}
	}
	return problems
}

// checkGroupRules refuses what the server does not allow inside a security group.
func checkGroupRules(d *converge.Desired) diag.List {
	problems := checkRules(d)
	for position := 0; d.Devices[ruleFamily.Nth(position)].Class != ""; position++ {
		for _, option := range []string{"group", "iface"} {
			if want := d.Wants[ruleFamily.Nth(position).At(option)]; want.Value != "" {
				problems.Fail(want.Path, "Invalid value for "+diag.PathString(want.Path),
					"A rule in a security group can name neither an interface nor another group. Give the interface in the rule that calls the group.")
			}
		}
	}
	return problems
}

// removeTail extends the removal of a rule to those below it. An adopted list without rule blocks would otherwise
// keep them, although a position says nothing about whose rule is there.
func removeTail(p *converge.Plan) {
	removing := false
	for _, slot := range p.Observed.Devices.Of(classRule) {
		step, stepped := p.Steps.Device(slot)
		if removing && !stepped {
			p.Steps.AddDevice(converge.DeviceStep{Slot: slot, From: classRule})
		}
		removing = removing || stepped && step.To == ""
	}
}

func reviewRules(p *converge.Plan) {
	removeTail(p)
	predicted := p.Predicted()
	for _, step := range p.Steps.Settings {
		slot, option := step.Address.Split()
		if predicted.Get(slot.At("group")) != "" && option != "" && step.To != "" && !slices.Contains(groupOptions, option) {
			p.Steps.Drop(step.Address) // checkRules has warned of it.
		}
	}
	// Steps name positions. Laid over rules that have shifted since the plan, they would make rules that nobody wrote.
	if slices.ContainsFunc(p.Steps.Keys(), func(key model.Key) bool { return key.Family() == ruleFamily }) && !p.Creating {
		outcome := crc32.ChecksumIEEE(fmt.Appendf(nil, "%q", normalForms(rulesIn(predicted))))
		p.Effects = append(p.Effects, converge.Effect{Name: fmt.Sprintf("other rules than the plan showed (checksum %08x)", outcome)})
	}
}
