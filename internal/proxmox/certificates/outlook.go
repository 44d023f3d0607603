package certificates

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/trust"
)

// installWarner gets the plan of a creation or an update, with the certificates of its node.
type installWarner func(context.Context, *converge.Plan, nodeCertificates)

// foresight returns the needs of both types.
func (d nodeDriver) foresight(warn installWarner) lifecycle.Foresight {
	return lifecycle.Foresight{Needs: func(ctx context.Context, o *lifecycle.Outlook) []preflight.Need {
		node := o.After("node")
		if node == "" {
			return nil
		}
		if !o.Applying {
			d.lookAhead(ctx, o, warn)
		}
		return []preflight.Need{needs.Node(node), needs.Privilege("/nodes/"+node, "", "Sys.Modify")}
	}}
}

func (d nodeDriver) lookAhead(ctx context.Context, o *lifecycle.Outlook, warn installWarner) {
	found, err := readCertificates(ctx, d.session.Client(), o.After("node"))
	if err != nil {
		return // What cannot be read proves nothing.
	}
	before := o.Diagnostics
	if o.Diagnostics = nil; o.Destroys {
		warnOfLostTrust(ctx, d.session.Client(), o.Plan, found, found.issued.PEM)
	} else {
		warn(ctx, o.Plan, found)
	}
	// A plan may ask for its needs twice.
	o.Diagnostics = slices.Concat(before, slices.DeleteFunc(o.Diagnostics, func(added diag.Diagnostic) bool {
		return slices.ContainsFunc(before, func(earlier diag.Diagnostic) bool { return earlier.Summary == added.Summary })
	}))
}

// warnOfStranger is for the plan of a change that deletes a certificate which the resource has not installed.
func warnOfStranger(p *converge.Plan) {
	facts := p.Observed.Facts
	p.Warn(nil, "has been replaced outside", fmt.Sprintf("The node now has one for %s, from %s. The apply deletes that, and its private key.",
		strings.ReplaceAll(facts[factNames], ",", ", "), facts[factIssuer]))
}

func warnOfOverwriting(p *converge.Plan, own certificate) {
	p.Warn(nil, "will replace the one that the node has", fmt.Sprintf("That one is for %s, from %s, and valid until %s. Its private key is deleted with it.",
		strings.Join(own.Names, ", "), own.Issuer, timestamp(own.NotAfter)))
}

// isEndpoint reports whether the provider sees this node's certificate, and not another node's or that of a proxy.
func isEndpoint(ctx context.Context, client *api.Client, node string, found nodeCertificates) bool {
	presented := client.PresentedCertificate()
	if presented == nil || !slices.Contains([]trust.Fingerprint{fingerprintOf(found.own.PEM), fingerprintOf(found.issued.PEM)}, trust.FingerprintOf(presented)) {
		return false
	}
	// Nodes may share a certificate. A caller who may not ask which one answers has to assume the worst.
	var members []struct {
		Name  string
		Local api.Scalar
	}
	_ = client.Get(ctx, "/cluster/status", nil, &members)
	for _, member := range members {
		if member.Local.True() {
			return member.Name == node
		}
	}
	return true
}

// warnOfLostTrust warns if the provider, as it is configured, would refuse the certificate that its endpoint gets.
func warnOfLostTrust(ctx context.Context, client *api.Client, p *converge.Plan, found nodeCertificates, chainText string) {
	anchors, host := client.Trust()
	chain := parseChain(chainText)
	if host == "" || chain == nil {
		return
	}
	fingerprint := trust.FingerprintOf(chain[0])
	reason := "The provider's fingerprint is not that one: add it"
	if anchors.Fingerprints == nil {
		options := x509.VerifyOptions{DNSName: host, Roots: anchors.TLS(false).RootCAs, Intermediates: x509.NewCertPool()}
		for _, intermediate := range chain[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		_, err := chain[0].Verify(options)
		if err == nil {
			return
		}
		reason = fmt.Sprintf("The provider would refuse it (%s): change its endpoint or ca_certificate, or set its fingerprint", err)
	}
	if !slices.Contains(anchors.Fingerprints, fingerprint) && isEndpoint(ctx, client, p.After("node"), found) {
		p.Warn(nil, "is the one that the provider checks", fmt.Sprintf("After the apply the node presents the certificate %s. %s before the next run. This apply goes on with it.",
			fingerprint, reason))
	}
}

// lockout says why the provider would surely refuse a certificate that its endpoint orders for some domains, or
// returns nothing. It could then not even learn how the order ended.
func lockout(ctx context.Context, client *api.Client, node string, found nodeCertificates, domains []string) (reason string) {
	anchors, host := client.Trust()
	authorities := parseChain(anchors.Authorities)
	switch {
	case host == "":
		return ""
	case anchors.Fingerprints != nil:
		reason = "The provider goes by a fingerprint, and nobody knows that of the new certificate or of its renewals."
	case len(authorities) == 1 && trust.FingerprintOf(authorities[0]) == fingerprintOf(found.authority.PEM):
		reason = "The provider trusts only the cluster's own authority. Add the ACME authority's root to ca_certificate."
	case domains != nil && !slices.Contains(domains, strings.ToLower(strings.TrimSuffix(host, "."))):
		reason = "The provider's endpoint is " + host + ", which is none of the domains."
	}
	if reason == "" || !isEndpoint(ctx, client, node, found) {
		return ""
	}
	return reason + " It would be locked out of the node that it talks to: connect through another node for this apply, or change how it checks this one"
}
