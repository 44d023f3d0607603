package provider

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/onetest"
	"fixpoint/internal/testkit/plantest"
)

// watcher is the server's side of the histories of one type.
type watcher struct {
	*cloud
	pool string
	// calls are those of the last apply.
	calls []onesim.Request
}

// outside is a disturbance whose call counts only if the server takes it.
func (w *watcher) outside(name string, owned bool, call func(id int) (method string, args []any)) plantest.Disturbance {
	return plantest.Disturbance{Name: name, Do: func(id string) bool {
		method, args := call(api.Number(id))
		_, err := w.try(method, args...)
		w.Settle()
		return owned && err == nil
	}}
}

// on is outside for a method of the pool that takes the object's id first.
func (w *watcher) on(name string, owned bool, verb string, args ...any) plantest.Disturbance {
	return w.outside(name, owned, func(id int) (string, []any) { return w.pool + "." + verb, append([]any{id}, args...) })
}

// foreign returns what the disturbance "foreign keys" wrote.
func foreign(body *api.Node) string {
	own := body.Child("USER_TEMPLATE")
	if own == nil {
		own = body.Child("TEMPLATE")
	}
	return fmt.Sprintf("%q", []string{own.Get("THEIRS"), own.Get("THEIR_HOOK", "A"), own.Get("CUSTOM", "THEIRS"), own.Get("FIXPOINT_CLAIM")})
}

// run completes histories with the type's walk and the laws that all types share. check has the type's own.
func (w *watcher) run(t *testing.T, name string, h plantest.Histories, check func(before *api.Node) func(after *api.Node, outcome plantest.Outcome) error) {
	skip := h.Skip
	h.Walk = walkOn(w.cloud, name)
	h.Skip = joined(h.Skip, skip, bodies{"lock": "it would stop the destroy"})
	// The server deals addresses out in turn, and may give a stated one to the NIC before. It does not get this far.
	farEnd := []string{`"10.0.7.200"`, `"10.0.7.201"`}
	h.Samples = joined(h.Samples, samples{"nic.ip": farEnd, "nic_alias.ip": farEnd})
	h.Disturbances = append(h.Disturbances, w.on("foreign keys", false, "update", "THEIRS=\"a \\\"b\\\"\"\nTHEIR_HOOK=[A=1]", 1))
	h.Spellings = joined(h.Spellings, samples{"description": {`"a\nb"`, `" a\r\nb\n"`}, "tags": {`{ env = "a" }`, `{ ENV = "a " }`}})
	h.Writes = func() int {
		defer w.ResetRequests()
		w.calls = w.Requests()
		return len(w.writes())
	}
	h.Watch = func(id string) func(plantest.Outcome) error {
		if id == "" {
			if simulator, ok := w.server.(*onesim.Server); ok {
				simulator.PurgeDone()
			}
			return func(plantest.Outcome) error { return nil }
		}
		before := w.info(w.pool, api.Number(id))
		own := check(before)
		return func(outcome plantest.Outcome) error {
			if outcome.Action == plantest.Replace {
				return nil
			}
			after := w.info(w.pool, api.Number(id))
			if foreign(before) != foreign(after) {
				return fmt.Errorf("values that are not ours went from %s to %s", foreign(before), foreign(after))
			}
			return own(after, outcome)
		}
	}
	h.Run(t)
}

func changes(outcome plantest.Outcome, path string) bool {
	return slices.ContainsFunc(outcome.Changes, func(change string) bool { return strings.HasPrefix(change, path) })
}

func hostOf(vm *api.Node) (id int) {
	for _, record := range vm.Child("HISTORY_RECORDS").Elements() {
		id = record.Int("HID")
	}
	return id
}

func (w *watcher) checkVM(before *api.Node) func(*api.Node, plantest.Outcome) error {
	id := before.Int("ID")
	boots := w.Boots(id)
	return func(after *api.Node, outcome plantest.Outcome) error {
		for _, call := range w.calls {
			if !strings.HasPrefix(call.Method, "one.vm.detach") {
				continue
			}
			switch device := call.Args[1]; {
			case call.Method == "one.vm.detach" && !outcome.Says(fmt.Sprintf(" disk %v (", device), "etach") && !outcome.Says("may lose a disk"):
				return fmt.Errorf("disk %v was detached unannounced", device)
			case call.Method == "one.vm.detachnic" && !outcome.Says(fmt.Sprintf(" %v detached", device)) && !outcome.Says("may have a NIC detached"):
				return fmt.Errorf("NIC %v was detached unannounced", device)
			}
		}
		moved := func(path ...string) bool { return before.Get(path...) != after.Get(path...) }
		switch powered := changes(outcome, "power_state"); {
		case w.Boots(id) > boots && (before.Get("STATE") == "3" || !powered) && !outcome.Says("will be powered off and started again"):
			return fmt.Errorf("VM %d was booted unannounced", id)
		case !powered && (moved("STATE") || hostOf(before) != hostOf(after)):
			return fmt.Errorf("VM %d was moved, or changed its state, unannounced", id)
		case moved("TEMPLATE", "VIDEO", "TYPE"), moved("TEMPLATE", "OS", "UUID") && !changes(outcome, "os"):
			return fmt.Errorf("VM %d lost configuration that is not ours", id)
		}
		return nil
	}
}

