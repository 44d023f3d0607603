package files_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/provider"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/pvetest"
)

func project(t *testing.T, cli clitest.CLI, c *pvetest.Cluster) clitest.Project {
	p := cli.New(t)
	p.Write("provider.tf", fmt.Sprintf("terraform {\nrequired_providers {\nproxmox = { source = %q }\n}\n}\nprovider \"proxmox\" {\n%s}\n", provider.Address, c.Block))
	return p
}

func resource(typeName, name, body string) string {
	return fmt.Sprintf("resource %q %q {\n%s\n}\n", typeName, name, body)
}

func contains(t *testing.T, output, want string) {
	t.Helper()
	if !strings.Contains(output, want) {
		t.Fatalf("want %q in:\n%s", want, output)
	}
}

func TestNewContentLeavesTheVMOutOfThePlan(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c, site := start(t), startWeb(t, httptest.NewServer)
		p := project(t, cli, c)
		write := func(imageType, version, more string) {
			p.Write("main.tf", c.Localized(more+
				resource(fileType, "user", raw("user.yaml", version)+"overwrite = true\nlifecycle { create_before_destroy = true }")+
				resource(imageType, "image", download(site.put("/"+version+"/cloud.img", version)))+
				resource("proxmox_virtual_environment_vm", "web", `
					node_name = "px01"
					disk {
					  interface = "scsi0"
					  datastore_id = "shared"
					  file_id   = `+imageType+`.image.id
					}
					initialization {
					  datastore_id      = "shared"
					  user_data_file_id = `+fileType+`.user.id
					}`)))
		}
		apply := func(summary string, flags ...string) {
			t.Helper()
			output := p.Expect(0, append([]string{"apply", "-auto-approve", "-no-color"}, flags...)...)
			if contains(t, output, summary); !strings.HasPrefix(summary, "3 added") && strings.Contains(output, "vm.web will") {
				t.Fatalf("the VM is in the plan:\n%s", output)
			}
		}
		write(longDownload, "one", "")
		apply("3 added")
		write(downloadType, "two", "moved {\nfrom = "+longDownload+".image\nto = "+downloadType+".image\n}\n")
		apply("1 added, 1 changed, 1 destroyed")
		holds(t, c, "local:iso/cloud.img", "two")
		// The predecessor is destroyed last, and has the same id.
		apply("1 added, 0 changed, 1 destroyed", "-replace="+fileType+".user")
		holds(t, c, "local:snippets/user.yaml", "two")
		if p.Quiet(); strings.Count(strings.Join(c.Writes(), " "), "/status/") != 1 {
			t.Errorf("the VM should have been started once: %v", c.Writes())
		}
	})
}

func TestEachNodeOfASharedStorageWantsTheSameFile(t *testing.T) {
	clitest.Each(t, "proxmox", func(t *testing.T, cli clitest.CLI) {
		c := start(t)
		onEach := strings.NewReplacer(onLocal, "for_each = toset([\"px01\", \"px02\"])\nnode_name = each.key\ndatastore_id = \"shared\"\n")
		p := project(t, cli, c)
		p.Write("main.tf", c.Localized(onEach.Replace(resource(fileType, "a", raw("a.iso", "x"))+
			resource(downloadType, "b", download(startWeb(t, httptest.NewServer).put("/b.iso", "x"))))))
		if p.Apply(); len(c.Writes()) != 2 {
			t.Errorf("two files took %v", c.Writes())
		}
	})
}
