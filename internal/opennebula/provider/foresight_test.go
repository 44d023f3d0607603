package provider

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/plugin"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/plantest"
)

// asOrdinaryUser logs in as ada, who may use img0, img1, net0, net1 and tpl0.
func (c *cloud) asOrdinaryUser() {
	for pool, names := range map[string][]string{"image": {"img0", "img1"}, "vn": {"net0", "net1"}, "template": {"tpl0"}} {
		for _, name := range names {
			c.do(pool+".chmod", c.id(name), 1, 1, 0, 1, 0, 0, 1, 0, 0)
		}
	}
	c.logIn("{own}ada", "secret")
}

func TestAnApplyThatCannotSucceedIsForeseen(t *testing.T) {
	t.Parallel()
	emptyImage := func(datastore, size string) string {
		return "name = \"{own}empty\"\ntype = \"DATABLOCK\"\ndatastore_id = " + datastore + "\nsize = " + size
	}
	imageDisk := func(image, size string) string { return block("disk", "image_id = {"+image+"}; size = "+size) }
	diskQuota := func(c *cloud) {
		c.do("user.quota", c.id("ada"), "VM=[SYSTEM_DISK_SIZE=200]")
		c.asOrdinaryUser()
	}
	const bigger = "cpu = 0.1\nmemory = 256\n"
	for name, test := range map[string]struct {
		before                      func(*cloud)
		typeName, first, then, says string
	}{
		"image":       {then: small + block("disk", "image_id = 987654"), says: "There is no image 987654. The images are"},
		"network":     {first: small, then: bigger + block("nic", "network_id = 987654"), says: "There is no network 987654."},
		"address":     {then: small + block("nic", `network_id = {net0}; ip = "203.0.113.9"`), says: "has no address 203.0.113.9. It has 10.0.0.1 to"},
		"replacement": {first: "template_id = {tpl0}", then: "template_id = 987654", says: "There is no template 987654."},
		"persistent image": {
			before: func(c *cloud) { c.do("vm.allocate", "CPU=0.1\nMEMORY=64\nDISK=[IMAGE_ID={img2}]", true) },
			then:   small + block("disk", "image_id = {img2}"), says: "is persistent, and is already in use",
		},
		"inherited image": {
			before: func(c *cloud) { c.do("image.enable", c.id("img1"), false) },
			then:   "template_id = {tpl0}", says: "is disabled",
		},
		"leases": {
			before: func(c *cloud) { c.do("vn.rm_ar", c.id("net2"), 0); c.do("vn.rm_ar", c.id("net2"), 1) },
			first:  small, then: bigger + block("nic", "network_id = {net2}"), says: "has 0 free addresses, and this apply needs 1",
		},
		"taken address": {
			before: func(c *cloud) { c.do("vn.hold", c.id("net0"), "LEASES=[IP=10.0.0.9]") },
			then:   small + block("nic", `network_id = {net0}; ip = "10.0.0.9"`), says: "has given 10.0.0.9 to another",
		},
		"host": {first: small, then: "cpu = 0.1\nmemory = 400000000", says: "MiB of memory free"},
		"size": {then: small + block("disk", "image_id = {img0}; size = 1"), says: "cannot make a disk of 1."},
		"lock": {
			before: func(c *cloud) { c.do("image.lock", c.id("img0"), 1) },
			then:   small + block("disk", "image_id = {img0}"), says: "is locked at level USE",
		},
		"named image": {
			before: func(c *cloud) { c.do("template.update", c.id("tpl0"), "CPU=0.1\nMEMORY=64\nDISK=[IMAGE=absent]", 0) },
			then:   "template_id = {tpl0}", says: "names the image absent",
		},
		"datastore's type": {typeName: "image", then: emptyImage("{files}", "1"), says: "is no image datastore"},
		"datastore's room": {typeName: "image", then: emptyImage("{images}", "900000000"), says: "the image needs 900000000"},
		"right":            {before: (*cloud).asOrdinaryUser, then: small + block("disk", "image_id = {img2}"), says: "may not use image"},
		"restricted attribute": {
			before: (*cloud).asOrdinaryUser, then: small + block("raw", `type = "kvm"; data = "<devices/>"`), says: "RAW/DATA is a restricted attribute",
		},
		"group": {first: small, then: bigger + `group = "taem"`, says: "sees no group named taem. The groups are"},
		"a new disk's quota": {
			before: diskQuota, first: small + imageDisk("img0", "100"), then: small + imageDisk("img1", "500"), says: "allows 200 for SYSTEM_DISK_SIZE",
		},
		"a grown disk's quota": {
			before: diskQuota, first: small + imageDisk("img0", "100"), then: small + imageDisk("img0", "500"), says: "needs 400 more",
		},
		"an inherited disk's quota": {
			before: func(c *cloud) {
				c.do("template.update", c.id("tpl0"), "CPU=0.1\nMEMORY=64\nDISK=[IMAGE_ID={img0},SIZE=500]", 0)
				diskQuota(c)
			},
			then: "template_id = {tpl0}", says: "needs 500 more",
		},
		"quota": {
			before: func(c *cloud) { c.do("user.quota", c.id("ada"), "VM=[MEMORY=200]"); c.asOrdinaryUser() },
			first:  small, then: bigger, says: "allows 200 for MEMORY",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCloud(t)
			if test.before != nil {
				test.before(c)
			}
			vm := c.resource(cmp.Or(test.typeName, machine))
			if test.first != "" {
				vm.Apply(test.first)
			}
			c.ResetRequests()
			outcome := vm.TryApply(test.then, nil)
			if !outcome.Foreseen || !outcome.Diagnostics.Failed() || !outcome.Says(test.says) {
				t.Fatal(outcome)
			}
			for _, request := range c.Requests() {
				if !strings.Contains(request.Method, "info") && !strings.HasPrefix(request.Method, "one.system.") {
					t.Errorf("it called %s", request.Method)
				}
			}
			if unchecked := vm.In(c.Unchecked()).TryApply(test.then, nil); !unchecked.Diagnostics.Failed() {
				t.Errorf("the alarm was false: %s", unchecked)
			}
		})
	}
}

