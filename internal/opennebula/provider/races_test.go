package provider

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/clitest"
	"fixpoint/internal/testkit/plantest"
)

const requirements = "terraform {\nrequired_providers {\nopennebula = { source = \"" + Address + "\" }\n}\n}\n"

// meanwhile makes a call of somebody else's just ahead of the nth request that contains call.
func (c simulated) meanwhile(nth int, call, method string, args ...any) {
	c.Faults.Inject(fault.Fault{Call: call, Nth: nth, Before: func() { c.do(method, args...) }})
}

func (c simulated) count(method string) int {
	return strings.Count(strings.Join(c.writes(), " ")+" ", "one."+method+" ")
}

func TestLostReplyNeverAdoptsAnothersObject(t *testing.T) {
	const uuid = "5b1d1f0e-7d1a-4c0b-8f6e-000000000001"
	twinVM := "NAME=web\nCPU=0.1\nMEMORY=128\nOS=[UUID=\"" + uuid + "\"]"
	for _, test := range []struct {
		name, body, method string
		twin               []any
		// second is the id that ours gets after the twin, where names need not differ.
		second int
	}{
		{machine, small, "vm.allocate", []any{twinVM}, 1},
		{machine, small + block("os", `arch = "x86_64"; boot = ""; uuid = "`+uuid+`"`), "vm.allocate", []any{twinVM}, 1},
		{machine, lines(`name = "web"; template_id = 0`), "template.instantiate", []any{0, "web"}, 1},
		{"virtual_router_instance", lines(`name = "web"; virtual_router_id = 0`), "vrouter.instantiate", []any{0, 1, 2, "web", false, ""}, 1},
		{"virtual_router", lines(`name = "web"; instance_template_id = 2`), "vrouter.allocate", []any{"NAME=web"}, 2},
		{"template", `name = "web"`, "template.allocate", []any{"NAME=web"}, -1},
	} {
		for _, kind := range []fault.Kind{fault.LostReply, fault.Reset} {
			c := newSimulator(t, onesim.Options{}).withPatience(0)
			c.Faults.Inject(fault.Fault{Kind: kind, Call: test.method, Before: func() { c.do(test.method, test.twin...) }})
			ours := c.resource(test.name)
			outcome := ours.TryApply(test.body, nil)
			if kind == fault.LostReply && test.second >= 0 {
				equal(t, "the error", outcome.Diagnostics.Err(), nil)
				equal(t, "the id of the "+test.name, idOf(ours), test.second)
				equal(t, "the calls that make it", c.count(test.method), 1)
				continue
			}
			says(t, outcome, "Cannot create", "import")
			equal(t, "whether state is without a "+test.name, ours.Value.IsNull(), true)
		}
	}
}

func TestImageWaitsForANewDatastore(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{"empty": "size = 8", "fetched": `path = "/var/tmp/disk"`, "cloned": `clone_from_image = "{img0}"`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newSimulator(t, onesim.Options{StepTime: time.Hour})
			_, datastore := c.applied("datastore", walks()["datastore"].Base)
			body := lines(fmt.Sprintf(`name = "first"; datastore_id = %d; %s`, datastore, source))

			impatient := c.resource("image").TryApply(body+block("timeouts", `create = "2s"`), nil)
			says(t, impatient, "Not enough space", "the datastore to report its capacity")

			c.Faults.Inject(fault.Fault{Call: "one.datastore.info", Nth: 2, Before: c.Settle})
			c.Faults.Inject(fault.Fault{Call: "one.image.info", Before: c.Settle})
			_, id := c.applied("image", body)
			equal(t, "the datastore", c.info("image", id).Int("DATASTORE_ID"), datastore)
		})
	}
}

func TestFullDatastoreIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	c := emptySimulator(t, onesim.Options{})
	c.FailMethod("one.image.allocate", onesim.CodeAction, "Not enough space in datastore")
	says(t, c.resource("image").TryApply(lines(`name = "first"; datastore_id = 1; size = 8`), nil), "Not enough space")
	equal(t, "the writes", strings.Join(c.writes(), " "), "one.image.allocate one.image.allocate")
}

