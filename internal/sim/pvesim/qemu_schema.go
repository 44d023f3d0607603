package pvesim

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	busFamilies   = "ide scsi virtio sata"
	driveFamilies = busFamilies + " efidisk tpmstate"
	nicModels     = "e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3"
	cloudinitKeys = "cicustom cipassword citype ciuser ciupgrade nameserver searchdomain sshkeys"
	pciPattern    = `([a-f0-9]{4,}:)?[a-f0-9]{2}:[a-f0-9]{2}(\.[a-f0-9])?`
)

var (
	driveNames = seriesNames("ide", 4) + seriesNames("scsi", 31) + seriesNames("virtio", 16) + seriesNames("sata", 6) + "efidisk0 tpmstate0 "

	anyVolume = schema{
		"file":        shaped(`none|cdrom|/.*|`+storageIDPattern+`:.+`, "unable to parse volume ID '%s'").main().required(),
		"volume":      alias("file"),
		"import-from": shaped(`/.*|`+storageIDPattern+`:.+`, "unable to parse volume ID '%s'"),
		"format":      enum("raw qcow qed qcow2 vmdk cloop"),
		"size":        diskSize,
	}
	busDrive = anyVolume.with(
		each("backup detect_zeroes replicate shared snapshot", boolean),
		each("bps bps_rd bps_wr iops iops_rd iops_wr iops_max iops_rd_max iops_wr_max", integer),
		each("mbps mbps_rd mbps_wr mbps_max mbps_rd_max mbps_wr_max", number),
		each("bps_max_length bps_rd_max_length bps_wr_max_length iops_max_length iops_rd_max_length iops_wr_max_length", integerIn(1, unbounded)),
		each("cyls heads secs", integer.only(8)),
		schema{
			"bps_rd_length": alias("bps_rd_max_length"), "bps_wr_length": alias("bps_wr_max_length"),
			"iops_rd_length": alias("iops_rd_max_length"), "iops_wr_length": alias("iops_wr_max_length"),
			"aio": enum("native threads io_uring"), "cache": enum("none writethrough writeback unsafe directsync"),
			"discard": enum("ignore on"), "media": enum("cdrom disk"), "serial": urlEncoded.upTo(60), "trans": enum("none lba auto").only(8),
			"rerror": enum("ignore report stop"), "werror": enum("enospc ignore report stop"),
		})
	sataDrive = busDrive.with(schema{"ssd": boolean, "wwn": matching(`0x[0-9a-fA-F]{16}`)})

	driveSchemas = map[string]schema{
		"ide":  sataDrive.with(schema{"model": urlEncoded.upTo(120)}),
		"sata": sataDrive,
		"scsi": sataDrive.with(each("iothread ro scsiblock", boolean), schema{
			"queues": integerIn(2, unbounded), "product": matching(`[A-Za-z0-9\-_\s]{0,16}`), "vendor": matching(`[A-Za-z0-9\-_\s]{0,8}`),
		}),
		"virtio":   busDrive.with(each("iothread ro", boolean)),
		"efidisk":  anyVolume.with(schema{"efitype": enum("2m 4m"), "pre-enrolled-keys": boolean, "ms-cert": enum("2011 2023 2023w 2023k").only(9)}),
		"tpmstate": anyVolume.with(schema{"version": enum("v1.2 v2.0"), "format": enum("raw qcow2 vmdk").only(9)}),
		"unused":   {"file": volumeID.main().required(), "volume": alias("file")},
		"vmstate":  {"file": volumeID.main().required()},
	}

	vmNICParts = each(nicModels, field{aliasOf: "macaddr", keyGoesTo: "model"}).with(schema{
		"model": enum(nicModels).main().required(), "macaddr": macAddress, "bridge": shaped(`[-_.\w]+`, "invalid bridge id '%s'"),
		"firewall": boolean, "link_down": boolean, "mtu": integerIn(1, 65520), "queues": integerIn(0, 64),
		"rate": numberIn(0, unbounded), "tag": integerIn(1, 4094), "trunks": matching(rangesPattern),
	})
	ipConfigParts = schema{"ip": ipv4Config, "ip6": ipv6Config, "gw": ipv4Address.needs("ip"), "gw6": ipv6Address.needs("ip6")}
	agentParts    = schema{
		"enabled": boolean.main().required(), "fstrim_cloned_disks": boolean, "type": enum("virtio isa"),
		"freeze-fs-on-backup": boolean, "freeze-fs": boolean.only(9), "guest-fsfreeze": alias("freeze-fs").only(9),
	}
	bootParts = schema{
		"legacy": matching(`[acdn]{1,4}`).main(),
		"order":  shaped(`(ide|sata|scsi|virtio|net|usb|hostpci)\d+`, "invalid boot device '%s'").list(),
	}
	machineParts = schema{
		"type":   matching(`pc|q35|pc(-i440fx|-q35)?-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|virt(-\d+(\.\d+)+)?(\+pve\d+)?`).upTo(40).main(),
		"viommu": enum("intel virtio"), "enable-s3": boolean, "enable-s4": boolean, "aw-bits": numberIn(32, 64).only(9),
	}
	memoryParts = schema{"current": integerIn(16, unbounded).main().required()}
	smbiosParts = each("family manufacturer product serial sku version", matching(`[A-Za-z0-9+/]+={0,2}`)).with(
		schema{"uuid": matching(uuidPattern), "base64": boolean})
	vgaParts = schema{
		"type":   enum("cirrus qxl qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 std virtio virtio-gl vmware").main(),
		"memory": integerIn(4, 512), "clipboard": enum("vnc"),
	}
	pciParts = each("rombar pcie x-vga legacy-igd", boolean).with(
		each("vendor-id device-id sub-vendor-id sub-device-id", matching(`0x[0-9a-fA-F]{4}`)),
		schema{
			"host": matching(pciPattern + `(;` + pciPattern + `)*`).main(), "mapping": configID,
			"romfile": matching(`[^,;]+`), "mdev": matching(`[^/.:]+`), "driver": enum("vfio keep").only(9),
		})
	usbParts = schema{
		"host": matching(`(0x)?[0-9A-Fa-f]{4}:(0x)?[0-9A-Fa-f]{4}|\d+-\d+(\.\d+)*|(?i:spice)`).main(), "mapping": configID, "usb3": boolean,
	}
	virtiofsParts = each("direct-io expose-acl expose-xattr", boolean).with(
		schema{"dirid": configID.main().required(), "cache": enum("auto always metadata never")})
	rngParts      = schema{"source": enum("/dev/urandom /dev/random /dev/hwrng").main().required(), "max_bytes": integer, "period": integer}
	numaParts     = schema{"cpus": matching(rangesPattern).required(), "hostnodes": matching(rangesPattern), "memory": number, "policy": enum("preferred bind interleave")}
	ciCustomParts = each("meta network user vendor", volumeID)
	cpuParts      = schema{
		"cputype": text.main(), "flags": matching(`[+-][a-zA-Z0-9\-_.]+(;[+-][a-zA-Z0-9\-_.]+)*`), "hidden": boolean,
		"hv-vendor-id": matching(`[a-zA-Z0-9]{1,12}`), "reported-model": text, "guest-phys-bits": integerIn(32, 64).only(9),
		"phys-bits": shaped(`host|[89]|[1-5]\d|6[0-4]`, "value must be an integer between 8 and 64 or 'host'"), "level": natural.only(9),
	}
)

