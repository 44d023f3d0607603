package api_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
)

func start(t *testing.T, options pvesim.Options) (*pvesim.Server, api.Config) {
	server, err := pvesim.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	login := server.Login()
	return server, api.Config{Endpoint: login.Endpoint, Insecure: true, Username: login.Username, Password: login.Password}
}

func connect(t *testing.T, config api.Config) *api.Client {
	t.Helper()
	client, err := api.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func mock(t *testing.T, handler http.HandlerFunc) *api.Client {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return connect(t, api.Config{Endpoint: server.URL, Insecure: true, Token: "a@pve!t=token-secret"})
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("the error should say %q, and is: %v", phrase, err)
		}
	}
}

func TestEndpointSpellings(t *testing.T) {
	_, config := start(t, pvesim.Options{})
	root := strings.TrimSuffix(config.Endpoint, "/")
	for _, config.Endpoint = range []string{root, root + "/", root + "/api2/json", root + "/API2/json/", " " + strings.ToUpper(root) + "//\r\n"} {
		if err := connect(t, config).Get(t.Context(), "/version", nil, nil); err != nil {
			t.Errorf("%q: %v", config.Endpoint, err)
		}
	}
}

func TestBadConfiguration(t *testing.T) {
	const endpoint = "https://127.0.0.1:8006"
	for phrase, config := range map[string]api.Config{
		"no endpoint":       {},
		"https URL":         {Endpoint: "127.0.0.1:8006"},
		"must not hold":     {Endpoint: "https://root:hunter2@127.0.0.1"},
		"no credentials":    {Endpoint: endpoint},
		"USER@REALM!NAME":   {Endpoint: endpoint, Token: "hunter2"},
		"as in root@pam":    {Endpoint: endpoint, Username: "root", Password: "hunter2"},
		"needs its CSRF pr": {Endpoint: endpoint, Ticket: "hunter2"},
	} {
		_, err := api.New(config)
		if wantError(t, err, phrase); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret is in: %v", err)
		}
	}
}

func TestCertificateIsVerified(t *testing.T) {
	server, config := start(t, pvesim.Options{})
	config.Insecure = false
	wantError(t, connect(t, config).Get(t.Context(), "/version", nil, nil), "ca_certificate", "PROXMOX_VE_FINGERPRINT", "pve-root-ca.pem")
	if requests := server.Requests(); len(requests) > 0 {
		t.Errorf("the server was sent %v", requests)
	}
}

func TestTicketIsRenewedAndAWrongPasswordTriedOnce(t *testing.T) {
	server, config := start(t, pvesim.Options{})
	client := connect(t, config)
	for _, name := range []string{"a", "b"} {
		if err := client.Do(t.Context(), http.MethodPost, "/pools", url.Values{"poolid": {name}}, nil); err != nil {
			t.Fatal(err)
		}
		server.ExpireTickets()
	}

	config.Password = "wrong"
	client = connect(t, config)
	server.ResetRequests()
	for range 3 {
		wantError(t, client.Get(t.Context(), "/version", nil, nil), "logging in as root@pam", "401")
	}
	if got := len(server.Requests()); got != 1 {
		t.Errorf("%d logins were tried", got)
	}
}

func TestGivenTicket(t *testing.T) {
	server, config := start(t, pvesim.Options{})
	var issued struct{ Ticket, CSRFPreventionToken string }
	credentials := url.Values{"username": {config.Username}, "password": {config.Password}}
	if err := connect(t, config).Do(t.Context(), http.MethodPost, "/access/ticket", credentials, &issued); err != nil {
		t.Fatal(err)
	}
	client := connect(t, api.Config{Endpoint: server.Login().Endpoint, Insecure: true, Ticket: issued.Ticket, CSRFToken: issued.CSRFPreventionToken})
	if err := client.Do(t.Context(), http.MethodPost, "/pools", url.Values{"poolid": {"a"}}, nil); err != nil || client.User() != "root@pam" {
		t.Fatalf("as %s: %v", client.User(), err)
	}
}

func TestSecondFactor(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("password") == "secret":
			fmt.Fprint(w, `{"data":{"ticket":"half","NeedTFA":1}}`)
		case r.FormValue("tfa-challenge") == "half" && r.FormValue("password") == "totp:123456":
			fmt.Fprint(w, `{"data":{"ticket":"whole"}}`)
		case r.Header.Get("Cookie") != "PVEAuthCookie=whole":
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	config := api.Config{Endpoint: server.URL, Insecure: true, Username: "a@pve", Password: "secret"}
	wantError(t, connect(t, config).Get(t.Context(), "/version", nil, nil), "second factor")
	config.OTP = "123456"
	if err := connect(t, config).Get(t.Context(), "/version", nil, nil); err != nil {
		t.Fatal(err)
	}
}