func TestASuccessorMayHaveWhatItsPredecessorHolds(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.do("image.chown", c.id("img2"), c.id("ada"), -1)
	c.do("user.quota", c.id("ada"), "VM=[VMS=1]")
	c.asOrdinaryUser()
	config := small + block("disk", "image_id = {img2}") + block("disk", "image_id = {img0}") + block("nic", `network_id = {net0}; ip = "10.0.0.9"`)
	vm, _ := c.applied(machine, config)
	vm.Replacing = true
	if outcome := vm.TryApply(config, nil); outcome.Action != plantest.Replace || outcome.Diagnostics != nil {
		t.Fatal(outcome)
	}
	outcome := vm.In(c.With(`forbid = ["data_loss"]`)).Expect(plantest.Refused, config)
	if !outcome.Says("the loss of disk 1 (") || outcome.Says("disk 0") {
		t.Error(outcome)
	}
}

// planCreations plans creations in one run, and returns what the last one says.
func (c *cloud) planCreations(typesAndBodies ...string) (last plantest.Outcome) {
	c.Configure(c.t)
	for pair := range slices.Chunk(typesAndBodies, 2) {
		resource := c.Provider.Resources["opennebula_"+pair[0]]
		config := plantest.Decode(c.t, resource.Schema(), c.local(pair[1]))
		_, last.Diagnostics = resource.Plan(c.t.Context(), plugin.State{Value: cty.NullVal(config.Type())}, config)
	}
	return last
}

func TestTheChecksDoNotGrowWithTheVMs(t *testing.T) {
	t.Parallel()
	var counts []int
	for _, size := range []int{10, 1000} {
		c := newSimulator(t, onesim.Options{})
		c.do("vn.add_ar", c.id("net0"), "AR=[TYPE=ETHER,SIZE=1000]")
		c.asOrdinaryUser()
		c.ResetRequests()
		all := slices.Repeat([]string{machine, "template_id = {tpl0}\n" + block("disk", "image_id = {img0}") + block("nic", "network_id = {net0}")}, size)
		if last := c.planCreations(all...); last.Diagnostics != nil {
			t.Fatal(last)
		}
		counts = append(counts, len(c.Requests()))
	}
	if counts[0] != counts[1] || counts[0] > 10 {
		t.Errorf("the plans of 10 and of 1,000 VMs took %v calls", counts)
	}
}