// vmSettings are the config keys that the API takes.
var vmSettings = schema{
	"affinity":   shaped(`\s*\d+(-\d+)?\s*(,\s*\d+(-\d+)?\s*)*`, "invalid range: '%s'"),
	"agent":      compound(agentParts),
	"allow-ksm":  boolean.only(9),
	"amd-sev":    compound(each("kernel-hashes no-debug no-key-sharing allow-smt", boolean).with(schema{"type": enum("std es snp").main().required()})),
	"arch":       enum("x86_64 aarch64"),
	"audio0":     compound(schema{"device": enum("ich9-intel-hda intel-hda AC97").required(), "driver": enum("spice none")}),
	"balloon":    natural,
	"bios":       enum("seabios ovmf"),
	"boot":       compound(bootParts),
	"bootdisk":   matching(`(ide|sata|scsi|virtio)\d+`),
	"cdrom":      compound(driveSchemas["ide"]),
	"cicustom":   compound(ciCustomParts),
	"citype":     enum("configdrive2 nocloud opennebula"),
	"cpu":        compound(cpuParts).verified(verifyCPU),
	"cpulimit":   numberIn(0, 128),
	"cpuunits":   integerIn(1, 262144),
	"efidisk0":   compound(driveSchemas["efidisk"]),
	"hookscript": volumeID,
	"hotplug":    format(verifyHotplug),
	"hugepages":  enum("any 2 1024"),
	"intel-tdx": compound(schema{
		"type": enum("tdx").main().required(), "attestation": boolean.required(), "vsock-cid": integerIn(2, unbounded), "vsock-port": natural,
	}).only(9),
	"ivshmem":            compound(schema{"size": integerIn(1, unbounded).required(), "name": matching(`[a-zA-Z0-9\-]+`)}),
	"keyboard":           enum("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr"),
	"lock":               enum("backup clone create migrate rollback snapshot snapshot-delete suspending suspended"),
	"machine":            compound(machineParts),
	"memory":             compound(memoryParts),
	"migrate_downtime":   numberIn(0, unbounded),
	"migrate_speed":      natural,
	"name":               dnsName,
	"nameserver":         hostAddress.list(),
	"ostype":             enum("other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris"),
	"rng0":               compound(rngParts),
	"scsihw":             enum("lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi"),
	"shares":             integerIn(0, 50000),
	"smbios1":            compound(smbiosParts).upTo(512),
	"spice_enhancements": compound(schema{"foldersharing": boolean, "videostreaming": enum("off all filter")}),
	"sshkeys":            urlEncoded,
	"startdate":          matching(`now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?`),
	"startup":            startupOrder,
	"description":        text.upTo(8192),
	"tags":               tagList,
	"tpmstate0":          compound(driveSchemas["tpmstate"]),
	"vga":                compound(vgaParts),
	"vmgenid":            matching(uuidPattern + `|[01]`),
	"vmstatestorage":     storageID,
	"watchdog":           compound(schema{"model": enum("i6300esb ib700").main(), "action": enum("reset shutdown poweroff pause debug none")}),
}.with(
	each("acpi autostart ciupgrade freeze keephugepages kvm localtime numa onboot protection reboot tablet tdf template", boolean),
	each("args cipassword ciuser searchdomain", text),
	each("cores smp sockets vcpus", integerIn(1, unbounded)),
	series("ide", 4, compound(driveSchemas["ide"])),
	series("sata", 6, compound(driveSchemas["sata"])),
	series("scsi", 31, compound(driveSchemas["scsi"])),
	series("virtio", 16, compound(driveSchemas["virtio"])),
	series("unused", 256, compound(driveSchemas["unused"])),
	series("net", 32, compound(vmNICParts)),
	series("ipconfig", 32, compound(ipConfigParts)),
	series("hostpci", 16, compound(pciParts)),
	series("usb", 14, compound(usbParts)),
	series("virtiofs", 10, compound(virtiofsParts)),
	series("numa", 8, compound(numaParts)),
	series("serial", 4, matching(`/dev/.+|socket`)),
	series("parallel", 3, matching(`/dev/parport\d+|/dev/usb/lp\d+`)),
)

