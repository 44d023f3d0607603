package onesim

import (
	"cmp"
	"slices"
	"strings"
)

// destination checks the host and system datastore that a user chose. -1 takes the host's first.
func (r *request) destination(v *vm, hostID, datastoreID int, enforce bool) (*host, *datastore, error) {
	h, err := r.hosts.fetch(r, hostID, opManage)
	if err != nil {
		return nil, nil, err
	}
	if h.state == hostOffline {
		return nil, nil, refused("Host is offline, cannot use it to deploy VM")
	}
	var d *datastore
	if datastoreID == -1 {
		if d = r.systemDatastore(h, func(*datastore) bool { return true }); d == nil {
			return nil, nil, refused("cluster [%d] does not have any system datastore.", h.clusterID())
		}
	} else if d, err = r.datastores.fetch(r, datastoreID, opUse); err != nil {
		return nil, nil, err
	}
	switch {
	case d.role != systemDatastore:
		err = invalid("Trying to use datastore [%d] to deploy the VM, but it is not a system datastore.", d.id)
	case !d.clusters[h.clusterID()]:
		err = refused("datastore [%d] and host [%d] are not in the same cluster [%d].", d.id, h.id, h.clusterID())
	case enforce && h != v.host:
		err = h.checkRoom(r.cloud, capacity{}, v.capacity())
	}
	return h, d, err
}

func placementOn(h *host, d *datastore, scheduled bool) placement {
	where := placement{h.id, h.clusterID(), d.id, h.name, h.hypervisor, d.transfer, -2, -1}
	if scheduled {
		where.planID, where.planAction = -1, 0
	}
	return where
}

func deployVM(r *request, v *vm) error {
	h, d, err := r.destination(v, r.int(1), argument(r, 3, -1), r.flag(2))
	if err != nil {
		return err
	}
	if !v.in(statePending, stateHold, stateStopped, stateUndeployed) {
		return refused("Deploy action is not available for state %s", v.state)
	}
	if err := r.checkFirmware(v, h); err != nil {
		return err
	}
	return r.deploy(v, h, d, false)
}

// The stock OVMF_UEFIS of the KVM driver, and what 7.0 has added.
const (
	stockFirmware = "/usr/share/OVMF/OVMF_CODE.fd /usr/share/OVMF/OVMF_CODE.secboot.fd /usr/share/AAVMF/AAVMF_CODE.fd"
	laterFirmware = " /usr/share/OVMF/OVMF_CODE_4M.fd /usr/share/OVMF/OVMF_CODE_4M.secboot.fd" +
		" /usr/share/edk2/ovmf/OVMF_CODE.fd /usr/share/edk2/ovmf/OVMF_CODE.secboot.fd"
)

func (c *cloud) checkFirmware(v *vm, h *host) error {
	firmware, stock, keywords := v.conf.vector("OS")["FIRMWARE"], stockFirmware, []string{"", "BIOS"}
	if c.release >= release70 {
		stock, keywords = stock+laterFirmware, append(keywords, "UEFI")
	}
	allowed := cmp.Or(h.attrs.get("OVMF_UEFIS"), c.clusters.items[h.clusterID()].attrs.get("OVMF_UEFIS"), stock)
	if h.hypervisor != "kvm" && h.hypervisor != "qemu" ||
		slices.Contains(keywords, strings.ToUpper(firmware)) || slices.Contains(strings.Split(allowed, " "), firmware) {
		return nil
	}
	return refused("FIRMWARE '%s' not allowed.", firmware)
}

