package pvesim

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/nodessh"
)

type testNode struct {
	*nodessh.Conn
	t testing.TB
}

func (tc *testCluster) dialSSH(node string) (*nodessh.Conn, error) {
	config := nodessh.Config{Username: "root", Password: tc.Login().Password, KnownHosts: tc.t.TempDir() + "/known_hosts"}
	return nodessh.Dial(tc.t.Context(), config, tc.SSHAddress(node))
}

func (tc *testCluster) ssh(node string) testNode {
	tc.t.Helper()
	conn, err := tc.dialSSH(node)
	if err != nil {
		tc.t.Fatal(err)
	}
	return testNode{conn, tc.t}
}

func (n testNode) write(name string, content []byte, mode fs.FileMode) {
	n.t.Helper()
	if err := n.WriteFile(n.t.Context(), name, bytes.NewReader(content), mode); err != nil {
		n.t.Fatal(err)
	}
}

func (n testNode) run(argv ...string) string {
	n.t.Helper()
	output, err := n.Run(n.t.Context(), argv...)
	if err != nil {
		n.t.Fatal(err)
	}
	return output
}

func TestSnippetsOverSFTP(t *testing.T) {
	tc := newTestCluster(t, Options{})
	node, script := tc.ssh("px01"), bytes.Repeat([]byte("# comment\n"), 50_000)
	tc.must("POST /nodes/px01/qemu", "vmid", "100")
	node.write("/var/lib/vz/snippets/it's.sh", script, 0)
	tc.refuses("is not executable", "PUT /nodes/px01/qemu/100/config", "hookscript", "local:snippets/it's.sh")
	node.write("/var/lib/vz/snippets/it's.sh", script, 0o755)
	tc.must("PUT /nodes/px01/qemu/100/config", "hookscript", "local:snippets/it's.sh")
	if stored, _ := tc.File("px01", "local:snippets/it's.sh"); !bytes.Equal(stored, script) {
		t.Error("the stored file differs")
	}
	if listed := tc.must("GET /nodes/px01/storage/local/content").([]any); len(listed) != 1 {
		t.Errorf("the storage lists %v", listed)
	}
	if got := node.run("/usr/sbin/pvesm", "path", "local:snippets/it's.sh"); got != "/var/lib/vz/snippets/it's.sh\n" {
		t.Errorf("the path is %q", got)
	}
	other := tc.ssh("px02")
	if _, err := other.ReadFile(t.Context(), "/var/lib/vz/snippets/it's.sh"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the other node gave %v for a local file", err)
	}
	if content, err := other.ReadFile(t.Context(), "/mnt/shared/snippets/user.yaml"); string(content) != "#cloud-config\n" {
		t.Errorf("the shared file reads %q, %v", content, err)
	}
	tc.SetNodeOnline("px02", false)
	if _, err := tc.dialSSH("px02"); err == nil {
		t.Error("a node that is down answered")
	}
}

func TestContainerFileOverSFTP(t *testing.T) {
	tc := newTestCluster(t, Options{})
	const name, container = "/etc/pve/lxc/100.conf", "/nodes/px01/lxc/100"
	tc.must("POST /nodes/px01/lxc", "vmid", "100", "ostemplate", "shared:vztmpl/tiny-debian.tar.gz", "rootfs", "local-lvm:1", "description", "ü: 5%\n\nb")
	tc.must("POST "+container+"/snapshot", "snapname", "before")
	node := tc.ssh("px01")
	old, _ := node.ReadFile(t.Context(), name)
	tc.shows(container+"/config", "digest", sha1Hex(string(old)))
	edited := strings.Replace(string(old), "\n[before]", "lxc.idmap: u 0 100000 65536\nlxc.idmap = g 0 100000 65536\n\n[before]", 1)
	if err := node.WriteFile(t.Context(), name, strings.NewReader(edited), 0o640); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a chmod in /etc/pve gave %v", err)
	}
	node.write(name, []byte(edited), 0)
	tc.must("PUT "+container+"/config", "cores", "2")
	const idmap = "[[lxc.idmap u 0 100000 65536] [lxc.idmap g 0 100000 65536]]"
	tc.shows(container+"/config", "lxc", idmap, "description", "ü: 5%\n\nb\n", "parent", "before")
	tc.must("POST "+container+"/snapshot", "snapname", "after")
	tc.must("POST " + container + "/snapshot/before/rollback")
	tc.shows(container+"/config", "lxc", "", "cores", "")
	tc.must("POST " + container + "/snapshot/after/rollback")
	tc.shows(container+"/config", "lxc", idmap, "cores", "2")
}

func TestDiskImportOverSSH(t *testing.T) {
	tc := newTestCluster(t, Options{})
	tc.must("POST /nodes/px01/qemu", "vmid", "100")
	tc.upload("/nodes/px01/storage/local/upload", tc.rootToken(), form("content", "iso", "filename", "cloud.img"), fileFixture(".qcow2", 4096))
	node := tc.ssh("px01")
	source := strings.TrimSpace(node.run("pvesm", "path", "local:iso/cloud.img"))
	node.run("qm", "set", "100", "--scsi0", "local-lvm:0,ssd=1,import-from="+source)
	if got := node.run("qm", "disk", "import", "100", source, "local-vm", "-format", "qcow2"); !strings.Contains(got, "unused0: successfully") {
		t.Errorf("the import printed %q", got)
	}
	tc.shows("/nodes/px01/qemu/100/config", "scsi0", "local-lvm:vm-100-disk-0,size=100M,ssd=1", "unused0", "local-vm:100/vm-100-disk-0.qcow2")
	for want, argv := range map[string][]string{
		"status 127": {"ls", "/"}, "does not exist": {"qm", "set", "101", "--cores", "1"}, "non-existent": {"qm", "disk", "import", "100", "/tmp/x", "local-vm"},
	} {
		if _, err := node.Run(t.Context(), argv...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v", argv, err)
		}
	}
	if words := shellWords("qm set 100 --name a; ls"); words != nil {
		t.Errorf("shell syntax was read as %q", words)
	}
}

func TestLargeUploadIsNotKept(t *testing.T) {
	tc := newTestCluster(t, Options{})
	answer := tc.upload("/nodes/px01/storage/local/upload", tc.rootToken(), form("content", "iso", "filename", "big.iso"), make([]byte, 3*mib))
	defer tc.enter()()
	if file := tc.volume("px01", "local:iso/big.iso").file; answer.Status != http.StatusOK || file.size != 3*mib || len(file.start) > keptBytes {
		t.Errorf("status %d: %d bytes kept of %d", answer.Status, len(file.start), file.size)
	}
}
