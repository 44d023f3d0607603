package pvesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func vmMemory(values props) int { return memoryParts.parse(values["memory"]).intOr("current", 512) }

func vmCores(values props) int { return values.intOr("sockets", 1) * values.intOr("cores", 1) }

func agentEnabled(values props) bool { return agentParts.parse(values["agent"]).on("enabled") }

// prepareVM does what comes before QEMU runs, and refuses a config that it could not run with.
func (s *Server) prepareVM(g *guest) {
	s.applyVMPending(g)
	if cloudinitDrive(g.conf.values, "") != "" {
		s.edit(g, func(conf *config) { s.writeCloudinitDrive(g, conf) })
	}
	values := g.conf.values
	for _, key := range values.slots(driveFamilies) {
		if file := parseDrive(key, values[key])["file"]; isVolumeID(file) {
			s.volume(g.node, file)
		}
	}
	if vmCores(values) > hostCores {
		die("MAX %d vcpus allowed per VM on this node", hostCores)
	}
	if values.int("vcpus") > vmCores(values) {
		die("start failed: QEMU exited with code 1")
	}
	checkMemoryLayout(values)
	for _, key := range values.slots("hostpci") {
		if pciParts.parse(values[key]).on("pcie") && !strings.Contains(values["machine"], "q35") {
			die("q35 machine model is not enabled")
		}
	}
	for _, key := range values.slots("net") {
		if nic := vmNICParts.parse(values[key]); nic.has("bridge") {
			s.checkBridge(g.node, nic["bridge"])
			s.plug(g.node, nic)
			s.checkMTU(g.node, key, nic)
		}
	}
}

// checkMTU refuses what QEMU could not be told of a NIC. Only virtio has an MTU, and 1 stands for the bridge's.
func (s *Server) checkMTU(node, key string, nic props) {
	if nic["model"] != "virtio" || !nic.has("mtu") || nic["mtu"] == "1" {
		return
	}
	if limit := s.bridgeMTU(node, nic["bridge"]); nic.int("mtu") < 576 {
		die("netdev %s: MTU '%s' is smaller than the IP minimum MTU '576'", key, nic["mtu"])
	} else if nic.int("mtu") > limit {
		die("netdev %s: MTU '%s' is bigger than the bridge MTU '%d' - adjust the MTU for the network device in the VM configuration, "+
			"while ensuring that the bridge is configured as desired.", key, nic["mtu"], limit)
	}
}

