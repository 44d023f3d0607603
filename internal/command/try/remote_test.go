package try_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "fixpoint/internal/testkit/usertest" //nolint:staticcheck // The tests read as what a user does.
)

// remoteBackend has a workspace that runs its plans remotely. It fails the test on a call that is not a read.
func remoteBackend(t *testing.T, state string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := func(kind, attributes string) {
			fmt.Fprintf(w, `{"data": {"id": "ws-1", "type": %q, "attributes": {%s}}}`, kind, attributes)
		}
		w.Header().Set("TFP-API-Version", "2.5")
		switch path := r.URL.Path; {
		case r.Method != http.MethodGet:
			t.Errorf("the backend got %s %s", r.Method, path)
			w.WriteHeader(http.StatusForbidden)
		case r.Header.Get("Authorization") != "Bearer fake-token":
			w.WriteHeader(http.StatusUnauthorized)
		case path == "/state":
			fmt.Fprint(w, state)
		case strings.HasSuffix(path, "/entitlement-set"):
			reply("entitlement-sets", `"operations": true, "state-storage": true`)
		case strings.HasSuffix(path, "/current-state-version"):
			reply("state-versions", `"hosted-state-download-url": "http://`+r.Host+`/state"`)
		case strings.HasSuffix(path, "/workspaces"):
			fmt.Fprint(w, `{"data": [{"id": "ws-1", "type": "workspaces", "attributes": {"name": "w"}}], "meta": {"pagination": {"current-page": 1, "total-pages": 1}}}`)
		default:
			reply("workspaces", `"name": "w", "operations": true, "execution-mode": "remote", "terraform-version": "latest"`)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestRemoteStateWithTheUsersCredentials(t *testing.T) {
	Each(t, func(t *testing.T, u *User) {
		c := withPool(t, u)
		if err := os.Remove(filepath.Join(u.Project, "terraform.tfstate")); err != nil {
			t.Fatal(err)
		}
		api := remoteBackend(t, u.PoolState()).URL + "/api/v2/"
		host := fmt.Sprintf("host \"state.invalid\" {\n services = { \"tfe.v2.1\" = %q, \"state.v2\" = %[1]q }\n}\n", api)
		u.Write("backend.tf", "terraform {\n backend \"remote\" {\n hostname = \"state.invalid\"\n organization = \"o\"\n workspaces { name = \"w\" }\n }\n}\n")
		u.Init(host, `credentials "state.invalid" { token = "fake-token" }`)

		// This is where login puts a token. The user's own override of the incumbent must give way.
		u.Write(filepath.Join(u.Home, ".terraform.d", "credentials.tfrc.json"), `{"credentials": {"state.invalid": {"token": "fake-token"}}}`)
		u.Write(filepath.Join(u.Home, ".terraformrc"), strings.ReplaceAll(host+"provider_installation {\n dev_overrides {\n \"bpg/proxmox\" = \"/nowhere\"\n }\n direct {}\n}\n", "\n", "\r\n"))
		Want(t, try(t, u, c, 0), "Quiet: 1 resource")
	})
}

// A plan rewrites the backend's record in .terraform when a setting has moved from the command line to the files.
func TestBackendRecordAndStateLockAreLeftAlone(t *testing.T) {
	Each(t, func(t *testing.T, u *User) {
		c := withPool(t, u)
		u.Write("elsewhere.tfstate", u.PoolState())
		u.Write("terraform.tfstate", "")
		u.Write("backend.tf", "terraform {\n backend \"local\" { path = \"elsewhere.tfstate\" }\n}\n")
		u.Init()
		const record = ".terraform/terraform.tfstate"
		u.Write(record, regexp.MustCompile(`"hash": \d+`).ReplaceAllString(u.Read(record), `"hash": 1`))
		// Taking the lock would replace this file, and then delete it.
		u.Write(".elsewhere.tfstate.lock.info", "{}")
		Want(t, try(t, u, c, 0, "--", "-lock=true"), "-lock after -- is left out", "Quiet: 1 resource")
	})
}