func TestClaimLeavesNothingBehind(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	c.applied(machine, "template_id = 0")
	equal(t, "the writes for a VM", strings.Join(c.writes(), " "), "one.template.instantiate one.vm.update")
	for _, name := range []string{"template", "image", "virtual_network", "security_group", "virtual_machine_group", "virtual_router"} {
		c.applied(name, walks()[name].Base)
	}
	equal(t, "whether anything has a claim", strings.Contains(c.census(), "FIXPOINT"), false)
}

func TestCallThatArrivesAfterAProxyGaveUpIsFound(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	forward := func(body []byte) []byte {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, c.Login().Endpoint, bytes.NewReader(body))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Error(err)
			return nil
		}
		defer response.Body.Close()
		reply, _ := io.ReadAll(response.Body)
		return reply
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("one.vm.allocate")) {
			c.Faults.Inject(fault.Fault{Call: "vmpool", Nth: 3, Before: func() { forward(body) }})
			w.WriteHeader(http.StatusGatewayTimeout)
		} else {
			_, _ = w.Write(forward(body))
		}
	}))
	defer proxy.Close()
	c.Block = strings.Replace(c.Block, c.Login().Endpoint, proxy.URL, 1)
	c.applied(machine, small)
	equal(t, "the calls that make it", c.count("vm.allocate"), 1)
}

func TestInterruptedResizeStartsTheVMNextTime(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	vm, id := c.applied(machine, small)
	larger := strings.Replace(small, "128", "256", 1)
	c.Faults.Inject(fault.Fault{Call: "vm.resize", Before: vm.Interruptible()})
	says(t, vm.TryApply(larger, nil), "Cannot update")
	vm.Interruptible()
	says(t, vm.Apply(larger), "will be started", "did not finish")
	c.do("vm.action", "poweroff", id)
	vm.Expect(plantest.Nothing, larger)
}

func TestNICThatCannotChangeKeepsItsAddress(t *testing.T) {
	c := newSimulator(t, onesim.Options{}).withPatience(0)
	with := func(option string) string {
		return small + block("nic", `network_id = 0; name = "a"; `+option) + block("nic_alias", `network_id = 0; parent = "a"`)
	}
	vm, id := c.applied(machine, with(""))
	addresses := func() string { return column(c.conf(id), "NIC", "IP") + " " + column(c.conf(id), "NIC_ALIAS", "IP") }
	before := addresses()
	says(t, vm.In(c.Unchecked()).TryApply(with(`ip = "192.168.0.1"`), nil), "Cannot get IP/MAC lease", "attached again as it was")
	equal(t, "the addresses after a refusal", addresses(), before)
	for _, kind := range []fault.Kind{fault.Reset, fault.FailedTask} {
		c.Faults.Inject(fault.Fault{Kind: kind, Call: "attachnic"})
		says(t, vm.TryApply(with(`model = "e1000"`), nil), "attached again as it was")
		equal(t, "the addresses after "+string(kind), addresses(), before)
	}
	c.Faults.Inject(fault.Fault{Call: "detachnic", Nth: 2, Before: vm.Interruptible()})
	vm.TryApply(with(`model = "e1000"`), nil)
	equal(t, "the addresses after Ctrl-C", addresses(), before)
}

