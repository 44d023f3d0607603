package provider

import (
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
)

func warnings(t testing.TB, outcome plantest.Outcome, count int) {
	t.Helper()
	if len(outcome.Diagnostics) != count {
		t.Errorf("there are not %d warnings in: %s", count, outcome)
	}
}

func TestDeviceAttachedToAVMFromATemplateIsAWarning(t *testing.T) {
	t.Parallel()
	const body = "template_id = {tpl0}\n"
	for _, device := range []struct{ verb, vector, id, name, block string }{
		{"", "DISK=[IMAGE_ID={img0}]", "DISK_ID", "disk # (image {img0})", block("disk", "image_id = {img0}")},
		{"nic", "NIC=[NETWORK_ID={net0}]", "NIC_ID", "NIC # (network {net0})", block("nic", "network_id = {net0}")},
	} {
		for _, end := range []string{"a block", "detaching it", "an update"} {
			t.Run(device.id+" until "+end, func(t *testing.T) {
				t.Parallel()
				c := newCloud(t)
				vm, id := c.applied(machine, body)
				c.do("vm.attach"+device.verb, id, device.vector)
				ids := func() []string {
					return strings.Fields(column(c.conf(id), strings.TrimSuffix(device.id, "_ID"), device.id))
				}
				attached := ids()[1]
				for range 2 {
					outcome := vm.Expect(plantest.Nothing, body)
					says(t, outcome, c.local(strings.Replace(device.name, "#", attached, 1))+" is new")
					warnings(t, outcome, 1)
				}
				next, left := body, 2
				switch end {
				case "a block":
					next += device.block
					vm.Apply(next)
				case "detaching it":
					number, _ := strconv.Atoi(attached)
					c.do("vm.detach"+device.verb, id, number)
					left = 1
				default:
					next += `name = "renamed"`
					vm.Apply(next)
				}
				warnings(t, vm.Expect(plantest.Nothing, next), 0)
				equal(t, "the number of devices", len(ids()), left)
			})
		}
	}
}

func TestWhatTheServerOrAnotherResourceAddsIsNoWarning(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	source := c.do("template.allocate", "NAME={own}late\nCPU=0.1\nMEMORY=64\nDISK=[TYPE=fs,SIZE=8]\nNIC=[NETWORK_MODE=auto,SCHED_REQUIREMENTS=\"ID = {net0}\"]\n"+
		"GRAPHICS=[TYPE=VNC,LISTEN=0.0.0.0]\nCONTEXT=[NETWORK=YES]").ID
	held := lines("pending = true; template_id = " + strconv.Itoa(source))
	vm, id := c.applied(machine, held)
	c.do("vm.action", "release", id)
	c.do("vm.update", id, "READY=YES", 1)
	warnings(t, vm.Expect(plantest.Nothing, held), 0)

	const inRouter = "virtual_router_id = {router}"
	instance, id := c.applied("virtual_router_instance", inRouter)
	plain := c.resource(machine).Import(strconv.Itoa(id))
	c.applied("virtual_router_nic", lines(inRouter+"; network_id = {net0}"))
	warnings(t, instance.Expect(plantest.Nothing, inRouter), 0)
	warnings(t, plain.Expect(plantest.Nothing, lines(`template_id = {vr}; context = { NETWORK = "YES" }`)), 0)

	reserved := lines(`name = "{own}part"; reservation_vnet = {net1}; reservation_size = 4`)
	reservation, id := c.applied("virtual_network", reserved)
	c.do("vn.hold", id, "LEASES=[IP=10.1.0.1]")
	reserved += `description = "ours"`
	reservation.Apply(reserved)
	c.do("vn.release", id, "LEASES=[IP=10.1.0.1]")
	warnings(t, reservation.Expect(plantest.Nothing, reserved), 0)

	tagged := lines(`name = "{own}tagged"; type = "802.1Q"; physical_device = "eth0"; automatic_vlan_id = true`)
	network, id := c.applied("virtual_network", tagged)
	warnings(t, network.Import(strconv.Itoa(id)).Expect(plantest.Nothing, tagged), 0)
}

func TestLostInheritedAliasIsNamedOnce(t *testing.T) {
	t.Parallel()
	c := newSimulator(t, onesim.Options{})
	source := c.do("template.allocate", "NAME=aliased\nCPU=0.1\nMEMORY=64\nNIC=[NETWORK_ID=0,NAME=front]\nNIC_ALIAS=[NETWORK_ID=1,PARENT=front]").ID
	body := "template_id = " + strconv.Itoa(source)
	vm, _ := c.applied(machine, body)
	body += block("nic", `network_id = 0; model = "e1000"`)
	c.killed(vm, body, "vm.detachnic")
	outcome := vm.Plan(body)
	says(t, outcome, "has lost its alias")
	equal(t, "whether it is also named as a change", outcome.Says("is gone"), false)
}