func TestServersWordsOnBothReleases(t *testing.T) {
	for _, version := range []int{8, 9} {
		_, config := start(t, pvesim.Options{Version: version})
		client := connect(t, config)
		wantError(t, client.Get(t.Context(), "/nodes/px01/qemu/100/config", nil, nil), "GET /nodes/px01/qemu/100/config: 500", "does not exist")
		wantError(t, client.Run(t.Context(), http.MethodPost, "/nodes/px01/qemu", url.Values{"vmid": {"1"}}), "400", "vmid: ")
		wantError(t, client.Run(t.Context(), http.MethodPost, "/nodes/px01/qemu/100/status/start", nil), "task on node px01 failed", "TASK ERROR")
	}
}

func TestSecretsAreScrubbedFromErrors(t *testing.T) {
	client := mock(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"message":"bad %s","errors":{"cipassword":"%s is weak"}}`, r.Header.Get("Authorization"), r.FormValue("cipassword"))
	})
	err := client.Do(t.Context(), http.MethodPut, "/x", url.Values{"cipassword": {"hunter2"}}, nil)
	wantError(t, err, "bad PVEAPIToken=a@pve!t=(sensitive) cipassword: (sensitive) is weak")
}

func TestOnlyHarmlessCallsAreRepeated(t *testing.T) {
	var calls atomic.Int32
	client := mock(t, func(w http.ResponseWriter, r *http.Request) {
		switch first := calls.Add(1) == 1; {
		case first && r.URL.Path == "/api2/json/locked":
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, `{"message":"can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"}`)
		case first && r.URL.Path == "/api2/json/content":
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, `{"message":"qemu-img: Could not open '/mnt/a/images/100/vm-100-disk-0.raw': No such file or directory"}`)
		case first && r.URL.Path == "/api2/json/px02/qemu":
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, `{"message":"Configuration file 'nodes/px02/qemu-server/100.conf' does not exist"}`)
		case first && strings.Contains(r.URL.Path, "/qemu"):
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, `{"message":"unable to find configuration file for VM 100 on node 'px01'"}`)
		case first && r.URL.Path == "/api2/json/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		case first:
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	for call, want := range map[[2]string]int32{
		{"GET", "/x"}: 2, {"POST", "/x"}: 1, {"POST", "/locked"}: 2, {"GET", "/moved"}: 1, {"GET", "/content"}: 2, {"POST", "/content"}: 1,
		{"GET", "/qemu"}: 2, {"GET", "/px02/qemu"}: 2, {"GET", "/qemu/100"}: 1, {"GET", "/qemu/1001/status/current"}: 2,
	} {
		calls.Store(0)
		if err := client.Do(t.Context(), call[0], call[1], nil, nil); calls.Load() != want || (err == nil) != (want == 2) {
			t.Errorf("%v was sent %d times: %v", call, calls.Load(), err)
		}
	}
}

func TestWaitEndsOnCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			fmt.Fprint(w, `{"data":"UPID:px01:1:1:1:qmclone:100:root@pam:"}`)
			return
		}
		cancel()
		fmt.Fprint(w, `{"data":{"status":"running"}}`)
	})
	wantError(t, client.Run(ctx, http.MethodPost, "/clone", nil), "may still be running", "canceled")
}

func TestPasswordChangesWithAndWithoutAConfirmation(t *testing.T) {
	for _, release := range []string{"8.1", "8.2"} {
		server, config := start(t, pvesim.Options{Release: release})
		config.Username, config.Password = "me@pve", "first-password"
		if _, err := server.Call(http.MethodPost, "/access/users", url.Values{"userid": {config.Username}, "password": {config.Password}}); err != nil {
			t.Fatal(err)
		}
		if err := connect(t, config).ChangePassword(t.Context(), config.Username, "second-password"); err != nil {
			t.Errorf("on %s: %v", release, err)
		}
	}
}

func TestReleaseIsAskedForUntilItIsKnown(t *testing.T) {
	server, config := start(t, pvesim.Options{Release: "8.0"})
	config.CheckRelease = true
	client := connect(t, config)
	server.Faults.Inject(fault.Fault{Kind: fault.ServerError, Call: "/version"})
	if err := client.Get(t.Context(), "/nodes", nil, nil); err != nil {
		t.Fatal(err)
	}
	wantError(t, client.Get(t.Context(), "/nodes", nil, nil), "Proxmox VE 8.0", "8.1 or later")
	for text, want := range map[string]api.Release{"7.4-3": {Major: 7, Minor: 4}, "8.10.1": {Major: 8, Minor: 10}, "10.0.0~4": {Major: 10}, "": {}} {
		if got := api.ParseRelease(text); got != want {
			t.Errorf("%q is %v", text, got)
		}
	}
}