func (c *cloud) deploy(v *vm, h *host, d *datastore, scheduled bool) error {
	if err := c.connectAutomaticNICs(v, h); err != nil {
		return err
	}
	previous := actionNone
	if len(v.history) > 0 {
		previous = v.last().action
	}
	v.addRecord(placementOn(h, d, scheduled))
	v.conf.set("TM_MAD_SYSTEM", d.transfer)
	delete(v.attrs, "SCHED_MESSAGE")
	for _, disk := range v.conf.vectors("DISK") {
		if isVolatile(disk) {
			c.placeVolatile(disk, d)
		}
	}
	c.assignPort(v)
	placeBootFiles(v, d)
	switch previous {
	case actionStop:
		c.start(v, statePrologResume, stateBootStopped, stateBootStoppedFailure, DriverRestore)
	case actionUndeploy, actionUndeployHard:
		c.start(v, statePrologUndeploy, stateBootUndeploy, stateBootUndeployFailure, DriverDeploy)
	default:
		c.start(v, stateProlog, stateBoot, stateBootFailure, DriverDeploy)
	}
	return nil
}

func migrateVM(r *request, v *vm) error {
	if _, err := r.hosts.get(r.int(1)); err != nil {
		return err
	}
	if !v.in(stateRunning, statePoweroff, stateSuspended) || v.migrating() {
		return refused("Migrate action is not available for state %s", v.state)
	}
	current, datastoreID := v.last(), argument(r, 4, -1)
	if datastoreID == -1 {
		datastoreID = current.datastoreID
	}
	if r.int(1) == current.hostID && datastoreID == current.datastoreID {
		return refused("VM is already running on host [%d] and datastore [%d]", current.hostID, current.datastoreID)
	}
	if clusters, target := r.clustersFor(v), r.hosts.items[r.int(1)].clusterID(); clusters != nil && !clusters[target] {
		return refused("Cannot migrate VM [%d] to host [%d]. Host is in cluster [%d], and VM requires to be placed on cluster [%s]",
			v.id, r.int(1), target, clusters)
	}
	h, d, err := r.destination(v, r.int(1), datastoreID, r.flag(3))
	if err = cmp.Or(err, r.setAutomaticRequirements(v)); err != nil {
		return recode(err, CodeAction, "")
	}
	action := actionMigrate
	if r.flag(2) && v.state == stateRunning {
		action = actionLiveMigrate
	} else if mode := r.int(5); mode == 1 || mode == 2 {
		action = actionPoweroffMove + mode - 1
	}
	r.migrate(v, placementOn(h, d, false), action, r.actor())
	return nil
}

func (v *vm) migrating() bool {
	return len(v.history) > 1 && v.history[len(v.history)-2].whole.end == 0
}

// migrate names the new host in the history at once, while the state is still the old one.
func (c *cloud) migrate(v *vm, to placement, action int, by actor) {
	origin, state := v.last(), v.state
	arrival := v.addRecord(to)
	if state == stateRunning {
		origin.mark(action, by)
	} else {
		arrival.mark(actionMigrate, by)
	}
	underWay, driver, bootDriver := stateSaveMigrate, DriverSave, DriverRestore
	switch {
	case state == statePoweroff:
		underWay = stateMigrateOff
	case state == stateSuspended:
		underWay = stateMigrateSuspended
	case action == actionLiveMigrate:
		underWay, driver = stateMigrate, DriverMigrate
	case action >= actionPoweroffMove:
		driver, bootDriver = DriverShutdown, DriverDeploy
	}
	arrive := func() {
		origin.close()
		switch {
		case state != stateRunning:
			arrival.prolog, arrival.running.end = period{now(), now()}, now()
			c.enter(v, state)
		case c.driverFails(&v.object, driver):
			arrival.close()
			v.addRecord(origin.placement).running.open()
			c.enter(v, stateRunning)
		case action == actionLiveMigrate:
			arrival.running.open()
			c.enter(v, stateRunning)
		default:
			c.start(v, statePrologMigrate, stateBootMigrate, stateBootMigrateFailure, bootDriver)
		}
	}
	c.clock.later(func() {
		if v.state != state {
			origin.close()
			return
		}
		c.enter(v, underWay)
		c.next(v, arrive)
	})
}
