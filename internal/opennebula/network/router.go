package network

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/opennebula/vm"
)

// Router is opennebula_virtual_router.
func Router() object.Type {
	f := object.NewFields()
	return object.Type{
		Pool: object.Routers, Doc: "A virtual router. Its VMs and NICs are resources of their own.", Fields: f, Chmod: chmodRouter, Delete: deleteRouter,
		Twins: &object.Twins{Alike: func(j *object.Job, router *api.Node) bool { return router.Get("NAME") == j.Intent["name"] }},
		Body: converge.Members{
			f.Identity(), f.Ownership(), f.Lock(), f.Description(), f.Tags(), f.Sections("NIC"),
			f.Number("instance_template_id", "tags.template_id", object.ID, "The template for its next VMs.").Required(),
		},
	}
}

// chmodRouter works around a fault of the server, which looks up the ids of a router's VMs among the routers.
func chmodRouter(j *object.Job, chmod func() error) error {
	body, err := j.Fresh()
	if err != nil {
		return err
	}
	err = object.EachID(body.IDs("VMS"), func(id int) error {
		if _, err := j.Info(j.Context, object.Routers, id); id == j.ID || api.IsMissing(err) {
			return nil
		}
		return fmt.Errorf("OpenNebula would also change the permissions of router %d, because this router has a VM with that id. Set them before it has VMs", id)
	})
	if err == nil {
		err = chmod()
	}
	if api.IsMissing(err) {
		return nil
	}
	return err
}

const ownNIC = "NIC"

// RouterNIC is opennebula_virtual_router_nic.
func RouterNIC() object.Type {
	f := object.NewFields()
	chosen := func(a *converge.Attr) *converge.Attr { return f.Fixed(f.Chosen(a)).Computed() }
	// The network or NIC_DEFAULT may supply these, but the server does not pick them.
	loose := func(a *converge.Attr) *converge.Attr { return f.Fixed(a).Computed().Loose() }
	return object.Type{
		Pool: object.Routers, Part: "NIC", Parent: "router", ImportID: "ROUTER_ID:NIC_ID", Doc: "A NIC of a virtual router and of each of its VMs.", Fields: f,
		Body: converge.Members{
			converge.IDFrom("id"), f.Timeouts("create", "delete"),
			f.Fixed(f.Number("virtual_router_id", "router", object.ID, "The router.")).Required(),
			f.Fixed(f.Number("network_id", "NIC.NETWORK_ID", object.ID, "The network to connect to.")).Required(),
			f.Fixed(f.Flag("floating_ip", "NIC.FLOATING_IP", "Lease an address that moves between the router's VMs.")),
			f.Fixed(f.Flag("floating_only", "NIC.FLOATING_ONLY", "Give the VMs no address of their own besides the floating one.")),
			chosen(f.String("ip", "NIC.IP", object.IP4, "The floating IPv4 address, or that of the only VM.")),
			chosen(f.String("ip6", "NIC.IP6", object.IP6, "The floating IPv6 address, or that of the only VM.")),
			loose(f.String("model", "NIC.MODEL", object.Text.Sampled("virtio", "e1000"), "The hardware that the guests see.")),
			loose(f.String("virtio_queues", "NIC.VIRTIO_QUEUES", object.Text.Sampled("2", "4"), "The number of queues of a virtio NIC.")),
			loose(f.Text("physical_device", "NIC.PHYDEV", "The hosts' interface, unless the network names one.")),
			loose(f.Of(object.NumberList("security_groups", "NIC.SECURITY_GROUPS"), converge.Field{
				Kind: object.Portion(object.ID, "100", "100,101"), Doc: "Security groups in addition to the network's.",
			})),
			converge.String("network", "NIC.NETWORK").Output().Doc("The name of the network."),
		},
		Review: func(p *converge.Proposal) {
			if p.Creating {
				p.Unknown("NIC.MODEL", "NIC.VIRTIO_QUEUES", "NIC.PHYDEV")
			}
		},
		Observe: observeRouterNIC, Output: "NIC.NETWORK", Allocate: createRouterNIC, Delete: detachRouterNIC,
	}
}

func observeRouterNIC(r *object.Reading) error {
	nic := r.Body.Child("TEMPLATE").Find(ownNIC, "NIC_ID", r.Last["id"])
	// The server gives the id of a detached NIC out again.
	if last := r.Last["NIC.NETWORK_ID"]; nic == nil || last != "" && last != nic.Get("NETWORK_ID") {
		return lifecycle.ErrGone
	}
	r.Carry("router")
	r.ObserveClaim(nicClass(nic))
	object.Flatten(r.Out, api.Template(nic))
	for _, key := range []string{"IP", "IP6"} {
		r.Out.Set("NIC."+key, cmp.Or(nic.Get("VROUTER_"+key), nic.Get(key)))
	}
	const groups = "NIC.SECURITY_GROUPS"
	all, ours := converge.Words(r.Out[groups]), object.Ours(r.Last[groups])
	if r.Last["NIC.NETWORK_ID"] == "" {
		ours = object.Without(all, []string{"0"})
	}
	r.Out.Set(groups, object.ObservedPortion(all, ours))
	return nil
}