func TestEditBetweenOurReadAndOurWriteSurvives(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	with := func(tags, context string) string { return small + "tags = {" + tags + "}\ncontext = {" + context + "}" }
	vm, id := c.applied(machine, with(`a = "1", b = "1"`, `A = "1", B = "1"`))

	// A merge has no window at all.
	c.meanwhile(1, "vm.update", "vm.update", id, "FIRST=1", 1)
	c.meanwhile(1, "vm.updateconf", "vm.updateconf", id, "VIDEO=[TYPE=vga]", 1)
	vm.Apply(with(`a = "2", b = "1"`, `A = "2", B = "1"`))
	equal(t, "their edits", c.info("vm", id).Get("USER_TEMPLATE", "FIRST")+c.conf(id).Get("VIDEO", "TYPE"), "1vga")

	// Removing a key takes a replace, which is built from the very last read.
	c.meanwhile(2, "vm.info", "vm.update", id, "SECOND=2", 1)
	c.meanwhile(3, "vm.info", "vm.updateconf", id, "INPUT=[TYPE=tablet]", 1)
	c.ResetRequests()
	vm.Apply(with(`a = "2"`, `A = "2"`))
	equal(t, "their edits", c.info("vm", id).Get("USER_TEMPLATE", "SECOND")+c.conf(id).Get("INPUT", "TYPE"), "2tablet")
	var calls []string
	for _, request := range c.Requests()[1:6] {
		calls = append(calls, strings.TrimPrefix(request.Method, "one.vm."))
	}
	equal(t, "the calls", strings.Join(calls, " "), "info info update info updateconf")
}

func TestRuleAddedMeanwhileIsNeitherLostNorMistakenForOurs(t *testing.T) {
	rule := func(port int) string {
		return block("rule", fmt.Sprintf(`protocol = "TCP"; rule_type = "INBOUND"; range = "%d"`, port))
	}
	const theirs = "RULE=[PROTOCOL=TCP,RULE_TYPE=INBOUND,RANGE=1]\nRULE=[PROTOCOL=TCP,RULE_TYPE=INBOUND,RANGE=22]\nRULE=[PROTOCOL=TCP,RULE_TYPE=INBOUND,RANGE=80]"
	// The first read is the plan's, and the third is the last before the write.
	for _, read := range []int{2, 3} {
		for body, isStale := range map[string]bool{rule(22): true, rule(22) + rule(80) + `description = "d"`: false} {
			c := newSimulator(t, onesim.Options{})
			group, id := c.applied("security_group", `name = "web"`+rule(22)+rule(80))
			c.meanwhile(read, "secgroup.info", "secgroup.update", id, theirs, 1)
			equal(t, "whether the plan is stale", group.TryApply(`name = "web"`+body, nil).Says("changed since the plan"), isStale)
			equal(t, "the ports", column(c.info("secgroup", id).Child("TEMPLATE"), "RULE", "RANGE"), "1 22 80")
		}
	}
}

func TestDiskOfSomebodyElseIsNeverTakenForOurs(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	vm, id := c.applied(machine, small)
	c.meanwhile(1, "vm.attach", "vm.attach", id, "DISK=[IMAGE_ID=1]")
	vm.Apply(small + block("disk", "image_id = 0"))
	equal(t, "the disks", column(c.conf(id), "DISK", "IMAGE_ID"), "1 0")

	// Theirs gets the id of ours just before we detach that.
	c.Faults.Inject(fault.Fault{Call: "vm.info", Nth: 2, Before: func() {
		c.do("vm.detach", id, 1)
		c.do("vm.attach", id, "DISK=[IMAGE_ID=2]")
	}})
	says(t, vm.TryApply(small, nil), "has changed since the plan")
	equal(t, "the disks", column(c.conf(id), "DISK", "IMAGE_ID"), "1 2")
}

func TestRangeOfSomebodyElseIsNeverTakenForOurs(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	c.meanwhile(1, "add_ar", "vn.add_ar", 0, "AR=[TYPE=ETHER,SIZE=4]")
	c.meanwhile(3, "vn.info", "vn.add_ar", 0, "AR=[TYPE=ETHER,SIZE=5]")
	_, id := c.applied("virtual_network_address_range", lines(`virtual_network_id = 0; ar_type = "ETHER"; size = 16`))
	equal(t, "the id", id, 3)
}

