package access

import (
	"context"
	"maps"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/property"
)

func realm(kind, doc string, t *o.Type) *o.Type {
	t.Noun, t.Doc, t.ID, t.Is = "Realm", doc+" Destroying it leaves its users.", "{realm}", map[string]string{"type": kind}
	t.Path, t.Create = "/access/domains/{realm}", "POST /access/domains"
	t.Gone, t.Digest, t.File = []string{"does not exist"}, true, "domains.cfg"
	t.Adoption.Subject, t.Adoption.Offers, t.Census.Skips = noun.Access, []lifecycle.Offer{{Noun: noun.Realm, Attr: "realm"}}, isBuiltInRealm
	t.Login.Needs = func(login string, have model.Object) bool {
		return strings.HasSuffix(userOf(login), "@"+have.Get("realm"))
	}
	t.Members = append(t.Members,
		dialect.String("realm", "realm").Of(longName, "The realm's name, which follows the @ in a user's name.").With(o.Identity),
		dialect.String("comment", "comment").Of(o.Line, "A comment, which the login form shows."),
	)
	return t
}

func defaultRealm() *dialect.Attr {
	return dialect.Bool("default", "default").Of(model.Flag, "Preselects the realm in the login form, in place of the one that was.").Computed().Absent("0")
}

var (
	distinguished = o.Line.Sampled("dc=example,dc=com", "ou=People, dc=example, dc=com")
	filter        = o.Line.Sampled("(objectClass=person)", "(&(a=1)(b=2))")
	file          = o.Line.Sampled("/etc/ssl/one.pem", "/etc/ssl/two.pem")
	classes       = o.Line.Sampled("person, user", "posixGroup").SameIf(model.SameWords)
)

// properties is a property string that the server sorts.
func properties(samples ...string) model.Kind {
	return o.Line.Sampled(samples...).SameIf(func(want, have string) bool {
		return maps.EqualFunc(property.Parse(want, ""), property.Parse(have, ""), func(a, b string) bool {
			return model.SameSet(strings.Split(model.Flag.Canonical(a), ";"), strings.Split(model.Flag.Canonical(b), ";"))
		})
	})
}

var ldapRealm = realm("ldap", "A realm whose users log in against an LDAP directory.", &o.Type{
	Members: dialect.Members{
		dialect.String("server1", "server1").Of(o.Host, "The directory server.").Required(),
		dialect.String("server2", "server2").Of(o.Host, "The server to fall back to."),
		dialect.Number("port", "port").Of(o.Port, "The servers' port, if it is not the usual one for the mode."),
		dialect.String("mode", "mode").Of(model.OneOf("ldaps", "ldap+starttls", "ldap"), "How the connection is secured."),
		dialect.Bool("secure", "secure").Of(model.Flag, "The older way to say that mode is ldaps.").Computed().Absent("0").Deprecated(),
		dialect.Bool("verify", "verify").Of(model.Flag, "Whether the server's certificate is verified.").Computed().Absent("0"),
		dialect.String("ssl_version", "sslversion").Of(model.OneOf("tlsv1_3", "tlsv1_2", "tlsv1_1", "tlsv1"), "The TLS version."),
		dialect.String("ca_path", "capath").Of(file, "Where the nodes have the certificate authorities to trust."),
		dialect.String("cert_path", "cert").Of(file, "Where the nodes have the client certificate."),
		dialect.String("cert_key_path", "certkey").Of(file, "Where the nodes have the client certificate's key."),
		dialect.String("base_dn", "base_dn").Of(distinguished, "Where users are searched.").Required(),
		dialect.String("bind_dn", "bind_dn").Of(distinguished, "The account to search with."),
		dialect.String("bind_password", "password").Of(o.Password, "That account's password. It cannot be read, so it is set once after an import.").Secret(),
		dialect.String("user_attr", "user_attr").Of(o.Line.Sampled("cn", "mail"), "The attribute that holds a user's name.").Computed().Default("uid"),
		dialect.String("user_classes", "user_classes").Of(classes, "The object classes of users."),
		dialect.String("filter", "filter").Of(filter, "Which users are synchronised."),
		dialect.String("group_dn", "group_dn").Of(distinguished, "Where groups are searched."),
		dialect.String("group_filter", "group_filter").Of(filter, "Which groups are synchronised."),
		dialect.String("group_classes", "group_classes").Of(classes, "The object classes of groups."),
		dialect.String("group_name_attr", "group_name_attr").Of(o.Line, "The attribute that holds a group's name."),
		dialect.String("sync_attributes", "sync_attributes").Of(properties("firstname=givenName,email=mail", "email=mail"),
			"Which directory attribute fills which field of a user, as in email=mail."),
		dialect.String("sync_defaults_options", "sync-defaults-options").Of(properties("scope=both,remove-vanished=entry;acl,enable-new=1", "scope=users"),
			"The defaults of a synchronisation, as in scope=users,enable-new=1."),
		dialect.Bool("case_sensitive", "case-sensitive").Of(model.Flag, "Whether letter case matters in user names.").Computed().Absent("1"),
		defaultRealm(),
	},
	Adoption: lifecycle.Adoption{Inputs: func(_ context.Context, s model.Object) []dialect.Input {
		if s.Get("bind_dn") == "" {
			return nil
		}
		return []dialect.Input{{Address: "password", Secret: true}}
	}},
	Check: func(desired *converge.Desired) diag.List {
		if stated := desired.Object(); stated.Get("secure") == "1" && stated.Get("mode") != "" && stated.Get("mode") != "ldaps" {
			return o.Invalid("secure", "It asks for ldaps, and mode, which wins, asks for "+stated.Get("mode")+".")
		}
		return nil
	},
})

