package pvesim

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// AgentMode is how the guest agent inside a VM behaves.
type AgentMode int

const (
	// AgentAnswering is the default: the agent answers as soon as the VM runs.
	AgentAnswering AgentMode = iota
	// AgentSilent is an agent that is not installed or not yet started.
	AgentSilent
	// AgentHanging answers a ping and then leaves the caller waiting for five seconds.
	AgentHanging
)

// Interface is a network interface as a guest's own system sees it. Addresses are in CIDR notation.
type Interface struct {
	Name, MAC string
	Addresses []string
}

// guestSystem stands in for the operating system inside a guest. It belongs to the id and outlives the guest.
type guestSystem struct {
	boots           int
	agent           AgentMode
	ignoresShutdown bool
	cleanupDelay    time.Duration
	heldStarts      int
	interfaces      []Interface // nil: derived from the config
}

const noMAC = "00:00:00:00:00:00"

func (s *Server) system(id int) *guestSystem {
	if s.systems[id] == nil {
		s.systems[id] = &guestSystem{}
	}
	return s.systems[id]
}

// interfaces gives each NIC its static addresses, and a lease from the documentation ranges where it asks for one.
func (s *Server) interfaces(g *guest) []Interface {
	if set := s.system(g.id).interfaces; set != nil {
		return set
	}
	found := []Interface{{"lo", noMAC, []string{"127.0.0.1/8"}}}
	for position, key := range g.conf.values.slots("net") {
		settings := containerNICParts.parse(g.conf.values[key])
		name, mac := settings["name"], settings["hwaddr"]
		if g.kind == qemu {
			name, mac = fmt.Sprint("eth", position), vmNICParts.parse(g.conf.values[key])["macaddr"]
			if settings = ipConfigParts.parse(g.conf.values[fmt.Sprint("ipconfig", keyIndex(key))]); len(settings) == 0 {
				settings["ip"] = "dhcp"
			}
		}
		host := (g.id+position)%254 + 1
		var addresses []string
		for _, each := range [][2]string{{settings["ip"], fmt.Sprintf("192.0.2.%d/24", host)}, {settings["ip6"], fmt.Sprintf("2001:db8::%d/64", host)}} {
			if oneOf(each[0], "dhcp auto") {
				addresses = append(addresses, each[1])
			} else if static, err := netip.ParsePrefix(each[0]); err == nil {
				addresses = append(addresses, static.String())
			}
		}
		found = append(found, Interface{name, strings.ToLower(mac), addresses})
	}
	return found
}

func mayAskAgent(c *call) {
	if c.version() < 9 {
		c.need(guestPath(c.vmid()), "VM.Monitor")
	} else {
		c.need(guestPath(c.vmid()), "VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted")
	}
}

func (c *call) reachAgent() *guest {
	g := c.guest(qemu)
	switch {
	case !g.conf.values.has("agent"):
		die("No QEMU guest agent configured")
	case !g.running:
		die("VM %d is not running", g.id)
	case !agentEnabled(g.conf.values) || g.paused || c.system(g.id).agent == AgentSilent:
		c.occupyWorker(c.timeout(3))
		die("QEMU guest agent is not running")
	}
	return g
}

func pingAgent(c *call) any {
	c.reachAgent()
	return object{"result": object{}}
}

func agentInterfaces(c *call) any {
	g := c.reachAgent()
	if c.system(g.id).agent == AgentHanging {
		c.occupyWorker(5 * time.Second)
		die("VM %d qga command 'guest-network-get-interfaces' failed - got timeout", g.id)
	}
	entries := []object{}
	for _, nic := range c.interfaces(g) {
		entry := object{"name": nic.Name, "hardware-address": nic.MAC}
		var addresses []object
		for _, cidr := range nic.Addresses {
			address, length, _ := strings.Cut(cidr, "/")
			prefix, _ := strconv.Atoi(length)
			addresses = append(addresses, object{"ip-address": address, "prefix": prefix, "ip-address-type": byIPVersion(address, "ipv4", "ipv6")})
			entry["ip-addresses"] = addresses
		}
		entries = append(entries, entry)
	}
	return object{"result": entries}
}

func byIPVersion(address, for4, for6 string) string {
	if strings.Contains(address, ":") {
		return for6
	}
	return for4
}

func containerInterfaces(c *call) any {
	// Before 8.3 the call is not passed on to the container's node.
	if !c.isRunning(lxc) || c.release.before(8, 3) && c.node != c.entryNode().name {
		return nil
	}
	entries := []object{}
	for _, nic := range c.interfaces(c.guest(lxc)) {
		entry := object{"name": nic.Name, "hwaddr": nic.MAC, "hardware-address": nic.MAC}
		addresses := []object{}
		for _, cidr := range nic.Addresses {
			address, prefix, _ := strings.Cut(cidr, "/")
			addressType := byIPVersion(address, "inet", "inet6")
			entry[addressType] = cidr
			addresses = append(addresses, object{"ip-address": address, "prefix": prefix, "ip-address-type": addressType})
		}
		if entry["ip-addresses"] = addresses; c.release.before(8, 4) {
			delete(entry, "ip-addresses")
			delete(entry, "hardware-address")
		}
		entries = append(entries, entry)
	}
	return entries
}
