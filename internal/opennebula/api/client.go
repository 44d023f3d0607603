// Package api is a thin client for OpenNebula's XML-RPC API.
package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"fixpoint/internal/trial/readonly"
)

const (
	callTime     = 5 * time.Minute
	readAttempts = 3
	retryPause   = 200 * time.Millisecond
)

// Login says where the daemon is and who calls it.
type Login struct {
	Endpoint, Username, Password string
	// Insecure accepts any TLS certificate.
	Insecure bool
}

// Client is safe for concurrent use.
type Client struct {
	endpoint *url.URL
	session  string
	http     *http.Client
}

// New checks a login without contacting the daemon.
func New(login Login) (*Client, error) {
	endpoint, err := url.Parse(strings.TrimSpace(login.Endpoint))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("the endpoint must be a URL such as https://cloud.example.com:2633/RPC2")
	}
	if endpoint.Path = strings.TrimRight(endpoint.Path, "/"); endpoint.Path == "" {
		endpoint.Path = "/RPC2"
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: login.Insecure}
	// The daemon serves few connections at a time and closes idle ones, which could lose a write.
	transport.DisableKeepAlives = true
	return &Client{
		endpoint: endpoint,
		session:  strings.TrimSpace(login.Username) + ":" + strings.TrimRight(login.Password, "\r\n"),
		http: &http.Client{
			Transport: transport, Timeout: callTime,
			// The body holds the password, so it goes to the endpoint and nowhere else.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Read calls a method that returns a document, such as "vm.info". It tries again when the network fails.
func (c *Client) Read(ctx context.Context, method string, args ...any) (*Node, error) {
	for attempt := 1; ; attempt++ {
		body, err := c.call(ctx, method, args)
		if err == nil {
			return Parse(body)
		}
		var lost *transportError
		if !errors.As(err, &lost) || attempt == readAttempts || Sleep(ctx, retryPause<<attempt) != nil {
			return nil, err
		}
	}
}

// Make calls a method that returns the id of a new object. It is never repeated.
func (c *Client) Make(ctx context.Context, method string, args ...any) (int, error) {
	result, err := c.call(ctx, method, args)
	if err != nil {
		return 0, err
	}
	id, err := strconv.Atoi(strings.TrimSpace(result))
	if err != nil {
		return 0, fmt.Errorf("one.%s did not answer with an id", method)
	}
	return id, nil
}

// Write calls a method that changes something. It is never repeated.
func (c *Client) Write(ctx context.Context, method string, args ...any) error {
	_, err := c.call(ctx, method, args)
	return err
}

// onlyReads matches the methods that change nothing. Every call is a POST, so only its name can tell.
var onlyReads = regexp.MustCompile(`^(\w+\.info\w*|system\.(version|config))$`)

func (c *Client) call(ctx context.Context, method string, args []any) (string, error) {
	if err := readonly.Check(); err != nil && !onlyReads.MatchString(method) {
		return "", fmt.Errorf("one.%s: %w", method, err)
	}
	body, err := encodeCall("one."+method, append([]any{c.session}, args...))
	if err != nil {
		return "", fmt.Errorf("one.%s: %w", method, err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "text/xml; charset=utf-8")
	started := time.Now()
	response, err := c.http.Do(request)
	if err != nil {
		return "", &transportError{method, err}
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	tflog.Debug(ctx, "one."+method, map[string]any{"status": response.StatusCode, "bytes": len(reply), "took": time.Since(started).String()})
	switch status := fmt.Errorf("%s answered HTTP %s", c.endpoint.Redacted(), response.Status); {
	case err != nil:
		return "", &transportError{method, err}
	case response.StatusCode >= http.StatusBadGateway:
		return "", &transportError{method, status}
	case response.StatusCode != http.StatusOK:
		return "", fmt.Errorf("one.%s: %w: check the endpoint, which usually ends in /RPC2", method, status)
	}
	return decodeReply(method, string(reply))
}

type transportError struct {
	method string
	cause  error
}

func (e *transportError) Error() string {
	text := fmt.Sprintf("one.%s: %s", e.method, e.cause)
	var certificate *tls.CertificateVerificationError
	var network *net.OpError
	switch {
	case errors.As(e.cause, &certificate):
		return text + ". Trust the server's certificate authority, or set insecure = true"
	case errors.As(e.cause, &network) && network.Op == "dial":
		return text + ". Check the endpoint's host and port, and that this machine can reach it"
	}
	return text
}

func (e *transportError) Unwrap() error { return e.cause }

// The daemon's error codes that callers tell apart.
const (
	codeAuthentication = 256
	codeAuthorization  = 512
	codeNoSuchObject   = 1024
)

// Error is a refusal by the daemon. An XML-RPC fault has a negative code.
type Error struct {
	Method  string
	Code    int
	Message string
}

func (e *Error) Error() string {
	message := e.Message
	// The daemon quotes the whole text that it could not expand, which may hold passwords.
	if before, _, quotes := strings.Cut(message, "Error parsing: "); quotes {
		message = before + "A $ reference cannot be expanded."
	}
	if e.Code == codeAuthentication {
		message += " Check the username and password."
	}
	return fmt.Sprintf("one.%s: %s", e.Method, strings.TrimSpace(strings.TrimPrefix(message, "[one."+e.Method+"]")))
}

func hasCode(err error, code int) bool {
	var refusal *Error
	return errors.As(err, &refusal) && refusal.Code == code
}

// IsMissing reports whether the daemon said that an object does not exist.
func IsMissing(err error) bool { return hasCode(err, codeNoSuchObject) }

// IsDenied reports whether the caller lacks a right, or a lock or quota is in the way.
func IsDenied(err error) bool { return hasCode(err, codeAuthorization) }

// Sleep waits, unless the context ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

// Await polls until check has nothing left to wait for. When the context ends, the error says what was awaited.
func Await(ctx context.Context, check func() (awaited string, err error)) error {
	var last string
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 3*time.Second) {
		awaited, err := check()
		if err == nil && awaited == "" || err != nil && (ctx.Err() == nil || last == "") {
			return err
		}
		if err == nil {
			last = awaited
		}
		if err := Sleep(ctx, pause); err != nil {
			return fmt.Errorf("waiting for %s: %w", last, err)
		}
	}
}