var vmStoredKeys = vmSettings.with(each("meta parent vmstate runningmachine runningcpu", text), schema{"snaptime": natural})

const cpuModels = "host max kvm32 kvm64 qemu32 qemu64 x86-64-v2 x86-64-v2-AES x86-64-v3 x86-64-v4 486 pentium pentium2 pentium3 " +
	"coreduo core2duo Conroe Penryn Nehalem Nehalem-IBRS Westmere Westmere-IBRS SandyBridge SandyBridge-IBRS IvyBridge " +
	"IvyBridge-IBRS Haswell Haswell-IBRS Haswell-noTSX Haswell-noTSX-IBRS Broadwell Broadwell-IBRS Broadwell-noTSX " +
	"Broadwell-noTSX-IBRS Skylake-Client Skylake-Client-IBRS Skylake-Client-noTSX-IBRS Skylake-Server Skylake-Server-IBRS " +
	"Skylake-Server-noTSX-IBRS Cascadelake-Server Cascadelake-Server-noTSX Cooperlake KnightsMill Icelake-Client " +
	"Icelake-Client-noTSX Icelake-Server Icelake-Server-noTSX SapphireRapids GraniteRapids SierraForest ClearwaterForest " +
	"athlon phenom Opteron_G1 Opteron_G2 Opteron_G3 Opteron_G4 Opteron_G5 EPYC EPYC-IBPB EPYC-Rome EPYC-Milan EPYC-Genoa " +
	"EPYC-Turin a64fx cortex-a35 cortex-a53 cortex-a55 cortex-a57 cortex-a710 cortex-a72 cortex-a76 neoverse-n1 neoverse-n2"

