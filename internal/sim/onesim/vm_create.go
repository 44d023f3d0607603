package onesim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

func allocateVM(r *request) (int, error) {
	attrs, err := r.template(0)
	if err != nil {
		return 0, err
	}
	if err := cmp.Or(r.checkRestricted(vmKind, attrs), r.authorizeCreate(vmKind)); err != nil {
		return 0, err
	}
	leaked := r.copiedToSystem(attrs.vectors("DISK"))
	id, err := r.createVM(attrs, r.flag(1))
	if err != nil && asError(err).Code == CodeInternal && len(leaked) > 0 {
		// The daemon gives the quota back before it has looked up the images again, so their disks stay charged.
		r.recharge(&object{uid: r.caller.id, gid: r.caller.gid}, leaked)
	}
	return id, err
}

// copiedToSystem returns what the disks that have an image would take of the system datastore.
func (r *request) copiedToSystem(disks []vector) usage {
	u := usage{}
	for _, disk := range disks {
		if i, _ := r.imageOf(disk, r.caller.id); i != nil {
			disk = maps.Clone(disk)
			if r.describeImage(disk, i); isInSystem(disk) {
				u.add("VM", "", "SYSTEM_DISK_SIZE", float64(disk.int("SIZE")))
			}
		}
	}
	return u
}

func (r *request) createVM(attrs template, hold bool) (int, error) {
	v := &vm{object: r.newObject(vmKind, r.vms.next, "", attrs), conf: template{}, backup: template{}, state: statePending}
	v.lifetime.open()
	if hold {
		v.attrs.set("SUBMIT_ON_HOLD", "YES")
	}
	if err := r.assemble(v); err != nil {
		r.releaseResources(v)
		return 0, r.vms.insertFailed(err)
	}
	r.vms.put(v)
	r.addScheduledActions(v)
	r.syncSecurityGroups(v)
	r.submit(v)
	return v.id, nil
}

// submit sends a VM to the scheduler once its images are there, unless it was made on hold.
func (c *cloud) submit(v *vm) {
	switch {
	case slices.ContainsFunc(v.conf.vectors("DISK"), func(disk vector) bool { return isYes(disk["CLONING"]) }):
		c.enter(v, stateCloning)
	case isYes(v.conf.get("SUBMIT_ON_HOLD")):
		c.enter(v, stateHold)
	default:
		c.enqueue(v)
	}
}

// assemble moves what the daemon understands from the user's template to the VM's, in the daemon's order.
func (r *request) assemble(v *vm) error {
	v.attrs.convertSecrets(vmSecrets, decrypt)
	for _, stage := range []func(*vm) error{
		takeTopology, takeIdentity, takeCapacity, r.takeMachine, r.resolveBootFiles, r.takeNICs, r.takeDisks, setBootOrder,
		r.expandContext, r.expandRequirements, r.setAutomaticRequirements, takeDisplay, r.takeVMGroup,
	} {
		if err := stage(v); err != nil {
			return err
		}
	}
	if err := r.configureBackup(v, v.attrs.vector("BACKUP_CONFIG"), false); err != nil {
		return err
	}
	delete(v.attrs, "BACKUP_CONFIG")
	v.conf.convertSecrets(vmSecrets, encrypt)
	if !v.conf.storable() || !v.attrs.storable() {
		return invalid("Error transforming the VM to XML.")
	}
	return r.admitUsage(&v.object, v.usage())
}

func takeIdentity(v *vm) error {
	delete(v.attrs, "VMID")
	v.conf.setInt("VMID", v.id)
	for _, key := range append([]string{"TEMPLATE_ID", "CLONING_TEMPLATE_ID", "EMULATOR"}, routerKeys...) {
		if value := v.attrs.take(key); value != "" {
			v.conf.set(key, value)
		}
	}
	if hold, ok := v.attrs.lookup("SUBMIT_ON_HOLD"); ok {
		delete(v.attrs, "SUBMIT_ON_HOLD")
		v.conf.set("SUBMIT_ON_HOLD", yesNo(isYes(hold)))
	}
	v.name = cmp.Or(v.attrs.take("NAME"), fmt.Sprintf("%s-%d", cmp.Or(v.attrs.take("TEMPLATE_NAME"), "one"), v.id))
	return checkName(v.name, "")
}

