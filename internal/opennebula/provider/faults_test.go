package provider

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/plantest"
)

// withPatience sets how long the provider looks for the effect of a call whose answer was lost.
func (c simulated) withPatience(patience time.Duration) simulated {
	object.CloudOf(c.Provider.Resources["opennebula_"+machine].(*lifecycle.Resource)).Patience = patience
	return c
}

// guestInterface has a number that depends on the NICs that were there before.
var guestInterface = regexp.MustCompile(`^ETH\d+`)

// stableInBody has the parts of a OneFlow document that a second good run would repeat, and a claim that is left.
var stableInBody = regexp.MustCompile(`"(state|cardinality|description)":[^,}]*|"FIXPOINT_CLAIM":"`)

// census describes every object by the names of its keys and by the values that a second good run would repeat.
func (c simulated) census(more ...string) string {
	stable := append(more, strings.Fields(`NAME UID GID LOCKED OWNER_U GROUP_U STATE LCM_STATE CPU MEMORY IMAGE_ID NETWORK_ID SIZE MODEL
		SECURITY_GROUPS RANGE DESCRIPTION A B CACHE FILTER READONLY VLAN_ID AUTH_DRIVER PASSWORD CLUSTER_ID LEASES USED_LEASES VMS POLICY RIGHTS PERSISTENT`)...)
	// A failed driver leaves its message, and a VM's past differs with the number of attempts. A network forgets a
	// router when the first of two NICs on it goes. A range that has had a lease keeps an empty list of them.
	passing := strings.Fields("ERROR HISTORY_RECORDS HOST_SHARE MONITORING UPDATED_VMS VROUTERS ALLOCATED")
	var describe func(*api.Node) string
	describe = func(node *api.Node) string {
		var parts []string
		for _, child := range node.Children {
			// The scheduler picks the host.
			if !slices.Contains(passing, child.Name) && node.Name+"/"+child.Name != "HOST/VMS" {
				parts = append(parts, describe(child))
			}
		}
		if slices.Sort(parts); slices.Contains(stable, node.Name) && !strings.HasPrefix(node.Text, "NIC") {
			parts = append(parts, node.Text)
		}
		if node.Name == "BODY" {
			parts = stableInBody.FindAllString(node.Text, -1)
		}
		return guestInterface.ReplaceAllString(node.Name, "ETH") + "(" + strings.Join(parts, " ") + ")"
	}
	var all []string
	for _, pool := range []string{"vm", "template", "image", "vn", "secgroup", "vmgroup", "vrouter", "user", "group", "cluster", "host", "datastore", "vdc", "acl", "market", "marketapp", "service", "service template"} {
		method, args := pool+"pool.info", []any{-2, -1, -1}
		switch pool {
		case "vm":
			method, args = "vmpool.infoextended", append(args, -1)
		case "acl":
			method, args = "acl.info", nil
		case "service":
			method, args = "documentpool.info", append(args, object.Services.DocumentType())
		case "service template":
			method, args = "documentpool.info", append(args, object.ServiceTemplates.DocumentType())
		case "user", "group", "cluster", "host", "datastore", "vdc", "market":
			args = nil
		}
		listing, err := api.Parse(c.do(method, args...).Body)
		if err != nil {
			c.t.Fatal(err)
		}
		for _, body := range listing.Children {
			// The names of a service's VMs have its id.
			if body.Get("USER_TEMPLATE", "SERVICE_ID") != "" {
				body.Set("NAME", body.Get("USER_TEMPLATE", "ROLE_NAME"))
			}
			// The built-in users have random passwords.
			if pool != "user" || body.Int("ID") > 1 {
				all = append(all, describe(body))
			}
		}
	}
	return strings.Join(all, "\n")
}

var routerNIC = lines("virtual_router_id = 0; network_id = 0")

// life is a type's creation, update and destroy. A type that has no update is replaced.
type life struct {
	first, second string
	// more has further applies, by name.
	more map[string]plantest.Sweep
}

