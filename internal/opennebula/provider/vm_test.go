package provider

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
)

const (
	machine = "virtual_machine"
	// automaticNIC keeps the scheduler from picking the network of somebody else.
	automaticNIC = `network_mode_auto = true; sched_requirements = "ID = {net0}"`
	small        = "name = \"web\"\ncpu = 0.1\nmemory = 128\n"
)

func (c *cloud) conf(id int) *api.Node { return c.info("vm", id).Child("TEMPLATE") }

func TestTemplateIsInherited(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	body := lines(`template_id = {tpl0}; context = { B = "2" }`) + block("os", `arch = "i686"; boot = "disk0"`)
	vm, id := c.applied(machine, body)
	equal(t, "the inherited variable", c.conf(id).Get("CONTEXT", "A"), "1")
	equal(t, "the inherited kernel line", c.conf(id).Get("OS", "KERNEL_CMD"), "quiet")
	equal(t, "template_disk", vm.Get("[template_disk[0].image_id, template_disk[0].computed_size]"), c.local("[{img1}, 64]"))
	equal(t, "template_nic", vm.Get("template_nic[0].computed_ip"), vm.Get("ip"))
	equal(t, "template_tags", vm.Get("template_tags.FROM_TPL"), `"t"`)

	// A block for an inherited disk changes that disk, and taking the block out again does not cost it.
	vm.Apply(body + block("disk", "image_id = {img1}; size = 256"))
	equal(t, "the sizes", column(c.conf(id), "DISK", "SIZE"), "256")
	vm.Expect(plantest.Nothing, body)

	vm.Apply("template_id = {tpl0}")
	equal(t, "the variable that was stated and removed", c.conf(id).Get("CONTEXT", "B"), "")
	equal(t, "the inherited variable", c.conf(id).Get("CONTEXT", "A"), "1")
	vm.Expect(plantest.Nothing, "")
	says(t, vm.Expect(plantest.Replace, "template_id = {tpl1}"), "data lost")
	vm.Expect(plantest.Nothing, "template_id = unknown")
	says(t, c.resource(machine).Import(strconv.Itoa(id)).Expect(plantest.Nothing, "template_id = {tpl1}"), "keeps its template_id")

	_, id = c.applied(machine, "template_id = {tpl0}"+block("disk", "image_id = {img1}; size = 128"))
	equal(t, "the inherited option of a stated disk", column(c.conf(id), "DISK", "CACHE"), "none")
}

func TestCreationOnlySettings(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.needsDummies()
	kernel := c.do("image.allocate", "NAME=kernel\nTYPE=KERNEL\nPATH=/k", c.id("files")).ID
	ramdisk := c.do("image.allocate", "NAME=ramdisk\nTYPE=RAMDISK\nPATH=/r", c.id("files")).ID
	body := small + "tags = { vcpu_max = 4 }" + block("graphics", `type = "VNC"; listen = "0.0.0.0"; port = "{port0}"; random_passwd = true`) +
		block("os", fmt.Sprintf(`arch = "x86_64"; boot = ""; firmware_secure = true; kernel_ds = "$FILE[IMAGE_ID=%d]"; initrd_ds = "$FILE[IMAGE_ID=%d]"`, kernel, ramdisk))
	vm, id := c.applied(machine, body)
	equal(t, "secure boot", c.conf(id).Get("OS", "FIRMWARE_SECURE"), "YES")
	equal(t, "the length of the random password", len(c.conf(id).Get("GRAPHICS", "PASSWD")), 8)
	c.resource(machine).Import(strconv.Itoa(id)).Expect(plantest.Nothing, body)
	for _, edit := range [][2]string{
		{"{port0}", "{port1}"}, {"secure = true", "secure = false"}, {"passwd = true", "passwd = false"}, {"max = 4", "max = 8"},
		{`kernel_ds = "$FILE[`, `kernel_ds = "$FILE[ `}, {`initrd_ds = "$FILE[`, `initrd_ds = "$FILE[ `},
	} {
		says(t, vm.Expect(plantest.Nothing, strings.Replace(body, edit[0], edit[1], 1)), "only at creation")
	}
	says(t, vm.Expect(plantest.Nothing, body+`context = { A = "1" }`), "cannot add a context")
}

func TestPendingHoldsUntilReleased(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	console := block("graphics", `type = "VNC"; listen = "0.0.0.0"`) + block("disk", `volatile_type = "fs"; size = 8`) + block("nic", automaticNIC)
	vm, id := c.applied(machine, small+"pending = true"+console)
	equal(t, "the state", vm.Get("power_state"), `"hold"`)
	says(t, vm.Expect(plantest.Nothing, small+"pending = true"+console+block("nic", "network_id = {net0}")), "while its state is hold")
	vm.Apply(small + console)
	equal(t, "the state", vm.Get("[power_state, state, lcmstate]"), `["running", 3, 3]`)
	equal(t, "the port", vm.Get("graphics[0].port"), strconv.Quote(c.conf(id).Get("GRAPHICS", "PORT")))
	equal(t, "the address", vm.Get("ip"), strconv.Quote(c.conf(id).Get("NIC", "IP")))
}

