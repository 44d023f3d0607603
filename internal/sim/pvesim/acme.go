package pvesim

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	letsEncrypt = "https://acme-v02.api.letsencrypt.org/directory"
	pluginsLock = "file-priv_acme_plugins_cfg"
	standalone  = "standalone"
)

// acmeConfig is the cluster's accounts and plugins. The simulator contacts no authority: it takes each to register
// whoever agrees to its terms, and to find every challenge valid except those of a domain under .invalid.
type acmeConfig struct {
	accounts map[string]*acmeAccount
	plugins  sectionFile
}

type acmeAccount struct {
	directory, location, tos string
	contact                  []string
	created                  time.Time
}

var (
	acmeDomain = shaped(`(?i)[a-z0-9][a-z0-9_-]*(\.[a-z0-9][a-z0-9_-]*)+`, "value '%s' does not look like a valid domain name!")
	acmeAlias  = shaped(`(?i)[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_][a-z0-9_-]*)+`, "value '%s' does not look like a valid alias name!")

	// The server knows about 150 DNS APIs. These are the common ones.
	pluginSettings = schema{
		"api":  enum("acmedns aws azure cf cloudns desec dgon duckdns gandi_livedns gcloud gd hetzner inwx ionos linode_v4 namecheap netcup nsupdate ovh pdns porkbun"),
		"data": text, "disable": boolean, "nodes": nodeName.list(), "validation-delay": integerIn(0, 172800),
	}
	pluginKinds = map[string]sectionKind{
		"dns":      {required: "api", optional: "data nodes disable validation-delay"},
		standalone: {optional: "nodes disable"},
	}
)

func acmeRoutes() []route {
	const accounts, plugins = " /cluster/acme/account", " /cluster/acme/plugins"
	name, id, contact := schema{"name": configID}, schema{"id": configID.required()}, userDetails["email"].upTo(0).list()
	challenge, administrator := enum("dns standalone"), perm("/", "Sys.Modify")
	// An endpoint that declares no permissions is root's alone.
	root := func(c *call) {
		if !c.isRoot() {
			dieForbidden("user != root@pam")
		}
	}
	locked := func(change func(*call, sectionFile)) func(*call) any {
		return action(func(c *call) {
			c.underFlatLock(pluginsLock, "", func() {
				file := c.acme.pluginFile()
				change(c, file)
				c.acme.plugins = file
			})
		})
	}
	return []route{
		{at: "GET" + accounts, handle: listAccounts},
		{at: "POST" + accounts, guard: root, handle: registerAccount, params: name.with(schema{
			"contact": contact.required(), "directory": matching(`https?://.*`), "tos_url": text,
			"eab-kid": text.needs("eab-hmac-key"), "eab-hmac-key": text.needs("eab-kid"),
		})},
		{at: "GET" + accounts + "/{name}", params: name, guard: root, handle: readAccount},
		{at: "PUT" + accounts + "/{name}", params: name.with(schema{"contact": contact}), guard: root, handle: updateAccount},
		{at: "DELETE" + accounts + "/{name}", params: name, guard: root, handle: deactivateAccount},

		{at: "GET" + plugins, params: schema{"type": challenge}, guard: administrator, handle: listPlugins},
		{at: "GET" + plugins + "/{id}", params: id, guard: administrator, handle: func(c *call) any { return c.acme.describePlugin(c.p["id"]) }},
		{at: "POST" + plugins, params: id.with(pluginSettings, schema{"type": challenge.required()}), guard: administrator, handle: locked(createPlugin)},
		{at: "PUT" + plugins + "/{id}", params: id.with(pluginSettings, revision), guard: administrator, handle: locked(updatePlugin)},
		{at: "DELETE" + plugins + "/{id}", params: id, guard: administrator, handle: locked(func(c *call, file sectionFile) { delete(file, c.p["id"]) })},
	}
}