func vmLives(t *testing.T, c *cloud, starts ...string) {
	w := &watcher{cloud: c, pool: "vm"}
	action := func(name string) plantest.Disturbance {
		return w.outside(name, false, func(id int) (string, []any) { return "vm.action", []any{name, id} })
	}
	w.run(t, machine, plantest.Histories{
		// An alias that was attached outside keeps its NIC from being exchanged.
		Intended: map[string][]string{
			"which has an alias": {"nic", "nic_alias"}, "needs cpu and memory": {"cpu", "memory"},
			"cannot get nic_alias": {"nic_alias"}, "cannot get disk": {"disk"}, "will be replaced": {"disk", "template_id"},
		},
		Walk: plantest.Walk{Skip: bodies{
			"pending": "TestPendingHoldsUntilReleased", "*.ip6": "it can contradict ip", "*.mac": "it can contradict ip",
			"nic.sched_requirements": "it keeps the scheduler from the networks of others",
		}},
		Starts: starts,
		Extras: map[string][]string{
			"disk": {block("disk", "image_id = {img0}"), block("disk", "image_id = {img1}; size = 128"), block("disk", `volatile_type = "fs"; size = 64`)},
			"nic":  {block("nic", "network_id = {net0}"), block("nic", "network_id = {net2}; security_groups = [{sg0}]")},
		},
		Unordered: []string{"disk", "nic"},
		Dated:     []string{`context["HOST"]`},
		Spellings: samples{"cpu": {"1/3", "0.333333"}, "graphics.type": {`"vnc"`, `"VNC"`}, "nic.security_groups": {c.local("[{sg0}, {sg1}]"), c.local("[{sg1}, {sg0}]")}},
		Missing:   map[string]string{"%.IMAGE_ID": "987654", "%.NETWORK_ID": "987654", "template_id": "987654", "%.IP": "203.0.113.9"},
		Disturbances: []plantest.Disturbance{
			w.outside("migration", false, func(id int) (string, []any) {
				return "vm.migrate", []any{id, c.id("host0") + c.id("host1") - hostOf(w.info("vm", id)), true}
			}),
			action("poweroff"), action("undeploy"), action("suspend"), action("resume"),
			w.on("foreign configuration", false, "updateconf", "VIDEO=[TYPE=vga]", 1),
			w.on("a disk attached", false, "attach", "DISK=[TYPE=swap,SIZE=8]"),
			w.on("a disk detached", false, "detach", 0),
			w.on("a disk grown", false, "diskresize", 0, "512"),
			w.on("a NIC attached", false, "attachnic", "NIC=[NETWORK_ID={net2}]"),
			w.on("a NIC detached", false, "detachnic", 0),
		},
	}, w.checkVM)
}

func plainVMLives(t *testing.T, c *cloud) {
	devices := block("disk", "image_id = {img0}") + block("disk", "image_id = {img2}") + block("nic", "network_id = {net0}")
	vmLives(t, c, small, small+`context = { NETWORK = "YES", HOST = "$NAME" }`+devices, small+`power_state = "poweroff"`+devices)
}

func instantiatedVMLives(t *testing.T, c *cloud) {
	vmLives(t, c, "template_id = {tpl0}", lines(`template_id = {tpl0}; name = "web"; context = { B = "2" }`)+block("disk", "image_id = {img1}; size = 128")+block("nic", "network_id = {net0}"))
}

// keeps checks that an apply leaves the value at a path alone.
func keeps(path ...string) func(*api.Node) func(*api.Node, plantest.Outcome) error {
	return func(before *api.Node) func(*api.Node, plantest.Outcome) error {
		return func(after *api.Node, _ plantest.Outcome) error {
			if before.Get(path...) != after.Get(path...) {
				return fmt.Errorf("%v went from %q to %q", path, before.Get(path...), after.Get(path...))
			}
			return nil
		}
	}
}

func templateLives(t *testing.T, c *cloud) {
	w := &watcher{cloud: c, pool: "template"}
	w.run(t, "template", plantest.Histories{
		Starts: []string{small, small + `context = { PASSWORD = "p", HOST = "$NAME" }` + block("disk", "image_id = {img0}") + block("disk", "image_id = {img1}") + block("nic", "network_id = {net0}")},
		Extras: map[string][]string{
			"disk": {block("disk", "image_id = {img0}"), block("disk", `volatile_type = "fs"; size = 64`)}, "nic": {block("nic", "network_id = {net2}")},
		},
		Spellings: samples{"cpu": {"1/3", "0.333333"}},
		Disturbances: []plantest.Disturbance{
			w.on("a foreign vector", false, "update", "VIDEO=[TYPE=vga]", 1),
			w.on("other disks", false, "update", "DISK=[IMAGE={own}img2]\nDISK=[IMAGE_ID={img0}]\nDISK=[TYPE=swap,SIZE=8]", 1),
			w.on("a rename", true, "rename", "theirs"),
		},
	}, keeps("TEMPLATE", "VIDEO", "TYPE"))
}