func TestEveryPowerStateLeadsToEveryOther(t *testing.T) {
	t.Parallel()
	states := map[string]string{"running": "3", "poweroff": "8", "undeployed": "9", "suspended": "5", "stopped": "4"}
	for from := range states {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			c := newCloud(t)
			for to, number := range states {
				body := func(state string) string {
					return small + fmt.Sprintf("power_state = %q\ntags = { at = %[1]q }", state)
				}
				vm := c.resource(machine)
				vm.Apply(body(from))
				vm.Apply(body(to))
				id := idOf(vm)
				equal(t, from+" to "+to, c.info("vm", id).Get("STATE"), number)
				vm.Expect(plantest.Nothing, small+fmt.Sprintf("tags = { at = %q }", to))
				vm.Destroy()
				equal(t, "the state after destroy", c.info("vm", id).Get("STATE"), "6")
			}
		})
	}
}

func TestEditsInEveryState(t *testing.T) {
	t.Parallel()
	before := small + `context = { A = "1" }` + block("disk", "image_id = {img0}") + block("nic", "network_id = {net0}")
	after := lines(`name = "new"; cpu = 0.2; memory = 256; context = { A = "2" }; tags = { env = "b" }`) +
		block("disk", "image_id = {img0}; size = 128") + block("disk", "image_id = {img1}") + block("nic", "network_id = {net0}; security_groups = [{sg0}]") + block("nic", "network_id = {net1}")
	for action, want := range map[string]string{
		"poweroff": "256 2 128 64", "undeploy": "256 2 128", "suspend": "128 1 64", "stop": "128 1 64",
	} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			c := newCloud(t)
			vm, id := c.applied(machine, before)
			c.do("vm.action", action, id)
			state := c.info("vm", id).Get("STATE")
			summary := func() string {
				return c.conf(id).Get("MEMORY") + " " + c.conf(id).Get("CONTEXT", "A") + " " + column(c.conf(id), "DISK", "SIZE")
			}
			outcome := vm.Apply(after)
			equal(t, "memory, context and disks", summary(), want)
			equal(t, "the state", c.info("vm", id).Get("STATE"), state)
			equal(t, "whether something is left out", outcome.Says("is left out"), action != "poweroff")
			equal(t, "the boots", c.Boots(id), 1)
			vm.Apply(after + `power_state = "running"`)
			equal(t, "memory, context and disks", summary(), "256 2 128 64")
		})
	}
}

func TestResizeRestartsOnlyWhenItMust(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	body := func(cpu string, memory int) string {
		return lines(fmt.Sprintf("cpu = %s; memory = %d; tags = { memory_max = 512 }", cpu, memory)) +
			block("template_section", `name = "hot_resize"; elements = { memory_hot_add_enabled = "yes" }`)
	}
	vm, id := c.applied(machine, body("1/3", 128))
	vm.Expect(plantest.Nothing, body("0.333333", 128)+"vcpu = 1")
	vm.Apply(body("0.5", 512))
	equal(t, "the boots after growing within the maximum", c.Boots(id), 1)
	says(t, vm.Apply(body("0.5", 1024)), "will be powered off and started again")
	equal(t, "the boots", c.Boots(id), 2)

	says(t, vm.TryApply(body("0.5", 1<<30), nil), "MiB of memory free")
	equal(t, "the boots after a resize that was foreseen to fail", c.Boots(id), 2)
	outcome := vm.Fork().In(c.Unchecked()).TryApply(body("0.5", 1<<30), nil)
	says(t, outcome, "Not enough memory")
	equal(t, "the state after a refused resize", c.info("vm", id).Get("STATE"), "3")

	c.do("vm.action", "poweroff", id)
	outcome = vm.TryApply(body("0.5", 2048), func() { c.do("vm.action", "resume", id) })
	says(t, outcome, "has changed since the plan", "power cycle")
}

func TestOmittedVCPU(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.applied(machine, small)
	const enforceCapacity = true
	c.do("vm.resize", id, "VCPU=4", enforceCapacity)
	c.resource(machine).Import(strconv.Itoa(id)).Expect(plantest.Nothing, small)
	vm.Apply(small)
	equal(t, "vcpu after a repair", c.conf(id).Get("VCPU"), "1")
}

