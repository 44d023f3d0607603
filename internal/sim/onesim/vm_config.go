package onesim

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// configurable lists the keys that updateconf takes. It drops the others without a word.
var configurable = map[string][]string{
	"OS": strings.Fields("ARCH MACHINE KERNEL INITRD BOOTLOADER BOOT KERNEL_CMD ROOT SD_DISK_BUS UUID FIRMWARE FIRMWARE_FORMAT"),
	"FEATURES": strings.Fields(`PAE ACPI APIC LOCALTIME HYPERV GUEST_AGENT VIRTIO_SCSI_QUEUES VIRTIO_BLK_QUEUES IOTHREADS
		GIC RAS MIGRATE_AUTO_CONVERGE MIGRATE_COMPRESSED`),
	"INPUT":     {"TYPE", "BUS"},
	"GRAPHICS":  {"TYPE", "LISTEN", "PASSWD", "KEYMAP", "COMMAND"},
	"VIDEO":     {"IOMMU", "ATS", "TYPE", "VRAM", "RESOLUTION"},
	"RAW":       {"TYPE", "DATA", "VALIDATE", "DATA_VMX"},
	"CPU_MODEL": {"MODEL", "FEATURES"},
}

var (
	configurableStates = slices.Concat(unstarted, []vmState{statePoweroff, stateUndeployed, stateRunning, stateProlog,
		stateEpilog, stateShutdown, stateCleanupResubmit, stateShutdownPoweroff, stateCleanupDelete, stateShutdownUndeploy,
		stateEpilogUndeploy, statePrologUndeploy, stateAttachDiskOff, stateDetachDiskOff, stateBootFailure, stateMigrateOff,
		stateBootUndeployFailure})

	bootDevice      = regexp.MustCompile(`^(DISK|NIC)(\d+)$`)
	networkVariable = regexp.MustCompile(`^ETH\d+_\w+$`)
	resolution      = regexp.MustCompile(`^\d+x\d+$`)

	// domainElements stands in for libvirt's schema: only the top level is checked.
	domainElements = strings.Fields(`name uuid genid title description metadata os sysinfo bootloader bootloader_args
		memory maxMemory currentMemory memoryBacking memtune blkiotune vcpu vcpus iothreads iothreadids cputune numatune
		resource cpu clock features pm perf idmap on_poweroff on_reboot on_crash on_lockfailure devices seclabel
		launchSecurity keywrap commandline capabilities override`)
)

func (c *cloud) normaliseFeatures(features vector) {
	if c.release < release74 {
		return
	}
	for _, key := range strings.Fields("PAE ACPI APIC HYPERV LOCALTIME GUEST_AGENT RAS MIGRATE_COMPRESSED") {
		if features[key] != "" {
			features[key] = yesNo(isYes(features[key]))
		}
	}
	if gic := features["GIC"]; gic != "" && gic != "2" && gic != "3" {
		features["GIC"] = "host"
	}
}

func checkRaw(raw vector) error {
	switch hypervisor := strings.ToLower(raw["TYPE"]); {
	case raw == nil, raw["VALIDATE"] != "" && !isYes(raw["VALIDATE"]), hypervisor == "lxc":
		return nil
	case hypervisor != "kvm" && hypervisor != "qemu":
		return invalid("Invalid RAW section: unsupported TYPE")
	}
	domain, err := parseXML("<domain>" + raw["DATA"] + "</domain>")
	if err != nil || strings.TrimSpace(domain.content()) != "" ||
		slices.ContainsFunc(domain.children, func(n *node) bool { return !slices.Contains(domainElements, n.name) }) {
		return invalid("Invalid RAW section: cannot validate DATA with domain.rng schema")
	}
	return nil
}

func normaliseDisplay(conf template) error {
	graphics := conf.vector("GRAPHICS")
	if port := graphics["PORT"]; port != "" && (!isUnsigned(port) || number(port) > 65535) {
		return invalid("Wrong PORT number in GRAPHICS attribute")
	}
	if isYes(graphics["RANDOM_PASSWD"]) {
		graphics.inherit("PASSWD", randomHex(32))
	}
	if limit, ok := map[string]int{"vnc": 8, "spice": 59}[strings.ToLower(graphics["TYPE"])]; ok && len(graphics["PASSWD"]) > limit {
		graphics["PASSWD"] = strings.ToValidUTF8(graphics["PASSWD"][:limit], "")
	}
	video := conf.vector("VIDEO")
	if video == nil {
		return nil
	}
	switch video["TYPE"] = strings.ToLower(video["TYPE"]); {
	case video["TYPE"] == "":
		return invalid("Video TYPE is required")
	case !slices.Contains([]string{"none", "vga", "cirrus", "virtio"}, video["TYPE"]):
		return invalid("Invalid video TYPE, should be either: none, vga, cirrus, or virtio")
	case (isYes(video["IOMMU"]) || isYes(video["ATS"])) && video["TYPE"] != "virtio":
		return invalid("IOMMU and ATS are only available for virtio TYPE")
	case video["VRAM"] != "" && video.int("VRAM") < 1024:
		return invalid("Invalid VRAM value in VIDEO attribute, must be >= 1024")
	case video["RESOLUTION"] != "" && !resolution.MatchString(video["RESOLUTION"]):
		return invalid("Invalid RESOLUTION string format")
	}
	return nil
}

