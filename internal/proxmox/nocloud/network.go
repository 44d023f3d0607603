package nocloud

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Network is a VM's network settings.
type Network struct {
	Interfaces []Interface
	// Generated is the network data that Proxmox would give the VM. It knows the node's resolver, for a VM that names
	// none. Its interfaces are of no use, since they lack every change that waits for a restart.
	Generated string
}

// Interface is a NIC with the options of its ipconfig.
type Interface struct{ Name, MAC, IP, Gateway, IP6, Gateway6 string }

// entry is one of version 1 of cloud-init's network configuration.
type entry struct {
	Type    string   `yaml:"type"`
	Name    string   `yaml:"name,omitempty"`
	MAC     quoted   `yaml:"mac_address,omitempty"`
	Subnets []subnet `yaml:"subnets,omitempty"`
	Servers []quoted `yaml:"address,omitempty"`
	Search  []quoted `yaml:"search,omitempty"`
}

type subnet struct {
	Type    string `yaml:"type"`
	Address quoted `yaml:"address,omitempty"`
	Gateway quoted `yaml:"gateway,omitempty"`
}

// quoted keeps an address of digits and colons from being read as a number in base 60.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return yaml.Node{Kind: yaml.ScalarNode, Style: yaml.SingleQuotedStyle, Value: string(q)}, nil
}

func (n Network) text() (string, error) {
	var document struct {
		Version int     `yaml:"version"`
		Config  []entry `yaml:"config"`
	}
	if err := yaml.Unmarshal([]byte(n.Generated), &document); err != nil {
		return "", fmt.Errorf("reading the network data that the server generates: %w", err)
	}
	var entries []entry
	for _, i := range n.Interfaces {
		entries = append(entries, entry{Type: "physical", Name: i.Name, MAC: quoted(strings.ToLower(i.MAC)), Subnets: slices.Concat(
			subnetOf(i.IP, i.Gateway, "static", map[string]string{"dhcp": "dhcp4"}),
			subnetOf(i.IP6, i.Gateway6, "static6", map[string]string{"dhcp": "dhcp6", "auto": "ipv6_slaac"}),
		)})
	}
	document.Config = append(entries, slices.DeleteFunc(document.Config, func(e entry) bool { return e.Type != "nameserver" })...)
	text, err := yaml.Marshal(document)
	return string(text), err
}

func subnetOf(address, gateway, static string, automatic map[string]string) []subnet {
	switch {
	case automatic[address] != "":
		return []subnet{{Type: automatic[address]}}
	case strings.Contains(address, "/"):
		return []subnet{{Type: static, Address: quoted(address), Gateway: quoted(gateway)}}
	}
	return nil
}