func lives() map[string]life {
	vm := small + `context = { A = "$NAME", B = "1" }` + block("disk", "image_id = 0") + block("nic", "network_id = 0")
	edited := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(vm) }
	named := `name = "web"` + "\n"
	tagged := func(body string) life {
		return life{first: named + body + `tags = { b = "1" }`, second: named + body + `tags = { a = "1" }`}
	}
	quotas := func(owner string) life {
		return life{first: owner + block("vm", "vms = 7"), second: owner + block("vm", "vms = 8") + block("network", "id = 0; leases = 7")}
	}
	rules := named + block("rule", `protocol = "TCP"; rule_type = "INBOUND"; range = "22"`)
	network := func(kind string) string {
		return named + `hold_ips = ["10.9.0.2"]` + block("ar", `size = 16; ip4 = "10.9.0.1"; ar_type = "`+kind+`"`)
	}
	image := named + lines(`datastore_id = 1; type = "DATABLOCK"; size = 64`)
	addressRange := lines(`virtual_network_id = 0; ip4 = "10.9.0.1"`)
	host := named + lines(`type = "kvm"`)
	user, vdc := named+lines(`password = "secret"`), named+"group_ids = [{team}]"
	rule := lines(`user = "#{ada}"; resource = "IMAGE/*"`)
	router, instance := named+lines("instance_template_id = {vr}"), named+lines("virtual_router_id = 0")
	alias := small + block("nic", `network_id = 0; name = "a"; model = "virtio"`) + block("nic_alias", `network_id = 1; parent = "a"`)
	return map[string]life{
		machine: {vm + lines(`permissions = "640"; tags = { b = "1" }`), edited("web", "new", `, B = "1"`, "") + lines(`tags = { a = "1" }; group = "team"; lock = "ADMIN"`),
			map[string]plantest.Sweep{
				"instantiate":  {To: lines(`template_id = 0; name = "web"; power_state = "poweroff"`)},
				"resize":       {From: vm + `lock = "USE"`, To: edited("128", "256") + `lock = "USE"`},
				"change disks": {From: vm + block("disk", "image_id = 2"), To: edited("image_id = 0", "image_id = 0\nsize = 128") + block("disk", "image_id = 1")},
				"replug disk":  {From: small + block("disk", `image_id = 2; target = "vdx"`), To: small + block("disk", `image_id = 2; cache = "none"`)},
				"change NICs":  {From: vm, To: edited("network_id = 0", "network_id = 0\nmodel = \"e1000\"") + block("nic", `network_id = 1; ip = "10.1.0.9"`)},
				"replug alias": {From: alias, To: strings.Replace(alias, `model = "virtio"`, "", 1)},
				"change group": {From: small + block("vmgroup", `vmgroup_id = 0; role = "one"`), To: small + block("vmgroup", `vmgroup_id = 1; role = "two"`)},
			}},
		"virtual_router_instance":          {first: instance, second: instance + "memory = 256"},
		"virtual_router":                   {first: router, second: router + `description = "d"`},
		"virtual_router_nic":               {first: routerNIC, second: routerNIC + `model = "e1000"`},
		"template":                         {first: vm, second: edited("web", "new", "image_id = 0", "image_id = 1", `, B = "1"`, "")},
		"virtual_router_instance_template": tagged(""),
		"virtual_machine_group":            {first: named + block("role", `name = "a"`), second: named + block("role", `name = "b"; policy = "AFFINED"`)},
		"security_group":                   {first: rules, second: rules + block("rule", `protocol = "ALL"; rule_type = "OUTBOUND"`)},
		"virtual_network": {network("IP4"), network("IP4_6") + `description = "d"`, map[string]plantest.Sweep{
			"reserve": {To: named + lines("reservation_vnet = 0; reservation_size = 4")}, "give away": {To: named + `user = "ada"`},
		}},
		"virtual_network_address_range": {addressRange + lines(`size = 16; hold_ips = ["10.9.0.2"]`), addressRange + lines(`size = 32; hold_ips = ["10.9.0.3"]`),
			map[string]plantest.Sweep{"without an address": {To: lines(`virtual_network_id = 0; ar_type = "ETHER"; size = 16`)}}},
		"image": {image, image + lines(`persistent = true; description = "d"`), map[string]plantest.Sweep{
			"clone": {To: named + lines(`datastore_id = 1; clone_from_image = "img0"`)},
		}},
		"datastore":             tagged(`type = "image"` + block("custom", `datastore = "dummy"; transfer = "dummy"`)),
		"marketplace":           {first: named + httpBackend, second: named + s3Backend + lines(`disabled = true; permissions = "640"`)},
		"marketplace_appliance": {first: appliance, second: appliance + lines(`disabled = true; version = "2"; lock = "ADMIN"`)},
		"service_template":      {first: oneRole + named, second: twoRoles + lines(`name = "new"; gid = {team}`)},
		"service":               {first: named + "template_id = {flow0}", second: lines(`template_id = {flow0}; name = "new"; uname = "ada"; permissions = "640"`)},
		"cluster":               tagged(""),
		"host":                  {first: host, second: host + lines(`cluster_id = {second}; tags = { a = "1" }`)},
		"virtual_data_center": {vdc + block("zones", "host_ids = [0]"), vdc + block("zones", "host_ids = [1]"), map[string]plantest.Sweep{
			"withdraw": {From: vdc + block("zones", "host_ids = [0, 1]"), To: vdc + block("zones", "host_ids = [1]")},
		}},
		"user": {user + "groups = [{team}]", named + lines(`password = "other"; primary_group = {team}; groups = [0]`), map[string]plantest.Sweep{
			"leave oneadmin": {From: user + lines("primary_group = 0; groups = [{team}]"), To: user + "primary_group = {team}"},
		}},
		"group":        {first: named + lines("users = [{ada}]; admins = [{ada}]"), second: named + lines("users = [{bob}]; admins = [{bob}]")},
		"group_admins": {first: lines("group_id = {team}; users_ids = [{ada}]"), second: lines("group_id = {team}; users_ids = [{bob}]")},
		"user_quotas":  quotas("user_id = {ada}"),
		"group_quotas": quotas("group_id = {team}"),
		"acl":          {first: rule + `rights = "USE"`, second: rule + `rights = "MANAGE"`},
	}
}