func takeCapacity(v *vm) error {
	t := v.attrs
	if t.int("MEMORY") <= 0 {
		return invalid("MEMORY attribute must be a positive integer value.")
	}
	if mode, ok := t.lookup("MEMORY_RESIZE_MODE"); ok {
		if mode = strings.ToUpper(mode); mode != "BALLOONING" && mode != "HOTPLUG" {
			return invalid("Unknown MEMORY_RESIZE_MODE: %s", mode)
		}
		t.moveTo(v.conf, "MEMORY_RESIZE_MODE")
	}
	if cpu, _ := decimal(t.get("CPU")); cpu <= 0 {
		return invalid("CPU attribute must be a positive float or integer value.")
	}
	if t.get("VCPU") != "" && t.int("VCPU") <= 0 {
		return invalid("VCPU attribute must be a positive integer value.")
	}
	for _, key := range []string{"MEMORY", "MEMORY_MAX", "MEMORY_SLOTS", "VCPU", "VCPU_MAX"} {
		if t.int(key) > 0 {
			v.conf.setInt(key, number(t.take(key)))
		}
	}
	for _, key := range []string{"CPU", "CPU_COST", "MEMORY_COST", "DISK_COST"} {
		if amount, ok := decimal(t.get(key)); ok && amount < 0 {
			return invalid("%s attribute must be a positive float or integer value.", key)
		} else if ok {
			delete(t, key)
			v.conf.set(key, sixDigits(amount))
		}
	}
	return nil
}

func takeTopology(v *vm) error {
	topology := v.attrs.vector("TOPOLOGY")
	if topology == nil {
		return nil
	}
	if v.attrs.int("VCPU_MAX") > 0 {
		return invalid("VM with TOPOLOGY does not support CPU hotplug (VCPU_MAX)")
	}
	v.attrs.setDefault("VCPU", "1")
	delete(v.attrs, "TOPOLOGY")
	v.conf.setVector("TOPOLOGY", topology)
	if slices.Contains([]string{"CORE", "THREAD", "SHARED"}, strings.ToUpper(topology["PIN_POLICY"])) {
		v.attrs.set("CPU", v.attrs.get("VCPU"))
		return nil
	}
	topology["PIN_POLICY"] = "NONE"
	switch sockets, cores, threads := topology.int("SOCKETS"), topology.int("CORES"), topology.int("THREADS"); {
	case sockets+cores+threads == 0:
		topology["SOCKETS"], topology["CORES"], topology["THREADS"] = "1", v.attrs.get("VCPU"), "1"
	case sockets*cores*threads == 0:
		return invalid("Non-pinned VMs with a virtual topology needs to set  SOCKETS, CORES and THREADS numbers.")
	case sockets*cores*threads != v.attrs.int("VCPU"):
		return invalid("Total threads per core and socket needs to match VCPU")
	}
	return nil
}

func (c *cloud) takeMachine(v *vm) error {
	for _, name := range []string{"OS", "NIC_DEFAULT"} {
		if len(v.attrs[name]) > 1 {
			return invalid("Only one %s attribute can be defined.", name)
		}
	}
	v.attrs.moveTo(v.conf, "OS", "NIC_DEFAULT", "FEATURES", "INPUT", "RAW", "NUMA_NODE", "HYPERV_OPTIONS", "SPICE_OPTIONS")
	takeFirst(v, "CPU_MODEL")
	for _, name := range []string{"TPM", "MEMORY_ENCRYPTION", "IOMMU"} {
		if c.release.knows("VM", name) {
			v.attrs.moveTo(v.conf, name)
		}
	}
	if v.conf.vector("OS") == nil {
		v.conf.setVector("OS", vector{})
	}
	id := randomHex(16)
	v.conf.vector("OS").inherit("UUID", strings.Join([]string{id[:8], id[8:12], "4" + id[13:16], "8" + id[17:20], id[20:]}, "-"))
	if c.release >= release72 {
		v.conf.vector("OS").inherit("MACHINE", "q35")
	}
	for _, key := range []string{"NETWORK_ID", "NETWORK", "NETWORK_UID", "NETWORK_UNAME"} {
		if v.conf.vector("NIC_DEFAULT")[key] != "" {
			return invalid("Attribute %s is not allowed inside NIC_DEFAULT.", key)
		}
	}
	c.normaliseFeatures(v.conf.vector("FEATURES"))
	return checkRaw(v.conf.vector("RAW"))
}

func takeFirst(v *vm, name string) {
	if all := v.attrs.takeVectors(name); all != nil {
		v.conf.setVector(name, all[0])
	}
}

func takeDisplay(v *vm) error {
	takeFirst(v, "GRAPHICS")
	takeFirst(v, "VIDEO")
	return normaliseDisplay(v.conf)
}

func (r *request) takeVMGroup(v *vm) error {
	if links := v.attrs.takeVectors("VMGROUP"); links != nil {
		return r.joinVMGroup(v, links[0])
	}
	return nil
}

