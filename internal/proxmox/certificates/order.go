package certificates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/notice"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/wait"
)

const (
	// factOrderedWith is the account that the node's config named when this certificate was first seen.
	factOrderedWith model.Fact = "ordered-with"
	factExpired     model.Fact = "expired"

	placeOrder converge.Work = "order"
	// renew is an order that the configuration asks for with force.
	renew converge.Work = "renew"
)

var acmeCertificate = &object.Type{
	Noun: "ACME certificate", Doc: "A certificate that a node orders from an authority, and then renews by itself. Each new one restarts the node's pveproxy.",
	ID: "{node}", Name: ofNode,
	Members: dialect.Members{
		commonMembers("fingerprint", "not_before", "not_after"),
		dialect.String("account", "account").Of(object.Name, "The name of the ACME account.").Required(),
		domainsAttr(),
		dialect.Bool("force", "force").Of(model.Flag, "Whether creation replaces a certificate that the node has already. Turning it on later orders a new one, once.").
			Computed().Role(model.StateOnly).Default("0").Absent("0"),
		dialect.Fact("certificate", cty.String, factPEM).Doc("The certificate in PEM form, without its chain."),
	},
	Adoption: orderAdoption, Census: object.Census{Find: orderedCertificates},
	Check: checkOrder, Review: reviewOrder,
}

func checkOrder(d *converge.Desired) diag.List {
	if !d.Gives("account") {
		return object.Invalid("account", "account: must not be empty.")
	}
	return checkDomains(d)
}

// reviewOrder orders only for a reason, since authorities limit how often one may. Another plugin is none.
func reviewOrder(p *converge.Plan) {
	if p.Creating || p.JustCreated {
		return
	}
	if step, found := p.Steps.Find("force"); found && step.To == "1" {
		p.Steps.AddWork(renew)
	}
	if p.Steps.HasUnknown() {
		p.UnknownFact(certificateFacts...)
	} else if reason := reasonToOrder(p); reason != "" {
		p.Steps.AddWork(placeOrder)
		p.UnknownFact(certificateFacts...)
		p.Announce(converge.Effect{Name: "a new order"}, nil, "will be ordered again", reason+" The node keeps the present certificate until it has the new one.")
	}
}

func reasonToOrder(p *converge.Plan) string {
	facts := p.Observed.Facts
	switch {
	case p.Steps.HasWork(renew):
		return "force has been turned on."
	case p.After("account") != cmp.Or(facts[factOrderedWith], p.Observed.Get("account")):
		return "It was ordered with another account."
	case !covers(model.Words(strings.ToLower(facts[factNames])), domainNames(p.After("domains"))):
		return "It is for " + cmp.Or(strings.ReplaceAll(facts[factNames], ",", ", "), "no domain") + "."
	case facts[factExpired] != "":
		return "It has expired, so the node's own renewals have failed."
	}
	return ""
}

// covers reports whether a certificate's names are the domains. Some authorities add each with and without www.
func covers(names, domains []string) bool {
	unasked := func(name string) bool {
		return !slices.ContainsFunc(domains, func(domain string) bool {
			return strings.TrimPrefix(domain, "www.") == strings.TrimPrefix(name, "www.")
		})
	}
	return !slices.ContainsFunc(names, unasked) && !slices.ContainsFunc(domains, func(domain string) bool { return !slices.Contains(names, domain) })
}

type orderer struct{ nodeDriver }

func (d orderer) resource() *lifecycle.Resource {
	return &lifecycle.Resource{Dialect: acmeCertificate.Dialect(), Driver: d, Foresight: d.foresight(d.warn), Adoption: acmeCertificate.AdoptionIn(d.session)}
}

func (d orderer) warn(ctx context.Context, p *converge.Plan, found nodeCertificates) {
	if p.Creating && found.own.exists() && p.Intent.Get("force") == "1" {
		warnOfOverwriting(p, found.own)
	}
	if !p.Creating && !p.Steps.HasWork(placeOrder) {
		return
	}
	if reason := lockout(ctx, d.session.Client(), p.After("node"), found, domainNames(p.After("domains"))); reason != "" {
		p.Foresee(nil, "cannot be ordered", reason+".")
	}
}

// AddWarnings can tell a stranger's certificate from a renewal only by its names.
func (orderer) AddWarnings(p *converge.Plan, destroys bool) {
	names, ours := model.Words(strings.ToLower(p.Observed.Facts[factNames])), domainNames(p.LastApplied.Get("domains"))
	if ours != nil && !covers(names, ours) && (destroys || p.Steps.HasWork(placeOrder)) {
		warnOfStranger(p)
	}
}

func configPath(node string) string { return api.Path("nodes", node, "config") }

func readConfig(ctx context.Context, client *api.Client, node string) (acmeConfig, error) {
	var reply object.Reply
	err := client.Get(ctx, configPath(node), nil, &reply)
	config := acmeConfig{}
	for _, key := range acmeKeys() {
		if reply[key] != "" {
			config[key] = reply.Text(key)
		}
	}
	return config, err
}

