package pvesim

const (
	realmConfigLock = "file-domains_cfg"
	anyRealmKeys    = "comment default "
	directoryKeys   = anyRealmKeys + "server2 port secure mode sslversion verify capath cert certkey bind_dn password tfa case-sensitive " +
		"filter sync_attributes user_classes group_dn group_name_attr group_filter group_classes sync-defaults-options "
)

var (
	ldapAttribute = shaped(`[a-zA-Z0-9]+`, "value '%s' does not look like a simple ldap attribute name")
	realmSettings = each("autocreate case-sensitive default groups-autocreate groups-overwrite query-userinfo secure verify", boolean).with(
		each("base_dn bind_dn client-id client-key group_dn issuer-url", text.upTo(256)),
		each("capath cert certkey password scopes username-claim", text), each("filter group_filter", text.upTo(2048)),
		each("server1 server2", hostAddress.upTo(256)), each("group_classes user_classes", ldapAttribute.list()),
		schema{
			"acr-values": matching(`[^\x00-\x20\x7F<>#"]*`), "comment": text.upTo(4096), "domain": matching(`\S+`).upTo(256),
			"group_name_attr": ldapAttribute.upTo(256), "groups-claim": matching(`[\w.-]+`).upTo(256), "prompt": matching(`\S+`),
			"mode": enum("ldap ldaps ldap+starttls"), "port": integerIn(1, 65535), "sslversion": enum("tlsv1 tlsv1_1 tlsv1_2 tlsv1_3"),
			"sync_attributes": matching(`\w+=[^,]+(,\s*\w+=[^,]+)*`), "user_attr": matching(`\S{2,}`).upTo(256),
			"sync-defaults-options": compound(each("enable-new full purge", boolean).with(schema{
				"scope": enum("users groups both"), "remove-vanished": matching(`((acl|properties|entry);)*(acl|properties|entry)|none`),
			})),
			"tfa": compound(each("id key url", text).with(schema{
				"type": enum("oath yubico").required(), "digits": integerIn(6, 8), "step": integerIn(10, unbounded),
			})).upTo(128),
		})
	realmKinds = map[string]sectionKind{
		"pam":  {optional: anyRealmKeys + "tfa"},
		"pve":  {optional: anyRealmKeys + "tfa"},
		"ldap": {required: "base_dn server1 user_attr", optional: directoryKeys + "domain"},
		"ad":   {required: "domain server1", optional: directoryKeys + "base_dn user_attr"},
		"openid": {required: "client-id issuer-url", fixed: "username-claim", optional: anyRealmKeys +
			"client-key autocreate username-claim groups-claim groups-autocreate groups-overwrite prompt scopes acr-values query-userinfo"},
	}
)

// withBuiltInRealms puts back what the server adds whenever it reads the file.
func withBuiltInRealms(realms sectionFile) sectionFile {
	for name, comment := range (props{"pam": "Linux PAM standard authentication", "pve": "Proxmox VE authentication server"}) {
		realms[name] = props{"type": name, "comment": comment}.with(realms[name])
	}
	return realms
}

func realmRoutes() []route {
	one := schema{"realm": shaped(`[A-Za-z][A-Za-z0-9.\-_]+`, "value does not look like a valid realm").upTo(32).required()}
	edit, admin := one.with(realmSettings, schema{"check-connection": boolean}), perm("/access/realm", "Realm.Allocate")
	return []route{
		{at: "GET /access/domains", public: true, handle: listRealms},
		{at: "POST /access/domains", params: edit.with(schema{"type": enum("ad ldap openid pam pve").required()}), guard: admin, handle: action(createRealm)},
		{at: "GET /access/domains/{realm}", params: one, guard: perm("/access/realm", "Realm.Allocate", "Sys.Audit"), handle: readRealm},
		{at: "PUT /access/domains/{realm}", params: edit.with(revision).omit("username-claim"), guard: admin, handle: action(updateRealm)},
		{at: "DELETE /access/domains/{realm}", params: one, guard: admin, handle: action(deleteRealm)},
	}
}

func listRealms(c *call) any {
	var entries []object
	for _, name := range sortedKeys(c.realms) {
		realm := c.realms[name]
		entry := realmSettings.object(realm.pick("type comment"))
		if entry["realm"] = name; realm.on("default") {
			entry["default"] = 1
		}
		setText(entry, "tfa", realmSettings["tfa"].parts.parse(realm["tfa"])["type"])
		entries = append(entries, entry)
	}
	return entries
}

func readRealm(c *call) any {
	realm := c.realms[c.p["realm"]]
	if realm == nil {
		die("domain '%s' does not exist", c.p["realm"])
	}
	answer := realmSettings.object(realm)
	if answer["digest"] = c.realms.digest(); realm["type"] == "pam" {
		answer["plugin"] = "PVE::Auth::PAM"
	}
	return answer
}

func createRealm(c *call) {
	c.underClusterLock(realmConfigLock, "add auth server failed", func() {
		kind, settings := c.p["type"], c.settings(realmSettings)
		if c.realms[c.p["realm"]] != nil {
			die("domain '%s' already exists", c.p["realm"])
		}
		if oneOf(kind, "pam pve") {
			die("unable to create builtin type '%s'", kind)
		}
		realmKinds[kind].checkNew(settings)
		c.storeRealm(settings.with(props{"type": kind}))
	})
}

func updateRealm(c *call) {
	c.underClusterLock(realmConfigLock, "update auth server failed", func() {
		checkDigest(c.p["digest"], c.realms.digest())
		realm, settings := c.realms[c.p["realm"]], c.settings(realmSettings)
		if len(settings) == 0 && c.p["delete"] == "" {
			die("no options specified")
		}
		if realm == nil {
			die("cannot lookup undefined type! at /usr/share/perl5/PVE/API2/Domains.pm line 261.")
		}
		realmKinds[realm["type"]].checkChanges(settings)
		c.storeRealm(realm.without(c.p["delete"]).with(settings).with(realm.pick("type")))
	})
}

func (c *call) storeRealm(realm props) {
	name := c.p["realm"]
	if c.p.on("check-connection") {
		if !oneOf(realm["type"], "ldap ad") {
			die("'check-connection' parameter can only be set for realms of type 'ldap' or 'ad'")
		}
		if refusedConnection(realm["server1"], 0) != "" {
			die("Connection refused")
		}
	}
	prefixed("section '"+name+"' - ", func() { realmKinds[realm["type"]].checkComplete(realm) })
	parts := realmSettings["sync-defaults-options"].parts
	realm["sync-defaults-options"] = parts.print(parts.parse(realm["sync-defaults-options"]))
	realm = realmSettings.reread(realm.without("password"))
	if c.p.on("default") {
		for _, other := range c.realms {
			delete(other, "default")
		}
	}
	c.realms[name] = realm
	withBuiltInRealms(c.realms)
}

func deleteRealm(c *call) {
	c.underClusterLock(realmConfigLock, "delete auth server failed", func() {
		if c.realms[c.p["realm"]] == nil {
			die("authentication domain '%s' does not exist", c.p["realm"])
		}
		delete(c.realms, c.p["realm"])
		withBuiltInRealms(c.realms)
	})
}