func (r *request) expandRequirements(v *vm) error {
	if len(v.attrs["SCHED_REQUIREMENTS"]) > 1 {
		return invalid("Only one SCHED_REQUIREMENTS attribute can be defined.")
	}
	text := v.attrs.get("SCHED_REQUIREMENTS")
	if text == "" {
		return nil
	}
	expanded, err := r.expand(v, text)
	v.attrs.set("SCHED_REQUIREMENTS", expanded)
	return err
}

// clustersFor returns the clusters that have all of a VM's images and networks, or nil if it needs none.
func (c *cloud) clustersFor(v *vm) (common idSet) {
	narrow := func(clusters idSet) {
		if common == nil {
			common = maps.Clone(clusters)
		}
		maps.DeleteFunc(common, func(id int, _ bool) bool { return !clusters[id] })
	}
	for _, disk := range v.conf.vectors("DISK") {
		if d, ok := c.datastores.items[disk.int("DATASTORE_ID")]; ok && disk["DATASTORE_ID"] != "" {
			narrow(d.clusters)
		}
	}
	for key := range bootFiles {
		if clusters := v.conf.vector("OS")[key+"_DS_CLUSTER_ID"]; clusters != "" {
			narrow(parseIDs(clusters))
		}
	}
	for _, nic := range v.nics() {
		if n, ok := c.networks.items[nic.int("NETWORK_ID")]; ok && nic["NETWORK_ID"] != "" {
			narrow(n.clusters)
		}
	}
	return common
}

func (c *cloud) setAutomaticRequirements(v *vm) error {
	unpinned := "!(PIN_POLICY = PINNED)"
	if c.release < release70 {
		unpinned = "!(PUBLIC_CLOUD = YES) & " + unpinned
	}
	clusters := c.clustersFor(v)
	if clusters == nil {
		v.conf.set("AUTOMATIC_REQUIREMENTS", unpinned)
		return nil
	}
	if len(clusters) == 0 {
		return invalid("Incompatible clusters: no cluster has all the datastores and networks of the VM.")
	}
	inCluster := "(" + clusters.join(`"CLUSTERS/ID" @> `, " | ") + ")"
	v.conf.set("AUTOMATIC_REQUIREMENTS", "("+clusters.join("CLUSTER_ID = ", " | ")+") & "+unpinned)
	v.conf.set("AUTOMATIC_NIC_REQUIREMENTS", inCluster)
	if driver := v.conf.get("TM_MAD_SYSTEM"); driver != "" {
		inCluster += ` & (TM_MAD = "` + driver + `")`
	}
	v.conf.set("AUTOMATIC_DS_REQUIREMENTS", inCluster)
	return nil
}

// addScheduledActions stores them with absolute times. They never fire.
func (c *cloud) addScheduledActions(v *vm) {
	for _, sent := range v.attrs.takeVectors("SCHED_ACTION") {
		action := vector{"REPEAT": "-1", "END_TYPE": "-1", "END_VALUE": "-1", "WARNING": "0"}
		maps.Copy(action, sent)
		if offset, relative := strings.CutPrefix(action["TIME"], "+"); relative {
			action.setInt("TIME", v.lifetime.start+number(offset))
		}
		action["ID"], action["PARENT_ID"], action["TYPE"], action["DONE"] = strconv.Itoa(c.nextScheduled), strconv.Itoa(v.id), "VM", "-1"
		c.nextScheduled++
		v.scheduled = append(v.scheduled, action)
	}
}

// releaseResources lets go of what a VM holds, and leaves its template as it is.
func (c *cloud) releaseResources(v *vm) {
	for _, disk := range v.conf.vectors("DISK") {
		c.releaseDisk(v, disk)
	}
	for _, nic := range v.nics() {
		c.releaseNIC(v, nic)
	}
	for id := range v.securityGroups {
		if g, ok := c.securityGroups.items[id]; ok {
			g.vms.remove(v.id)
		}
	}
	c.leaveVMGroup(v)
}

// ownerIn reads whose object a name refers to, from keys such as IMAGE_UID and IMAGE_UNAME.
func (c *cloud) ownerIn(fields vector, prefix string, fallback int) int {
	if fields[prefix+"_UID"] != "" {
		return fields.int(prefix + "_UID")
	}
	if name := fields[prefix+"_UNAME"]; name != "" {
		if u, ok := c.users.named(name, 0); ok {
			return u.id
		}
		return -1
	}
	return fallback
}

// nextID is the highest id in use plus one.
func nextID(devices []vector, key string) int {
	next := 0
	for _, device := range devices {
		next = max(next, device.int(key)+1)
	}
	return next
}
