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

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/proxmox/object"
)

// classRule is the class of the slots rule0, rule1 and so on, which are positions: a rule has no other identity.
const classRule = "rule"

// optionICMP is the one option that bpg has no attribute for. It stays with its rule.
const optionICMP = "icmp-type"

// ruleOptions has the server's names, except that a rule which calls a group has "group" and no type or action.
var ruleOptions = map[string]*c.Field{
	"type":    {Kind: c.OneOf("in", "out", "forward"), Doc: "The direction of the traffic."},
	"action":  {Kind: policy, Doc: "What happens to the traffic that matches."},
	"group":   {Kind: groupName, Doc: "A security group whose rules apply at this position, in place of a type and an action."},
	"enable":  {Kind: c.Flag, Doc: "Whether the rule is in effect."},
	"comment": {Kind: comment, Doc: "A comment, kept on one line."},
	"source":  {Kind: addresses, Doc: "The senders that match: addresses, networks, a range, an alias, or an IP set as +name."},
	"dest":    {Kind: addresses, Doc: "The receivers that match, written as source is."},
	"sport":   {Kind: ports, Doc: "The source ports that match: numbers, service names or ranges such as 80:85."},
	"dport":   {Kind: ports, Doc: "The destination ports that match, written as sport is."},
	"proto":   {Kind: lowered(c.Matching(`[\w.+-]+`, "a protocol's name or number", "tcp", "udp")), Doc: "The IP protocol that matches."},
	"macro":   {Kind: caseless(c.Matching(`[\w-]+`, "a macro's name", "SSH", "HTTPS")), Doc: "A predefined set of protocols and ports, such as SSH."},
	"iface":   {Kind: c.Matching(`[\w.:-]+`, "an interface's name", "net0", "net1"), Doc: "The only interface that the rule applies to, such as net0 on a guest."},
	"log":     {Kind: ruleLog, Doc: "The level at which matching packets are logged."},
}

var (
	// trafficOptions decide what a rule does to a packet.
	trafficOptions = []string{"type", "action", "group", "source", "dest", "sport", "dport", "proto", "macro", "iface"}
	// groupOptions are all that a rule which calls a group can have.
	groupOptions = []string{"group", "iface", "enable", "comment"}
)

func ruleMember() object.Member {
	fields := map[string]*c.Field{"rule#": {Role: c.Device}, "rule#.pos": {Kind: c.Text, Doc: "The rule's position, from 0."}}
	for option, field := range ruleOptions {
		fields["rule#."+option] = field
	}
	members := c.Members{
		c.String("security_group", "%.group"),
		c.Bool("enabled", "%.enable").Default("1"),
		c.Number("pos", "%.pos").Output(),
	}
	for _, option := range strings.Fields("type action comment source dest sport dport proto macro iface log") {
		members = append(members, c.String(option, "%."+option))
	}
	return object.Plain(c.Block{
		Name: "rule", Doc: "The rules in order. The first that matches a packet decides.",
		Class: classRule, Slots: c.Positional("rule", 1<<20),
	}.With(members), fields)
}

// A rule holds its options by name.
type rule map[string]string

func slotOf(position int) string { return "rule" + strconv.Itoa(position) }

// rulesIn returns the rules that settings describe, as the server would keep them.
func rulesIn(s c.Settings) []rule {
	var rules []rule
	for _, slot := range s.Devices(classRule) {
		r := rule{}
		for option := range ruleOptions {
			if s[slot+".group"] == "" || slices.Contains(groupOptions, option) {
				c.Settings(r).Set(option, s[slot+"."+option])
			}
		}
		c.Settings(r).Set(optionICMP, s[slot+"."+optionICMP])
		rules = append(rules, r)
	}
	return rules
}