func setBootOrder(v *vm) error {
	for _, device := range slices.Concat(v.conf.vectors("DISK"), v.conf.vectors("NIC")) {
		delete(device, "ORDER")
	}
	order := v.conf.vector("OS")["BOOT"]
	for position, name := range strings.FieldsFunc(strings.ToUpper(order), func(c rune) bool { return c == ',' }) {
		parts := bootDevice.FindStringSubmatch(name)
		if parts == nil {
			return invalid("Wrong OS/BOOT value: \"%s\" should be a comma-separated list of disk# or nic#", order)
		}
		device := v.conf.find(parts[1], parts[1]+"_ID", number(parts[2]))
		if device == nil {
			return invalid("Wrong OS/BOOT value. Device with %s_ID %s not found", parts[1], parts[2])
		}
		device.setInt("ORDER", position+1)
	}
	return nil
}

func (c *cloud) configureBackup(v *vm, sent vector, merge bool) error {
	if sent == nil {
		return nil
	}
	next := template{}
	if merge {
		next = v.backup.clone()
	}
	for key, choices := range map[string][]string{
		"BACKUP_VOLATILE": {"NO", "YES"}, "INTERACTIVE": {"NO", "YES"}, "FS_FREEZE": {"NONE", "AGENT", "SUSPEND"},
		"MODE": {"FULL", "INCREMENT"}, "INCREMENT_MODE": {"CBT", "SNAPSHOT"},
	} {
		if (sent[key] != "" || !merge) && c.release.knows("BACKUP_CONFIG", key) {
			next.set(key, choices[indexOrZero(choices, sent[key])])
		}
	}
	if sent["KEEP_LAST"] != "" {
		next.setInt("KEEP_LAST", max(0, sent.int("KEEP_LAST")))
	}
	next.set("INCREMENTAL_BACKUP_ID", "-1")
	next.set("LAST_INCREMENT_ID", "-1")
	if slices.ContainsFunc(v.conf.vectors("DISK"), func(disk vector) bool { return !isVolatile(disk) && disk["FORMAT"] != "qcow2" }) {
		if merge && next.get("MODE") == "INCREMENT" {
			return invalid("VM cannot use backup increment mode, it has disks snapshots or disks are not qcow2.")
		}
		next.set("MODE", "FULL")
		delete(next, "INCREMENT_MODE")
	}
	v.backup = next
	return nil
}

func updateConf(r *request, v *vm) error {
	merge, badMode := r.merges(2)
	sent, err := r.template(1)
	if err = cmp.Or(badMode, err); err != nil {
		return err
	}
	if name := r.changedRestricted(vmKind, v.conf, template{"RAW": sent["RAW"], "CONTEXT": sent["CONTEXT"]}, true); name != "" {
		return r.denied("Template includes a restricted attribute %s", name)
	}
	if !v.in(configurableStates...) {
		return invalid("configuration cannot be updated in state %s", v.state)
	}
	conf, backup := v.conf, v.backup
	v.conf = conf.clone()
	live, err := r.reconfigure(v, sent, merge)
	if err != nil || !v.conf.storable() {
		v.conf, v.backup = conf, backup
		return err
	}
	v.conf.convertSecrets(vmSecrets, encrypt)
	if v.host != nil && r.assignPort(v) {
		live = true
	}
	if live && v.state == stateRunning {
		r.hotplug(v, stateHotplug, stateHotplug, func() {
			r.writeNetworkContext(v)
			r.driverFails(&v.object, DriverUpdateConf) // The new values stay either way.
		})
	}
	return nil
}

