package telmate_test

import (
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	archive = "shared:vztmpl/tiny-debian.tar.gz"
	tinyISO = "shared:iso/tiny.iso"

	onNode    = "target_node = \"px01\"\n"
	runningVM = onNode + "vmid = 200\n"
	stoppedVM = runningVM + "power_state = \"stopped\"\n"
	vmPath    = "/nodes/px01/qemu/200"
	ctPath    = "/nodes/px01/lxc/200"
)

var (
	smallVolume = []string{`storage = "shared"`, `size = "1G"`}
	lxcBase     = onNode + `ostemplate = "` + archive + "\"\n" + hcl("rootfs", smallVolume...)
	guestBase   = onNode + hcl("template", `storage = "shared"`, `file = "tiny-debian.tar.gz"`) + hcl("root_mount", smallVolume...)
)

// hcl writes blocks that are nested as the dotted path says, with the lines in the innermost.
func hcl(path string, lines ...string) string {
	outer, inner, nested := strings.Cut(path, ".")
	if nested {
		lines = []string{hcl(inner, lines...)}
	}
	return outer + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func flatDisk(slot string, more ...string) string {
	return hcl("disk", append(append(more, `slot = "`+slot+`"`), smallVolume...)...)
}

func mountPoint(slot string, more ...string) string {
	return hcl("mountpoint", append(append(more, `key = "`+slot+`"`, "slot = "+slot, `mp = "/data`+slot+`"`), smallVolume...)...)
}

func stocked(t *testing.T, options pvesim.Options) *pvetest.Cluster {
	return stock(t, pvetest.Start(t, options))
}

// stock adds pools, hook scripts, volumes of guest 999, and the templates vm-900, vm-901, ct-910 and ct-911 with those ids.
func stock(t *testing.T, c *pvetest.Cluster) *pvetest.Cluster {
	c.MapDevices()
	for i, name := range []string{"a", "b"} {
		vm, ct := []string{"900", "901"}[i], []string{"910", "911"}[i]
		c.Do("POST /nodes/px01/qemu", "vmid", vm, "name", "vm-"+vm, "cores", "2", "scsi0", "shared:1,format=qcow2", "net0", "virtio,bridge=vmbr0", "ide3", "shared:cloudinit")
		c.Do("POST /nodes/px01/lxc", "vmid", ct, "hostname", "ct-"+ct, "ostemplate", archive, "rootfs", "local-lvm:1")
		c.Do("POST /nodes/px01/qemu/" + vm + "/template")
		c.Do("POST /nodes/px01/lxc/" + ct + "/template")
		c.Do("POST /pools", "poolid", "pool-"+vm)
		c.Do("POST /nodes/px01/storage/shared/content", "vmid", "999", "filename", "vm-999-"+name+".raw", "size", "1G")
		if err := c.PutFile("px01", "shared:snippets/hook-"+vm+".sh", []byte("#!/bin/sh\n"), true); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// has checks that text holds each part, and none of those that start with "!".
func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if unwanted, negated := strings.CutPrefix(part, "!"); strings.Contains(text, unwanted) == negated {
			t.Fatalf("%q does not meet %q", text, part)
		}
	}
}

// shows checks expressions over a state against HCL values, given in pairs.
func shows(t *testing.T, instance *plantest.Instance, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := instance.Get(pairs[i]); got != pairs[i+1] {
			t.Errorf("%s is %s, not %s", pairs[i], got, pairs[i+1])
		}
	}
}

func untouched(t *testing.T, c *pvetest.Cluster) {
	t.Helper()
	if writes := c.Writes(); writes != nil {
		t.Fatalf("the server got %v", writes)
	}
}