func TestLostRightsDropNothingFromState(t *testing.T) {
	c := newSimulator(t, onesim.Options{})
	c.logIn("ada", "secret")
	for name, pool := range map[string]string{machine: "vm", "template": "template"} {
		instance, id := c.applied(name, small)
		c.do(pool+".chown", id, 0, 0)
		says(t, instance.Expect(plantest.Refused, small), "Cannot read", "Not authorized")
		if problems := instance.TryDestroy(); !problems.Failed() || instance.Value.IsNull() {
			t.Errorf("destroying a %s that is out of sight gave %v", name, problems)
		}
		c.do(pool+".chown", id, 2, 1)
		instance.Expect(plantest.Nothing, small)
	}
}

func TestTwoProcessesNeverShareAVM(t *testing.T) {
	t.Parallel()
	clitest.Each(t, "opennebula", func(t *testing.T, cli clitest.CLI) {
		c := newSimulator(t, onesim.Options{StepTime: 5 * time.Millisecond})
		for nth := 2; nth < 24; nth += 3 {
			c.Faults.Inject(fault.Fault{Kind: fault.LostReply, Call: "vm.allocate", Nth: nth})
			c.Faults.Inject(fault.Fault{Kind: fault.LostReply, Call: "instantiate", Nth: nth})
		}
		projects := map[string]clitest.Project{"one": cli.New(t, c.variables()...), "two": cli.New(t, c.variables()...)}
		var applies sync.WaitGroup
		for name, project := range projects {
			project.Write("main.tf", requirements+block(`resource "opennebula_virtual_machine" "vm"`,
				small+`count = 25; template_id = count.index < 12 ? 0 : null; description = "`+name+`"`))
			applies.Go(func() {
				if result, err := project.Run(t.Context(), "apply", "-auto-approve", "-no-color"); err != nil || result.Code != 0 {
					t.Errorf("%v\n%s", err, result.Output)
				}
			})
		}
		applies.Wait()
		equal(t, "whether all faults struck", c.Faults.Clear(), true)
		owners := func() string {
			listing, _ := api.Parse(c.do("vmpool.infoextended", -2, -1, -1, -1).Body)
			counts := map[string]int{}
			for _, vm := range listing.Elements() {
				counts[vm.Get("USER_TEMPLATE", "DESCRIPTION")]++
			}
			return fmt.Sprint(counts)
		}
		equal(t, "the VMs", owners(), "map[one:25 two:25]")
		projects["one"].Quiet()
		projects["one"].Destroy()
		equal(t, "the VMs", owners(), "map[two:25]")
		projects["two"].Destroy()
		equal(t, "the VMs", owners(), "map[]")
	})
}

func TestTraceLogHoldsNoSecret(t *testing.T) {
	t.Parallel()
	clitest.Each(t, "opennebula", func(t *testing.T, cli clitest.CLI) {
		c := newSimulator(t, onesim.Options{})
		log := t.TempDir() + "/log"
		project := cli.New(t, append(c.variables(), "TF_LOG=trace", "TF_LOG_PATH="+log)...)
		project.Write("main.tf", requirements+
			block(`resource "opennebula_user" "u"`, `name = "eve"; primary_group = 1; password = sensitive("user-password")`)+
			block(`resource "opennebula_virtual_machine" "vm"`, small+`context = { PASSWORD = sensitive("guest-password") }`+
				block("graphics", `type = "SPICE"; listen = "0.0.0.0"; passwd = sensitive("console-password")`)))
		c.Faults.Inject(fault.Fault{Kind: fault.LostReply, Call: "vm.allocate"})
		output := project.Apply()
		project.Destroy()
		text := read(t, log)
		equal(t, "whether calls are logged", strings.Contains(text, "one.user.allocate"), true)
		for _, secret := range []string{c.Login().Password, "user-password", "guest-password", "console-password"} {
			equal(t, "whether "+strconv.Quote(secret)+" is logged", strings.Contains(text+output, secret), false)
		}
	})
}
