package guest_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA one@example.invalid"

func account(lines ...string) string {
	return block("initialization", `datastore_id = "shared"`, block("user_account", lines...))
}

func TestKeysAsEditorsSaveThem(t *testing.T) {
	saved := "\ufeff" + publicKey + " \r\n\r\n\ufeff# old\r"
	keys, _ := guest.Container.Model.Field("ssh-public-keys").Kind.Parse(saved)
	wantEqual(t, "a container's keys", keys, publicKey)
	for typeName, config := range map[string]string{
		bpg.VMType: stoppedVM + account(fmt.Sprintf("keys = [%q]", saved)), telmate.VMType: telmateVM + fmt.Sprintf("sshkeys = %q", saved),
	} {
		t.Run(typeName, func(t *testing.T) {
			c := pvetest.OpenForGuests(t)
			vm := c.New(t, typeName)
			vm.Apply(config)
			keys, _ := url.PathUnescape(c.Object(vmPath + "/config")["sshkeys"])
			wantEqual(t, "keys", keys, publicKey)
			vm.Destroy()
		})
	}
}

func TestTextThatTheServerTrimsConverges(t *testing.T) {
	c := pvetest.OpenForGuests(t)
	ct := c.New(t, bpg.ContainerType)
	ct.Apply(container("shared") + "started = false\n" + mount("/data /", "shared", "1G") +
		`environment_variables = { A = " a ", B = "b\t", C = " ", D = "d\r\n", E = "voil\u00e0", F = "f\u00a0", flags = "-v" }`)
	wantEqual(t, "env", c.Object(ctPath + "/config")["env"], "A= a\x00B=b\x00D=d\x00E=voil\u00e0\x00F=f\u00a0\x00flags=-v")
	ct.Destroy()

	for system, password := range map[string]string{"win11": "fake-password ", "l26": "$5$salt$Gcm6FsVtF/Qa77ZKD.iwsJlCVPY0XSMgLJL0Hnww/c1\r\n"} {
		vm := c.New(t, bpg.VMType)
		vm.Apply(stoppedVM + block("operating_system", `type = "`+system+`"`) + account(fmt.Sprintf("password = %q", password)))
		vm.Destroy()
	}
}

func TestPrivateStateHasNoPlainDigestOfAPassword(t *testing.T) {
	const secret = "fake-password"
	sum := sha256.Sum256([]byte(secret))
	for _, test := range [][2]string{
		{bpg.VMType, stoppedVM + account(`password_wo = "`+secret+`"`)},
		{bpg.VMType, stoppedVM + block("operating_system", `type = "win11"`) + account(`password_wo = "`+secret+`"`)},
		{bpg.ContainerType, container("shared") + block("initialization", block("user_account", `password_wo = "`+secret+`"`))},
		{telmate.VMType, telmateVM + `cipassword = "` + secret + `"`},
	} {
		instance := pvetest.Start(t, pvesim.Options{}).New(t, test[0])
		private := string(instance.Apply(test[1]).Planned.Private) + string(instance.Private)
		wantEqual(t, "it gives the password away", strings.Contains(private, secret) || strings.Contains(private, hex.EncodeToString(sum[:8])), false)
	}
}

func TestWhatCannotWorkIsRefusedBeforeAnyRequest(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	for _, test := range [][3]string{
		{bpg.VMType, `node_name = ""`, "node_name: must not be empty"},
		{bpg.ContainerType, strings.Replace(container("shared"), "px01", " ", 1), "node_name: must not be empty"},
		{telmate.VMType, `target_node = " "`, "must name a node"},
		{telmate.VMType, `target_nodes = [""]`, "must name a node"},
		{bpg.VMType, runningVM + disk("scsi0", ""), "needs a storage"},
		{bpg.VMType, runningVM + block("efi_disk", `datastore_id = ""`), "needs a storage"},
		{bpg.VMType, runningVM + block("initialization", `datastore_id = ""`), "needs a storage"},
		{bpg.ContainerType, container(""), "needs a storage"},
		{bpg.ContainerType, container("shared") + mount("/data", "", "1G"), "needs a storage"},
		{bpg.ContainerType, container("shared") + mount("", "shared", "1G"), "path: must not be empty"},
		{bpg.ContainerType, container("shared") + block("network_interface", `name = ""`), "name: must not be empty"},
		{bpg.DataDiskType, "node_name = \"px01\"\ndatastore_id = \"shared\"\nname = \"\"\nsize = 1", "name: must not be empty"},
		{bpg.VMType, runningVM + disk("virtio0", "shared", "queues = 2"), "not on a bus that has this option"},
		{bpg.VMType, runningVM + disk("sata0", "shared", "queues = 2"), "not on a bus that has this option"},
		{telmate.VMType, telmateVM + strings.Replace(telmateDisk("shared", `wwn = "0x5000000000000001"`), "scsi0", "virtio0", 1), "not on a bus that has this option"},
	} {
		wantSaid(t, c.New(t, test[0]).Expect(plantest.Refused, test[1]), test[2])
	}
	wantEqual(t, "requests", len(c.Requests()), 0)
}
