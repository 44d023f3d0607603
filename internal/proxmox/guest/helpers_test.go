package guest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	vmPath = "/nodes/px01/qemu/200"
	ctPath = "/nodes/px01/lxc/200"

	runningVM = "node_name = \"px01\"\nvm_id = 200\n"
	stoppedVM = runningVM + "started = false\n"
	telmateVM = "target_node = \"px01\"\nvmid = 200\nname = \"vm\"\n"
)

// block writes a block with a line for each argument.
func block(name string, lines ...string) string {
	return name + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func disk(slot, storage string, more ...string) string {
	return block("disk", fmt.Sprintf("interface = %q\ndatastore_id = %q\nsize = 1", slot, storage), strings.Join(more, "\n"))
}

func telmateDisk(storage string, more ...string) string {
	return block("disk", fmt.Sprintf("slot = \"scsi0\"\ntype = \"disk\"\nstorage = %q\nsize = \"1G\"", storage), strings.Join(more, "\n"))
}

func container(storage string) string {
	return runningVM + block("operating_system", `template_file_id = "shared:vztmpl/tiny-debian.tar.gz"`) +
		block("disk", fmt.Sprintf("datastore_id = %q\nsize = 1", storage))
}

func mount(path, volume, size string) string {
	return block("mount_point", fmt.Sprintf("path = %q\nvolume = %q\nsize = %q", path, volume, size))
}

func onSecondNode(config string) string { return strings.Replace(config, "px01", "px02", 1) }

// withStorages returns a cluster that also has the storages tank (ZFS) and thick (LVM).
func withStorages(t *testing.T) *pvetest.Cluster {
	c := pvetest.Start(t, pvesim.Options{})
	c.Do("POST /storage", "storage", "tank", "type", "zfspool", "pool", "tank")
	c.Do("POST /storage", "storage", "thick", "type", "lvm", "vgname", "thick")
	return c
}

func requestsFor(c *pvetest.Cluster, method, suffix string) []pvesim.Request {
	return slices.DeleteFunc(c.Requests(), func(r pvesim.Request) bool { return r.Method != method || !strings.HasSuffix(r.Path, suffix) })
}

func wantSaid(t *testing.T, outcome plantest.Outcome, phrases ...string) {
	t.Helper()
	if !outcome.Says(phrases...) {
		t.Fatalf("nothing says %q in: %s", phrases, outcome)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, not %v", what, got, want)
	}
}

func wantWithin(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("there is no %q in %q", part, text)
	}
}
