// Package noun has the kinds of name by which objects on Proxmox VE know each other, and the files that adopt sorts
// them into.
package noun

import "fixpoint/internal/lifecycle"

const (
	Guest       lifecycle.Noun = "guest"
	Pool        lifecycle.Noun = "pool"
	Storage     lifecycle.Noun = "storage"
	Volume      lifecycle.Noun = "volume"
	Interface   lifecycle.Noun = "interface"
	Zone        lifecycle.Noun = "zone"
	Controller  lifecycle.Noun = "controller"
	Fabric      lifecycle.Noun = "fabric"
	Alias       lifecycle.Noun = "alias"
	IPSet       lifecycle.Noun = "IP set"
	RuleGroup   lifecycle.Noun = "security group"
	HAResource  lifecycle.Noun = "HA resource"
	HAGroup     lifecycle.Noun = "HA group"
	User        lifecycle.Noun = "user"
	Group       lifecycle.Noun = "group"
	Token       lifecycle.Noun = "token"
	Role        lifecycle.Noun = "role"
	Realm       lifecycle.Noun = "realm"
	ZFSPool     lifecycle.Noun = "ZFS pool"
	ACMEAccount lifecycle.Noun = "ACME account"
	ACMEPlugin  lifecycle.Noun = "ACME plugin"
)

// Mapping is the name of a mapping of a kind: pci, usb or dir.
func Mapping(kind string) lifecycle.Noun { return lifecycle.Noun(kind + " mapping") }

const (
	Access         lifecycle.Subject = "access"
	Certificates   lifecycle.Subject = "certificates"
	Datacenter     lifecycle.Subject = "datacenter"
	Firewall       lifecycle.Subject = "firewall"
	GuestFirewalls lifecycle.Subject = "guest_firewalls"
	HA             lifecycle.Subject = "ha"
	Jobs           lifecycle.Subject = "jobs"
	Mappings       lifecycle.Subject = "mappings"
	Networks       lifecycle.Subject = "networks"
	Nodes          lifecycle.Subject = "nodes"
	Pools          lifecycle.Subject = "pools"
	SDN            lifecycle.Subject = "sdn"
	Storages       lifecycle.Subject = "storages"
)

// StorageOf is the reference of a storage's id, or of a volume's, which starts with one.
var StorageOf = []lifecycle.Reference{{Noun: Storage, Pattern: `^([^:/]+)(?::|$)`}}

// HAKey is the key of a guest's HA resource.
func HAKey(guest string) string { return "HA resource of guest " + guest }
