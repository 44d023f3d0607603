package provider

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/sample"
)

func read(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// takeOver gives a project the configuration and state that a release of the incumbent wrote, and the server its side.
func takeOver(t *testing.T, cli clitest.CLI, release, state string) (simulated, clitest.Project) {
	c := emptySimulator(t, onesim.Options{})
	objects, _ := filepath.Glob(filepath.Join("testdata", release, "objects", "*.xml"))
	for _, path := range objects {
		if err := c.Seed([]byte(read(t, path))); err != nil {
			t.Fatal(err)
		}
	}
	project := cli.New(t, c.variables()...)
	project.Write("main.tf", read(t, "testdata", release, "main.tf"))
	project.Write("terraform.tfstate", read(t, "testdata", release, state))
	return c, project
}

func TestTakeover(t *testing.T) {
	states, _ := filepath.Glob("testdata/*/*.tfstate")
	equal(t, "the number of states", len(states), 4)
	for _, path := range sample.Of(states, 2) {
		release, state := filepath.Base(filepath.Dir(path)), filepath.Base(path)
		t.Run(release+" "+state, func(t *testing.T) {
			t.Parallel()
			clitest.Each(t, "opennebula", func(t *testing.T, cli clitest.CLI) {
				c, project := takeOver(t, cli, release, state)
				project.Quiet("-refresh=false")
				for _, request := range c.Requests() {
					equal(t, "a call without a refresh", request.Method, "one.system.version")
				}
				if output := project.Quiet(); strings.Contains(output, "Warning: VM") {
					t.Errorf("the plan warns:\n%s", output)
				}
				project.Apply()
				equal(t, "the writes", strings.Join(c.writes(), " "), "")
			})
		})
	}
}

// The first edit after a takeover shows only itself, and what it takes out of the configuration goes.
func TestFirstEditAfterTakeover(t *testing.T) {
	for _, flag := range []string{"-refresh=true", "-refresh=false"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			clitest.Each(t, "opennebula", func(t *testing.T, cli clitest.CLI) {
				c, project := takeOver(t, cli, "0.4.3", "terraform.tfstate")
				project.Write("main.tf", strings.NewReplacer(`environment = "stage"`, `tier = "a"`, `, ROLE = "web"`, "", "size     = 128", "size = 256").
					Replace(read(t, "testdata", "0.4.3", "main.tf")))
				// The targets leave out the VM group, which the server does not update while it has VMs.
				output := project.Expect(0, "apply", "-auto-approve", "-no-color", flag, "-target=opennebula_virtual_machine.from_template", "-target=opennebula_security_group.ssh")
				if strings.Contains(output, "known after apply") {
					t.Errorf("the plan has unknown values:\n%s", output)
				}
				own := c.info("vm", 32).Child("USER_TEMPLATE")
				equal(t, "the tags", own.Get("ENVIRONMENT")+own.Get("TIER")+own.Get("ORIGIN"), "atemplate")

				project.Write("main.tf", strings.NewReplacer(`, ROLE = "web"`, "", "size     = 128", "size = 256").Replace(read(t, "testdata", "0.4.3", "main.tf")))
				c.ResetRequests()
				project.Expect(0, "apply", "-auto-approve", "-no-color", flag)
				project.Quiet()
				conf := c.conf(29)
				equal(t, "the context", conf.Get("CONTEXT", "ROLE")+conf.Get("CONTEXT", "SET_HOSTNAME"), "v043x-server")
				equal(t, "the disks", column(conf, "DISK", "SIZE"), "256")
				if writes := strings.Join(c.writes(), " "); strings.Contains(writes, "tach") || strings.Contains(writes, "action") {
					t.Errorf("the writes are %s", writes)
				}
			})
		})
	}
}

// existing names what the incumbent's configurations expect to find.
var existing = strings.NewReplacer(`"team"`, `"{own}team"`, "image_id = 1 ", "image_id = {img1} ", "datastore_id = 1\n", "datastore_id = {images}\n")

// owned lists the objects of the test's own user.
func (c *cloud) owned(pool string, more ...any) []*api.Node {
	const mine, anyID = -3, -1
	return c.read(pool+"pool.info", append([]any{mine, anyID, anyID}, more...)...).Elements()
}

func TestWholeConfigurationFromNothing(t *testing.T) {
	t.Parallel()
	clitest.Each(t, "opennebula", func(t *testing.T, cli clitest.CLI) {
		c := newCloud(t)
		for _, release := range []string{"1.0.2", "1.5"} {
			project := cli.New(t, c.variables()...)
			project.Write("main.tf", c.local(existing.Replace(read(t, "testdata", release, "main.tf"))))
			project.Apply()
			project.Destroy()
		}
		equal(t, "the networks left", len(c.owned("vn")), 3)
	})
}

func TestWholeSiteGrows(t *testing.T) {
	t.Parallel()
	clitest.Each(t, "opennebula", func(t *testing.T, cli clitest.CLI) {
		c := newCloud(t)
		c.needsDummies()
		project := cli.New(t, c.variables()...)
		project.Write("main.tf", c.local(read(t, "testdata", "site.tf")))
		project.Apply()
		project.Write("terraform.tfvars", "round = 2")
		project.Apply()
		const notDone = -1
		vms := c.owned("vm", notDone)
		equal(t, "the VMs", len(vms), 3)
		for _, vm := range vms {
			equal(t, "the boots", c.Boots(vm.Int("ID")), 1)
		}
		project.Destroy()
		equal(t, "the networks left", len(c.owned("vn")), 3)
	})
}

// The incumbent computes a NIC's name, so its state does not say that the configuration ever had one.
func TestTakeoverKeepsAComputedNICName(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	template, _ := c.applied("template", small+block("nic", `network_id = 0; name = "front"`))
	template.Private = nil
	for _, template.NoRefresh = range []bool{false, true} {
		template.Expect(plantest.Nothing, small+block("nic", "network_id = 0"))
	}
}
