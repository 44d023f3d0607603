package onesim

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A vm's object.attrs is its USER_TEMPLATE, and conf is its TEMPLATE.
type vm struct {
	object
	conf, backup   template
	state          vmState
	lifetime       period
	deployID       string
	history        []*record
	scheduled      []vector
	securityGroups idSet
	resched        bool
	boots          int
	// course changes whenever a transition starts, which cancels the one before.
	course int
	// host is where the VM holds capacity now, if anywhere.
	host *host
	held capacity
	// watcher, if not nil, hears of each new state. It stands for the events that OneFlow subscribes to.
	watcher func()
}

func (v *vm) nics() []vector {
	return slices.Concat(v.conf.vectors("NIC"), v.conf.vectors("NIC_ALIAS"))
}

func (v *vm) cpu() float64 {
	cpu, _ := decimal(v.conf.get("CPU"))
	return cpu
}

func (v *vm) capacity() capacity {
	return capacity{int(math.Round(v.cpu() * 100)), v.conf.int("MEMORY") * 1024}
}

func (v *vm) usage() usage {
	if v.state == stateDone {
		return nil
	}
	u := usage{}
	for metric, amount := range map[string]float64{"VMS": 1, "CPU": v.cpu(), "MEMORY": float64(v.conf.int("MEMORY"))} {
		u.add("VM", "", metric, amount)
		if !v.in(parked...) {
			u.add("VM", "", "RUNNING_"+metric, amount)
		}
	}
	for _, disk := range v.conf.vectors("DISK") {
		if disk["IMAGE_ID"] != "" {
			u.add("IMAGE", disk["IMAGE_ID"], "RVMS", 1)
		}
		if isVolatile(disk) || isInSystem(disk) {
			u.add("VM", "", "SYSTEM_DISK_SIZE", float64(disk.int("SIZE")))
		}
	}
	for _, nic := range v.nics() {
		if nic["NETWORK_ID"] != "" {
			u.add("NETWORK", nic["NETWORK_ID"], "LEASES", 1)
		}
	}
	return u
}

func isInSystem(disk vector) bool {
	if isYes(disk["CLONE"]) {
		return disk["CLONE_TARGET"] == "SYSTEM"
	}
	return disk["LN_TARGET"] == "SYSTEM"
}

// account brings quotas and the host's capacity in line with the VM.
func (c *cloud) account(v *vm) {
	c.recharge(&v.object, v.usage())
	if h := v.host; h != nil {
		h.used = capacity{h.used.cpu - v.held.cpu, h.used.memory - v.held.memory}
		delete(h.vms, v.id)
	}
	v.host = nil
	onHost := v.state.major == majorActive && v.state != stateDiskResizeUndeployed || v.in(statePoweroff, stateSuspended)
	if !onHost {
		return
	}
	if h, ok := c.hosts.items[v.last().hostID]; ok {
		v.host, v.held = h, v.capacity()
		h.used = capacity{h.used.cpu + v.held.cpu, h.used.memory + v.held.memory}
		h.vms[v.id] = true
	}
}

func (v *vm) writeTimes(w *writer) {
	w.printf("<RESCHED>%d</RESCHED><STIME>%d</STIME><ETIME>%d</ETIME><DEPLOY_ID>%s</DEPLOY_ID>",
		bit(v.resched), v.lifetime.start, v.lifetime.end, v.deployID)
}

var scheduledActionKeys = strings.Fields("ID PARENT_ID TYPE ACTION ARGS TIME REPEAT DAYS END_TYPE END_VALUE DONE MESSAGE WARNING")

func (v *vm) write(w *writer, c *cloud, as view) {
	w.raw("<VM>")
	v.writeOwner(w)
	v.writePermissions(w)
	w.printf("<LAST_POLL>0</LAST_POLL><STATE>%d</STATE><LCM_STATE>%d</LCM_STATE>"+
		"<PREV_STATE>%[1]d</PREV_STATE><PREV_LCM_STATE>%[2]d</PREV_LCM_STATE>", v.state.major, v.state.lcm)
	v.writeTimes(w)
	v.writeLock(w)
	w.raw("<MONITORING></MONITORING><SCHED_ACTIONS>")
	for _, action := range v.scheduled {
		w.raw("<ID>", action["ID"], "</ID>")
	}
	w.raw("</SCHED_ACTIONS><TEMPLATE>")
	w.attributes(v.shown(v.conf, as))
	firstRecord := len(v.history) - 1
	if !as.listed {
		firstRecord = 0
		for _, action := range v.scheduled {
			w.raw("<SCHED_ACTION>")
			for _, key := range scheduledActionKeys {
				w.raw("<", key, ">", escapeText(action[key]), "</", key, ">")
			}
			w.raw("</SCHED_ACTION>")
		}
	}
	w.raw("</TEMPLATE>")
	w.template("USER_TEMPLATE", v.shown(v.attrs, as))
	v.writeHistory(w, firstRecord, func(h *record, w *writer) { h.write(w, c.release) })
	w.raw("<BACKUPS>")
	if len(v.backup) == 0 {
		w.raw("<BACKUP_CONFIG/>")
	} else {
		w.template("BACKUP_CONFIG", v.backup)
	}
	w.raw("<BACKUP_IDS></BACKUP_IDS></BACKUPS></VM>")
}

