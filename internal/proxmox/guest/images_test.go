package guest_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const cloudImage = "local:iso/it's;$(a).img"

// withImage returns a cluster that has a qcow2 image of 1 GiB as an ISO.
func withImage(t *testing.T) *pvetest.Cluster {
	c := pvetest.Start(t, pvesim.Options{})
	header := binary.BigEndian.AppendUint64(append([]byte("QFI\xfb"), make([]byte, 20)...), 1<<30)
	if err := c.PutFile("px01", cloudImage, header, false); err != nil {
		t.Fatal(err)
	}
	return c
}

// tokenWorkspace logs in to the API with a token, and over SSH with the password if there is one.
func tokenWorkspace(c *pvetest.Cluster, sshPassword string) plantest.Workspace {
	workspace := c.WithToken(c.Login().APIToken)
	workspace.Block += strings.ReplaceAll(c.SSHBlock(), c.Login().Password, sshPassword)
	return workspace
}

const imageVM = "node_name = \"px01\"\nvm_id = 100\nnetwork_device {}\ninitialization {}\n"

func imageDisk(slot, image string) string {
	return fmt.Sprintf("disk {\ninterface = %q\nfile_id = %q\nsize = 4\ndiscard = \"on\"\n}\n", slot, image)
}

func importedThroughAPI(c *pvetest.Cluster) bool {
	return slices.ContainsFunc(c.Requests(), func(r pvesim.Request) bool { return strings.Contains(r.Params.Encode(), "import-from") })
}

func TestAnImageGivesTheSameVMOverSSH(t *testing.T) {
	var configs []map[string]string
	for _, overSSH := range []bool{false, true} {
		c := withImage(t)
		workspace := c.Workspace
		if overSSH {
			workspace = tokenWorkspace(c, c.Login().Password)
		}
		vm, body := workspace.New(t, bpg.VMType), imageVM+imageDisk("sata0", cloudImage)+imageDisk("virtio0", cloudImage)
		vm.Apply(body)
		vm.Apply(body + imageDisk("scsi1", cloudImage) + imageDisk("ide0", cloudImage))
		if importedThroughAPI(c) == overSSH {
			t.Errorf("SSH should be used: %t", overSSH)
		}
		configs = append(configs, c.Object("/nodes/px01/qemu/100/config"))
	}
	for _, slot := range []string{"sata0", "virtio0", "scsi1", "ide0"} {
		if line := configs[1][slot]; !strings.HasPrefix(line, "local-lvm:vm-100-disk-") || !strings.HasSuffix(line, ",discard=on,size=4G") {
			t.Errorf("%s is %q", slot, line)
		}
	}
	if configs[0]["boot"] != configs[1]["boot"] {
		t.Errorf("the boot order is %s through the API and %s over SSH", configs[0]["boot"], configs[1]["boot"])
	}
}

func TestWithoutSSHOnlyWhatTheAPICanImportIsMade(t *testing.T) {
	c := withImage(t)
	vm := tokenWorkspace(c, "").New(t, bpg.VMType)
	if outcome := vm.TryApply(imageVM+imageDisk("scsi0", cloudImage), nil); !outcome.Says(cloudImage, "takes SSH") || c.Writes() != nil {
		t.Fatalf("%s\nafter %v", outcome, c.Writes())
	}
	body := imageVM + imageDisk("scsi0", "shared:import/tiny.qcow2")
	vm.Apply(body)
	if outcome := vm.TryApply(body+imageDisk("scsi1", cloudImage), nil); !outcome.Says("takes SSH") {
		t.Fatal(outcome)
	}
	vm.Expect(plantest.Nothing, body)
}