func listAccounts(c *call) any {
	return append([]object{}, index("name", strings.Join(sortedKeys(c.acme.accounts), " "))...)
}

func (c *call) account() *acmeAccount {
	account := c.acme.accounts[c.p["name"]]
	if account == nil {
		dieParam("name", "ACME account config file '%s' does not exist.", c.p["name"])
	}
	return account
}

// setContact follows Let's Encrypt, which keeps no addresses.
func (a *acmeAccount) setContact(list string) {
	if a.contact = nil; strings.Contains(a.directory, ".api.letsencrypt.org/") {
		return
	}
	for _, address := range splitList(list) {
		a.contact = append(a.contact, "mailto:"+address)
	}
}

func (c *call) forkOnAccount(kind, name string, work func()) string {
	return c.fork(kind, "", func(t *task) {
		t.work(func() {
			if c.noQuorum {
				die("cfs-lock 'acme-%s' error: no quorum!", name)
			}
			work()
		})
	})
}

func registerAccount(c *call) any {
	name, directory := cmp.Or(c.p["name"], "default"), cmp.Or(c.p["directory"], letsEncrypt)
	exists := fmt.Sprintf("ACME account config file '%s' already exists.", name)
	if c.acme.accounts[name] != nil {
		dieParam("name", "%s", exists)
	}
	return c.forkOnAccount("acmeregister", name, func() {
		authority, err := url.Parse(directory)
		switch {
		case c.acme.accounts[name] != nil:
			die("%s", exists)
		case err != nil || authority.Scheme != "https":
			die("Registration failed: Error: GET to %s\nAccess to 'http' URIs has been disabled", directory)
		case c.p["tos_url"] == "":
			die("Registration failed: Error: POST to https://%s/new-account\n"+`{"type": "urn:ietf:params:acme:error:agreementRequired", "status": 403}`, authority.Host)
		case c.acme.accounts == nil:
			c.acme.accounts = map[string]*acmeAccount{}
		}
		account := &acmeAccount{directory: directory, location: fmt.Sprint("https://", authority.Host, "/account/", sha1Hex(name)[:16]), tos: c.p["tos_url"], created: c.now()}
		account.setContact(c.p["contact"])
		c.acme.accounts[name] = account
	})
}

func readAccount(c *call) any {
	a := c.account()
	atAuthority := object{"status": "valid", "createdAt": a.created.UTC().Format(time.RFC3339)}
	if a.contact != nil {
		atAuthority["contact"] = a.contact
	}
	return object{"account": atAuthority, "directory": a.directory, "location": a.location, "tos": a.tos}
}

func updateAccount(c *call) any {
	account := c.account()
	if c.p["contact"] == "" {
		return c.forkOnAccount("acmerefresh", c.p["name"], func() {})
	}
	return c.forkOnAccount("acmeupdate", c.p["name"], func() { account.setContact(c.p["contact"]) })
}

func deactivateAccount(c *call) any {
	c.account()
	return c.forkOnAccount("acmedeactivate", c.p["name"], func() { delete(c.acme.accounts, c.p["name"]) })
}

// pluginFile returns a copy of the plugins. The standalone one is there even if it was deleted.
func (a *acmeConfig) pluginFile() sectionFile {
	file := a.plugins.clone()
	if file[standalone]["type"] != standalone {
		file[standalone] = props{"type": standalone}
	}
	return file
}

func (a *acmeConfig) describePlugin(id string) object {
	file := a.pluginFile()
	if file[id] == nil {
		die("ACME plugin '%s' not defined", id)
	}
	entry := pluginSettings.object(file[id].with(props{"plugin": id, "digest": file.digest()}))
	if file[id].has("data") {
		// The data is bytes to the server, so each becomes a character.
		var characters []rune
		for _, b := range []byte(file[id]["data"]) {
			characters = append(characters, rune(b))
		}
		entry["data"] = string(characters)
	}
	return entry
}

