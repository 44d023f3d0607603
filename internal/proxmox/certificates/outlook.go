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

// foresight returns the needs of both types. warn gets a plan that installs a certificate, with those of its node.
func (d nodeDriver) foresight(warn func(context.Context, *converge.Plan, nodeCertificates)) lifecycle.Foresight {
	return lifecycle.Foresight{Needs: func(ctx context.Context, o *lifecycle.Outlook) []preflight.Need {
		node := o.After("node")
		if node == "" {
			return nil
		}
		client := d.session.Client()
		// What cannot be read proves nothing.
		if found, err := readCertificates(ctx, client, node); err == nil && !o.Applying {
			before := o.Diagnostics
			if o.Diagnostics = nil; o.Destroys {
				warnOfLostTrust(ctx, client, o.Plan, found, found.issued.PEM)
			} else {
				warn(ctx, o.Plan, found)
			}
			// A plan may ask for its needs twice.
			o.Diagnostics = slices.Concat(before, slices.DeleteFunc(o.Diagnostics, func(added diag.Diagnostic) bool {
				return slices.ContainsFunc(before, func(earlier diag.Diagnostic) bool { return earlier.Summary == added.Summary })
			}))
		}
		return []preflight.Need{needs.Node(node), needs.Privilege("/nodes/"+node, "", "Sys.Modify")}
	}}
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
