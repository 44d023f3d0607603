package pvetest

import (
	"strings"
	"testing"

	"fixpoint/internal/acceptance"
	"fixpoint/internal/clitest"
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
	config = c.Localized(config)
	clitest.Takeover{Incumbent: incumbent, Config: config, Edited: strings.Replace(config, "first", "second", 1), Variables: append(c.Variables(), c.telmateVariables()...)}.Run(t, cli)
}

func (c *Cluster) telmateVariables() []string {
	login := c.Login()
	variables := []string{"PM_API_URL=" + strings.TrimSuffix(login.Endpoint, "/") + apiRoot, "PM_TLS_INSECURE=true"}
	if id, secret, _ := strings.Cut(c.token, "="); c.UsesToken() {
		return append(variables, "PM_API_TOKEN_ID="+id, "PM_API_TOKEN_SECRET="+secret)
	}
	return append(variables, "PM_USER="+login.Username, "PM_PASS="+login.Password)
}