// warnOfStart logs what the server overlooks when it builds QEMU's command line.
func (s *Server) warnOfStart(t *task, values props) {
	switch efi := parseDrive("efidisk0", values["efidisk0"]); {
	case values["bios"] != "ovmf":
	case !values.has("efidisk0"):
		t.warn("no efidisk configured! Using temporary efivars disk.")
	case efi.on("pre-enrolled-keys") && efi["ms-cert"] != "2023k" && s.version() >= 9:
		t.warn("EFI disk without 'ms-cert=2023k' option, suggesting that not all UEFI 2023\ncertificates from Microsoft are enrolled yet.")
	}
	disksOfController, controllers := 256, map[int]bool{}
	if strings.HasPrefix(cmp.Or(values["scsihw"], "lsi"), "lsi") {
		disksOfController = 7
	}
	for _, key := range values.slots("scsi") {
		// Only the first disk of a controller is looked at.
		controller := keyIndex(key) / disksOfController
		if !controllers[controller] && parseDrive(key, values[key]).on("iothread") && values["scsihw"] != "virtio-scsi-single" {
			t.warn("iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
		}
		controllers[controller] = true
	}
	for _, key := range values.slots("net") {
		nic := vmNICParts.parse(values[key])
		if !nic.has("bridge") && s.version() >= 9 {
			t.warn(fmt.Sprintf("Interface 'tap%si%d' not attached to any bridge.", t.id, keyIndex(key)))
		}
		switch ignoring := fmt.Sprintf("netdev %s: ignoring MTU '%s', ", key, nic["mtu"]); {
		case !nic.has("mtu"):
		case !nic.has("bridge"):
			t.warn(ignoring + "no bridge configured")
		case nic["model"] != "virtio":
			t.warn(ignoring + "not using VirtIO")
		}
	}
}

func checkMemoryLayout(values props) {
	nodes, total := values.slots("numa"), 0.0
	switch pluggable := slices.Contains(hotplugFeatures(values), "memory"); {
	case pluggable && !values.on("numa"):
		die("NUMA needs to be enabled for memory hotplug")
	case pluggable && len(nodes) > 0:
		die("cannot enable memory hotplugging with custom NUMA topology")
	case pluggable && vmMemory(values) < staticMemory(values):
		die("minimum memory must be %dMB", staticMemory(values))
	case pluggable && len(values.slots("virtiofs")) > 0:
		die("Memory hotplug does not work in combination with virtio-fs.")
	case pluggable && pluggedMemory(values, vmMemory(values)) != vmMemory(values):
		dimms := dimmsFor(values, vmMemory(values))
		die("memory size (%d) must be aligned to %d for hotplugging", vmMemory(values), dimms[len(dimms)-1])
	case values.has("hugepages") && !values.on("numa"):
		die("numa needs to be enabled to use hugepages")
	case !values.on("numa"):
		return
	}
	for _, key := range nodes {
		node := numaParts.parse(values[key])
		if !node.on("memory") {
			die("missing NUMA node%d memory value", keyIndex(key))
		}
		if node.has("hostnodes") && !node.has("policy") {
			die("you need to define a policy for hostnode %s", node["hostnodes"])
		}
		total += node.number("memory")
	}
	if total > 0 && int(total) != vmMemory(values) {
		die("total memory for NUMA nodes must be equal to vm static memory")
	}
}

func (s *Server) addVMStatus(status object, g *guest) {
	values := g.conf.values
	status["name"] = cmp.Or(values["name"], fmt.Sprint("VM ", g.id))
	status["cpus"] = values.intOr("vcpus", min(vmCores(values), hostCores))
	status["maxmem"], status["maxdisk"] = int64(vmMemory(values))*mib, bootDiskSize(values)
	if s.version() >= 9 {
		status["memhost"] = 0
	}
	if values.on("balloon") {
		status["balloon_min"], status["shares"] = int64(values.int("balloon"))*mib, values.intOr("shares", 1000)
	}
	if len(values.slots("serial")) > 0 {
		status["serial"] = 1
	}
}

func addDisplayStatus(status object, values props) {
	if !values.on("vga") {
		return
	}
	vga := vgaParts.parse(values["vga"])
	if strings.HasPrefix(vga["type"], "virtio") || strings.HasPrefix(vga["type"], "qxl") {
		status["spice"] = 1
	}
	status["clipboard"] = nil
	setText(status, "clipboard", vga["clipboard"])
}

// bootDrives may have other devices among them.
func bootDrives(values props) []string {
	if !values.on("boot") || bootParts.parse(values["boot"]).has("legacy") {
		return []string{values["bootdisk"]}
	}
	return bootOrder(values)
}

func bootDiskSize(values props) int64 {
	for _, key := range bootDrives(values) {
		if drive := parseDrive(key, values[key]); isDriveKey(key) && drive.has("size") && !isCDROM(drive) {
			return parseSize(drive["size"])
		}
	}
	return 0
}

// addMonitorStatus adds what the server asks of the QEMU process.
func (s *Server) addMonitorStatus(status object, g *guest) {
	if status["qmpstatus"] = status["status"]; g.prelaunched {
		status["qmpstatus"] = "prelaunch"
	}
	if !g.running {
		return
	}
	if g.paused {
		status["qmpstatus"] = "paused"
	}
	values, blocks := g.conf.values, object{}
	for _, key := range values.slots(busFamilies) {
		blocks[key] = object{"rd_bytes": 0, "wr_bytes": 0}
	}
	machine := machineParts.parse(s.pinnedMachine(values["machine"], "windows"))["type"]
	if !strings.Contains(machine, "+pve") {
		machine += "+pve0"
	}
	status["running-machine"], status["running-qemu"], status["proxmox-support"] = machine, s.release.qemu, object{}
	status["blockstat"], status["diskread"], status["diskwrite"] = blocks, 0, 0
	if values["balloon"] != "0" {
		status["balloon"], status["ballooninfo"] = status["maxmem"], object{"actual": status["maxmem"], "max_mem": status["maxmem"]}
	}
}