func putRules(s c.Settings, rules []rule) {
	for position, r := range rules {
		slot := slotOf(position)
		s[slot], s[slot+".pos"] = classRule, strconv.Itoa(position)
		for option, value := range r {
			s.Set(slot+"."+option, value)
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
	value := ruleOptions[option].Kind.Canonical(r[option])
	switch option {
	case "enable":
		return cmp.Or(value, "1")
	case "log":
		return cmp.Or(value, "nolog")
	case "macro":
		return strings.ToLower(value)
	case "source", "dest", "sport", "dport":
		return strings.Join(slices.Sorted(slices.Values(c.Words(value))), ",")
	}
	return value
}

// gist is a rule's meaning in a form that compares with ==.
type gist struct {
	traffic              [10]string
	enable, log, comment string
}

func (r rule) gist() gist {
	g := gist{enable: r.meaning("enable"), log: r.meaning("log"), comment: r.meaning("comment")}
	for i, option := range trafficOptions {
		g.traffic[i] = r.meaning(option)
	}
	return g
}

func gists(rules []rule) []gist {
	all := make([]gist, len(rules))
	for i, r := range rules {
		all[i] = r.gist()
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

func checkRules(d *c.Desired) (problems diag.List) {
	for position := 0; d.Wants[slotOf(position)].Value != ""; position++ {
		slot := slotOf(position)
		if path := d.Wants[slot].Path; !d.Gives(slot+".group") && (!d.Gives(slot+".type") || !d.Gives(slot+".action")) {
			problems.Fail(path, "Incomplete "+diag.PathString(path), "A rule needs a type and an action, or else a security_group.")
		}
		for _, option := range slices.Sorted(maps.Keys(ruleOptions)) {
			if want := d.Wants[slot+"."+option]; d.Wants[slot+".group"].Value != "" && want.Value != "" && !slices.Contains(groupOptions, option) {
				problems.Warn(want.Path, diag.PathString(want.Path)+" has no effect", "A rule that calls a security group takes only iface, enabled and comment.")
			}
		}
	}
	return problems
}

// checkGroupRules refuses what the server does not allow inside a security group.
func checkGroupRules(d *c.Desired) diag.List {
	problems := checkRules(d)
	for position := 0; d.Wants[slotOf(position)].Value != ""; position++ {
		for _, option := range []string{"group", "iface"} {
			if want := d.Wants[slotOf(position)+"."+option]; want.Value != "" {
				problems.Fail(want.Path, "Invalid value for "+diag.PathString(want.Path),
					"A rule in a security group can name neither an interface nor another group. Give the interface in the rule that calls the group.")
			}
		}
	}
	return problems
}

func touchesRules(steps c.Steps) bool {
	return slices.ContainsFunc(steps, func(step c.Step) bool { return c.Family(c.Key(step.Address)) == "rule" })
}

// removeTail extends the removal of a rule to those below it. An adopted list without rule blocks would otherwise
// keep them, although a position says nothing about whose rule is there.
func removeTail(p *c.Proposal) {
	removing := false
	for _, slot := range p.Observed.Devices(classRule) {
		step, stepped := p.Steps.Find(slot)
		if removing && !stepped {
			p.Steps, p.Diagnostics = append(p.Steps, c.Step{Address: slot, From: classRule}), p.Diagnostics.Errors()
		}
		removing = removing || stepped && step.To == ""
	}
	slices.SortFunc(p.Steps, func(a, b c.Step) int { return c.NaturalOrder(a.Address, b.Address) })
}

func reviewRules(p *c.Proposal) {
	removeTail(p)
	predicted := p.Predicted()
	for _, step := range p.Steps {
		slot, option := c.Split(step.Address)
		if predicted[slot+".group"] != "" && option != "" && step.To != "" && !slices.Contains(groupOptions, option) {
			p.Drop(step.Address) // checkRules has warned of it.
		}
	}
	// Steps name positions. Laid over rules that have shifted since the plan, they would make rules that nobody wrote.
	if touchesRules(p.Steps) && !p.Creating {
		outcome := crc32.ChecksumIEEE(fmt.Appendf(nil, "%q", gists(rulesIn(predicted))))
		p.Effects = append(p.Effects, fmt.Sprintf("other rules than the plan showed (checksum %08x)", outcome))
	}
}