func TestContextFilesSurviveARemoval(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.needsDummies()
	file := c.do("image.allocate", "NAME=script\nTYPE=CONTEXT\nPATH=/s", c.id("files")).ID
	with := func(more string) string {
		return small + fmt.Sprintf(`context = { FILES_DS = "$FILE[IMAGE_ID=%d]"%s }`, file, more)
	}
	vm, id := c.applied(machine, with(`, A = "1"`))
	files := c.conf(id).Get("CONTEXT", "FILES_DS")
	vm.Apply(with(`, A = "2"`))
	vm.Apply(with(""))
	equal(t, "the context", c.conf(id).Get("CONTEXT", "FILES_DS")+c.conf(id).Get("CONTEXT", "A"), files)
}

func TestDriverFailuresAreErrors(t *testing.T) {
	t.Parallel()
	before := small + `context = { A = "1" }` + block("disk", "image_id = {img0}") + block("nic", "network_id = {net0}")
	for action, after := range map[onesim.DriverAction]string{
		onesim.DriverAttachDisk: before + block("disk", "image_id = {img1}"),
		onesim.DriverDetachDisk: small + `context = { A = "1" }` + block("nic", "network_id = {net0}"),
		onesim.DriverResizeDisk: strings.Replace(before, "image_id = {img0}", "image_id = {img0}\nsize = 128", 1),
		onesim.DriverAttachNIC:  before + block("nic", "network_id = {net1}"),
		onesim.DriverDetachNIC:  small + `context = { A = "1" }` + block("disk", "image_id = {img0}"),
		onesim.DriverResize:     strings.Replace(before, "0.1", "0.2", 1),
		onesim.DriverShutdown:   before + `power_state = "poweroff"`,
		onesim.DriverUpdateConf: strings.Replace(before, `"1"`, `"2"`, 1),
	} {
		t.Run(string(action), func(t *testing.T) {
			c := newSimulator(t, lagging(t, ""))
			vm, _ := c.applied(machine, before)
			restore := c.FailDriver(action, "out of order")
			says(t, vm.TryApply(after, nil), "Cannot update VM 0 (web)", "out of order")
			restore()
			vm.Apply(after)
		})
	}
}

func TestFailedCreateIsTracked(t *testing.T) {
	t.Parallel()
	c := newSimulator(t, onesim.Options{})
	restore := c.FailDriver(onesim.DriverDeploy, "no such bridge")
	vm := c.resource(machine)
	says(t, vm.TryApply(small, nil), "did not start", "no such bridge")
	restore()
	says(t, vm.Expect(plantest.Nothing, small), "is in a failed state")
	vm.Destroy()
	equal(t, "the state", c.info("vm", 0).Get("STATE"), "6")

	says(t, vm.TryApply(lines("cpu = 5000; memory = 128")+block("timeouts", `create = "100ms"`), nil), "waiting for the scheduler", "time limit of 100ms")
	equal(t, "the id", vm.Get("id"), `"1"`)
	vm.Destroy()
	unlisted := block("os", `arch = "x86_64"; boot = ""; firmware = "/other.fd"`)
	says(t, vm.TryApply(small+unlisted+block("timeouts", `create = "100ms"`), nil), "waiting for the scheduler", "FIRMWARE '/other.fd' not allowed")
	vm.Destroy()
	says(t, c.resource(machine).Expect(plantest.Refused, "memory = 128"), "needs cpu and memory")
}

func TestOnlyProofDropsAVM(t *testing.T) {
	t.Parallel()
	c := newSimulator(t, onesim.Options{})
	vm, id := c.applied(machine, small)
	restoreListing := c.FailMethod("one.vmpool.infoset", onesim.CodeAuthorization, "denied")
	restore := c.FailMethod("one.vm.info", onesim.CodeAuthorization, "Not authorized to perform USE VM")
	says(t, vm.Expect(plantest.Refused, small), "Cannot read VM 0 (web)", "Not authorized")
	restore()
	restoreListing()
	c.do("vm.action", "terminate", id)
	vm.Expect(plantest.Create, small)
}

func TestLocks(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.applied(machine, small+`lock = "all"`)
	vm.Apply(small + lines(`lock = "USE"; description = "changed under the lock"`))
	equal(t, "the lock", c.info("vm", id).Get("LOCK", "LOCKED"), "1")
	says(t, vm.In(c.Unchecked()).TryApply(small+lines(`lock = "USE"; group = "{own}nobody"`), nil), c.local(`no group named "{own}nobody"`))
	equal(t, "the lock after a failed update", c.info("vm", id).Get("LOCK", "LOCKED"), "1")
	if problems := vm.TryDestroy(); !plantest.Says(problems, "locked at level USE") {
		t.Errorf("destroy says %v", problems)
	}
	vm.Apply(small + `lock = "UNLOCK"`)
	vm.Destroy()
}

