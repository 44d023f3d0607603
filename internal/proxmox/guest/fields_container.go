package guest

import (
	"errors"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"fixpoint/internal/converge"
)

func containerFields() fields {
	feature := func(doc string) *converge.Field { return cold(flag, "0", doc) }
	return merged(resolverFields(), fields{
		"hostname":     chosen(live(dnsName, "", "The container's host name.")),
		"unprivileged": {Kind: flag, Default: "0", Change: converge.Fixed, Doc: "Whether root in the container is an ordinary user on the host."},
		"arch":         chosen(cold(converge.OneOf("i386", "arm64", "amd64", "armhf", "riscv32", "riscv64"), "amd64", "The CPU architecture.")),
		"ostype": {
			Kind:   converge.OneOf(strings.Fields("debian unmanaged devuan ubuntu centos fedora opensuse archlinux alpine gentoo nixos")...).Sampled("debian", "unmanaged"),
			Change: converge.Restart, Needed: true, Overridden: detectedSystem,
			Doc: "The distribution whose network and host name files the server writes. With unmanaged it writes none.",
		},
		"cores":    live(converge.Whole(1, 8192), "", "The cores that the container may use."),
		"cpulimit": live(converge.Decimal(0, 8192), "0", "The most CPU time that the container gets, in cores. 0 is no limit."),
		"memory":   live(converge.Whole(16, converge.Unbounded).Sampled("1024", "2048"), "512", "Memory in MiB."),
		"swap":     live(amount, "0", "Swap in MiB."),
		"console":  cold(flag, "1", "Whether the container has /dev/console."),
		"cmode":    cold(converge.OneOf("shell", "console", "tty"), "tty", "What the console command connects to."),
		"tty":      cold(converge.Whole(0, 6), "2", "The number of terminals."),

		"entrypoint": cold(converge.Trimmed.Sampled("/bin/one --flag", "/bin/two"), "", "The command to run as init (Proxmox VE 9.1)."),
		"env.*":      cold(environmentValue, "", "Environment variables for init (Proxmox VE 9.1). The server drops blanks at the end of a value, and an empty one leaves the variable unset."),

		"features.nesting":    feature("Whether containers and sandboxes can run inside."),
		"features.fuse":       feature("Whether FUSE mounts work. Only root@pam may set it."),
		"features.keyctl":     feature("Whether the keyctl call works. Only root@pam may set it."),
		"features.mknod":      feature("Whether device nodes can be made. Only root@pam may set it."),
		"features.mount:nfs":  feature("Whether it may mount NFS shares. Only root@pam may set it."),
		"features.mount:cifs": feature("Whether it may mount SMB shares. Only root@pam may set it."),
		"features.mount": cold(converge.SetOf(converge.Matching(`\w+`, "a file system type"), ";", "nfs;cifs", "nfs"), "",
			"The types of file system that it may mount. Only root@pam may set them."),

		"ostemplate":       inRole(converge.Origin, importSource, "The volume id of the archive that the container is made from."),
		"password":         {Kind: rootPassword, Role: converge.Origin, Secret: true, Doc: "The first password of root."},
		"password-version": inRole(converge.Origin, amount, "Change it to make the container anew with the write-only password."),
		"ssh-public-keys":  inRole(converge.Origin, sshKeys, "The first public SSH keys of root."),
	},
		device("net#", merged(linkFields(), addressFields(converge.Live, "dhcp", "manual"), fields{
			"name":         live(bridgeName.Sampled("eth1", "eth2"), "", "Its name inside the container."),
			"type":         chosen(live(converge.OneOf("veth"), "veth", "The kind of interface, which is always veth.")),
			"hwaddr":       chosen(live(mac, "", "Its MAC address.")),
			"mtu":          live(converge.Whole(64, 65535).Sampled("1400", "1300"), "", "Its MTU."),
			"host-managed": live(flag, "0", "Whether the host sets up its addresses (Proxmox VE 9.1)."),
		})),
		device("dev#", fields{
			"path":       cold(converge.Matching(`/dev/[^,\x00-\x1f]+`, "a path under /dev", "/dev/null", "/dev/zero"), "", "The host's device. Only root@pam may set it."),
			"uid":        cold(amount, "0", "Its owner in the container."),
			"gid":        cold(amount, "0", "Its group in the container."),
			"mode":       cold(fileMode, "0660", "Its permissions in octal."),
			"deny-write": cold(flag, "0", "Whether it is read-only."),
		}),
		device("idmap#", fields{
			"type":      cold(converge.OneOf("uid", "gid"), "", "Whether user or group ids are mapped."),
			"container": cold(amount, "", "The first id in the container."),
			"host":      cold(amount, "", "The first id on the host."),
			"count":     cold(count, "", "How many ids are mapped."),
		}),
	)
}

func detectedSystem(want, have string, _ converge.Settings) string {
	if want == "" || have == "" || want == "unmanaged" || have == "unmanaged" {
		return ""
	}
	return "the server detects the distribution from the container's files."
}

func mountFields() fields {
	options := merged(volumeFields(), mountOptionFields(), fields{
		"acl": cold(flag, "0", "Whether ACLs are switched on explicitly."),
		"mountoptions": cold(converge.SetOf(converge.OneOf("discard", "lazytime", "noatime", "nodev", "noexec", "nosuid"), ";", "noatime;lazytime", "discard"),
			"", "Further mount options."),
		"quota":     cold(flag, "0", "Whether user quotas work inside."),
		"replicate": cold(flag, "1", "Whether replication jobs include it."),
		"ro":        cold(flag, "0", "Whether it is read-only."),
		"shared":    cold(flag, "0", "Whether a host path is the same on all nodes."),
	})
	return merged(device("rootfs", options), device("mp#", merged(options, fields{
		"mp":     cold(mountPath, "", "Where it is mounted in the container."),
		"backup": cold(flag, "0", "Whether backups include it."),
	})))
}

var (
	mountPath = respelled(word.Sampled("/data", "/srv/data"), func(text string) string { return path.Clean(strings.TrimRight("/"+text, "/ ") + "/") })
	fileMode  = respelled(converge.Matching(`0?[0-7]{3}`, "an octal mode such as 0660", "0600", "0666"),
		func(mode string) string { return "0" + mode[len(mode)-3:] })

	rootPassword = converge.Kind{Samples: password.Samples, Parse: func(text string) (string, error) {
		if utf8.RuneCountInString(text) < 5 {
			return "", errors.New("must have at least 5 characters")
		}
		return text, nil
	}}

	environmentName  = regexp.MustCompile(`^\w+$`)
	environmentValue = converge.Kind{Samples: []string{"a=b, c", "two"}, Parse: func(text string) (string, error) {
		text = strings.TrimRight(text, " \t\r\n") // As the server does when it reads its file.
		if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			return "", errors.New("must be one line without control characters")
		}
		return text, nil
	}}
)

// EnvironmentOption returns the option of env that holds a variable.
func EnvironmentOption(name string) (string, error) {
	if !environmentName.MatchString(name) {
		return "", errors.New("a variable's name has only letters, digits and underscores")
	}
	return name, nil
}
