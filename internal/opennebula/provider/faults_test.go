package provider

import (
	"slices"
	"strings"
	"testing"
	"time"

	"fixpoint/internal/acceptance"
	"fixpoint/internal/fault"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/opennebula/sim"
	"fixpoint/internal/plantest"
)

// withPatience sets how long the provider looks for the effect of a call whose answer was lost.
func (c simulated) withPatience(patience time.Duration) simulated {
	object.CloudOf(c.Provider.Resources["opennebula_"+machine].(*lifecycle.Resource)).Patience = patience
	return c
}

// census describes every object by the names of its keys and by the values that a second good run would repeat.
func (c simulated) census() string {
	stable := strings.Fields(`NAME GID LOCKED OWNER_U GROUP_U STATE LCM_STATE CPU MEMORY IMAGE_ID NETWORK_ID SIZE MODEL SECURITY_GROUPS RANGE DESCRIPTION A B`)
	// A failed driver leaves its message, and a VM's past differs with the number of attempts.
	passing := strings.Fields("ERROR HISTORY_RECORDS")
	var describe func(*api.Node) string
	describe = func(node *api.Node) string {
		var parts []string
		for _, child := range node.Children {
			if !slices.Contains(passing, child.Name) {
				parts = append(parts, describe(child))
			}
		}
		if slices.Sort(parts); slices.Contains(stable, node.Name) && !strings.HasPrefix(node.Text, "NIC") {
			parts = append(parts, node.Text)
		}
		return node.Name + "(" + strings.Join(parts, " ") + ")"
	}
	var all []string
	for _, pool := range []string{"vm", "template", "image", "vn", "secgroup", "vmgroup", "vrouter"} {
		method, args := pool+"pool.info", []any{-2, -1, -1}
		if pool == "vm" {
			method, args = "vmpool.infoextended", append(args, -1)
		}
		listing, err := api.Parse(c.do(method, args...).Body)
		if err != nil {
			c.t.Fatal(err)
		}
		for _, body := range listing.Children {
			all = append(all, describe(body))
		}
	}
	return strings.Join(all, "\n")
}

var routerNIC = lines("virtual_router_id = 0; network_id = 0")

func TestEveryFaultAtEveryRequest(t *testing.T) {
	acceptance.SimulatorOnly(t)
	vm := small + `context = { A = "$NAME", B = "1" }` + block("disk", "image_id = 0") + block("nic", "network_id = 0")
	edited := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(vm) }
	rules := `name = "web"` + block("rule", `protocol = "TCP"; rule_type = "INBOUND"; range = "22"`)
	network := lines(`name = "web"; hold_ips = ["10.9.0.2"]`) + block("ar", `size = 16; ip4 = "10.9.0.1"`)
	image := lines(`name = "web"; datastore_id = 1; type = "DATABLOCK"; size = 64`)
	addressRange := lines(`virtual_network_id = 0; ip4 = "10.9.0.1"; size = 16`)
	for name, sweep := range map[string]plantest.Sweep{
		"create VM":           {Type: machine, To: vm + `permissions = "640"`},
		"create VM with UUID": {Type: machine, To: small + block("os", `arch = "x86_64"; boot = ""; uuid = "5b1d1f0e-7d1a-4c0b-8f6e-000000000001"`)},
		"instantiate VM":      {Type: machine, To: lines(`template_id = 0; name = "web"; power_state = "poweroff"`)},
		"update VM":           {Type: machine, From: vm + `tags = { b = "1" }`, To: edited("web", "new", `, B = "1"`, "") + lines(`tags = { a = "1" }; group = "team"; lock = "ADMIN"`)},
		"resize VM":           {Type: machine, From: vm, To: edited("128", "256")},
		"change disks":        {Type: machine, From: vm + block("disk", "image_id = 2"), To: edited("image_id = 0", "image_id = 0\nsize = 128") + block("disk", "image_id = 1")},
		"change NICs":         {Type: machine, From: vm, To: edited("network_id = 0", "network_id = 0\nmodel = \"e1000\"") + block("nic", "network_id = 1")},
		"destroy VM":          {Type: machine, From: vm},
		"create router VM":    {Type: "virtual_router_instance", To: lines(`name = "web"; virtual_router_id = 0`)},
		"create router NIC":   {Type: "virtual_router_nic", To: routerNIC},
		"create template":     {Type: "template", To: vm},
		"update template":     {Type: "template", From: vm, To: edited("web", "new", "image_id = 0", "image_id = 1", `, B = "1"`, "")},
		"destroy template":    {Type: "template", From: vm},
		"create rules":        {Type: "security_group", To: rules},
		"update rules":        {Type: "security_group", From: rules, To: rules + block("rule", `protocol = "ALL"; rule_type = "OUTBOUND"`)},
		"create network":      {Type: "virtual_network", To: network},
		"update network":      {Type: "virtual_network", From: `name = "web"`, To: network + `description = "d"`},
		"destroy network":     {Type: "virtual_network", From: network},
		"create range":        {Type: "virtual_network_address_range", To: addressRange},
		"destroy range":       {Type: "virtual_network_address_range", From: addressRange},
		"create image":        {Type: "image", To: image},
		"destroy image":       {Type: "image", From: image},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withRouter := strings.Contains(sweep.Type, "router")
			every, writes := []string{""}, []string{"write"}
			sweep.Type, sweep.Calls = "opennebula_"+sweep.Type, map[fault.Kind][]string{
				fault.LostReply: every, fault.ExpiredTicket: every, plantest.Interrupt: every,
				fault.Reset: writes, fault.ServerError: writes, fault.LostQuorum: writes, fault.FailedTask: writes,
			}
			if withRouter {
				sweep.Calls[fault.HalfWrite] = writes
			}
			sweep.Stage = func(t *testing.T) plantest.Stage {
				c := newSimulator(t, sim.Options{}).withPatience(0)
				if withRouter {
					c.do("vrouter.instantiate", 0, 1, 2, "first", false, "")
				}
				return plantest.Stage{Workspace: c.Workspace, Faults: &c.Faults, Settle: c.Settle, Census: c.census}
			}
			sweep.Run(t)
		})
	}
}

func TestRouterNICThatStaysOnAVMIsReported(t *testing.T) {
	for _, kind := range []fault.Kind{fault.FailedTask, fault.HalfWrite} {
		c := newSimulator(t, sim.Options{})
		c.do("vrouter.instantiate", 0, 1, 2, "first", false, "")
		nic, _ := c.applied("virtual_router_nic", routerNIC)
		c.Faults.Inject(fault.Fault{Kind: kind, Call: "detachnic"})
		if problems := nic.TryDestroy(); problems.Failed() || !plantest.Says(problems, "not all of its VMs", "not detached from VM 0") {
			t.Errorf("with %s destroy says %v", kind, problems)
		}
	}
}
