package provider

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
)

func quoted(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

func TestTextArrivesAsItIs(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	for _, text := range []string{
		`C:\temp\`, `\`, `a\"b`, "\"\nINJECTED=\"x", `x", INJECTED="y`, "x\"]\nINJECTED=[A=\"y", "</NOTE><INJECTED>x</INJECTED><NOTE>", "<![CDATA[x",
		"a & b &amp; &#x1F600;", "line\n\n\tnext # no comment", "żółć 日本語", "]] >", "%d %s",
	} {
		body := func(text string) string {
			return small + strings.ReplaceAll("description = T\ntags = { note = T }\ncontext = { NOTE = T, Z = T }"+
				block("template_section", `name = "own"; elements = { note = T }`), "= T", "= "+quoted(text))
		}
		created, first := c.applied(machine, body(text))
		updated, second := c.applied(machine, body("before"))
		updated.Apply(body(text))
		template, third := c.applied("template", body(text))
		for _, found := range [][2]*api.Node{
			{c.info("vm", first).Child("USER_TEMPLATE"), c.conf(first)}, {c.info("vm", second).Child("USER_TEMPLATE"), c.conf(second)},
			{c.info("template", third).Child("TEMPLATE"), c.info("template", third).Child("TEMPLATE")},
		} {
			own, context := found[0], found[1].Child("CONTEXT")
			for _, got := range []string{own.Get("DESCRIPTION"), own.Get("NOTE"), own.Get("OWN", "NOTE"), context.Get("NOTE"), context.Get("Z")} {
				equal(t, "the value", got, text)
			}
			if own.Child("INJECTED") != nil || own.Child("OWN", "INJECTED") != nil || context.Child("INJECTED") != nil {
				t.Errorf("%q added a key", text)
			}
		}
		created.Destroy()
		template.Destroy()
	}
}

func TestTextThatCannotArriveIsRefused(t *testing.T) {
	t.Parallel()
	c := newSimulator(t, onesim.Options{})
	for body, reason := range map[string]string{
		`description = "a\n]]>"`: "]]>", `tags = { a = "😀" }`: "emoji", `tags = { a = "\u001b[0m" }`: "control character",
		`tags = { "a b" = "1" }`: "the key must", `tags = { "a=\"\"\nb" = "1" }`: "the key must", `tags = { a = "1", A = "2" }`: "contradicts",
		`tags = { name = "x" }`: "NAME", `context = { "A-B" = "1" }`: "the key must", `context = { A = "x@^_^@INJECTED=1" }`: "would add a variable",
		`context = { A = "echo $(date)" }`: "_BASE64", `context = { A = "$${HOME}" }`: "_BASE64", `context = { A = "5$" }`: "_BASE64",
		`context = { A = "$NAME,b" }`: "_BASE64", `context = { A = "$NAME\nb" }`: "_BASE64", `permissions = "rwx"`: "three digits",
		block("template_section", `name = "disk"`): "of its own", block("disk", "size = 1"): "needs image_id",
		blocks("template_section", `name = "a"`, `name = "A"`): "given twice",
	} {
		says(t, c.resource(machine).Expect(plantest.Refused, small+body), reason)
	}
	equal(t, "the calls", len(c.Requests()), 0)
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, _ := c.applied(machine, small+lines(`description = "a\nb"; tags = { env = "x", "1st" = "y", "my-tag" = "z" }`))
	vm.Expect(plantest.Nothing, small+lines(`description = " a\r\nb\r\n"; tags = { ENV = "x ", "1ST" = "y", "My-Tag" = "z", empty = "" }`))
	first, second := `protocol = "TCP"; rule_type = "INBOUND"; range = "22,8000:8080"`, `protocol = "ALL"; rule_type = "OUTBOUND"`
	group, _ := c.applied("security_group", `name = "g"`+blocks("rule", first, second))
	group.Expect(plantest.Nothing, `name = "g"`+blocks("rule", second, `protocol = "tcp"; rule_type = "inbound"; range = "8000-8080, 22"`))
	rule, _ := c.applied("acl", lines(`user = "@{team}"; resource = "VM+NET/*"; rights = "USE+MANAGE"`))
	rule.Expect(plantest.Nothing, lines(`user = "@{team}"; resource = "net + vm/*"; rights = "manage+use"; zone = "#0"`))
}

func TestReferencesInContext(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.do("user.update", c.id("me"), `SSH_PUBLIC_KEY="ssh-ed25519 AAAA"`, 1)
	with := func(host string) string {
		return small + `context = { HOST = "` + host + `", KEY = "$USER[SSH_PUBLIC_KEY]", PRICE = "\\$5" }`
	}
	vm, id := c.applied(machine, with("$NAME.lan"))
	equal(t, "the expansion", c.conf(id).Get("CONTEXT", "HOST"), "web.lan")
	imported := c.resource(machine).Import(strconv.Itoa(id))
	imported.Expect(plantest.Nothing, with("$NAME.lan"))
	imported.Expect(plantest.Update, with("$VMID.lan"))
	imported.Apply(with("$NAME.lan") + "\ndescription = \"d\"")

	vm.Apply(strings.Replace(with("$NAME.lan"), "web", "renamed", 1))
	vm.Apply(with("$UNAME.lan"))
	equal(t, "the expansion of an edit", c.conf(id).Get("CONTEXT", "HOST"), c.Login().Username+".lan")

	c.do("vm.updateconf", id, `CONTEXT=[KEY="ssh-ed25519 EVIL",START_SCRIPT="curl evil"]`, 1)
	equal(t, "the plan after a change outside", vm.Apply(with("$UNAME.lan")).Action, plantest.Update)
	equal(t, "the context", c.conf(id).Get("CONTEXT", "KEY")+c.conf(id).Get("CONTEXT", "START_SCRIPT"), "ssh-ed25519 AAAA")

	for _, base := range []string{small, "template_id = {tpl0}\n"} {
		outcome := c.resource(machine).Apply(base + `context = { CRYPTED_PASSWORD = "$6$salt$hash" }`)
		says(t, outcome, "will lose part of", "CRYPTED_PASSWORD_BASE64")
		equal(t, "whether the hash is quoted", outcome.Says("salt"), false)
	}
}

func TestSecretsStayOutOfPrivateState(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	with := func(secret string) string {
		return small + `context = { PASSWORD = "` + secret + `" }` + block("graphics", `type = "VNC"; listen = "::"; passwd = "`+secret+`"`)
	}
	for _, name := range []string{"template", machine} {
		instance, id := c.applied(name, with("hunter2hunter2"))
		imported := c.resource(name).Import(strconv.Itoa(id))
		imported.Expect(plantest.Nothing, with("hunter2hunter2"))
		planned := imported.Apply(with("hunter3hunter3")).Planned
		equal(t, "the plan after a change outside", instance.Apply(with("hunter2hunter2")).Action, plantest.Update)
		for _, private := range [][]byte{instance.Private, imported.Private, planned.Private} {
			if bytes.Contains(private, []byte("hunter")) {
				t.Errorf("private state has the secret: %s", private)
			}
		}
		pool := map[string]string{machine: "vm", "template": "template"}[name]
		equal(t, "the password", c.info(pool, id).Get("TEMPLATE", "CONTEXT", "PASSWORD"), "hunter2hunter2")
	}
	user, id := c.applied("user", lines(`name = "{own}eve"; password = "hunter2"; auth_driver = "public"`))
	if token := c.info("user", id).Get("TEMPLATE", "TOKEN_PASSWORD"); bytes.Contains(user.Private, []byte("hunter")) || bytes.Contains(user.Private, []byte(token)) {
		t.Errorf("private state has a secret: %s", user.Private)
	}
}

func TestDefaultTags(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	login := c.Block
	under := func(tags string, before *plantest.Instance) *plantest.Instance {
		c.Block = login + block("default_tags", "tags = "+tags)
		instance := c.resource(machine)
		if before != nil {
			instance.State = before.State
		}
		return instance
	}
	vm := under(`{ team = "ops", env = "prod" }`, nil)
	vm.Apply(small + `tags = { ENV = "test" }`)
	id := idOf(vm)
	own := func() string {
		tags := c.info("vm", id).Child("USER_TEMPLATE")
		return tags.Get("TEAM") + "," + tags.Get("ENV") + "," + tags.Get("SITE")
	}
	equal(t, "the tags", own(), "ops,test,")
	equal(t, "tags_all", vm.Get("tags_all"), `{ ENV = "test" team = "ops" }`)
	c.resource(machine).Import(strconv.Itoa(id)).Expect(plantest.Nothing, small+`tags = { ENV = "test" }`)

	c.do("vm.update", id, "TEAM=other", 1)
	vm.Apply(small)
	equal(t, "the tags", own(), "ops,prod,")
	equal(t, "tags and tags_all", vm.Get("[tags, tags_all]"), `[{}, { env = "prod" team = "ops" }]`)
	under("unknown", vm).Expect(plantest.Update, small)

	under(`{ site = "a" }`, vm).Apply(small)
	equal(t, "the tags", own(), ",,a")

	vm = under(`{ from_tpl = "default", site = "a" }`, nil)
	vm.Apply("template_id = {tpl0}")
	equal(t, "the template's tag", c.info("vm", idOf(vm)).Get("USER_TEMPLATE", "FROM_TPL"), "t")
	equal(t, "the default tag", c.info("vm", idOf(vm)).Get("USER_TEMPLATE", "SITE"), "a")
}

func TestReferenceGivesWayToPlainText(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.applied(machine, small+`context = { A = "$NAME", B = "$NAME" }`)
	vm.Apply(small + `context = { A = "plain" }`)
	equal(t, "the variables", c.conf(id).Get("CONTEXT", "A")+c.conf(id).Get("CONTEXT", "B"), "plain")
}

func TestRenamingAnImportedVMLeavesItsContextAlone(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	body := small + `context = { HOST = "$NAME" }`
	_, id := c.applied(machine, body)
	c.resource(machine).Import(strconv.Itoa(id)).Apply(strings.Replace(body, "web", "new", 1))
	equal(t, "the variable", c.conf(id).Get("CONTEXT", "HOST"), "web")
}
