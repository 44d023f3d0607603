package disks_test

import (
	"strings"
	"testing"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
)

func TestAPoolIsNotDestroyedForASuccessorThatCannotBeMade(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		for typeName, test := range map[string]struct{ body, remedy string }{
			zfsType:  {mirror + "cleanup_config = true\nadd_storage = true\n", "cleanup_disks"},
			cephType: {tank + "add_storages = true\n", "remove_storages"},
		} {
			c := pvetest.Start(t, pvesim.Options{})
			c.InstallCeph()
			project, address := cli.New(t, c.Variables()...), typeName+".pool"
			write := func(body string) {
				project.Write("main.tf", "terraform {\nrequired_providers {\nproxmox = { source = \"bpg/proxmox\" }\n}\n}\nresource \""+typeName+"\" \"pool\" {\n"+body+"\n}\n")
			}
			refused := func(args ...string) {
				t.Helper()
				if said := project.Expect(1, args...); !strings.Contains(said, test.remedy) || c.Writes() != nil {
					t.Errorf("%v wrote %v, and said:\n%s", args, c.Writes(), said)
				}
			}
			write(test.body)
			project.Apply()
			c.ResetRequests()
			refused("plan", "-replace="+address)
			project.Expect(0, "taint", address)
			refused("apply", "-auto-approve")
			project.Expect(0, "untaint", address)

			write(test.body + test.remedy + " = true")
			project.Apply()
			project.Expect(0, "apply", "-auto-approve", "-replace="+address)
			if project.Quiet(); len(c.Writes()) != 2 {
				t.Errorf("replacing it wrote %v", c.Writes())
			}
		}
	})
}