var twinWarning = regexp.MustCompile(`(?:(\d+) of )?(VM|router|network|service|service template) (\d+) is like this one`)

// deleteTwin does what the warning asks for whose object was complete when its state was lost.
func (c simulated) deleteTwin(outcome plantest.Outcome) {
	for _, warning := range outcome.Diagnostics {
		found := twinWarning.FindStringSubmatch(warning.Detail)
		if found == nil {
			continue
		}
		switch part, id := api.Number(found[1]), api.Number(found[3]); {
		case found[2] == "VM":
			c.do("vm.action", "terminate-hard", id)
		case found[2] == "network":
			c.do("vn.rm_ar", id, part)
		case strings.HasPrefix(found[2], "service"):
			for _, vm := range c.read("vmpool.infoextended", -2, -1, -1, -1).Elements() {
				if vm.Int("USER_TEMPLATE", "SERVICE_ID") == id {
					c.do("vm.action", "terminate-hard", vm.Int("ID"))
				}
			}
			c.do("document.delete", id)
		case part >= 0:
			c.do("vrouter.detachnic", id, part)
		default:
			c.do("vrouter.delete", id)
		}
	}
}

func TestEveryFaultAtEveryRequest(t *testing.T) {
	acceptance.SimulatorOnly(t)
	for name := range types {
		l, ok := lives()[name]
		if !ok {
			t.Errorf("%s has no life to sweep", name)
			continue
		}
		for verb, sweep := range joined(l.more, map[string]plantest.Sweep{"create": {To: l.first}, "update": {From: l.first, To: l.second}, "destroy": {From: l.first}}) {
			t.Run(verb+" "+name, func(t *testing.T) {
				t.Parallel()
				sweepOf(name, sweep).Run(t)
			})
		}
	}
}

func sweepOf(name string, sweep plantest.Sweep) plantest.Sweep {
	withRouter := name == "virtual_router_instance" || name == "virtual_router_nic"
	every, writes := []string{""}, []string{"write"}
	sweep.Type, sweep.Calls = "opennebula_"+name, map[fault.Kind][]string{
		// A kill at a read leaves what one at the write before it does.
		plantest.Interrupt: every, plantest.Kill: writes, fault.LostReply: writes, fault.Reset: writes,
	}
	if name == machine || withRouter || slices.Contains([]string{"image", "virtual_network", "host", "marketplace_appliance"}, name) || name == "service" && sweep.From == "" {
		sweep.Calls[fault.FailedTask] = writes
	}
	// The client handles these in the same way for every type.
	if name == machine && sweep.From == "" {
		sweep.Calls[fault.ExpiredTicket] = every
		sweep.Calls[fault.LostReply], sweep.Calls[fault.ServerError], sweep.Calls[fault.LostQuorum] = every, writes, writes
	}
	if name == "virtual_router_nic" && sweep.From != "" {
		// The server offers no second try: see TestRouterNICThatStaysOnAVMIsReported.
		delete(sweep.Calls, fault.FailedTask)
	} else if withRouter {
		sweep.Calls[fault.HalfWrite] = writes
	}
	var kept []string
	if name == machine && sweep.From != "" {
		kept = []string{"IP"}
	}
	var c simulated
	sweep.Stage = func(t *testing.T) plantest.Stage {
		c = newSimulator(t, onesim.Options{}).withPatience(0)
		if c.furnishFor(name); withRouter {
			c.do("vrouter.instantiate", 0, 1, 2, "first", false, "")
		}
		if name == "virtual_data_center" {
			// It shares the grant of host 0, and so that grant's ACL rule.
			other := c.do("vdc.allocate", `NAME = "other"`, -1).ID
			c.do("vdc.addgroup", other, api.Number(c.local("{team}")))
			c.do("vdc.addhost", other, 0, 0)
		}
		return plantest.Stage{Workspace: c.Workspace, Faults: &c.Faults, Settle: c.Settle, Census: func() string { return c.census(kept...) }}
	}
	sweep.Heed = func(_ *testing.T, _ plantest.Stage, outcome plantest.Outcome) { c.deleteTwin(outcome) }
	return sweep
}

func TestRouterNICThatStaysOnAVMIsReported(t *testing.T) {
	for _, kind := range []fault.Kind{fault.FailedTask, fault.HalfWrite} {
		c := newSimulator(t, onesim.Options{})
		c.do("vrouter.instantiate", 0, 1, 2, "first", false, "")
		nic, _ := c.applied("virtual_router_nic", routerNIC)
		c.Faults.Inject(fault.Fault{Kind: kind, Call: "detachnic"})
		if problems := nic.TryDestroy(); problems.Failed() || !plantest.Says(problems, "not all of its VMs", "not detached from VM 0") {
			t.Errorf("with %s destroy says %v", kind, problems)
		}
	}
}
