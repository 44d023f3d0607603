package certificates

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/object"
)

const (
	accountsPath   = "/cluster/acme/account"
	defaultAccount = "default"
	letsEncrypt    = "https://acme-v02.api.letsencrypt.org/directory"
)

const (
	factCreated  model.Fact = "created"
	factLocation model.Fact = "location"
	// factContact has the addresses as the authority gives them, and factStatus what it says of the account.
	factContact model.Fact = "contact"
	factStatus  model.Fact = "status"
	// factTerms is the setting tos, for a data source.
	factTerms model.Fact = "terms"
)

var (
	email = model.Matching(`[\w+~-]+(\.[\w+~-]+)*@[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*`, "an email address").
		Before(func(text string) string { return strings.TrimPrefix(text, "mailto:") })
	emails = model.ListOf(email, ",", "b@example.com,a@example.com", "a@example.com").
		SameIf(func(want, have string) bool { return model.SameWords(strings.ToLower(want), strings.ToLower(have)) })
	directoryURL = model.Matching(`https?://\S+`, "an http or https URL", "https://one.example/directory", "https://two.example/directory")
)

func accountName(a model.Object) string { return cmp.Or(a.Get("name"), defaultAccount) }

func createdAt() *dialect.Attr {
	return dialect.Fact("created_at", cty.String, factCreated).Doc("When the account was made, if the authority says so.")
}

var account = &object.Type{
	Noun: "ACME account", Doc: "An account at a certificate authority. Only root@pam, logged in with a password, may read or change it.",
	ImportIDs: []string{"{name}"}, Name: accountName,
	Path: accountsPath + "/{name}", Create: "POST " + accountsPath, File: "acme accounts",
	Gone: []string{"ACME account config file '*' does not exist"},
	Members: dialect.Members{
		dialect.String("name", "name").Of(object.Name, "The account's name in the cluster.").Computed().ForceNew().Default(defaultAccount),
		dialect.String("contact", "contact").Of(emails, "Email addresses, separated by commas.").Required(),
		dialect.String("directory", "directory").Of(directoryURL, "The authority's directory. By default it is Let's Encrypt's.").
			ForceNew().Absent(letsEncrypt).IfOmitted(model.DefaultUnlessAdopted),
		dialect.String("tos", "tos").Of(model.Trimmed, "The URL of the authority's terms of service, to agree to them. It counts only at registration.").
			IfOmitted(model.WhateverIsThere),
		dialect.String("eab_kid", "eab-kid").Of(model.Trimmed, "The key id for an external account binding.").Secret().Role(model.CreateOnly),
		dialect.String("eab_hmac_key", "eab-hmac-key").Of(model.Trimmed, "The HMAC key for an external account binding.").Secret().Role(model.CreateOnly),
		createdAt(),
		dialect.Fact("location", cty.String, factLocation).Doc("The account's URL at the authority."),
	},
	Adoption: accountAdoption, Census: object.Census{ImportID: accountName},
	Check: checkAccount, Review: reviewAccount, Observe: observeAccount, AfterRead: recallContact,
	OnCreate: register, OnUpdate: changeContact, OnDelete: deactivate,
	Requires: func(model.Object) []preflight.Need { return []preflight.Need{needs.Root("an ACME account")} },
	AlsoDeleted: func(model.Object) string {
		return "The authority deactivates it for good. A node that names it cannot renew its certificate until there is an account of that name again."
	},
}

func checkAccount(d *converge.Desired) diag.List {
	switch {
	case !d.Gives("contact"):
		return object.Invalid("contact", "contact: must have an email address.")
	case d.Wants["name"].Stated && !d.Gives("name"):
		return object.Invalid("name", "name: must not be empty. Leave it out for the name default.")
	case d.Gives("eab-kid") != d.Gives("eab-hmac-key") && !d.Wants["eab-kid"].Unknown && !d.Wants["eab-hmac-key"].Unknown:
		return object.Invalid("", "Give eab_kid and eab_hmac_key together.")
	}
	return nil
}

// reviewAccount does not give up an account for the sake of a note.
func reviewAccount(p *converge.Plan) {
	switch step, found := p.Steps.Find("tos"); {
	case !found || p.Creating || step.Unknown:
	case step.To == "":
		p.Steps.Drop("tos")
	default:
		p.Keep(step, fmt.Sprintf("It was registered with %s, and Proxmox cannot record other terms. Write that, or leave tos out.", cmp.Or(step.From, "none")))
	}
}