func listPlugins(c *call) any {
	entries := []object{}
	for id, plugin := range c.acme.pluginFile() {
		if !c.p.has("type") || c.p["type"] == plugin["type"] {
			entries = append(entries, c.acme.describePlugin(id))
		}
	}
	return entries
}

func (c *call) storePlugin(file sectionFile, plugin props) {
	data := plugin["data"]
	if c.p.has("data") {
		decoded, _ := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(c.p["data"]))
		data = string(decoded)
	}
	if file[c.p["id"]] = pluginSettings.reread(plugin.without("data")); data != "" {
		file[c.p["id"]]["data"] = data
	}
}

func createPlugin(c *call, file sectionFile) {
	if file[c.p["id"]] != nil {
		die("ACME plugin ID '%s' already exists", c.p["id"])
	}
	pluginKinds[c.p["type"]].checkNew(c.settings(pluginSettings))
	c.storePlugin(file, c.settings(pluginSettings).with(c.p.pick("type")))
}

func updatePlugin(c *call, file sectionFile) {
	checkDigest(c.p["digest"], file.digest())
	plugin := file[c.p["id"]]
	if plugin == nil {
		die("ACME plugin ID '%s' does not exist", c.p["id"])
	}
	kind := pluginKinds[plugin["type"]]
	c.storePlugin(file, kind.changed(kind.changed(plugin, props{}, c.p["delete"]), c.settings(pluginSettings), ""))
}

// acmeDomains returns those of a node's config, and refuses one that is named twice or lacks its plugin.
func (s *Server) acmeDomains(config props) []string {
	keys := props{}
	for _, domain := range splitList(strings.ToLower(nodeOptions["acme"].parts.parse(config["acme"])["domains"])) {
		if keys.has(domain) {
			die("duplicate domain '%s' in ACME config properties", domain)
		}
		keys[domain] = "acme"
	}
	for _, key := range config.slots("acmedomain") {
		entry := nodeOptions[key].parts.parse(config[key])
		domain, plugin := strings.ToLower(entry["domain"]), cmp.Or(entry["plugin"], standalone)
		if keys.has(domain) {
			die("duplicate domain '%s' in ACME config properties '%s' and '%s'", domain, key, keys[domain])
		}
		if s.acme.pluginFile()[plugin] == nil {
			die("plugin '%s' for domain '%s' not found!", plugin, domain)
		}
		keys[domain] = key
	}
	return keys.keys()
}

func orderCertificate(c *call) any {
	n := c.here()
	if n.custom != nil && !c.p.on("force") {
		dieParam("force", "Custom certificate exists but 'force' is not set.")
	}
	domains, name := c.acmeDomains(n.config), cmp.Or(nodeOptions["acme"].parts.parse(n.config["acme"])["account"], "default")
	if len(domains) == 0 {
		die("ACME domain list in node configuration is missing!")
	}
	return c.fork("acmenewcert", "", func(t *task) {
		account := c.acme.accounts[name]
		if account == nil {
			die("ACME account config file '%s' does not exist.", name)
		}
		t.print("Placing ACME order")
		t.work(func() {
			if slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(domain, ".invalid") }) {
				die("validating challenge '%s/authz' failed - status: invalid", account.location)
			}
			chain, key := issueCertificate(account.directory, domains, c.now())
			c.setCertificate(n, chain, key, c.p.on("force"))
			c.restartProxy(n)
		})
	})
}

// issueCertificate returns a certificate and its key. It names the directory as its issuer, and no client trusts it.
func issueCertificate(directory string, domains []string, now time.Time) (chain, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		die("%s", err)
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: domains[0]}, DNSNames: domains, NotBefore: now, NotAfter: now.AddDate(0, 0, 90)}
	der, errCertificate := x509.CreateCertificate(rand.Reader, template, &x509.Certificate{Subject: pkix.Name{CommonName: directory}}, private.Public(), private)
	keyDER, errKey := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(errCertificate, errKey); err != nil {
		die("%s", err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}
