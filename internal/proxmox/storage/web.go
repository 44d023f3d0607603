package storage

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// headerTime is how long a web server may take to begin its answer.
const headerTime = 45 * time.Second

// TLSVersions has the versions of TLS by the names that bpg gives them.
var TLSVersions = map[string]uint16{"1.0": tls.VersionTLS10, "1.1": tls.VersionTLS11, "1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}

// WebFile is a file that the provider fetches itself.
type WebFile struct {
	URL      string
	Insecure bool
	MinTLS   uint16
}

// Request asks the web server. Its error does not repeat the URL, which may hold a secret.
func (w WebFile) Request(ctx context.Context, method string) (*http.Response, error) {
	outgoing, err := http.NewRequestWithContext(ctx, method, w.URL, nil)
	if err != nil {
		return nil, errors.New("it is not a valid URL")
	}
	client := http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, DisableCompression: true,
		TLSHandshakeTimeout: headerTime, ResponseHeaderTimeout: headerTime,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: w.Insecure, MinVersion: w.MinTLS},
	}}
	response, err := client.Do(outgoing)
	var withURL *url.Error
	switch {
	case errors.As(err, &withURL):
		return nil, fmt.Errorf("asking %s: %w", outgoing.URL.Host, withURL.Err)
	case response.StatusCode != http.StatusOK:
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s answers %s", outgoing.URL.Host, response.Status)
	}
	return response, nil
}

// Head is a probe of what the web server offers. The size is not positive if it does not say.
func (w WebFile) Head(ctx context.Context, probes *Probes) (size int64, header http.Header, err error) {
	err = probes.Ask(ctx, HostOf(w.URL), func(ctx context.Context) error {
		response, err := w.Request(ctx, http.MethodHead)
		if err != nil {
			return err
		}
		size, header = response.ContentLength, response.Header
		return response.Body.Close()
	})
	return size, header, err
}

// HostOf returns the part of a URL that names its server, and holds no secret.
func HostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
}
