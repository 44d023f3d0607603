package api

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"fixpoint/internal/trust"
	"fixpoint/internal/wait"
)

// peerCacheTime is a little more than the minute for which a node may refuse the new certificate of another.
const peerCacheTime = 70 * time.Second

// certificates lets a client go on after it has changed the certificate of a node.
type certificates struct {
	presented atomic.Pointer[x509.Certificate]
	// expected has fingerprints as its keys.
	expected sync.Map
	changed  atomic.Pointer[time.Time]
}

// PresentedCertificate returns the one that came with the last reply, or nil.
func (c *Client) PresentedCertificate() *x509.Certificate { return c.certificates.presented.Load() }

// ExpectCertificate says that a node is about to get another certificate. If its fingerprint is known from the
// configuration or from the cluster itself, this client accepts it beside what it trusts.
func (c *Client) ExpectCertificate(known ...trust.Fingerprint) {
	for _, fingerprint := range known {
		c.certificates.expected.Store(fingerprint, true)
	}
	c.certificates.changed.Store(new(time.Now()))
}

// Trust returns what the endpoint's certificate is checked against, and the name that it must have unless it is
// pinned. The name is empty if any certificate will do.
func (c *Client) Trust() (anchors trust.Anchors, host string) {
	anchors = c.config.Trust
	if len(c.bases) == 0 || c.config.Insecure && anchors.Authorities == "" && anchors.Fingerprints == nil {
		return anchors, ""
	}
	endpoint, _ := url.Parse(c.bases[int(c.failovers.Load())%len(c.bases)]) // New has parsed it.
	return anchors, endpoint.Hostname()
}

// certificateTransport sends a request again if it was not delivered because of a certificate that we have changed.
type certificateTransport struct {
	*certificates
	usual, toExpected *http.Transport
}

func (c *certificates) around(usual *http.Transport) http.RoundTripper {
	toExpected := usual.Clone()
	toExpected.TLSClientConfig.InsecureSkipVerify = true
	toExpected.TLSClientConfig.VerifyConnection = func(state tls.ConnectionState) error {
		if !c.expects(state.PeerCertificates) {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errors.New("it has changed again")}
		}
		return nil
	}
	return certificateTransport{c, usual, toExpected}
}

func (c *certificates) expects(chain []*x509.Certificate) (found bool) {
	if len(chain) > 0 {
		_, found = c.expected.Load(trust.FingerprintOf(chain[0]))
	}
	return found
}

func (t certificateTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	for through := t.usual; ; {
		response, err := through.RoundTrip(request)
		var refusal *tls.CertificateVerificationError
		switch {
		case through == t.usual && errors.As(err, &refusal) && t.expects(refusal.UnverifiedCertificates):
			through = t.toExpected
		case err != nil:
			return nil, err
		case t.awaitsPeer(request.Context(), response):
			_ = response.Body.Close()
		default:
			if response.TLS != nil {
				t.presented.Store(response.TLS.PeerCertificates[0])
			}
			return response, nil
		}
		if request = request.Clone(request.Context()); request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// awaitsPeer pauses, and reports true, if the endpoint does not know yet the certificate of the node that a call is for.
func (c *certificates) awaitsPeer(ctx context.Context, response *http.Response) bool {
	changed := c.changed.Load()
	return changed != nil && time.Since(*changed) < peerCacheTime && response.StatusCode > statusNodeUnreachable &&
		strings.Contains(response.Status, "certificate verify failed") && wait.Sleep(ctx, time.Second) == nil
}
