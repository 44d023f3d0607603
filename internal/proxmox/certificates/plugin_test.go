package certificates_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	barePlugin = "plugin = \"walk\"\napi = \"cf\"\n"
	pluginPath = "/cluster/acme/plugins/walk"
)

func TestPlugin(t *testing.T) {
	objecttest.Suite{Names: object.Both("acme_dns_plugin"), Walk: plantest.Walk{
		Base: barePlugin, ImportID: named("plugin"), Ticking: []string{"digest"}, Unread: []string{"data_wo"},
		Samples: map[string][]string{"data_wo": {`{ CF_Token = "one" }`, `{ CF_Token = "two" }`}},
		Skip:    map[string]string{"data_wo_version": "Only state has it. TestWriteOnlyData covers it."},
	}}.Run(t, pvetest.Open(t))
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func hasData(t *testing.T, c *pvetest.Cluster, data string) {
	t.Helper()
	objecttest.Has(t, c, pluginPath, map[string]string{"data": data})
}

func TestPluginDataIsComparedWithoutBeingKept(t *testing.T) {
	c := pvetest.Open(t)
	plugin, body := c.New(t, pluginType), barePlugin+`data = { CF_Token = "secret=é?>>\n", CF_Email = "a@example.com" }`
	plugin.Apply(body)
	c.Do("PUT "+pluginPath, "data", inBase64("CF_Email=a@example.com\r\n\nCF_Token=secret=é?>>\n"))
	quiet(t, plugin, body)

	c.Do("PUT "+pluginPath, "data", inBase64("# note\nCF_Email=a@example.com\nCF_Token=secret-other\nCF_Zone_ID=secret-zone"))
	plugin.Refresh()
	outcome := plugin.Expect(plantest.Update, body)
	if all := string(plugin.Private) + string(outcome.Planned.Private) + plugin.Get("data"); strings.Contains(all, "secret") {
		t.Errorf("a credential is kept: %s", all)
	}
	plugin.Apply(body)
	hasData(t, c, "# note\nCF_Email=a@example.com\nCF_Token=secret=Ã©?>>")
	objecttest.Reads(t, c, "proxmox_acme_plugin", `plugin = "walk"`, map[string]string{
		"data.CF_Token": `"secret=é?>>"`, "type": `"dns"`, "api": `"cf"`, "validation_delay": "30", "digest": plugin.Get("digest"),
	})
	objecttest.Reads(t, c, "proxmox_acme_plugins", "", map[string]string{
		"plugins[0].plugin": `"standalone"`, "plugins[0].data": "null", "plugins[1].data.CF_Email": `"a@example.com"`,
	})
}

func TestAnImportedPluginKeepsTheDataThatIsNotStated(t *testing.T) {
	c := pvetest.Open(t)
	c.Do("POST /cluster/acme/plugins", "id", "walk", "type", "dns", "api", "cf", "nodes", "px01", "data", inBase64("CF_Token=secret\nCF_Email=old"))
	plugin := c.New(t, pluginType).Import("walk")
	plugin.Expect(plantest.Nothing, barePlugin)
	plugin.Apply(barePlugin + `data = { CF_Email = "new" }`)
	objecttest.Has(t, c, pluginPath, map[string]string{"data": "CF_Token=secret\nCF_Email=new", "nodes": c.Generalized("px01")})
}

func TestWriteOnlyData(t *testing.T) {
	c := pvetest.Open(t)
	writeOnly := func(token, version string) string {
		return barePlugin + `data_wo = { CF_Token = "secret-` + token + "\" }\ndata_wo_version = " + version
	}
	plugin := c.New(t, pluginType)
	plugin.Apply(barePlugin)
	plugin.Apply(writeOnly("a", "null"))
	hasData(t, c, "CF_Token=secret-a")
	plugin.Apply(writeOnly("b", "1"))
	quiet(t, plugin, writeOnly("c", "1"))
	plugin.Apply(writeOnly("c", "1") + "\nvalidation_delay = 0")
	hasData(t, c, "CF_Token=secret-b")
	equal(t, "data in state", plugin.Get("data"), "null")
	equal(t, "a secret in private state", strings.Contains(string(plugin.Private), "secret-"), false)

	theirs := c.New(t, pluginType).LoadJSON(`{"plugin": "walk", "api": "cf", "data": null, "data_wo": null, "data_wo_version": 1,
		"digest": "0", "disable": null, "validation_delay": 0}`)
	quiet(t, theirs, writeOnly("b", "1")+"\nvalidation_delay = 0")
	equal(t, "data after a takeover", theirs.Get("data"), "null")

	plugin.Apply(barePlugin + `data = { CF_Key = "plain" }`)
	hasData(t, c, "CF_Key=plain")
	plugin.Apply(writeOnly("d", "2"))
	hasData(t, c, "CF_Token=secret-d")
	equal(t, "data in state", plugin.Get("data"), "null")
	plugin.Apply(barePlugin)
	hasData(t, c, "")
}

func TestAPluginOfBpgs(t *testing.T) {
	c := pvetest.Open(t)
	c.Do("POST /cluster/acme/plugins", "id", "walk", "type", "dns", "api", "cf", "validation-delay", "30", "data", inBase64("CF_Token=secret"))
	for _, noRefresh := range []bool{true, false} {
		plugin := c.New(t, pluginType).LoadJSON(`{"plugin": "walk", "api": "cf", "data": {"CF_Token": "secret"}, "digest": "0", "disable": null, "validation_delay": 30}`)
		plugin.NoRefresh = noRefresh
		quiet(t, plugin, barePlugin+`data = { CF_Token = "secret" }`)
		plugin.Expect(plantest.Update, barePlugin+`data = { CF_Token = "other" }`)
		plugin.Expect(plantest.Update, barePlugin)
	}
}

func TestBadPlugins(t *testing.T) {
	c := pvetest.Open(t)
	for body, phrase := range map[string]string{
		barePlugin + "data = { A = \"a\" }\ndata_wo = { A = \"a\" }": "not both",
		barePlugin + "data_wo_version = 1":                           "which is not given",
		barePlugin + `data = { A = "a\nB=b" }`:                       "one line",
		barePlugin + `data_wo = { "A=B" = "a" }`:                     "a variable's name",
		"plugin = \"standalone\"\napi = \"cf\"":                      "Proxmox's own plugin",
	} {
		objecttest.Refuses(t, c, pluginType, body, phrase)
	}
}
