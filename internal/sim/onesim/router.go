package onesim

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
)

// routerKeys pass from a router to its VMs' templates and contexts.
var routerKeys = []string{"VROUTER_ID", "VROUTER_KEEPALIVED_ID", "VROUTER_KEEPALIVED_PASSWORD"}

type router struct {
	object
	vms idSet
}

func (t *router) write(w *writer, _ *cloud, as view) {
	w.raw("<VROUTER>")
	t.writeOwner(w)
	t.writePermissions(w)
	t.writeLock(w)
	w.ids("VMS", t.vms)
	t.writeTemplate(w, as)
	w.raw("</VROUTER>")
}

// eachVM stops at the first failure and undoes nothing.
func (t *router) eachVM(c *cloud, act func(*vm) error) error {
	for _, id := range t.vms.sorted() {
		v, err := c.vms.get(id)
		if c.halfWrite {
			err = refused(injected)
		}
		if err == nil {
			err = act(v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// connectRouter names a router NIC's network and leases its floating address.
func (r *request) connectRouter(t *router, nic vector, id int) error {
	nic.setInt("NIC_ID", id)
	n, err := r.usableNetwork(nic, t.uid)
	if n == nil {
		return err
	}
	nic["NETWORK"], nic["NETWORK_ID"] = n.name, strconv.Itoa(n.id)
	if isYes(nic["FLOATING_IP"]) {
		if err := n.lease(nic, holder{routerKind, t.id}); err != nil {
			return err
		}
		for _, key := range []string{"MAC", "IP", "IP6", "IP6_LINK", "IP6_ULA", "IP6_GLOBAL"} {
			nic.inherit("VROUTER_"+key, nic[key])
			delete(nic, key)
		}
	}
	n.routers[t.id] = true
	return nil
}

func (c *cloud) disconnectRouter(t *router, nics ...vector) {
	for _, nic := range nics {
		if n, ok := c.networks.items[nic.int("NETWORK_ID")]; ok && nic["NETWORK_ID"] != "" {
			n.release(vector{"AR_ID": nic["AR_ID"], "MAC": nic["VROUTER_MAC"]}, holder{routerKind, t.id})
			delete(n.routers, t.id)
		}
	}
}

func (c *cloud) serveRouters() {
	p := c.routers
	p.serveInfo(c)
	p.serveListing(c)
	p.serveRename(c, opManage)
	p.serveLocks(c)
	p.serveUpdate(c, func(t *router, next template) error {
		delete(next, "NIC")
		next.merge(template{"NIC": t.attrs["NIC"]})
		return nil
	})
	c.write("vrouter.allocate", "s", allocateRouter)
	p.serve(c, "instantiate", "iiisbs", opManage, instantiateRouter)
	p.serve(c, "chown", "iii", opNone, func(r *request, t *router) error {
		if err := p.chown(r, t); err != nil {
			return err
		}
		return t.eachVM(c, func(v *vm) error { return c.vms.chown(r, v) })
	})
	// The daemon looks up the VMs' ids among the routers.
	p.serve(c, "chmod", chmodSignature, opNone, func(r *request, t *router) error {
		first := r.chmod(&t.object)
		if first != nil {
			return first
		}
		for _, id := range t.vms.sorted() {
			other, err := p.get(id)
			if err == nil {
				err = r.chmod(&other.object)
			}
			first = cmp.Or(first, err)
		}
		return first
	})
	p.serveDelete(c, opManage, func(r *request, t *router) error {
		c.disconnectRouter(t, t.attrs.vectors("NIC")...)
		return t.eachVM(c, func(v *vm) error {
			_ = c.terminate(v, true, actor{t.uid, t.gid, r.serial}) // A busy VM outlives its router.
			return nil
		})
	})
	p.serve(c, "attachnic", "is", opManage, attachRouterNIC)
	p.serve(c, "detachnic", "ii", opManage, func(r *request, t *router) error {
		id := r.int(1)
		nic := t.attrs.find("NIC", "NIC_ID", id)
		if nic == nil {
			return refused("NIC with NIC_ID %d does not exist.", id)
		}
		c.disconnectRouter(t, nic)
		t.attrs.remove("NIC", "NIC_ID", id)
		return t.eachVM(c, func(v *vm) error { return r.detachNIC(v, id) })
	})
}

func allocateRouter(r *request) (int, error) {
	o, err := r.routers.draftFrom(r)
	if err != nil {
		return 0, err
	}
	t, nics := &router{o, idSet{}}, o.attrs.vectors("NIC")
	for id, nic := range nics {
		if err := r.connectRouter(t, nic, id); err != nil {
			r.disconnectRouter(t, nics[:id]...)
			return 0, r.routers.insertFailed(err)
		}
	}
	r.routers.put(t)
	return t.id, nil
}

func attachRouterNIC(r *request, t *router) error {
	sent, err := r.template(1)
	if err != nil {
		return err
	}
	nic := sent.vector("NIC")
	if nic == nil {
		return refused("The template must contain one NIC attribute")
	}
	if err := r.connectRouter(t, nic, nextID(t.attrs.vectors("NIC"), "NIC_ID")); err != nil {
		return recode(err, CodeAction, "")
	}
	t.attrs.addVector("NIC", nic)
	return t.eachVM(r.cloud, func(v *vm) error { return r.attachNIC(v, "NIC", maps.Clone(nic)) })
}

func instantiateRouter(r *request, t *router) error {
	templateID := r.int(2)
	if templateID == -1 && t.attrs.get("TEMPLATE_ID") != "" {
		templateID = t.attrs.int("TEMPLATE_ID")
	}
	source, err := r.templates.fetch(r, templateID, opUse)
	if err != nil {
		return err
	}
	if !isYes(source.attrs.get("VROUTER")) {
		return refused("Only virtual router templates are allowed")
	}
	attrs, err := r.overridden(source, 5)
	if err != nil {
		return err
	}
	if len(t.attrs["NIC"]) > 0 {
		attrs["NIC"] = t.attrs["NIC"]
	}
	attrs.setInt("VROUTER_ID", t.id)
	attrs.set("VROUTER_KEEPALIVED_ID", cmp.Or(t.attrs.get("KEEPALIVED_ID"), strconv.Itoa(t.id%255+1)))
	if password := t.attrs.get("KEEPALIVED_PASSWORD"); password != "" {
		attrs.set("VROUTER_KEEPALIVED_PASSWORD", password)
	}
	var made []*vm
	for i := range r.int(1) {
		name := strings.ReplaceAll(cmp.Or(r.text(3), "vr-"+t.name+"-%i"), "%i", strconv.Itoa(i))
		id, err := r.createVM(instanceOf(source, attrs, name), true)
		if err != nil {
			for _, v := range made {
				r.finish(v)
			}
			return recode(err, CodeAllocate, "Error allocating a new virtual router. ")
		}
		made = append(made, r.vms.items[id])
	}
	t.attrs.setInt("TEMPLATE_ID", source.id)
	for _, v := range made {
		t.vms[v.id] = true
		if !r.flag(4) && v.state == stateHold {
			r.enqueue(v)
		}
	}
	return nil
}