var cpuRevision = regexp.MustCompile(`-v\d$`)

func verifyCPU(cpu props, version int) error {
	flags := strings.Fields("aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear nested-virt pcid pdpe1gb spec-ctrl ssbd virt-ssbd")
	if version < 9 {
		flags = without(flags, "nested-virt")
	}
	model := cpu["cputype"]
	custom, isCustom := strings.CutPrefix(model, "custom-")
	switch {
	case model == "":
		return errors.New("CPU is missing cputype")
	case isCustom:
		return serverText("Custom cputype '%s' not found", custom)
	case !oneOf(model, cpuModels) && !oneOf(cpuRevision.ReplaceAllString(model, ""), cpuModels):
		return serverText("Built-in cputype '%s' is not defined (missing 'custom-' prefix?)", model)
	case slices.ContainsFunc(splitList(cpu["flags"]), func(flag string) bool { return !slices.Contains(flags, flag[1:]) }):
		return serverText("VM-specific CPU flags must be a subset of: %s", strings.Join(flags, ", "))
	case cpu.has("reported-model"):
		return serverText("Property 'reported-model' not allowed in VM-specific CPU config.")
	}
	return nil
}

// serverText is an error in the server's words, which do not follow Go's conventions.
func serverText(format string, args ...any) error { return fmt.Errorf(format, args...) }

func verifyHotplug(value string) error {
	for _, feature := range splitList(value) {
		if !oneOf(value, "0 1") && !oneOf(feature, "network disk cpu memory usb cloudinit") {
			return fmt.Errorf("invalid hotplug feature '%s'", feature)
		}
	}
	return nil
}

