package pvetest

import (
	"encoding/json"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/wait"
)

// TakeOver runs a live takeover of a configuration in which the edit makes "first" into "second". It first gives the
// templates 900 and 910 many settings that are no defaults, for clones to inherit.
func (c *Cluster) TakeOver(t *testing.T, cli clitest.CLI, incumbent, typeName, config string) {
	t.Helper()
	acceptance.Covers(t, typeName)
	c.Do("PUT /nodes/px01/qemu/900/config", "memory", "1024", "cpu", "kvm64", "ostype", "l26", "machine", "q35", "scsihw", "virtio-scsi-single",
		"keyboard", "de", "tablet", "0", "vga", "serial0", "serial0", "socket", "agent", "1", "tags", "base", "ciuser", "base", "startup", "order=3")
	c.Do("PUT /nodes/px01/lxc/910/config", "cores", "2", "memory", "256", "tty", "1", "features", "nesting=1", "tags", "base",
		"net0", "name=eth0,bridge=vmbr0,ip=dhcp", "searchdomain", "base.example")
	c.awaitTemplates()
	config = c.Localized(config)
	clitest.Takeover{
		Incumbent: incumbent, Config: config, Edited: strings.Replace(config, "first", "second", 1),
		// Telmate starts a VM twice if it is to run from its creation, and fails.
		Earlier: strings.Replace(config, `power_state = "running"`, `power_state = "stopped"`, 1),
		// Our clone inherits what its configuration omits, and Telmate resets that.
		SkipsOurCreation: incumbent == "TELMATE" && strings.Contains(config, "clone = "),
		Variables:        append(c.Variables(), c.TelmateVariables()...),
	}.Run(t, cli)
}

// awaitTemplates waits for the status daemon, in whose listing Telmate looks for a template's name.
func (c *Cluster) awaitTemplates() {
	check(c.t, wait.Poll(c.t.Context(), func() (bool, error) {
		var guests []struct{ VMID, Name, Template api.Scalar }
		err := json.Unmarshal(c.Do("GET /cluster/resources", "type", "vm"), &guests)
		listed := 0
		for _, g := range guests {
			if (g.VMID == "900" || g.VMID == "910") && g.Name != "" && g.Template.True() {
				listed++
			}
		}
		return listed == 2, err
	}))
}
