package try_test

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	. "fixpoint/internal/testkit/usertest" //nolint:staticcheck // The tests read as what a user does.
)

func TestStateOfOpenNebula(t *testing.T) {
	Each(t, func(t *testing.T, u *User) {
		copyInto(t, u, "../../opennebula/provider/testdata/1.5")
		cloud := startCloud(t)
		objects, _ := filepath.Glob(filepath.Join(u.Project, "objects", "*.xml"))
		for _, path := range objects {
			if err := cloud.Seed([]byte(u.Read(path))); err != nil {
				t.Fatal(err)
			}
		}
		login := cloud.Login()
		u = u.With("OPENNEBULA_ENDPOINT="+login.Endpoint, "OPENNEBULA_USERNAME="+login.Username, "OPENNEBULA_PASSWORD="+login.Password)
		u.Init()
		defer wantOnlyReads(t, cloud)
		defer u.Unchanged()()
		Want(t, u.Fixpoint(0, "try"), fmt.Sprintf("Quiet: %d resources Differs: 0", strings.Count(u.Read("terraform.tfstate"), `"mode": "managed"`)))

		untrusted := httptest.NewUnstartedServer(nil)
		untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
		untrusted.StartTLS()
		defer untrusted.Close()
		wantOneMessage(t, func(variable string) string { return u.With(variable).Fixpoint(1, "try") }, map[string]string{
			"OPENNEBULA_PASSWORD=fake-wrong":                "Check the username and password",
			"OPENNEBULA_ENDPOINT=" + untrusted.URL:          "OPENNEBULA_CA_CERTIFICATE",
			"OPENNEBULA_ENDPOINT=http://" + closedAddress(): "Check the endpoint's host and port",
		})
	})
}
