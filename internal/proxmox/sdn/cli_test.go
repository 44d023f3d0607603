package sdn_test

import (
	"os"
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
)

// The CLI applies these side by side, so they meet at the files and the reloads that they share.
func TestNetworkAndFirewallUnderTheCLI(t *testing.T) {
	text, err := os.ReadFile("testdata/main.tf")
	if err != nil {
		t.Fatal(err)
	}
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := pvetest.Start(t, pvesim.Options{Version: 8})
		project := cli.New(t, c.Variables()...)
		project.Write("main.tf", string(text))
		project.Apply()

		const long, short = "proxmox_virtual_environment_network_linux_bridge", "proxmox_network_linux_bridge"
		project.Write("main.tf", strings.NewReplacer("default = 22", "default = 80", long, short).Replace(string(text))+
			"moved {\nfrom = "+long+".guests\nto = "+short+".guests\n}\n")
		project.Apply()
		if applied := string(c.Do("GET /cluster/sdn/zones/home", "running", "1")); !strings.Contains(applied, "1480") {
			t.Errorf("the applied zone is %s", applied)
		}

		project.Destroy()
		expect(t, "what is left", string(c.Do("GET /cluster/sdn/zones"))+string(c.Do("GET /cluster/firewall/groups")), "[][]")
	})
}