func vmRoutes() []route {
	update := vmSettings.with(schema{
		"delete": configID.list(), "revert": configID.list(), "digest": digest, "force": boolean.needs("delete"), "skiplock": boolean,
	})
	editor := onGuest("VM.Config.Disk", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network",
		"VM.Config.HWType", "VM.Config.Options", "VM.Config.Cloudinit")
	audit, disks, power, migrator := onGuest("VM.Audit"), onGuest("VM.Config.Disk"), onGuest("VM.PowerMgmt"), onGuest("VM.Migrate")
	anyDisk, imageFormat := enum(driveNames+seriesNames("unused", 256)), enum("raw qcow2 vmdk")
	skipLock, timeout := schema{"skiplock": boolean}, schema{"timeout": natural}
	migration := schema{
		"migration_network": network, "migration_type": enum("secure insecure"), "targetstorage": storageMap, "with-conntrack-state": boolean.only(9),
	}
	return []route{
		{at: "POST /nodes/{node}/qemu", handle: createVM, params: vmSettings.with(schema{
			"vmid": guestID.required(), "pool": poolID, "start": boolean, "storage": storageID, "import-working-storage": storageID,
			"archive": text.upTo(255), "force": boolean.needs("archive"), "unique": boolean.needs("archive"), "live-restore": boolean,
			"bwlimit": natural, "ha-managed": boolean.only(9),
		})},
		{at: qemu.at("GET", ""), handle: func(*call) any {
			return index("subdir", "config cloudinit pending status unlink vncproxy termproxy migrate resize move rrd rrddata "+
				"monitor agent snapshot spiceproxy sendkey firewall mtunnel remote_migrate")
		}},
		{at: qemu.at("PUT", "/config"), params: update, guard: editor, handle: action(updateVMNow)},
		{at: qemu.at("POST", "/config"), guard: editor, handle: updateVMInTask,
			params: update.with(schema{"background_delay": integerIn(1, 30), "import-working-storage": storageID})},
		{at: qemu.at("PUT", "/unlink"), params: schema{"idlist": configID.list().required(), "force": boolean}, guard: disks, handle: action(unlinkDisks)},
		{at: qemu.at("PUT", "/resize"), guard: disks, handle: resizeDisk,
			params: skipLock.with(schema{"disk": enum(driveNames).required(), "size": newSize.required(), "digest": digest})},
		{at: qemu.at("POST", "/move_disk"), guard: disks, handle: moveDisk, params: schema{
			"disk": anyDisk.required(), "storage": storageID, "format": imageFormat, "delete": boolean, "digest": digest, "bwlimit": natural,
			"target-vmid": guestID, "target-disk": anyDisk, "target-digest": digest,
		}},
		{at: qemu.at("POST", "/clone"), params: cloneParams.with(schema{"name": dnsName, "format": imageFormat, "bwlimit": natural}), guard: mayClone, handle: cloneVM},
		{at: qemu.at("POST", "/template"), params: schema{"disk": enum(driveNames)}, guard: onGuest("VM.Allocate"), handle: makeVMTemplate},
		{at: qemu.at("GET", "/migrate"), params: schema{"target": nodeName}, guard: migrator, handle: vmMigrationPreconditions},
		{at: qemu.at("POST", "/migrate"), guard: migrator, handle: qemu.migrate,
			params: migration.with(each("online force with-local-disks", boolean), schema{"target": nodeName.required(), "bwlimit": natural})},

		{at: qemu.at("GET", "/cloudinit"), guard: audit, handle: listCloudinit},
		{at: qemu.at("PUT", "/cloudinit"), guard: onGuest("VM.Config.Cloudinit"), handle: action(regenerateCloudinit)},
		{at: qemu.at("GET", "/cloudinit/dump"), params: schema{"type": enum("user network meta").required()}, guard: audit, handle: dumpCloudinit},
		{at: qemu.at("POST", "/agent/ping"), guard: mayAskAgent, handle: pingAgent},
		{at: qemu.at("GET", "/agent/network-get-interfaces"), guard: mayAskAgent, handle: agentInterfaces},

		{at: qemu.at("POST", "/status/start"), guard: power, handle: qemu.start, params: skipLock.with(timeout, migration, schema{
			"force-cpu": text, "machine": compound(machineParts), "migratedfrom": nodeName, "stateuri": text.upTo(128), "nets-host-mtu": text.only(9),
		})},
		{at: qemu.at("POST", "/status/stop"), guard: power, handle: qemu.stop,
			params: skipLock.with(timeout, each("keepActive overrule-shutdown", boolean), schema{"migratedfrom": nodeName})},
		{at: qemu.at("POST", "/status/shutdown"), params: skipLock.with(timeout, each("keepActive forceStop", boolean)), guard: power, handle: qemu.shutDown},
		{at: qemu.at("POST", "/status/reboot"), params: timeout, guard: power, handle: qemu.reboot},
		{at: qemu.at("POST", "/status/reset"), params: skipLock, guard: power, handle: resetVM},
		{at: qemu.at("POST", "/status/suspend"), params: skipLock.with(schema{"todisk": boolean, "statestorage": storageID.needs("todisk")}), guard: power, handle: qemu.suspend},
		{at: qemu.at("POST", "/status/resume"), params: skipLock.with(schema{"nocheck": boolean}), guard: power, handle: qemu.resume},
	}
}
