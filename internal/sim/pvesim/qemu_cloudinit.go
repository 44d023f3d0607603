package pvesim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/go-crypt/crypt/algorithm/shacrypt"
)

var cryptHash = regexp.MustCompile(`^\$([156]|2[ay])(\$.+){2}`)

func hashedPassword(password string) string {
	if cryptHash.MatchString(password) {
		return password
	}
	// 5000 rounds is the default of crypt(3), which then leaves the count out of the hash.
	hasher, err := shacrypt.New(shacrypt.WithSHA256(), shacrypt.WithRounds(5000))
	if err != nil {
		panic(err)
	}
	hash, err := hasher.HashWithSalt(password, []byte(rand.Text()[:8]))
	if err != nil {
		panic(err)
	}
	return strings.Replace(hash.Encode(), "rounds=5000$", "", 1)
}

// noteCloudinitChange remembers what the drive still holds for a key that is about to become value. In both places
// the empty text stands for an absent key.
func (conf *config) noteCloudinitChange(key, value string) {
	if !oneOf(family(key), cloudinitKeys+" ipconfig name net") {
		return
	}
	if !conf.cloudinit.has(key) {
		conf.cloudinit[key] = conf.values[key]
	}
	if conf.cloudinit[key] == value {
		delete(conf.cloudinit, key)
	}
}

// writeCloudinitDrive generates the image anew, and its volume too if that is missing.
func (s *Server) writeCloudinitDrive(g *guest, conf *config) {
	key := cloudinitDrive(conf.values, "")
	if key == "" {
		return
	}
	if file := parseDrive(key, conf.values[key])["file"]; s.findVolume(g.node, file) == nil {
		name := s.parseVolume(file)
		s.allocateCloudinit(name.store, g.node, g.id, name.format)
	}
	for _, snippet := range ciCustomParts.parse(conf.values["cicustom"]) {
		if s.volume(g.node, snippet).content != "snippets" {
			die("%s is not in the snippets directory", snippet)
		}
	}
	clear(conf.cloudinit)
}

func regenerateCloudinit(c *call) {
	c.awaitGuestLock(qemu, c.vmid())
	g := c.guest(qemu)
	g.conf.checkLock()
	c.edit(g, func(conf *config) { c.writeCloudinitDrive(g, conf) })
}

func listCloudinit(c *call) any {
	conf := c.guest(qemu).conf
	values, onDrive := masked(conf.values), masked(conf.cloudinit)
	entries := []object{}
	for _, key := range sortedSet(append(strings.Fields(cloudinitKeys), onDrive.keys()...)) {
		value := vmSettings.typed(key, values[key])
		switch {
		case onDrive.has(key) && !onDrive.on(key) && values.has(key):
			entries = append(entries, object{"key": key, "pending": value})
		case onDrive.has(key) && !values.on(key):
			entries = append(entries, object{"key": key, "delete": 1})
		case !oneOf(key, cloudinitKeys) || !values.on(key):
		case onDrive.has(key):
			entries = append(entries, object{"key": key, "value": onDrive[key], "pending": value})
		default:
			entries = append(entries, object{"key": key, "value": value})
		}
	}
	return entries
}

func dumpCloudinit(c *call) any {
	values := c.guest(qemu).conf.values
	if c.version() >= 9 && !c.can(guestPath(c.vmid()), "VM.Config.Cloudinit") {
		values = masked(values)
	}
	if c.p["type"] == "user" {
		return userData(values, c.vmid())
	}
	if format := values["citype"]; format != "nocloud" && (format != "" || isWindows(values["ostype"])) {
		dieUnsimulated("network and meta data in formats other than nocloud")
	}
	if c.p["type"] == "network" {
		return networkData(values)
	}
	return "instance-id: " + sha1Hex(userData(values, c.vmid())+networkData(values)) + "\n"
}

func userData(values props, id int) string {
	fqdn := cmp.Or(values["name"], fmt.Sprint("VM", id))
	hostname, _, qualified := strings.Cut(fqdn, ".")
	if !qualified && values.on("searchdomain") {
		fqdn += "." + values["searchdomain"]
	}
	lines := []string{"#cloud-config", "hostname: " + hostname, "manage_etc_hosts: true", "fqdn: " + fqdn}
	addIf := func(condition bool, more ...string) {
		if condition {
			lines = append(lines, more...)
		}
	}
	addIf(values.has("ciuser"), "user: "+values["ciuser"])
	addIf(values["ciuser"] == "root", "disable_root: False")
	addIf(values.has("cipassword"), "password: "+values["cipassword"])
	addIf(values.has("sshkeys"), "ssh_authorized_keys:")
	for key := range strings.SplitSeq(percentDecode(values["sshkeys"]), "\n") {
		addIf(strings.TrimSpace(key) != "", "  - "+key)
	}
	lines = append(lines, "chpasswd:", "  expire: False")
	addIf(values["ciuser"] != "root", "users:", "  - default")
	addIf(values["ciupgrade"] != "0", "package_upgrade: true")
	return strings.Join(lines, "\n") + "\n"
}

func networkData(values props) string {
	var out strings.Builder
	out.WriteString("version: 1\nconfig:\n")
	quoted := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&out, "        %s: '%s'\n", name, value)
		}
	}
	for _, key := range values.slots("net") {
		settings := ipConfigParts.parse(values[fmt.Sprint("ipconfig", keyIndex(key))])
		if len(settings) == 0 {
			continue
		}
		fmt.Fprintf(&out, "    - type: physical\n      name: eth%d\n      mac_address: '%s'\n      subnets:\n",
			keyIndex(key), strings.ToLower(vmNICParts.parse(values[key])["macaddr"]))
		if address, subnet, err := net.ParseCIDR(settings["ip"]); err == nil {
			out.WriteString("      - type: static\n")
			quoted("address", address.String())
			quoted("netmask", net.IP(subnet.Mask).String())
			quoted("gateway", settings["gw"])
		} else if settings["ip"] == "dhcp" {
			out.WriteString("      - type: dhcp4\n")
		}
		if automatic := map[string]string{"dhcp": "dhcp6", "auto": "ipv6_slaac"}[settings["ip6"]]; automatic != "" {
			out.WriteString("      - type: " + automatic + "\n")
		} else if settings.has("ip6") {
			out.WriteString("      - type: static6\n")
			quoted("address", settings["ip6"])
			quoted("gateway", settings["gw6"])
		}
	}
	out.WriteString("    - type: nameserver\n")
	for _, section := range [][2]string{{"address", "nameserver"}, {"search", "searchdomain"}} {
		if items := splitList(values[section[1]]); len(items) > 0 {
			fmt.Fprintf(&out, "      %s:\n      - '%s'\n", section[0], strings.Join(items, "'\n      - '"))
		}
	}
	return out.String()
}
