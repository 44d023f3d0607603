package certificates

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
)

var custom = &object.Type{
	Noun: "Certificate", Doc: "The certificate that a node's web UI and API present. Each change restarts the node's pveproxy.",
	SDK: true, ID: "{node}_certificate", ImportIDs: []string{"{node}"}, Name: ofNode,
	Members: dialect.Members{
		commonMembers("ssl_fingerprint", "start_date", "expiration_date"),
		dialect.String("certificate", "certificate").Of(certificatesPEM, "The certificate. Its chain may follow it here, or be in certificate_chain.").Required(),
		dialect.String("certificate_chain", "chain").Of(certificatesPEM, "The intermediate certificates. The server does not give them back."),
		dialect.String("private_key", "key").Of(keyPEM, "The certificate's key, without a passphrase.").Required().Secret(),
		dialect.Bool("overwrite", "overwrite").Of(model.Flag, "Whether creation replaces a certificate that the node has already.").
			Role(model.ApplyOption).Default("0").Absent("0"),
		dialect.Fact("file_name", cty.String, factFile).Doc("The file's name on the node."),
		dialect.Fact("public_key_type", cty.String, factKeyType).Doc("The kind of key, such as rsa or id-ecPublicKey."),
		dialect.Fact("public_key_size", cty.Number, factKeyBits).Doc("The key's size in bits."),
	},
	Check: checkPair, Review: reviewUpload,
}

func checkPair(d *converge.Desired) diag.List {
	switch chain, key := parseChain(d.Get("certificate")), publicHalf(d.Get("key")); {
	case !d.Gives("certificate"):
		return object.Invalid("certificate", "certificate: must not be empty.")
	case !d.Gives("key"):
		return object.Invalid("private_key", "private_key: must not be empty.")
	case chain != nil && key != nil && !key.Equal(chain[0].PublicKey):
		return object.Invalid("private_key", "It is not the key of the first certificate in certificate.")
	}
	return nil
}

// fileAfter returns the node's certificate file as the steps leave it.
func fileAfter(p *converge.Plan) string { return p.After("certificate") + p.After("chain") }

func reviewUpload(p *converge.Plan) {
	have := certificatesPEM.Canonical(p.Observed.Get("certificate") + "\n" + p.Observed.Get("chain"))
	switch step, _ := p.Steps.Find("certificate"); {
	case p.Creating:
	case step.Unknown || fingerprintOf(fileAfter(p)) != fingerprintOf(have):
		p.UnknownFact(certificateFacts...)
	case !p.Steps.HasUnknown() && fileAfter(p) == have:
		// The chain has only moved from one attribute to the other, and a certificate has only one key.
		p.Steps.DropIf(func(step converge.Step) bool { return p.Model.Field(step.Address).OnServer() })
	}
}

type uploader struct{ nodeDriver }

func (d uploader) resource() *lifecycle.Resource {
	return &lifecycle.Resource{Dialect: custom.Dialect(), Driver: d, Foresight: d.foresight(d.warn)}
}

func (d uploader) warn(ctx context.Context, p *converge.Plan, found nodeCertificates) {
	if p.Creating && found.own.exists() && p.Intent.Get("overwrite") == "1" && fingerprintOf(found.own.PEM) != fingerprintOf(fileAfter(p)) {
		warnOfOverwriting(p, found.own)
	}
	if !p.Steps.HasUnknown() {
		warnOfLostTrust(ctx, d.session.Client(), p, found, fileAfter(p))
	} else if anchors, _ := d.session.Client().Trust(); anchors.Fingerprints != nil && isEndpoint(ctx, d.session.Client(), p.After("node"), found) {
		p.Warn(nil, "is the one that the provider checks", "If it changes, add its ssl_fingerprint to the provider's fingerprint before the next run. This apply goes on with it.")
	}
}

func (uploader) AddWarnings(p *converge.Plan, destroys bool) {
	ours := p.LastApplied.Get("certificate")
	if ours != "" && fingerprintOf(ours) != fingerprintOf(p.Observed.Get("certificate")) && (destroys || p.Steps.Has("certificate")) {
		warnOfStranger(p)
	}
}

// Read takes the chain to be what was last sent with the certificate. The key is the certificate's: the server checks that.
func (d uploader) Read(ctx context.Context, last model.Object, _ lifecycle.Occasion) (model.Object, error) {
	own, now, err := readOwn(ctx, d.session.Client(), last.Get("node"))
	if err != nil {
		return model.Object{}, err
	}
	now.Set("key", model.Masked)
	if now.Set("certificate", own.PEM); fingerprintOf(last.Get("certificate")) == fingerprintOf(own.PEM) {
		now.Set("certificate", last.Get("certificate"))
		now.Set("chain", last.Get("chain"))
	}
	return now, nil
}

func (d uploader) Create(ctx context.Context, change *lifecycle.Change) error {
	node := change.Intent.Get("node")
	return d.takeTurn(ctx, node, func(client *api.Client) error {
		found, err := readCertificates(ctx, client, node)
		if err != nil {
			return err
		}
		if found.own.exists() && change.Intent.Get("overwrite") != "1" {
			return lifecycle.Importable(fmt.Errorf("the node has one already, from %s, which was left alone. Set overwrite = true to replace it", found.own.Issuer), node+"_certificate")
		}
		return d.upload(ctx, client, change, found.own.PEM)
	})
}

func (d uploader) Update(ctx context.Context, change *lifecycle.Change) error {
	return d.takeTurn(ctx, change.After("node"), func(client *api.Client) error {
		return d.upload(ctx, client, change, change.Observed.Get("certificate"))
	})
}

// upload replaces the certificate that the node had before, which may be none.
func (d uploader) upload(ctx context.Context, client *api.Client, change *lifecycle.Change, before string) error {
	node, file := change.After("node"), fileAfter(change.Plan)
	params := url.Values{"certificates": {file}, "restart": {"1"}}
	if before != "" || change.Intent.Get("overwrite") == "1" {
		params.Set("force", "1")
	}
	// After an import only the server may have the key.
	if key := change.Intent.Get("key"); key != model.Masked {
		params.Set("key", key)
	}
	client.ExpectCertificate(fingerprintOf(file))
	err := restartingProxy(ctx, func() error { return client.Do(ctx, http.MethodPost, customPath(node), params, nil) })
	if err != nil {
		if now, _ := readAfterwards(ctx, client, node); fingerprintOf(now.own.PEM) != fingerprintOf(file) || fingerprintOf(before) == fingerprintOf(file) {
			return err
		} else if api.Unanswered(err) {
			err = nil
		}
	}
	d.session.Notes.Store(installed(node), uploaded)
	change.Created(model.Settings{"node": node, "certificate": change.After("certificate")})
	change.Next.Set("chain", change.After("chain"))
	return err
}

func (d uploader) Delete(ctx context.Context, change *lifecycle.Change) error {
	node := change.Observed.Get("node")
	return d.takeTurn(ctx, node, func(client *api.Client) error {
		switch {
		case d.successor(node) != "":
			return nil
		case fingerprintOf(change.Observed.Get("certificate")) != fingerprintOf(change.Intent.Get("certificate")):
			change.Warn(nil, "is no longer on the node", "Somebody has installed another since the plan, which was left alone.")
			return nil
		}
		return removeOwn(ctx, client, node)
	})
}