func securityGroupLives(t *testing.T, c *cloud) {
	w := &watcher{cloud: c, pool: "secgroup"}
	ssh, all := block("rule", `protocol = "TCP"; rule_type = "INBOUND"; range = "22"`), block("rule", `protocol = "ALL"; rule_type = "OUTBOUND"`)
	w.run(t, "security_group", plantest.Histories{
		Starts:    []string{`name = "web"` + ssh, `name = "web"` + ssh + all},
		Extras:    map[string][]string{"rule": {ssh, all, block("rule", `protocol = "UDP"; rule_type = "INBOUND"; ip = "10.0.0.1"; size = "4"`)}},
		Unordered: []string{"rule"},
		Spellings: samples{"rule.range": {`"80,8000:8080"`, `"8000-8080, 80"`}, "rule.rule_type": {`"inbound"`, `"INBOUND"`}},
		Disturbances: []plantest.Disturbance{
			w.on("other rules", true, "update", "RULE=[PROTOCOL=IPSEC,RULE_TYPE=inbound]\nRULE=[PROTOCOL=TCP,RULE_TYPE=inbound,RANGE=22]", 1),
			w.on("a rename", true, "rename", "theirs"),
		},
	}, keeps("UID"))
}

func networkLives(t *testing.T, c *cloud) {
	w := &watcher{cloud: c, pool: "vn"}
	const theirs = "10.77.0.1"
	ranged := func(first string) string { return block("ar", `size = 16; ip4 = "`+first+`"`) }
	w.run(t, "virtual_network", plantest.Histories{
		Walk: plantest.Walk{Skip: bodies{
			"reservation_vnet": "a start has it", "reservation_size": "a start has it", "hold_ips": "a start has it, and another's holds are no drift",
			"reservation_ar_id": "it is set once", "reservation_first_ip": "it is set once", "reservation_first_ip6": "it is set once",
		}},
		Starts:    []string{`name = "web"`, lines(`name = "web"; hold_ips = ["10.9.0.2"]`) + ranged("10.9.0.1"), lines(`name = "web"; reservation_vnet = {net0}; reservation_size = 4`)},
		Extras:    map[string][]string{"ar": {ranged("10.8.0.1"), block("ar", `ar_type = "ETHER"; size = 8`)}},
		Intended:  map[string][]string{"needs physical_device": {"type", "physical_device"}, "needs vlan_id": {"type", "vlan_id", "automatic_vlan_id"}},
		Spellings: samples{"type": {`"802.1q"`, `"802.1Q"`}},
		Disturbances: []plantest.Disturbance{
			w.on("a foreign range", false, "add_ar", "AR=[TYPE=IP4,SIZE=4,IP="+theirs+"]"),
			w.on("a foreign hold", false, "hold", "LEASES=[IP="+theirs+"]"),
			w.on("a range removed", false, "rm_ar", 0, true),
			w.on("a rename", true, "rename", "theirs"),
		},
	}, func(before *api.Node) func(*api.Node, plantest.Outcome) error {
		return func(after *api.Node, outcome plantest.Outcome) error {
			was, is := before.Child("AR_POOL").Find("AR", "IP", theirs), after.Child("AR_POOL").Find("AR", "IP", theirs)
			if was.Get("USED_LEASES") != is.Get("USED_LEASES") {
				return fmt.Errorf("the range at %s, which is not ours, has changed", theirs)
			}
			return nil
		}
	})
}

func TestHistoriesVM(t *testing.T) {
	t.Parallel()
	plainVMLives(t, newCloud(t))
}

func TestHistoriesVMFromTemplate(t *testing.T) {
	t.Parallel()
	instantiatedVMLives(t, newCloud(t))
}

func TestHistoriesTemplate(t *testing.T) {
	t.Parallel()
	templateLives(t, newCloud(t))
}

func TestHistoriesSecurityGroup(t *testing.T) {
	t.Parallel()
	securityGroupLives(t, newCloud(t))
}

func TestHistoriesNetwork(t *testing.T) {
	t.Parallel()
	networkLives(t, newCloud(t))
}

// The simulator gets each call of the histories once the real server has finished with it, and must answer alike.
// It runs before the other tests, whose VMs would meet its own in the scheduler.
func TestSimulatorAnswersAsTheServerDoes(t *testing.T) {
	real := acceptance.OpenNebula.Target(t)
	if real == nil {
		t.Skip("no real server is named")
	}
	if reason, err := onetest.Unlike(onetest.LoginOf(real)); err != nil {
		t.Fatal(err)
	} else if reason != "" {
		t.Skip(reason)
	}
	for name, lives := range map[string]func(*testing.T, *cloud){
		"VM": plainVMLives, "VMFromTemplate": instantiatedVMLives, "Template": templateLives, "SecurityGroup": securityGroupLives, "Network": networkLives,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const compare = true
			lives(t, realCloud(t, real, compare))
		})
	}
}
