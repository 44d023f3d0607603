package network

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/flow"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/opennebula/vm"
)

func Router() object.Type {
	return object.Type{
		Pool: object.Routers, Doc: "A virtual router. Its VMs and NICs are resources of their own.", Chmod: chmodRouter, Delete: deleteRouter,
		Adoption:   lifecycle.Adoption{Subject: object.VirtualRouters, MadeUp: func(address model.Address, _ model.Object) bool { return address.Key() == ownNIC }},
		Except:     flow.OfServices(object.Routers, "ID"),
		Duplicates: &object.Duplicates{Alike: func(j *object.Job, router *api.Node) bool { return router.Get("NAME") == j.Intent.Get("name") }},
		Body: dialect.Members{
			object.Identity(object.Name), object.Ownership(), object.Lock(), object.Description(), object.Tags(), object.Sections("NIC"),
			dialect.Number("instance_template_id", "tags.template_id").Of(object.ID, "The template for its next VMs.").Required(),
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
		} else if err != nil && !api.IsDenied(err) {
			return err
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

// deleteRouter spares the VMs that the server would terminate with it. Those of this configuration have gone before.
func deleteRouter(j *object.Job) error {
	return j.WithFresh(object.Routers.Name(j.ID), func(router *api.Node) error {
		left, err := vm.AwaitRemaining(j, router.IDs("VMS"))
		if err != nil {
			return err
		} else if len(left) > 0 {
			return fmt.Errorf("the server would terminate its VMs, which are not destroyed by this run: %s. Terminate them first", strings.Join(left, ", "))
		}
		return j.Do("delete")
	})
}

// ownNIC is the key of the NIC that a resource stands for.
const ownNIC model.Key = "NIC"

func RouterNIC() object.Type {
	chosen := func(a *dialect.Attr) *dialect.Attr { return a.ServerChosen().ForceNew().Computed() }
	// The network or NIC_DEFAULT may supply these, but the server does not pick them.
	loose := func(a *dialect.Attr) *dialect.Attr { return a.ForceNew().Computed().IfOmitted(model.WhateverIsThere) }
	return object.Type{
		Pool: object.Routers, Part: "NIC", Parent: "router", ImportID: "ROUTER_ID:NIC_ID", Doc: "A NIC of a virtual router and of each of its VMs.",
		Body: dialect.Members{
			dialect.IDFrom("id"), object.Timeouts("create", "delete"),
			dialect.Number("virtual_router_id", "router").Of(object.ID, "The router.").ForceNew().Required(),
			dialect.Number("network_id", "NIC.NETWORK_ID").Of(object.ID, "The network to connect to.").ForceNew().Required(),
			object.Flag("floating_ip", "NIC.FLOATING_IP", "Lease an address that moves between the router's VMs.").ForceNew(),
			object.Flag("floating_only", "NIC.FLOATING_ONLY", "Give the VMs no address of their own besides the floating one.").ForceNew(),
			chosen(dialect.String("ip", "NIC.IP").Of(object.IP4, "The floating IPv4 address, or that of the only VM.")),
			chosen(dialect.String("ip6", "NIC.IP6").Of(object.IP6, "The floating IPv6 address, or that of the only VM.")),
			loose(dialect.String("model", "NIC.MODEL").Of(object.Text.Sampled("virtio", "e1000"), "The hardware that the guests see.")),
			loose(dialect.String("virtio_queues", "NIC.VIRTIO_QUEUES").Of(object.Text.Sampled("2", "4"), "The number of queues of a virtio NIC.")),
			loose(dialect.String("physical_device", "NIC.PHYDEV").Of(object.Text, "The hosts' interface, unless the network names one.")),
			loose(object.NumberList("security_groups", "NIC.SECURITY_GROUPS").Of(object.SharedSet(object.ID, "100", "100,101"), "Security groups in addition to the network's.")),
			dialect.String("network", "NIC.NETWORK").Output().Doc("The name of the network."),
		},
		Review: func(p *converge.Plan) {
			if p.Creating {
				p.Unknown("NIC.MODEL", "NIC.VIRTIO_QUEUES", "NIC.PHYDEV")
			}
		},
		Adoption: nicAdoption, Except: flow.OfServices(object.Routers, "ID"), Census: partsOf("TEMPLATE", "NIC"),
		Observe: observeRouterNIC, NoteAttr: "network", Allocate: createRouterNIC, Delete: detachRouterNIC,
	}
}

func observeRouterNIC(r *object.Reading) error {
	nic := r.Body.Child("TEMPLATE").Find("NIC", "NIC_ID", r.Last.Get("id"))
	// The server gives the id of a detached NIC out again.
	if last := r.Last.Get("NIC.NETWORK_ID"); nic == nil || last != "" && last != nic.Get("NETWORK_ID") {
		return lifecycle.ErrGone
	}
	r.Carry("router")
	r.ObserveClaim(nicClass(nic))
	object.Flatten(r.Out.Settings, api.Template(nic))
	for _, key := range []string{"IP", "IP6"} {
		r.Out.Set(ownNIC.At(key), cmp.Or(nic.Get("VROUTER_"+key), nic.Get(key)))
	}
	const groups = "NIC.SECURITY_GROUPS"
	all, ours := model.Words(r.Out.Get(groups)), object.Ours(r.Last.Get(groups))
	if r.Last.Get("NIC.NETWORK_ID") == "" {
		ours = object.Without(all, []string{"0"})
	}
	r.Out.Set(groups, object.ObservedSharedSet(all, ours))
	return nil
}

// withVMs runs work once the router's VMs can take a NIC change, and waits until they are done with it. The server
// would otherwise change the router and only some of its VMs.
func withVMs(j *object.Job, work func(router *api.Node, vms []*api.Node) error) error {
	return j.WithFresh(object.Routers.Name(j.ID), func(router *api.Node) error {
		vms, err := vm.AwaitPluggable(j, router.IDs("VMS"))
		if err != nil {
			return err
		}
		return work(router, vms)
	})
}

// onEachVM waits for the router's VMs and reports those where the hypervisor has not done its part.
func onEachVM(j *object.Job, router *api.Node, change string, done func(nics *api.Node) bool) error {
	vms, err := vm.AwaitPluggable(j, router.IDs("VMS"))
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
	nic := object.Vector("NIC", ownNIC, j.Target().Settings)
	alike := func(router *api.Node) (ids []string) {
		for _, each := range router.Child("TEMPLATE").All("NIC") {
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
		find := func() (made bool, err error) {
			after, err = j.Fresh()
			for _, each := range after.Child("TEMPLATE").All("NIC") {
				if before.Child("TEMPLATE").Find("NIC", "NIC_ID", each.Get("NIC_ID")) == nil && each.Get("NETWORK_ID") == nic.Get("NETWORK_ID") {
					j.Made(each.Int("NIC_ID"))
					made = true
				}
			}
			return made, err
		}
		err := j.Do("attachnic", api.Template(nic))
		switch {
		case err == nil:
			err = j.AwaitEffect(find)
		case api.Unanswered(err):
			err = j.Confirm(err, find)
		default:
			// The call can be refused and still take effect.
			err = errors.Join(err, j.WithGracePeriod(func() error { _, err := find(); return err }))
		}
		if err != nil {
			return err
		}
		j.Next.Set("NIC.NETWORK_ID", nic.Get("NETWORK_ID"))
		j.Next.Set("NIC.SECURITY_GROUPS", nic.Get("SECURITY_GROUPS"))
		counts := map[string]int{}
		for _, each := range vms {
			counts[each.Get("ID")] = len(each.Child("TEMPLATE").All("NIC"))
		}
		return onEachVM(j, after, "attached to", func(nics *api.Node) bool { return len(nics.All("NIC")) > counts[nics.Get("VMID")] })
	})
}

func detachRouterNIC(j *object.Job) error {
	id, network := j.Observed.Get("id"), j.Observed.Get("NIC.NETWORK_ID")
	return withVMs(j, func(router *api.Node, vms []*api.Node) error {
		var renumbered, without []string
		onNetwork := func(body *api.Node) int {
			return len(slices.DeleteFunc(body.Child("TEMPLATE").All("NIC"), func(nic *api.Node) bool { return nic.Get("NETWORK_ID") != network }))
		}
		for _, each := range vms {
			switch nic := each.Child("TEMPLATE").Find("NIC", "NIC_ID", id); {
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
		err := onEachVM(j, router, "detached from", func(nics *api.Node) bool { return nics.Find("NIC", "NIC_ID", id) == nil })
		if after, _ := j.Fresh(); err != nil && after != nil && after.Child("TEMPLATE").Find("NIC", "NIC_ID", id) == nil {
			j.Warn(nil, "has left the router, but not all of its VMs", err.Error()+". Replace those instances.")
		}
		return cmp.Or(callErr, err)
	})
}