// reconfigure reports whether the context changed. A section with no usable key counts as left out.
func (c *cloud) reconfigure(v *vm, sent template, merge bool) (contextChanged bool, err error) {
	if err := checkRaw(sent.vector("RAW")); err != nil {
		return false, err
	}
	c.normaliseFeatures(sent.vector("FEATURES"))
	for section, keys := range configurable {
		keys = c.release.known(section, keys)
		given := vector{}
		for _, key := range keys {
			given.inherit(key, sent.vector(section)[key])
		}
		switch current := v.conf.vector(section); {
		case len(given) == 0 && !merge:
			delete(v.conf, section)
		case len(given) == 0:
		case current == nil:
			v.conf.setVector(section, given)
		default:
			maps.DeleteFunc(current, func(key, _ string) bool { return !merge && slices.Contains(keys, key) })
			maps.Copy(current, given)
		}
	}
	if err := setBootOrder(v); err != nil {
		return false, err
	}
	if context := sent.vector("CONTEXT"); context != nil {
		if contextChanged, err = c.changeContext(v, context, merge); err != nil {
			return false, err
		}
	}
	return contextChanged, cmp.Or(normaliseDisplay(v.conf), c.configureBackup(v, sent.vector("BACKUP_CONFIG"), merge))
}

// changeContext expands only the values that differ from those stored.
func (c *cloud) changeContext(v *vm, sent vector, merge bool) (changed bool, err error) {
	current := v.conf.vector("CONTEXT")
	if current == nil {
		return false, invalid("Virtual machine does not have context, cannot add a new one.")
	}
	fresh, same := vector{}, vector{}
	for _, key := range sortedKeys(sent) {
		stored, known := current[key]
		switch {
		case known && stored == sent[key]:
			same[key] = stored
		case networkVariable.MatchString(key):
			verb := map[bool]string{true: "update", false: "add"}[known]
			return false, invalid("Unable to %s %s, update NIC to update network context", verb, key)
		default:
			fresh[key] = sent[key]
		}
	}
	changed = len(fresh) > 0 || !merge && len(same) < len(current)
	if !merge {
		fresh.inherit("NETWORK", same["NETWORK"])
	}
	fresh["TARGET"], fresh["DISK_ID"] = current["TARGET"], current["DISK_ID"]
	v.conf.setVector("CONTEXT", fresh)
	if err := c.expandContext(v); err != nil {
		return false, err
	}
	if merge {
		maps.Copy(current, v.conf.vector("CONTEXT"))
		v.conf.setVector("CONTEXT", current)
	} else {
		maps.Copy(v.conf.vector("CONTEXT"), same)
	}
	return changed, nil
}

// resizeVM shows the new size at once, and takes it back if the driver fails.
func resizeVM(r *request, v *vm) error {
	// 7.0 counts its parameters one short, and so reads an administrator's flag where there is none.
	if r.release >= release70 && r.release < release72 && r.isAdmin() && len(r.args) < 3 {
		return failure(FaultParameter, "Not enough parameters")
	}
	sent, err := r.template(1)
	if err != nil {
		return err
	}
	cpu, _ := decimal(sent.get("CPU"))
	if cpu < 0 {
		return invalid("CPU must be a positive float or integer value.")
	}
	previous, next := template{"CPU": v.conf["CPU"], "MEMORY": v.conf["MEMORY"], "VCPU": v.conf["VCPU"]}, template{}
	if cpu > 0 {
		next.set("CPU", sixDigits(cpu))
	}
	for _, key := range []string{"MEMORY", "VCPU"} {
		if amount := sent.int(key); amount < 0 {
			return invalid("%s must be a positive integer value.", key)
		} else if amount > 0 {
			next.setInt(key, amount)
		}
	}
	if !v.in(unstarted...) && !v.in(stateRunning, statePoweroff, stateUndeployed) {
		return refused("Cannot resize a VM in state %s", v.state)
	}
	changed := slices.ContainsFunc(sortedKeys(next), func(key string) bool { return next.get(key) != previous.get(key) })
	v.conf.merge(next)
	err = r.admitUsage(&v.object, v.usage())
	if enforce := argument(r, 2, true) || !r.isAdmin() || r.release < release70; enforce && v.host != nil {
		err = cmp.Or(err, v.host.checkRoom(r.cloud, v.held, v.capacity()))
	}
	if err != nil {
		v.conf.merge(previous)
		return err
	}
	if r.account(v); v.host != nil {
		v.turnPage(actionResize, r.actor())
	}
	if changed && v.state == stateRunning {
		r.hotplug(v, stateHotplugResize, stateHotplugResize, func() {
			if r.driverFails(&v.object, DriverResize) {
				v.conf.merge(previous)
			}
		})
	}
	r.retryPlacement()
	return nil
}
