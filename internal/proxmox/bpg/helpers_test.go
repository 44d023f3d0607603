package bpg_test

import (
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	debian = "shared:vztmpl/tiny-debian.tar.gz"
	keyOne = `"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA one+1@example.invalid"`
	keyTwo = `"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB two@example.invalid"`

	running = "node_name = \"px01\"\nvm_id = 200\n"
	stopped = running + "started = false\n"
	vmPath  = "/nodes/px01/qemu/200"
	ctPath  = "/nodes/px01/lxc/200"

	containerBase = `
node_name = "px01"
operating_system { template_file_id = "` + debian + `" }
disk {
  datastore_id = "shared"
  size         = 1
}
`
	container = containerBase + "vm_id = 200\n"
)

func furnished(t *testing.T, options pvesim.Options) *pvetest.Cluster {
	return furnish(t, pvetest.Start(t, options))
}

// furnish adds VM templates 900 and 901, a pool and a hook script for each, and container templates 910 and 911.
func furnish(t *testing.T, c *pvetest.Cluster) *pvetest.Cluster {
	c.MapDevices()
	for _, id := range []string{"900", "901"} {
		c.Do("POST /pools", "poolid", "pool-"+id)
		if err := c.PutFile("px01", "shared:snippets/hook-"+id+".sh", []byte("#!/bin/sh\n"), true); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"one", "two"} {
		c.Do("POST /nodes/px01/storage/shared/content", "vmid", "999", "filename", "vm-999-"+name+".raw", "size", "1G")
	}
	c.Do("PUT /storage/local", "content", "iso,vztmpl,rootdir")
	for _, id := range []string{"900", "901"} {
		c.Do("POST /nodes/px01/qemu", "vmid", id, "name", "base", "cores", "2", "scsi0", "shared:1,format=qcow2,ssd=1", "net0", "virtio,bridge=vmbr0", "ide2", "shared:cloudinit")
		c.Do("POST /nodes/px01/qemu/" + id + "/template")
	}
	for _, id := range []string{"910", "911"} {
		c.Do("POST /nodes/px01/lxc", "vmid", id, "ostemplate", debian, "rootfs", "local-lvm:1")
		c.Do("POST /nodes/px01/lxc/" + id + "/template")
	}
	return c
}

// block writes a block with a line for each argument.
func block(name string, lines ...string) string {
	return name + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func disk(slot, more string) string {
	return block("disk", `interface = "`+slot+`"`, `datastore_id = "shared"`, "size = 1", more)
}

func mount(path, volume, size string) string {
	return block("mount_point", `path = "`+path+`"`, `volume = "`+volume+`"`, `size = "`+size+`"`)
}

// edited replaces text that a configuration must have.
func edited(t *testing.T, config, old, replacement string) string {
	t.Helper()
	if !strings.Contains(config, old) {
		t.Fatalf("there is no %q in:\n%s", old, config)
	}
	return strings.Replace(config, old, replacement, 1)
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

func wantWithin(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("there is no %q in %q", part, text)
		}
	}
}