func TestATemplateThatNamesNothingCostsNoVM(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	body := func(image string) string { return small + block("disk", "image_id = "+image) }
	template, _ := c.applied("template", body("{img0}"))
	config := "template_id = " + template.Get("id")
	vm, _ := c.applied(machine, config)
	c.Configure(t)
	plan := func(typeName string, prior plugin.State, body string) diag.List {
		resource := c.Provider.Resources["opennebula_"+typeName]
		_, problems := resource.Plan(t.Context(), prior, plantest.Decode(t, resource.Schema(), c.local(body)))
		return problems
	}
	if problems := plan("template", template.State, body("987654")); problems != nil {
		t.Errorf("the server takes such a template: %v", problems)
	}
	secondHalf := plugin.State{Value: cty.NullVal(vm.Value.Type()), Private: vm.Private}
	if problems := plan(machine, secondHalf, config); !plantest.Says(problems.Errors(), "cannot be replaced", "There is no image 987654") {
		t.Error(problems)
	}
}

func TestAVMIsNotReplacedByOneThatCannotBePlanned(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	const recreate = "on_disk_change = \"recreate\"\n"
	vm, _ := c.applied(machine, small+recreate+block("disk", "image_id = {img0}"))
	outcome := vm.TryApply(c.local("memory = 64\n"+recreate+block("disk", "image_id = {img1}")), nil)
	if outcome.Action != plantest.Refused || !outcome.Says("cpu") {
		t.Error(outcome)
	}
}

func TestABootOrderThatNamesNothingIsForeseen(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	disk := block("disk", "image_id = {img0}")
	from := func(order string) string { return small + disk + block("os", `arch = "x86_64"; boot = "`+order+`"`) }
	vm := c.resource(machine)
	for _, existing := range []string{"", from("disk0")} {
		if existing != "" {
			vm.Apply(existing)
		}
		for _, order := range []string{"disk1", "disk0,nic0"} {
			if outcome := vm.TryApply(from(order), nil); !outcome.Foreseen || !outcome.Says("Its boot order names", "Nothing was changed") {
				t.Errorf("%s: %s", order, outcome)
			}
		}
	}
	vm.Apply(from("disk1") + block("disk", "image_id = {img1}"))
}

func TestANewVMCountsAgainstTheQuotaOfItsGroup(t *testing.T) {
	t.Parallel()
	c := newSimulator(t, onesim.Options{})
	c.do("group.quota", 1, "VM=[VMS=0]")
	if outcome := c.resource(machine).TryApply(small+`group = "users"`, nil); !outcome.Foreseen || !outcome.Says("quota of group users", "Nothing was changed") {
		t.Error(outcome)
	}
	if outcome := c.resource(machine).In(c.Unchecked()).TryApply(small+`group = "users"`, nil); !outcome.Diagnostics.Failed() {
		t.Errorf("the alarm was false: %s", outcome)
	}
	if last := c.planCreations("group", `name = "new"`, machine, small+`group = "new"`); last.Diagnostics != nil {
		t.Error(last)
	}
}

func TestNoVMIsRestartedWhileAnotherIsNotBack(t *testing.T) {
	t.Parallel()
	const bigger = "cpu = 0.1\nmemory = 256\n"
	c := newSimulator(t, onesim.Options{})
	first, _ := c.applied(machine, small)
	second, id := c.applied(machine, strings.Replace(small, "web", "db", 1))
	resource := c.Provider.Resources["opennebula_"+machine]
	apply := func(vms ...*plantest.Instance) (problems diag.List) {
		c.Configure(t)
		for _, vm := range vms {
			config := plantest.Decode(t, resource.Schema(), bigger)
			state, _ := resource.Read(t.Context(), vm.State)
			plan, warnings := resource.Plan(t.Context(), state, config)
			var report diag.List
			vm.State, report = resource.Apply(t.Context(), state.Value, plan.State, config)
			problems = slices.Concat(problems, warnings, report)
		}
		return problems
	}
	c.FailDriver(onesim.DriverDeploy, "out of order")
	apply(first, second)
	restore := c.FailDriver(onesim.DriverDeploy, "still out of order")
	if again := apply(first, second); !plantest.Says(again, "waits for VM 0") || !plantest.Says(again.Errors(), "left as it is", "restart of VM 0") {
		t.Error(again)
	}
	equal(t, "the other's state", c.info("vm", id).Get("STATE"), "3")
	restore()
	if problems := apply(first, second); problems.Failed() {
		t.Error(problems)
	}
}