func observeAccount(reply object.Reply, now model.Object) {
	var atAuthority object.Reply
	_ = json.Unmarshal([]byte(reply["account"]), &atAuthority) // It is absent until the registration has succeeded.
	contact := strings.Join(atAuthority.Items("contact"), ",")
	now.Set("contact", strings.ReplaceAll(contact, "mailto:", ""))
	now.Facts.Set(factContact, contact)
	now.Facts.Set(factCreated, atAuthority.Text("createdAt"))
	now.Facts.Set(factStatus, atAuthority.Text("status"))
	now.Facts.Set(factLocation, reply.Text("location"))
}

// recallContact is for an authority that keeps no addresses, such as Let's Encrypt.
func recallContact(_ context.Context, _ object.Driver, last, now model.Object, _ lifecycle.Occasion) error {
	if now.Get("contact") == "" {
		now.Set("contact", last.Get("contact"))
	}
	return nil
}

func register(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	name, contact := accountName(change.Intent), change.Intent.Get("contact")
	params := url.Values{"name": {name}, "contact": {contact}}
	for key, address := range map[string]model.Address{"directory": "directory", "tos_url": "tos", "eab-kid": "eab-kid", "eab-hmac-key": "eab-hmac-key"} {
		if value := change.Intent.Get(address); value != "" {
			params.Set(key, value)
		}
	}
	identity := model.Settings{"name": name, "contact": contact}
	err := object.Creation{
		Identity: identity, Exists: object.AlreadyThere(name),
		Sent: change.Steps.Where(func(key model.Key) bool { return key == "contact" || key == "directory" || key == "tos" }),
		Read: func(ctx context.Context) (model.Object, error) {
			return d.ReadWithHooks(ctx, model.NewObject(identity), lifecycle.BeforeWrite)
		},
		Call: func(ctx context.Context) error {
			return authorityTask{kind: "acmeregister", method: http.MethodPost, path: accountsPath, params: params}.run(ctx, d.Client)
		},
	}.Run(ctx, change)
	if !params.Has("tos_url") && api.Saying("agreementRequired", "terms of service").Matches(err) {
		return fmt.Errorf("%w\n\nSet tos to the URL of the authority's terms of service, to agree to them", err)
	}
	return err
}

func accountPath(a model.Object) string { return accountsPath + api.Path(a.Get("name")) }

func changeContact(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	contact := change.After("contact")
	err := authorityTask{kind: "acmeupdate", method: http.MethodPut, path: accountPath(change.Observed), params: url.Values{"contact": {contact}}}.run(ctx, d.Client)
	if err == nil {
		change.Next.Set("contact", contact)
	}
	return err
}

func deactivate(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	return d.AsGone(authorityTask{kind: "acmedeactivate", method: http.MethodDelete, path: accountPath(change.Observed)}.run(ctx, d.Client))
}

var accountSource = &object.Source{
	Doc:    "Reads an ACME account, which only root@pam may, logged in with a password.",
	Inputs: dialect.Members{dialect.String("name", "name").Of(object.Name, "The account's name. By default it is default.")},
	Outputs: dialect.Members{
		object.Nested("account", "What the authority last said of it.",
			dialect.Fact("contact", cty.List(cty.String), factContact).Doc("Its addresses, each after mailto:."),
			createdAt(), dialect.String("status", "status").Of(model.Text, "valid, deactivated or revoked.")),
		dialect.String("directory", "directory").Of(directoryURL, "The authority's directory."),
		dialect.Fact("tos", cty.String, factTerms).Doc("The terms of service that were agreed to."),
		account.Field("location"),
	},
	Read: func(ctx context.Context, client *api.Client, inputs model.Object) (model.Object, error) {
		name := accountName(inputs)
		now, err := object.Driver{Type: account, Client: client}.Read(ctx, model.NewObject(model.Settings{"name": name}), lifecycle.Refresh)
		if err != nil {
			return model.Object{}, fmt.Errorf("ACME account %s: %w", name, err)
		}
		now.Set("status", now.Facts[factStatus])
		now.Facts.Set(factTerms, now.Get("tos"))
		return now, nil
	},
}

var accountsSource = &object.Source{
	Doc: "Lists the ACME accounts.", List: account.ListAt(accountsPath),
	Columns: []object.Column{object.SetColumn("accounts", account.Field("name"))},
}