var openIDRealm = realm("openid", "A realm whose users log in with OpenID Connect.", &o.Type{
	Members: dialect.Members{
		dialect.String("issuer_url", "issuer-url").Of(o.Line.Sampled("https://one.example/realms/a/", "https://two.example"), "The identity provider's URL.").Required(),
		dialect.String("client_id", "client-id").Of(o.Line, "The cluster's client id at the identity provider.").Required(),
		o.OrWriteOnly(dialect.String("client_key", "client-key").Of(o.Line, "The client's secret.").With(o.RevealedSecret)),
		dialect.String("username_claim", "username-claim").Of(o.Line.Sampled("email", "sub"), "The claim that user names come from. It can be removed in place, but not set."),
		dialect.Bool("autocreate", "autocreate").Of(model.Flag, "Creates a user at the first login.").Computed().Absent("0").IfOmitted(model.DefaultUnlessAdopted),
		dialect.String("groups_claim", "groups-claim").Of(o.Line, "The claim that lists a user's groups."),
		dialect.Bool("groups_autocreate", "groups-autocreate").Of(model.Flag, "Creates the groups that the claim names.").Computed().Absent("0").IfOmitted(model.DefaultUnlessAdopted),
		dialect.Bool("groups_overwrite", "groups-overwrite").Of(model.Flag, "Takes a user out of the groups that the claim does not name.").Computed().Absent("0").IfOmitted(model.DefaultUnlessAdopted),
		dialect.String("scopes", "scopes").Of(model.SetOf(model.Text, " ", "openid email", "email"), "The scopes to ask for, separated by blanks.").
			Computed().Absent("email profile").IfOmitted(model.DefaultUnlessAdopted),
		dialect.String("prompt", "prompt").Of(o.Line.Sampled("login", "consent"), "Whether the identity provider asks the user again, such as login or consent."),
		dialect.String("acr_values", "acr-values").Of(o.Line, "The authentication context classes to ask for."),
		dialect.String("audiences", "audiences").Of(o.Line, "Further audiences that a token may name. Older servers refuse it."),
		dialect.Bool("query_userinfo", "query-userinfo").Of(model.Flag, "Whether claims are also fetched from the userinfo endpoint.").Computed().Absent("1").IfOmitted(model.DefaultUnlessAdopted),
		defaultRealm().IfOmitted(model.DefaultUnlessAdopted),
	},
	Review: func(p *converge.Plan) {
		if step, ok := p.Steps.Find("username-claim"); ok && !p.Creating && (step.To != "" || step.Unknown) {
			p.Replace(step, "The server can remove it, but not set it.")
		}
	},
})
