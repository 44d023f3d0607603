package api_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"fixpoint/internal/proxmox/api"
)

func TestACallWaitsUntilTheEndpointKnowsAnotherNodesNewCertificate(t *testing.T) {
	var refuses atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := r.FormValue("name"); !refuses.Swap(false) {
			_, _ = io.WriteString(w, `{"data": "`+name+`"}`)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 596 error:0A000086:SSL routines::certificate verify failed\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			_ = conn.Close()
		}
	}))
	defer server.Close()
	client, err := api.New(api.Config{Endpoint: server.URL, Insecure: true, Token: "root@pam!test=secret"})
	if err != nil {
		t.Fatal(err)
	}
	write := func() (echo string, err error) {
		refuses.Store(true)
		err = client.Do(t.Context(), http.MethodPut, "/nodes/px02/config", url.Values{"name": {"sent"}}, &echo)
		return echo, err
	}
	if _, err := write(); err == nil {
		t.Error("it waits although no certificate was changed")
	}
	client.ExpectCertificate()
	if echo, err := write(); err != nil || echo != "sent" {
		t.Errorf("after a change the write gives %q, %v", echo, err)
	}
}
