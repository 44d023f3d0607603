package try_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	oneapi "fixpoint/internal/opennebula/api"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/nodessh"
	"fixpoint/internal/readonly"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
	"fixpoint/internal/testkit/usertest"
)

// closedAddress returns that of a server of ours that has stopped.
func closedAddress() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.Listener.Addr().String()
}

func wantRefused(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, readonly.ErrRefused) {
		t.Errorf("%s ended with %v, not with the refusal", what, err)
	}
}

func TestReadOnlyProviderRefusesApply(t *testing.T) {
	t.Parallel()
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{})
		project := cli.New(t, append(c.Variables(), readonly.Variable+"=1")...)
		project.Write("main.tf", usertest.Requiring("bpg/proxmox")+usertest.Pool)
		usertest.Want(t, project.Expect(1, "apply", "-auto-approve", "-no-color"), "Cannot apply", readonly.Variable)
		if requests := c.Requests(); len(requests) > 0 {
			t.Errorf("the server got %v", requests)
		}
	})
}

func TestReadOnlyProxmoxClients(t *testing.T) {
	t.Setenv(readonly.Variable, "1")
	c := pvetest.Start(t, pvesim.Options{})
	login := c.Login()
	client, err := api.New(api.Config{Endpoint: login.Endpoint, Insecure: true, Username: login.Username, Password: login.Password})
	if err == nil {
		err = client.Get(t.Context(), "/pools", nil, nil)
	}
	if err != nil {
		t.Fatalf("logging in and reading: %v", err)
	}
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		wantRefused(t, method, client.Do(t.Context(), method, "/pools", url.Values{"poolid": {"a"}}, nil))
	}
	empty := api.Stream{Open: func() (io.ReadCloser, error) { return http.NoBody, nil }}
	wantRefused(t, "an upload", client.Send(t.Context(), "/nodes/px01/storage/local/upload", empty, nil))
	_, err = nodessh.Dial(t.Context(), nodessh.Config{Username: "root", Password: login.Password, KnownHosts: filepath.Join(t.TempDir(), "hosts")}, c.SSHAddress("px01"))
	if wantRefused(t, "SSH", err); c.Writes() != nil {
		t.Errorf("the server got %v", c.Writes())
	}
}

func startCloud(t *testing.T) *onesim.Server {
	cloud, err := onesim.Start(onesim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cloud.Close)
	return cloud
}

func wantOnlyReads(t *testing.T, cloud *onesim.Server) {
	t.Helper()
	for _, request := range cloud.Requests() {
		if !strings.Contains(request.Method, ".info") && request.Method != "one.system.version" {
			t.Errorf("the server got %s", request.Method)
		}
	}
}

func TestReadOnlyOpenNebulaClient(t *testing.T) {
	t.Setenv(readonly.Variable, "1")
	cloud := startCloud(t)
	login := cloud.Login()
	client, err := oneapi.New(oneapi.Login{Endpoint: login.Endpoint, Username: login.Username, Password: login.Password})
	if err == nil {
		_, err = client.Read(t.Context(), "grouppool.info")
	}
	if err != nil {
		t.Fatalf("reading: %v", err)
	}
	_, err = client.Make(t.Context(), "group.allocate", "g")
	wantRefused(t, "Make", err)
	wantRefused(t, "Write", client.Write(t.Context(), "group.delete", 1))
	_, err = client.Read(t.Context(), "group.allocate", "g")
	wantRefused(t, "a write through Read", err)
	wantOnlyReads(t, cloud)
}