func writeConfig(ctx context.Context, client *api.Client, node string, config acmeConfig) error {
	return client.Do(ctx, http.MethodPut, configPath(node), config.params(), nil)
}

func (d orderer) Read(ctx context.Context, last model.Object, _ lifecycle.Occasion) (model.Object, error) {
	client, node := d.session.Client(), last.Get("node")
	own, now, err := readOwn(ctx, client, node)
	if err != nil {
		return model.Object{}, err
	}
	config, err := readConfig(ctx, client, node)
	if err != nil {
		return model.Object{}, err
	}
	if importing := last.Get("account") == ""; importing && config.domains() == nil {
		return model.Object{}, errors.New("the node has no ACME domains, so its certificate was uploaded. Import it as proxmox_virtual_environment_certificate")
	}
	now.Set("account", config.account())
	now.Set("domains", joinDomains(config.domains()))
	if now.Facts[factOrderedWith] = config.account(); last.Facts[factFingerprint] == own.Fingerprint {
		now.Facts[factOrderedWith] = cmp.Or(last.Facts[factOrderedWith], last.Get("account"))
	}
	if end, err := time.Parse(time.RFC3339, now.Facts[factNotAfter]); err == nil && client.ServerTime().After(end) {
		now.Facts[factExpired] = "1"
	}
	return now, nil
}

func (d orderer) Create(ctx context.Context, change *lifecycle.Change) error {
	return d.Update(ctx, change)
}

func (d orderer) Update(ctx context.Context, change *lifecycle.Change) error {
	node, config := change.After("node"), configFor(change.After("account"), splitDomains(change.After("domains")))
	return d.takeTurn(ctx, node, func(client *api.Client) error {
		if !change.Creating && !change.Steps.HasWork(placeOrder) {
			return writeConfig(ctx, client, node, config)
		}
		found, err := readCertificates(ctx, client, node)
		if err != nil {
			return err
		}
		before, err := readConfig(ctx, client, node)
		if err != nil {
			return err
		}
		if change.Creating && found.own.exists() && change.Intent.Get("force") != "1" {
			return inTheWay(node, found.own, before)
		}
		if reason := lockout(ctx, client, node, found, domainNames(change.After("domains"))); reason != "" {
			return errors.New("nothing was ordered. " + reason)
		}
		if err := order(ctx, client, node, found.own, config); err != nil {
			return errors.Join(err, restoreConfig(ctx, client, node, before))
		}
		d.session.Notes.Store(installed(node), ordered)
		change.Created(model.Settings{"node": node, "account": config.account()})
		return nil
	})
}

func inTheWay(node string, own certificate, config acmeConfig) error {
	err := fmt.Errorf("the node has a certificate already, from %s, which was left alone. Set force = true to replace it", own.Issuer)
	if config.domains() == nil {
		return err
	}
	return lifecycle.Importable(err, node)
}

// order gives a node a config and then a certificate for it, in place of the present one.
func order(ctx context.Context, client *api.Client, node string, present certificate, config acmeConfig) error {
	if err := writeConfig(ctx, client, node, config); err != nil {
		return err
	}
	params := url.Values{}
	if present.exists() {
		params.Set("force", "1")
	}
	task := authorityTask{kind: "acmenewcert", method: http.MethodPost, path: api.Path("nodes", node, "certificates", "acme", "certificate"), params: params, node: node}
	err := restartingProxy(ctx, func() error { return task.run(ctx, client) })
	// The other nodes may take a minute to accept the new certificate.
	if client.ExpectCertificate(); err == nil {
		return nil
	}
	now, _ := readAfterwards(ctx, client, node)
	if !now.own.exists() || now.own.Fingerprint == present.Fingerprint || !covers(now.own.Names, domainNames(joinDomains(config.domains()))) {
		return err
	}
	if !api.Unanswered(err) {
		notice.Warn(ctx, "was installed, but its task did not end well", err.Error())
	}
	return nil
}

// restoreConfig lets the node go on renewing the certificate that it has.
func restoreConfig(ctx context.Context, client *api.Client, node string, before acmeConfig) error {
	ctx, cancel := wait.Afterwards(ctx)
	defer cancel()
	if err := writeConfig(ctx, client, node, before); err != nil {
		return fmt.Errorf("the node's earlier ACME settings could not be put back: %w", err)
	}
	return nil
}

// Delete takes the certificate last, since the resource is gone once that is. It revokes nothing.
func (d orderer) Delete(ctx context.Context, change *lifecycle.Change) error {
	node := change.Observed.Get("node")
	return d.takeTurn(ctx, node, func(client *api.Client) error {
		successor := d.successor(node)
		if successor == ordered {
			return nil
		}
		if err := writeConfig(ctx, client, node, nil); err != nil || successor == uploaded {
			return err
		}
		return removeOwn(ctx, client, node)
	})
}
