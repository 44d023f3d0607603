package api_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fixpoint/internal/proxmox/api"
)

const (
	patience = 2 * time.Second
	token    = "a@pve!t=token-secret"
)

// mute accepts connections and says nothing, not even in the handshake.
func mute(t *testing.T, asked *atomic.Int64) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			asked.Add(1)
			context.AfterFunc(t.Context(), func() { connection.Close() })
		}
	}()
	return "https://" + listener.Addr().String()
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func hang(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// readAll reads as a plan does, ten at a time.
func readAll(t *testing.T, client *api.Client, path func(int) string) []error {
	errs := make([]error, 200)
	var plan sync.WaitGroup
	for worker := range 10 {
		plan.Go(func() {
			for i := worker; i < len(errs); i += 10 {
				errs[i] = client.Get(t.Context(), path(i), nil, nil)
			}
		})
	}
	plan.Wait()
	return errs
}

func TestAnEndpointThatHangsIsLearnedOnce(t *testing.T) {
	for name, start := range map[string]func(*testing.T, *atomic.Int64) string{
		"in the handshake": mute,
		"before the reply": func(t *testing.T, asked *atomic.Int64) string {
			return serve(t, func(_ http.ResponseWriter, r *http.Request) { asked.Add(1); hang(r) })
		},
		"in the reply": func(t *testing.T, asked *atomic.Int64) string {
			return serve(t, func(w http.ResponseWriter, r *http.Request) {
				asked.Add(1)
				_ = http.NewResponseController(w).Flush()
				hang(r)
			})
		},
	} {
		for login, config := range map[string]api.Config{"password": {Username: "root@pam", Password: "hunter2"}, "token": {Token: token}} {
			t.Run(name+" with a "+login, func(t *testing.T) {
				t.Parallel()
				var asked atomic.Int64
				config.Endpoint, config.Insecure, config.Patience, config.CheckRelease = start(t, &asked), true, patience, true
				for _, err := range readAll(t, connect(t, config), func(i int) string { return fmt.Sprint("/pools/", i) }) {
					wantError(t, err, "the endpoint "+config.Endpoint+" does not answer")
				}
				if asked.Load() > 20 {
					t.Errorf("it was asked %d times", asked.Load())
				}
			})
		}
	}
}

func TestANodeThatHangsIsLearnedOnceAndItsNeighbourIsRead(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	var recovered atomic.Bool
	client := connect(t, api.Config{Insecure: true, Token: token, Patience: patience, Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/px02/") && !recovered.Load() {
			asked.Add(1)
			time.Sleep(patience / 2) // The server gives up on a node before we do.
			w.WriteHeader(596)
		}
	})})
	for i, err := range readAll(t, client, func(i int) string { return fmt.Sprintf("/nodes/px0%d/qemu/%d/config", 1+i%3, i) }) {
		if i%3 == 1 {
			wantError(t, err, "node px02 does not answer")
		} else if err != nil {
			t.Fatal(err)
		}
	}
	if asked.Load() > 20 {
		t.Errorf("it was asked %d times", asked.Load())
	}
	recovered.Store(true)
	client.ForgetSilence()
	if err := client.Get(t.Context(), "/nodes/px02/qemu", nil, nil); err != nil {
		t.Errorf("in the next run: %v", err)
	}
}

func TestASecondNodeThatHangsIsNotWaitedOut(t *testing.T) {
	t.Parallel()
	client := connect(t, api.Config{Insecure: true, Token: token, Patience: patience, Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/px03/") {
			hang(r)
			return
		}
		time.Sleep(patience / 2)
		w.WriteHeader(596)
	})})
	wantError(t, client.Get(t.Context(), "/nodes/px02/qemu", nil, nil), "node px02 does not answer")
	// With all its patience it would take silence for the endpoint's, which gives up on a node before that.
	wantError(t, client.Get(t.Context(), "/nodes/px03/qemu", nil, nil), "node px03 does not answer")
}

func TestASlowNodeIsNotBlamedBesideOneThatHangs(t *testing.T) {
	t.Parallel()
	client := connect(t, api.Config{Insecure: true, Token: token, Patience: 2 * patience, Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if time.Sleep(patience / 4); strings.Contains(r.URL.Path, "/px02/") {
			w.WriteHeader(596)
		}
	})})
	read := func(node string) error { return client.Get(t.Context(), "/nodes/"+node+"/qemu", nil, nil) }
	before := read("px01")
	wantError(t, read("px02"), "node px02 does not answer")
	if after := read("px01"); before != nil || after != nil {
		t.Errorf("the slow node fails with %v before, and %v after", before, after)
	}
}

func TestAnEndpointThatHangsLeavesTimeForTheNext(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	client := connect(t, api.Config{
		Endpoint: mute(t, &asked), Fallbacks: []string{serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":{}}`) })},
		Insecure: true, Token: token, Patience: 4 * patience, CheckRelease: true,
	})
	for _, err := range readAll(t, client, func(int) string { return "/pools" }) {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestCtrlCWaitsForTheReplyToAWriteAndSendsNoOther(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	var asked atomic.Int64
	client := mock(t, func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		interrupt()
		fmt.Fprint(w, `{"data":"shown once"}`)
	})
	var reply string
	if err := client.Do(ctx, http.MethodPost, "/a", nil, &reply); err != nil || reply != "shown once" {
		t.Errorf("the reply is %q: %v", reply, err)
	}
	if err := client.Do(ctx, http.MethodPost, "/b", nil, nil); err == nil || asked.Load() != 1 {
		t.Errorf("after Ctrl-C there were %d calls: %v", asked.Load(), err)
	}
}