// withVMs runs work once the router's VMs can take a NIC change, and waits until they are done with it. The server
// would otherwise change the router and only some of its VMs.
func withVMs(j *object.Job, work func(router *api.Node, vms []*api.Node) error) error {
	return j.Alone(j.Context, object.Routers.Name(j.ID), func() error {
		router, err := j.Fresh()
		if err != nil {
			return err
		}
		vms, err := vm.AwaitPluggable(j.Context, j.Cloud, router.IDs("VMS"))
		if err != nil {
			return err
		}
		return work(router, vms)
	})
}

// onEachVM waits for the router's VMs and reports those where the hypervisor has not done its part.
func onEachVM(j *object.Job, router *api.Node, change string, done func(nics *api.Node) bool) error {
	vms, err := vm.AwaitPluggable(j.Context, j.Cloud, router.IDs("VMS"))
	for _, each := range vms {
		if !done(each.Child("TEMPLATE")) {
			err = errors.Join(err, object.Failure(each, "the NIC was not "+change+" VM "+each.Get("ID")))
		}
	}
	return err
}

func nicClass(nic *api.Node) string {
	return nic.Get("NETWORK_ID") + " " + object.YesNo.Canonical(cmp.Or(nic.Get("FLOATING_IP"), "NO"))
}

func createRouterNIC(j *object.Job) error {
	nic := object.Vector(ownNIC, ownNIC, j.Target())
	alike := func(router *api.Node) (ids []string) {
		for _, each := range router.Child("TEMPLATE").All(ownNIC) {
			if nicClass(each) == nicClass(nic) && !slices.ContainsFunc([]string{"IP", "IP6"}, func(key string) bool {
				return nic.Get(key) != "" && nic.Get(key) != object.IP.Canonical(cmp.Or(each.Get("VROUTER_"+key), each.Get(key)))
			}) {
				ids = append(ids, each.Get("NIC_ID"))
			}
		}
		return ids
	}
	return j.AddPart(object.NewPart{
		Class: nicClass(nic), Alike: alike, Addressed: nic.Get("IP")+nic.Get("IP6") != "", Add: func() error { return attachRouterNIC(j, nic) },
	})
}

func attachRouterNIC(j *object.Job, nic *api.Node) error {
	return withVMs(j, func(before *api.Node, vms []*api.Node) error {
		var after *api.Node
		var made bool
		find := func() (_ bool, err error) {
			after, err = j.Fresh()
			for _, each := range after.Child("TEMPLATE").All(ownNIC) {
				if before.Child("TEMPLATE").Find(ownNIC, "NIC_ID", each.Get("NIC_ID")) == nil && each.Get("NETWORK_ID") == nic.Get("NETWORK_ID") {
					j.Made(each.Int("NIC_ID"))
					made = true
				}
			}
			return made, err
		}
		err := j.Do("attachnic", api.Template(nic))
		switch {
		case err == nil:
			err = j.Seek(find)
		case api.Unanswered(err):
			err = j.Confirm(err, find)
		default:
			// The call can be refused and still take effect.
			err = errors.Join(err, j.Lingering(func() error { _, err := find(); return err }))
		}
		if err != nil {
			return err
		}
		j.Remember("NIC.NETWORK_ID", nic.Get("NETWORK_ID"))
		j.Remember("NIC.SECURITY_GROUPS", nic.Get("SECURITY_GROUPS"))
		counts := map[string]int{}
		for _, each := range vms {
			counts[each.Get("ID")] = len(each.Child("TEMPLATE").All(ownNIC))
		}
		return onEachVM(j, after, "attached to", func(nics *api.Node) bool { return len(nics.All(ownNIC)) > counts[nics.Get("VMID")] })
	})
}

func detachRouterNIC(j *object.Job) error {
	id, network := j.Observed["id"], j.Observed["NIC.NETWORK_ID"]
	return withVMs(j, func(router *api.Node, vms []*api.Node) error {
		var renumbered, without []string
		onNetwork := func(body *api.Node) int {
			return len(slices.DeleteFunc(body.Child("TEMPLATE").All(ownNIC), func(nic *api.Node) bool { return nic.Get("NETWORK_ID") != network }))
		}
		for _, each := range vms {
			switch nic := each.Child("TEMPLATE").Find(ownNIC, "NIC_ID", id); {
			case nic == nil && onNetwork(each) < onNetwork(router):
				without = append(without, each.Get("ID"))
			case nic.Get("NETWORK_ID") != network:
				renumbered = append(renumbered, each.Get("ID"))
			default:
				// The server stops at the first VM that never got the NIC, and would not reach this one.
				renumbered, without = append(renumbered, without...), nil
			}
		}
		if renumbered != nil {
			return fmt.Errorf("the router's VMs %s number their NICs differently, so the server would miss this one or detach another. "+
				"Destroy those instances first", strings.Join(renumbered, ", "))
		}
		// The call can fail and still take effect.
		callErr := j.Do("detachnic", api.Number(id))
		err := onEachVM(j, router, "detached from", func(nics *api.Node) bool { return nics.Find(ownNIC, "NIC_ID", id) == nil })
		if after, _ := j.Fresh(); err != nil && after != nil && after.Child("TEMPLATE").Find(ownNIC, "NIC_ID", id) == nil {
			j.Warn(nil, "has left the router, but not all of its VMs", err.Error()+". Replace those instances.")
		}
		return cmp.Or(callErr, err)
	})
}