func TestOthersValuesSurvive(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	rest := block("os", `arch = "x86_64"; boot = ""`) + block("template_section", `name = "features"; elements = { acpi = "yes" }`)
	vm, id := c.applied(machine, small+lines(`tags = { a = "1", b = "2" }; context = { NETWORK = "YES", A = "1" }`)+rest+block("nic", "network_id = {net0}"))
	c.do("vm.update", id, "READY=YES\nHOOK=[A=1]", 1)
	c.do("vm.updateconf", id, "VIDEO=[TYPE=vga]\nFEATURES=[APIC=YES]", 1)
	uuid := c.conf(id).Get("OS", "UUID")
	vm.Apply(small + lines(`tags = { a = "1" }; context = { NETWORK = "YES" }`) + rest + block("nic", "network_id = {net0}"))
	own, conf := c.info("vm", id).Child("USER_TEMPLATE"), c.conf(id)
	equal(t, "the user's template", own.Get("READY")+own.Get("HOOK", "A")+own.Get("B"), "YES1")
	equal(t, "the configuration", conf.Get("VIDEO", "TYPE")+conf.Get("FEATURES", "APIC")+conf.Get("CONTEXT", "A")+conf.Get("OS", "UUID"), "vgaYES"+uuid)
	equal(t, "the network's variable", conf.Get("CONTEXT", "ETH0_IP"), conf.Get("NIC", "IP"))
	equal(t, "tags", vm.Get("tags"), `{ a = "1" }`)
}

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.do("acl.addrule", fmt.Sprintf("1%08x", c.id("ada")), "2c400000000", "9")
	c.logIn("{own}ada", "secret")
	with := func(context, nic string) string {
		return lines(`template_id = {tpl0}; group = "{own}team"; context = {`+context+`}`) + block("nic", "network_id = {net0}; "+nic)
	}
	vm, id := c.applied(machine, with(`PASSWORD = "one", B = "1"`, ""))
	vm.Apply(with(`PASSWORD = "one"`, `model = "virtio"`))
	c.do("vm.updateconf", id, "CONTEXT=[PASSWORD=other]", 1)
	vm.Apply(with(`PASSWORD = "one"`, `model = "virtio"`))
	equal(t, "the password after a repair", c.conf(id).Get("CONTEXT", "PASSWORD"), "one")

	c.do("vm.chown", id, c.id("me"), 0)
	says(t, vm.Expect(plantest.Refused, with("", "")), "Not authorized")
}

func TestConsoleGoesWithItsOptions(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.applied(machine, small+block("graphics", `type = "VNC"; listen = "0.0.0.0"; keymap = "de"`))
	vm.Apply(small)
	equal(t, "the console", c.conf(id).Child("GRAPHICS"), nil)
}

func TestBootOrderThatNamesAMissingDisk(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.applied(machine, "template_id = {tpl0}")
	c.do("vm.detach", id, 0)
	body := lines(`template_id = {tpl0}; context = { B = "2" }`)
	says(t, vm.Expect(plantest.Nothing, body), "os.boot names disk0")
	vm.Apply(body + block("os", `arch = "x86_64"; boot = "nic0"`))
	equal(t, "the variable", c.conf(id).Get("CONTEXT", "B"), "2")
}

func TestNoConsoleComesOfTheDefaultKeymap(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	for name, pool := range map[string]string{machine: "vm", "template": "template"} {
		instance, id := c.applied(name, small)
		console := func() *api.Node { return c.info(pool, id).Child("TEMPLATE", "GRAPHICS") }
		equal(t, "the console of a new "+name, console(), nil)
		instance.Apply(small + block("graphics", `type = "VNC"; listen = "0.0.0.0"`))
		equal(t, "the keymap", console().Get("KEYMAP"), "en-us")
		instance.Apply(small)
		equal(t, "the console that was removed", console(), nil)
	}
}

// The incumbent would plan to remove it.
func TestInheritedDescriptionStaysOutOfState(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.applied(machine, "template_id = {tpl0}")
	vm.Apply(lines(`template_id = {tpl0}; name = "renamed"`))
	equal(t, "state", vm.Get("description"), "null")
	equal(t, "the server's", c.info("vm", id).Get("USER_TEMPLATE", "DESCRIPTION"), "d")
}

func TestABlockThatChangedNothingIsNotResetUnseen(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	vm, id := c.applied(machine, "template_id = {tpl0}")
	vm.Apply(lines("template_id = {tpl0}; cpu = 0.5") + block("graphics", `type = "VNC"; listen = "0.0.0.0"`))
	vm.Apply(lines("template_id = {tpl0}; cpu = 0.25"))
	equal(t, "the console", c.conf(id).Get("GRAPHICS", "TYPE"), "VNC")
}
