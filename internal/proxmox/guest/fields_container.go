package guest

import (
	"errors"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

func containerFields() fields {
	feature := func(address model.Address, doc string) *dialect.Attr { return atRestart(address, flag, "0", doc) }
	return fields{
		resolverFields(),
		atRestart("hostname", dnsName, "", "The container's host name.").ServerChosen(),
		live("unprivileged", flag, "0", "Whether root in the container is an ordinary user on the host.").ForceNew().Where(fromSource),
		atRestart("arch", model.OneOf("i386", "arm64", "amd64", "armhf", "riscv32", "riscv64"), "amd64", "The CPU architecture.").ServerChosen(),
		atRestart("ostype", model.OneOf(strings.Fields("debian unmanaged devuan ubuntu centos fedora opensuse archlinux alpine gentoo nixos")...).Sampled("debian", "unmanaged"), "",
			"The distribution whose network and host name files the server writes. With unmanaged it writes none.").Overridden(detectedSystem),
		live("cores", model.Whole(1, 8192), "", "The cores that the container may use."),
		live("cpulimit", model.Decimal(0, 8192), "0", "The most CPU time that the container gets, in cores. 0 is no limit."),
		live("memory", model.Whole(16, model.Unbounded).Sampled("1024", "2048"), "512", "Memory in MiB."),
		live("swap", amount, "0", "Swap in MiB."),
		atRestart("console", flag, "1", "Whether the container has /dev/console."),
		atRestart("cmode", model.OneOf("shell", "console", "tty"), "tty", "What the console command connects to."),
		atRestart("tty", model.Whole(0, 6), "2", "The number of terminals."),

		atRestart("entrypoint", model.Trimmed.Sampled("/bin/one --flag", "/bin/two"), "", "The command to run as init (Proxmox VE 9.1)."),
		atRestart("env.*", environmentValue, "", "Environment variables for init (Proxmox VE 9.1). The server drops blanks at the end of a value, and an empty one leaves the variable unset."),

		feature("features.nesting", "Whether containers and sandboxes can run inside."),
		feature("features.fuse", "Whether FUSE mounts work. Only root@pam may set it."),
		feature("features.keyctl", "Whether the keyctl call works. Only root@pam may set it."),
		feature("features.mknod", "Whether device nodes can be made. Only root@pam may set it."),
		feature("features.mount:nfs", "Whether it may mount NFS shares. Only root@pam may set it."),
		feature("features.mount:cifs", "Whether it may mount SMB shares. Only root@pam may set it."),
		atRestart("features.mount", model.SetOf(model.Matching(`\w+`, "a file system type"), ";", "nfs;cifs", "nfs"), "",
			"The types of file system that it may mount. Only root@pam may set them."),

		inRole("ostemplate", model.CreateOnly, importSource, "The volume id of the archive that the container is made from."),
		inRole("password", model.CreateOnly, rootPassword, "The first password of root.").Secret().Where(fromSource),
		inRole("password-version", model.CreateOnly, amount, "Change it to make the container anew with the write-only password."),
		inRole("ssh-public-keys", model.CreateOnly, sshKeys, "The first public SSH keys of root.").Where(fromSource),

		dialect.Device("net#", linkFields(model.Restart), addressFields(model.Live, "dhcp", "manual"), fields{
			live("%.name", bridgeName.Sampled("eth1", "eth2"), "", "Its name inside the container."),
			live("%.type", model.OneOf("veth"), "veth", "The kind of interface, which is always veth.").ServerChosen(),
			live("%.hwaddr", mac, "", "Its MAC address.").ServerChosen(),
			atRestart("%.mtu", model.Whole(64, 65535).Sampled("1400", "1300"), "", "Its MTU."),
			live("%.host-managed", flag, "0", "Whether the host sets up its addresses (Proxmox VE 9.1)."),
		}),
		dialect.Device("dev#", fields{
			atRestart("%.path", model.Matching(`/dev/[^,\x00-\x1f]+`, "a path under /dev", "/dev/null", "/dev/zero"), "", "The host's device. Only root@pam may set it."),
			atRestart("%.uid", amount, "0", "Its owner in the container."),
			atRestart("%.gid", amount, "0", "Its group in the container."),
			atRestart("%.mode", fileMode, "0660", "Its permissions in octal."),
			atRestart("%.deny-write", flag, "0", "Whether it is read-only."),
		}),
		dialect.Device("idmap#", fields{
			atRestart("%.type", model.OneOf("uid", "gid"), "", "Whether user or group ids are mapped."),
			atRestart("%.container", amount, "", "The first id in the container."),
			atRestart("%.host", amount, "", "The first id on the host."),
			atRestart("%.count", count, "", "How many ids are mapped."),
		}),
	}
}

func detectedSystem(want, have string, _ model.Object) string {
	if want == "" || have == "" || want == "unmanaged" || have == "unmanaged" {
		return ""
	}
	return "the server detects the distribution from the container's files."
}

func rootFSOptions() fields {
	return fields{
		volumeFields(), mountOptionFields(),
		atRestart("%.acl", flag, "0", "Whether ACLs are switched on explicitly."),
		atRestart("%.mountoptions", model.SetOf(model.OneOf("discard", "lazytime", "noatime", "nodev", "noexec", "nosuid"), ";", "noatime;lazytime", "discard"),
			"", "Further mount options."),
		atRestart("%.quota", flag, "0", "Whether user quotas work inside."),
		atRestart("%.replicate", flag, "1", "Whether replication jobs include it."),
		atRestart("%.ro", flag, "0", "Whether it is read-only."),
		atRestart("%.shared", flag, "0", "Whether a host path is the same on all nodes."),
	}
}

func mountPointOptions() fields {
	return fields{
		rootFSOptions(),
		atRestart("%.mp", mountPath, "", "Where it is mounted in the container."),
		atRestart("%.backup", flag, "0", "Whether backups include it."),
	}
}

func mountFields() fields {
	return fields{dialect.Device("rootfs", rootFSOptions()), dialect.Device("mp#", mountPointOptions())}
}

var (
	mountPath = word.Sampled("/data", "/srv/data").After(func(text string) string { return path.Clean(strings.TrimRight("/"+text, "/ ") + "/") })
	fileMode  = model.Matching(`0?[0-7]{3}`, "an octal mode such as 0660", "0600", "0666").
			After(func(mode string) string { return "0" + mode[len(mode)-3:] })

	rootPassword = model.Text.Sampled(password.Samples...).Refusing(func(text string) bool { return utf8.RuneCountInString(text) < 5 }, "must have at least 5 characters")

	environmentName = regexp.MustCompile(`^\w+$`)
	// The server drops the blanks at the end of a value when it reads its file.
	environmentValue = model.Text.Sampled("a=b, c", "two").After(func(text string) string { return strings.TrimRight(text, " \t\r\n") }).
				Refusing(regexp.MustCompile(`[\x00-\x08\x0a-\x1f\x7f]`).MatchString, "must be one line without control characters")
)

// EnvironmentOption returns the option of env that holds a variable.
func EnvironmentOption(name string) (string, error) {
	if !environmentName.MatchString(name) {
		return "", errors.New("a variable's name has only letters, digits and underscores")
	}
	return name, nil
}

func fromSource(f *model.Field) { f.FromSource = true }
