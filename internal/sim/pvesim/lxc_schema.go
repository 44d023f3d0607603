package pvesim

import (
	"strings"
	"time"
	_ "time/tzdata" // a container's time zone is checked the same way on every machine
)

const (
	mountOption      = `(discard|lazytime|noatime|nodev|noexec|nosuid)`
	containerSystems = "debian devuan ubuntu centos fedora opensuse archlinux alpine gentoo nixos unmanaged"
)

var (
	mountPath = accepting(func(path string) bool {
		return !strings.Contains("/"+path+"/", "/../") && !strings.Contains(path+"/", "/./")
	}, "%s contains illegal character sequences")
	rootfsParts = each("acl quota replicate ro shared", boolean).with(schema{
		"volume": mountPath.main().required(), "size": diskSize, "mountoptions": matching(mountOption + `(;` + mountOption + `)*`),
		"idmap": matching(`passthrough|[ug](:\d+){3}(;[ug](:\d+){3})*`).only(9),
	})
	mountParts = rootfsParts.with(schema{"mp": mountPath.required(), "backup": boolean, "keepattrs": boolean.only(9)})

	containerNICParts = schema{
		"name": matching(`[-_.\w]+`).required(), "bridge": matching(`[-_.\w]+`), "hwaddr": macAddress, "type": enum("veth"),
		"ip": ipv4Config, "ip6": ipv6Config, "gw": ipv4Address, "gw6": ipv6Address, "firewall": boolean, "link_down": boolean,
		"mtu": integerIn(64, 65535), "rate": number, "tag": integerIn(1, 4094), "trunks": matching(`\d+(;\d+)*`), "host-managed": boolean.only(9),
	}
	featureParts = each("force_rw_sys fuse keyctl mknod nesting", boolean).with(schema{"mount": matching(`[a-zA-Z0-9_; ]+`)})
	deviceParts  = schema{
		"path": shaped(`/dev/.+`, "%s is not a valid device path").main(), "mode": matching(`0[0-7]{3}`), "uid": natural, "gid": natural, "deny-write": boolean,
	}
)

func parseMount(value string) props { return mountParts.parse(value) }

// containerSettings are the config keys that the API takes.
var containerSettings = schema{
	"arch":         enum("amd64 i386 arm64 armhf riscv32 riscv64"),
	"cmode":        enum("shell console tty"),
	"cores":        integerIn(1, 8192),
	"cpulimit":     numberIn(0, 8192),
	"cpuunits":     integerIn(0, 500000),
	"description":  text.upTo(8192),
	"entrypoint":   matching(`[^\x00-\x08\x10-\x1F\x7F]+`).only(9),
	"env":          matching(`\w+=[^\x00-\x08\x10-\x1F\x7F]*(\x00\w+=[^\x00-\x08\x10-\x1F\x7F]*)*`).only(9),
	"features":     compound(featureParts),
	"hookscript":   volumeID,
	"hostname":     dnsName.upTo(255),
	"lock":         enum("backup create destroyed disk fstrim migrate mounted rollback snapshot snapshot-delete"),
	"memory":       integerIn(16, unbounded),
	"nameserver":   ipAddress.list(),
	"ostype":       enum(containerSystems),
	"rootfs":       compound(rootfsParts),
	"searchdomain": dnsName.list(),
	"startup":      startupOrder,
	"swap":         natural,
	"tags":         tagList,
	"timezone":     accepting(isTimeZone, "invalid time zone '%s'"),
	"tty":          integerIn(0, 6),
}.with(
	each("console debug onboot protection template unprivileged", boolean),
	series("mp", 256, compound(mountParts)),
	series("unused", 256, compound(schema{"volume": volumeID.main().required()})),
	series("net", 32, compound(containerNICParts)),
	series("dev", 256, compound(deviceParts)),
)

var containerStoredKeys = containerSettings.with(schema{"parent": text, "snaptime": natural})

func isTimeZone(name string) bool {
	_, err := time.LoadLocation(name)
	return name == "host" || name != "" && name != "Local" && err == nil
}

func containerRoutes() []route {
	mounts := "rootfs " + seriesNames("mp", 256)
	anyVolume := enum(mounts + seriesNames("unused", 256))
	disks, power := onGuest("VM.Config.Disk"), onGuest("VM.PowerMgmt")
	rate, timeout := schema{"bwlimit": numberIn(0, unbounded)}, schema{"timeout": natural}
	return []route{
		{at: "POST /nodes/{node}/lxc", handle: createContainer, params: containerSettings.with(rate, each("start force restore ignore-unpack-errors", boolean), schema{
			"vmid": guestID.required(), "ostemplate": text.upTo(255).required(), "password": text.atLeast(5), "ssh-public-keys": text,
			"pool": poolID, "storage": storageID, "unique": boolean.needs("restore"), "ha-managed": boolean.only(9),
		})},
		{at: lxc.at("GET", ""), handle: func(c *call) any {
			c.guest(lxc)
			return index("subdir", "config pending status vncproxy termproxy vncwebsocket spiceproxy migrate clone rrd rrddata firewall snapshot resize interfaces")
		}},
		{at: lxc.at("PUT", "/config"), handle: action(updateContainer),
			params: containerSettings.with(schema{"delete": configID.list(), "revert": configID.list(), "digest": digest}),
			guard:  onGuest("VM.Config.Disk", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options")},
		{at: lxc.at("GET", "/interfaces"), guard: onGuest("VM.Audit"), handle: containerInterfaces},
		{at: lxc.at("PUT", "/resize"), params: schema{"disk": enum(mounts).required(), "size": newSize.required(), "digest": digest}, guard: disks, handle: resizeMount},
		{at: lxc.at("POST", "/move_volume"), guard: disks, handle: moveMount, params: rate.with(schema{
			"volume": anyVolume.required(), "storage": storageID, "delete": boolean, "digest": digest,
			"target-vmid": guestID, "target-volume": anyVolume, "target-digest": digest,
		})},
		{at: lxc.at("POST", "/clone"), params: cloneParams.with(schema{"hostname": dnsName}), guard: mayClone, handle: cloneContainer},
		{at: lxc.at("POST", "/template"), guard: onGuest("VM.Allocate"), handle: action(makeContainerTemplate)},
		{at: lxc.at("POST", "/migrate"), guard: onGuest("VM.Migrate"), handle: lxc.migrate, params: rate.with(schema{
			"target": nodeName.required(), "target-storage": storageMap, "online": boolean, "restart": boolean, "timeout": integer,
		})},

		{at: lxc.at("POST", "/status/start"), params: each("skiplock debug", boolean), guard: power, handle: lxc.start},
		{at: lxc.at("POST", "/status/stop"), params: each("skiplock overrule-shutdown", boolean), guard: power, handle: lxc.stop},
		{at: lxc.at("POST", "/status/shutdown"), params: timeout.with(schema{"forceStop": boolean}), guard: power, handle: lxc.shutDown},
		{at: lxc.at("POST", "/status/reboot"), params: timeout, guard: power, handle: lxc.reboot},
		{at: lxc.at("POST", "/status/suspend"), guard: power, handle: lxc.suspend},
		{at: lxc.at("POST", "/status/resume"), guard: power, handle: lxc.resume},
	}
}
