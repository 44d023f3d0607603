package certificates

import (
	"context"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

var accountAdoption = lifecycle.Adoption{
	Subject: noun.Certificates, Protected: true, Name: accountName, Offers: []lifecycle.Offer{{Noun: noun.ACMEAccount, Attr: "name"}},
	Inputs: func(_ context.Context, account model.Object) []dialect.Input {
		if account.Get("contact") != "" {
			return nil
		}
		return []dialect.Input{{Address: "contact", Value: "root@example.com", Variable: "acme_contact", Doc: "The address for a new ACME account. The authority does not say which the present one has."}}
	},
}

var pluginAdoption = lifecycle.Adoption{
	Subject: noun.Certificates, Name: func(plugin model.Object) string { return plugin.Get("id") },
	Offers: []lifecycle.Offer{{Noun: noun.ACMEPlugin, Attr: "plugin"}},
}

var orderAdoption = lifecycle.Adoption{
	Subject: noun.Certificates,
	Refers:  map[string][]lifecycle.Reference{"account": lifecycle.Naming(noun.ACMEAccount), "plugin": lifecycle.Naming(noun.ACMEPlugin)},
}

// orderedCertificates reports one that was uploaded, which is of no use in a configuration without its key and its chain.
func orderedCertificates(ctx context.Context, d object.Driver, place model.Object) ([]lifecycle.Entry, error) {
	node := place.Get("node")
	found, err := readCertificates(ctx, d.Client, node)
	if !found.own.exists() {
		return nil, err
	}
	config, err := readConfig(ctx, d.Client, node)
	switch {
	case err != nil:
		return nil, err
	case config.domains() == nil:
		return nil, lifecycle.Unseen("The key and the chain of the certificate that was uploaded to " + node + ": the server shows them to nobody")
	}
	return []lifecycle.Entry{{ImportID: node}}, nil
}
