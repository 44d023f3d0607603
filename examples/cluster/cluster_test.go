package cluster_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
)

const dataDisk = "shared:999999999/vm-999999999-shop-database.raw"

func TestTheExample(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		t.Parallel()
		c := pvetest.Open(t)
		before := census(c)
		project := example(t, cli, c)

		project.Apply()
		if _, kept := c.File("px02", "shared:snippets/shop-user-data.yaml"); !kept || len(c.Volumes()) != 9 {
			t.Errorf("want the snippet, two volumes for each of four VMs, and the data disk; have the volumes %v", c.Volumes())
		}

		c.Do("POST /nodes/px01/qemu", "vmid", "900")
		operator := c.WithToken(project.Expect(0, "output", "-raw", "token"))
		seen, problems := operator.ReadData(t, "proxmox_virtual_environment_vms", "")
		if problems != nil || seen.GetAttr("vms").LengthInt() != 4 {
			t.Errorf("the token should see the four VMs of its pool: %#v %v", seen, problems)
		}
		c.Do("DELETE /nodes/px01/qemu/900")

		c.ResetRequests()
		project.Expect(0, "apply", "-auto-approve", "-no-color", "-replace=proxmox_virtual_environment_vm.database")
		project.Quiet()
		touched := slices.ContainsFunc(c.Writes(), func(write string) bool { return strings.Contains(write, "/storage/") })
		if touched || !slices.Contains(c.Volumes(), c.Localized(dataDisk)) {
			t.Errorf("the data disk did not outlive its VM: %v", c.Writes())
		}

		project.Destroy()
		if diff := cmp.Diff(before, census(c)); diff != "" {
			t.Errorf("left behind:\n%s", diff)
		}
	})
}

// example returns a project with the example's files as they are.
func example(t *testing.T, cli clitest.CLI, c *pvetest.Cluster) clitest.Project {
	image := pvetest.EmptyQCOW2()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(image) }))
	t.Cleanup(site.Close)
	host, port, _ := net.SplitHostPort(c.SSHAddress("px01"))
	project := cli.New(t, append(c.Variables(), "HOME="+t.TempDir(), "SSH_AUTH_SOCK=",
		c.Localized(`TF_VAR_nodes=["px01", "px02"]`), c.Localized("TF_VAR_storage=shared"), c.Localized("TF_VAR_bridge=vmbr0"),
		"TF_VAR_ssh_public_key=ssh-ed25519 AAAA admin",
		"TF_VAR_image_url="+site.URL+"/cloud.qcow2", fmt.Sprintf("TF_VAR_ssh_addresses={%q = {address = %q, port = %s}}", c.Localized("px01"), host, port))...)
	files, _ := filepath.Glob("*.tf")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil || strings.Contains(string(text), "ignore_changes") {
			t.Fatalf("%s must be readable, and do without ignore_changes: %v", file, err)
		}
		project.Write(file, string(text))
	}
	return project
}

// census lists everything of the kinds that the example makes.
func census(c *pvetest.Cluster) map[string]string {
	all := map[string]string{"volumes": strings.Join(c.Volumes(), " ")}
	for _, path := range []string{
		"/nodes/px01/qemu", "/nodes/px02/qemu", "/nodes/px01/storage/shared/content", "/pools", "/access/users", "/access/roles",
		"/access/acl", "/cluster/ha/resources", "/cluster/ha/rules", "/cluster/firewall/groups", "/cluster/firewall/ipset",
	} {
		// The server lists neither entries nor their keys in a fixed order.
		var entries []map[string]json.RawMessage
		_ = json.Unmarshal(c.Do("GET "+path), &entries)
		lines := make([]string, len(entries))
		for i, entry := range entries {
			lines[i] = fmt.Sprintf("%s", entry)
		}
		slices.Sort(lines)
		all[path] = strings.Join(lines, "\n")
	}
	return all
}