// What the abridged listing keeps. The optional keys are left out when empty.
var (
	shortDiskKeys = strings.Fields(`DISK_ID DATASTORE DATASTORE_ID IMAGE IMAGE_ID SIZE TYPE CLONE CLONE_TARGET LN_TARGET
		DISK_SNAPSHOT_TOTAL_SIZE`)
	shortOptionalNICKeys = strings.Fields("IP EXTERNAL_IP IP6 IP6_ULA IP6_LINK IP6_GLOBAL NETWORK_MODE SCHED_REQUIREMENTS SCHED_RANK")
	shortNICKeys         = strings.Fields("MAC NETWORK NETWORK_ID NIC_ID SECURITY_GROUPS")
	shortOptionalTags    = strings.Fields(`LABELS ERROR SCHED_MESSAGE SCHED_RANK SCHED_DS_RANK SCHED_REQUIREMENTS
		SCHED_DS_REQUIREMENTS USER_PRIORITY`)
)

func (v *vm) writeShort(w *writer) {
	w.raw("<VM>")
	v.writeOwner(w)
	w.printf("<LAST_POLL>0</LAST_POLL><STATE>%d</STATE><LCM_STATE>%d</LCM_STATE>", v.state.major, v.state.lcm)
	v.writeTimes(w)
	if v.lock.level > 0 {
		w.printf("<LOCK><LOCKED>%d</LOCKED></LOCK>", v.lock.level)
	}
	w.printf("<TEMPLATE><CPU>%s</CPU><MEMORY>%s</MEMORY><VCPU>%s</VCPU>", v.conf.get("CPU"), v.conf.get("MEMORY"), v.conf.get("VCPU"))
	device := func(name string, fields vector, optional, always []string) {
		w.raw("<", name, ">")
		for _, key := range slices.Concat(optional, always) {
			if fields[key] != "" || slices.Contains(always, key) {
				w.cdata(key, fields[key])
			}
		}
		w.raw("</", name, ">")
	}
	for _, disk := range v.conf.vectors("DISK") {
		device("DISK", disk, nil, shortDiskKeys)
	}
	nics := v.nics()
	slices.SortFunc(nics, func(a, b vector) int { return cmp.Compare(a.int("NIC_ID"), b.int("NIC_ID")) })
	for _, nic := range nics {
		device("NIC", nic, shortOptionalNICKeys, shortNICKeys)
	}
	if graphics := v.conf.vector("GRAPHICS"); graphics != nil {
		w.vector("GRAPHICS", graphics)
	}
	w.raw("</TEMPLATE><MONITORING/>")
	if len(v.attrs) == 0 {
		w.raw("<USER_TEMPLATE/>")
	} else {
		tags := vector{}
		for _, key := range shortOptionalTags {
			tags[key] = v.attrs.get(key)
		}
		device("USER_TEMPLATE", tags, shortOptionalTags, nil)
	}
	v.writeHistory(w, len(v.history)-1, (*record).writeShort)
	w.raw("</VM>")
}

func (c *cloud) serveVMs() {
	p := c.vms
	p.serveInfo(c)
	p.serveRename(c, opManage)
	p.serveOwnership(c)
	p.serveLocks(c)
	p.serveUpdate(c, func(v *vm, _ template) error {
		if v.state == statePending {
			c.enqueue(v)
		}
		return nil
	})
	c.write("vm.allocate", "s|b", allocateVM)
	c.serveVMListings()
	c.serveLifecycle()
	c.serveDisks()
	c.serveNICs()
	p.serve(c, "resize", "is|b", opManage, resizeVM)
	p.serve(c, "updateconf", "is|i", opManage, updateConf)
	if c.release < release74 {
		return
	}
	p.serve(c, "vmgroupadd", "iis", opManage, func(r *request, v *vm) error {
		if _, err := c.vmGroups.get(r.int(1)); err != nil {
			return err
		}
		link := vector{"ROLE": r.text(2)}
		link.setInt("VMGROUP_ID", r.int(1))
		return recode(r.joinVMGroup(v, link), CodeAction, "")
	})
	p.serve(c, "vmgroupdel", "i", opManage, func(_ *request, v *vm) error {
		c.leaveVMGroup(v)
		delete(v.conf, "VMGROUP")
		return nil
	})
}

func (c *cloud) serveVMListings() {
	const anyState, allButDone = -2, -1
	p := c.vms
	list := func(vms []*vm, extended bool) string {
		if extended {
			return p.listing(vms, func(v *vm, w *writer) { v.write(w, c, view{listed: true}) })
		}
		return p.listing(vms, (*vm).writeShort)
	}
	for name, extended := range map[string]bool{"vmpool.info": false, "vmpool.infoextended": true} {
		c.read(name, "iiii|s", func(r *request) (string, error) {
			state := r.int(3)
			if state < anyState || state > stateCloningFailure.major {
				return "", failure(CodeAPI, "Incorrect filter_flag, state")
			}
			if r.text(4) != "" {
				return "", invalid("JSON query search is not supported by the SQL backend")
			}
			vms, err := p.filtered(r, func(v *vm) bool {
				return state == anyState || state == v.state.major || state == allButDone && v.state != stateDone
			})
			return list(vms, extended), err
		})
	}
	c.read("vmpool.infoset", "sb", func(r *request) (string, error) {
		return list(p.visible(r, parseIDs(r.text(0)).sorted(), everything), r.flag(1)), nil
	})
}
