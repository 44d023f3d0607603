package access

import (
	"maps"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	o "fixpoint/internal/proxmox/object"
)

func realm(kind, doc string, t *o.Type) *o.Type {
	t.Noun, t.Doc, t.ID, t.Is = "Realm", doc+" Destroying it leaves its users.", "{realm}", c.Settings{"type": kind}
	t.Path, t.Create = "/access/domains/{realm}", "POST /access/domains"
	t.Gone, t.Digest, t.File = []string{"does not exist"}, true, "domains.cfg"
	t.Login.Needs = func(login string, have c.Settings) bool { return strings.HasSuffix(userOf(login), "@"+have["realm"]) }
	t.Members = append(t.Members,
		o.String("realm", "realm", longName, "The realm's name, which follows the @ in a user's name.").Identity(),
		o.String("comment", "comment", o.Line, "A comment, which the login form shows."),
	)
	return t
}

func defaultRealm() *o.Field {
	return o.Bool("default", "default", "Preselects the realm in the login form, in place of the one that was.").Computed().Absent("0")
}

var (
	distinguished = o.Line.Sampled("dc=example,dc=com", "ou=People, dc=example, dc=com")
	filter        = o.Line.Sampled("(objectClass=person)", "(&(a=1)(b=2))")
	file          = o.Line.Sampled("/etc/ssl/one.pem", "/etc/ssl/two.pem")
	classes       = c.Kind{Parse: o.Line.Parse, Same: c.SetOf(c.Text, ",").Same, Samples: []string{"person, user", "posixGroup"}}
)

// properties is a property string that the server sorts.
func properties(samples ...string) c.Kind {
	return c.Kind{Parse: o.Line.Parse, Samples: samples, Same: func(want, have string, _ c.Settings) bool {
		return maps.EqualFunc(o.ParseProperties(want, ""), o.ParseProperties(have, ""), func(a, b string) bool {
			return c.SameSet(strings.Split(c.Flag.Canonical(a), ";"), strings.Split(c.Flag.Canonical(b), ";"))
		})
	}}
}

var ldapRealm = realm("ldap", "A realm whose users log in against an LDAP directory.", &o.Type{
	Members: o.Members{
		o.String("server1", "server1", o.Host, "The directory server.").Required(),
		o.String("server2", "server2", o.Host, "The server to fall back to."),
		o.Number("port", "port", o.Port, "The servers' port, if it is not the usual one for the mode."),
		o.String("mode", "mode", c.OneOf("ldaps", "ldap+starttls", "ldap"), "How the connection is secured."),
		o.Bool("secure", "secure", "The older way to say that mode is ldaps.").Computed().Absent("0").
			With(func(a *c.Attr, _ *c.Field) { a.Deprecated() }),
		o.Bool("verify", "verify", "Whether the server's certificate is verified.").Computed().Absent("0"),
		o.String("ssl_version", "sslversion", c.OneOf("tlsv1_3", "tlsv1_2", "tlsv1_1", "tlsv1"), "The TLS version."),
		o.String("ca_path", "capath", file, "Where the nodes have the certificate authorities to trust."),
		o.String("cert_path", "cert", file, "Where the nodes have the client certificate."),
		o.String("cert_key_path", "certkey", file, "Where the nodes have the client certificate's key."),
		o.String("base_dn", "base_dn", distinguished, "Where users are searched.").Required(),
		o.String("bind_dn", "bind_dn", distinguished, "The account to search with."),
		o.String("bind_password", "password", o.Password, "That account's password. It cannot be read, so it is set once after an import.").Secret(),
		o.String("user_attr", "user_attr", o.Line.Sampled("cn", "mail"), "The attribute that holds a user's name.").Computed().Default("uid"),
		o.String("user_classes", "user_classes", classes, "The object classes of users."),
		o.String("filter", "filter", filter, "Which users are synchronised."),
		o.String("group_dn", "group_dn", distinguished, "Where groups are searched."),
		o.String("group_filter", "group_filter", filter, "Which groups are synchronised."),
		o.String("group_classes", "group_classes", classes, "The object classes of groups."),
		o.String("group_name_attr", "group_name_attr", o.Line, "The attribute that holds a group's name."),
		o.String("sync_attributes", "sync_attributes", properties("firstname=givenName,email=mail", "email=mail"),
			"Which directory attribute fills which field of a user, as in email=mail."),
		o.String("sync_defaults_options", "sync-defaults-options", properties("scope=both,remove-vanished=entry;acl,enable-new=1", "scope=users"),
			"The defaults of a synchronisation, as in scope=users,enable-new=1."),
		o.Bool("case_sensitive", "case-sensitive", "Whether letter case matters in user names.").Computed().Absent("1"),
		defaultRealm(),
	},
	Check: func(desired *c.Desired) diag.List {
		if stated := desired.Settings(); stated["secure"] == "1" && stated["mode"] != "" && stated["mode"] != "ldaps" {
			return o.Invalid("secure", "It asks for ldaps, and mode, which wins, asks for "+stated["mode"]+".")
		}
		return nil
	},
})

var openIDRealm = realm("openid", "A realm whose users log in with OpenID Connect.", &o.Type{
	Members: o.Members{
		o.String("issuer_url", "issuer-url", o.Line.Sampled("https://one.example/realms/a/", "https://two.example"), "The identity provider's URL.").Required(),
		o.String("client_id", "client-id", o.Line, "The cluster's client id at the identity provider.").Required(),
		o.OrWriteOnly(o.String("client_key", "client-key", o.Line, "The client's secret.").RevealedSecret()),
		o.String("username_claim", "username-claim", o.Line.Sampled("email", "sub"), "The claim that user names come from. It can be removed in place, but not set."),
		o.Bool("autocreate", "autocreate", "Creates a user at the first login.").Computed().Absent("0").Adoptable(),
		o.String("groups_claim", "groups-claim", o.Line, "The claim that lists a user's groups."),
		o.Bool("groups_autocreate", "groups-autocreate", "Creates the groups that the claim names.").Computed().Absent("0").Adoptable(),
		o.Bool("groups_overwrite", "groups-overwrite", "Takes a user out of the groups that the claim does not name.").Computed().Absent("0").Adoptable(),
		o.String("scopes", "scopes", c.SetOf(c.Text, " ", "openid email", "email"), "The scopes to ask for, separated by blanks.").
			Computed().Absent("email profile").Adoptable(),
		o.String("prompt", "prompt", o.Line.Sampled("login", "consent"), "Whether the identity provider asks the user again, such as login or consent."),
		o.String("acr_values", "acr-values", o.Line, "The authentication context classes to ask for."),
		o.String("audiences", "audiences", o.Line, "Further audiences that a token may name. Older servers refuse it."),
		o.Bool("query_userinfo", "query-userinfo", "Whether claims are also fetched from the userinfo endpoint.").Computed().Absent("1").Adoptable(),
		defaultRealm().Adoptable(),
	},
	Review: func(p *c.Proposal) {
		if step, ok := p.Steps.Find("username-claim"); ok && !p.Creating && (step.To != "" || step.Unknown) {
			p.Replace(step, "The server can remove it, but not set it.")
		}
	},
})
