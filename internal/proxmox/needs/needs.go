// Package needs declares what a change on Proxmox VE can depend on, and answers that from the cluster's listings.
package needs

import (
	"strconv"
	"strings"

	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/storage"
)

const (
	node      preflight.Kind = "node"
	store     preflight.Kind = "storage"
	bridge    preflight.Kind = "bridge"
	volume    preflight.Kind = "volume"
	guest     preflight.Kind = "guest"
	namedOne  preflight.Kind = "the guest named"
	pool      preflight.Kind = "pool"
	mapping   preflight.Kind = "mapping"
	privilege preflight.Kind = "privileges on"
	address   preflight.Kind = "the URL on"
	shell     preflight.Kind = "SSH to node"
	localFile preflight.Kind = "the file"
	lock      preflight.Kind = "the lock of guest"
	haGroup   preflight.Kind = "HA group"
)

const (
	cores   preflight.Use = "cores"
	holding preflight.Use = "holding"
	format  preflight.Use = "format"
	room    preflight.Use = "room"
	mtu     preflight.Use = "mtu"
	trunks  preflight.Use = "trunks"
	plugIn  preflight.Use = "plug in"
	cloning preflight.Use = "cloning"
	owning  preflight.Use = "owning"
	filling preflight.Use = "filling"
	running preflight.Use = "running"
	asRoot  preflight.Use = "root"
)

func of(kind preflight.Kind, place, name string, use preflight.Use, value string) preflight.Need {
	return preflight.Need{Thing: preflight.Thing{Kind: kind, Name: name, Place: place}, Use: use, Value: value}
}

// Node needs a node to be online.
func Node(name string) preflight.Need { return of(node, "", name, "", "") }

// Cores needs a node to have as many as a VM.
func Cores(name, count string) preflight.Need { return of(node, "", name, cores, count) }

// Storage needs a storage to be usable on a node.
func Storage(node, id string) preflight.Need { return of(store, node, id, "", "") }

// Holding is Storage for one with a content type.
func Holding(node, id, content string) preflight.Need { return of(store, node, id, holding, content) }

func Format(node, id, name string) preflight.Need { return of(store, node, id, format, name) }

// Room needs free bytes on a storage that reserves a volume's whole size. A negative amount gives them back.
func Room(node, id string, shared bool, bytes int64) preflight.Need {
	need := of(store, node, id, room, node)
	if need.Amount = bytes; shared {
		need.Place = ""
	}
	return need
}

// Bridge needs a bridge or a VNet on a node.
func Bridge(node, name string) preflight.Need { return of(bridge, node, name, "", "") }

// UsableBridge is Bridge for a NIC that is written, which takes a privilege on it.
func UsableBridge(node, name string) preflight.Need { return of(bridge, node, name, "", usable) }

const usable = "usable"

func MTU(node, name, bytes string) preflight.Need { return of(bridge, node, name, mtu, bytes) }

// Trunks needs a bridge to be VLAN-aware.
func Trunks(node, name string) preflight.Need { return of(bridge, node, name, trunks, "") }

// PlugIn needs the privilege to put a NIC on a bridge, with a VLAN tag if there is one.
func PlugIn(node, name, tag string) preflight.Need { return of(bridge, node, name, plugIn, tag) }

// Volume needs a file or a disk, by its volume id.
func Volume(node, id string) preflight.Need { return of(volume, node, id, "", "") }

// Fills needs an image to be no smaller than the disk of a template that it is imported as.
func Fills(node, id string, bytes int64) preflight.Need {
	return of(volume, node, id, filling, strconv.FormatInt(bytes, 10))
}

// Owner needs the guest whose volume is imported to be on a node, if there is such a guest.
func Owner(node, id string) preflight.Need { return of(guest, node, id, owning, "") }

// AnyNode is the node of Volume for one that this run puts on a shared storage.
const AnyNode = "*"

// Stored returns what a file or a disk is to the needs of others. Whether its storage is shared is for them to ask.
func Stored(node, id string) []preflight.Thing {
	if id == "" {
		return []preflight.Thing{Volume("", preflight.New).Thing}
	}
	return []preflight.Thing{Volume(node, id).Thing, Volume(AnyNode, id).Thing}
}

// Source needs a guest of a kind to clone, by its id.
func Source(kind, id string) preflight.Need { return of(guest, "", id, cloning, kind) }

// NamedSource is Source by name.
func NamedSource(node, kind, name string) preflight.Need {
	return of(namedOne, node, name, preflight.ByName, kind)
}

// Guest is the thing that has an id.
func Guest(id string) preflight.Thing { return FreeID(id).Thing }

// Unlocked needs a guest to have no lock that would outlast a wait.
func Unlocked(id string) preflight.Need { return of(lock, "", id, "", "") }

// HAGroups needs the cluster to have groups at all. The server takes the name of one that does not exist.
func HAGroups(name string) preflight.Need { return of(haGroup, "", name, "", "") }

func FreeID(id string) preflight.Need { return of(guest, "", id, preflight.Free, "") }

// HiddenID is FreeID for a login that may not see every guest. It takes a call of its own.
func HiddenID(id string) preflight.Need {
	return of(guest, "", id, preflight.Free, hidden).When(preflight.Late)
}

const hidden = "hidden"

// SSH needs the provider to reach a node over SSH.
func SSH(node string) preflight.Need { return of(shell, node, node, "", "") }

func Pool(name string) preflight.Need { return of(pool, "", name, "", "") }

// Mapping needs a mapping of the kind pci, usb or dir to have an entry for a node.
func Mapping(node, kind, name string) preflight.Need { return of(mapping, node, kind+"/"+name, "", "") }

// LiveMapping needs a PCI mapping to let a running VM migrate.
func LiveMapping(name string) preflight.Need { return of(mapping, "", "pci/"+name, running, "") }

// Privilege needs one of the privileges on a path. If there is a pool, having it there will do too.
func Privilege(path, pool string, anyOf ...string) preflight.Need {
	return of(privilege, pool, path, "", strings.Join(anyOf, " "))
}

// The paths of Privilege for a guest that does not exist yet.
const (
	// AnyGuest is for one whose id is not known.
	AnyGuest = "/vms/*"
	// Successor is for one that takes the id of a destroyed guest, whose own permissions go with that.
	Successor = "/vms/"
)

// AnyPrivilege is what a change to the login's permissions may provide.
var AnyPrivilege = preflight.Thing{Kind: privilege}

// Root needs a login as root@pam with a password, for a setting.
func Root(setting string) preflight.Need { return of(asRootKind, "", setting, asRoot, "") }

const asRootKind preflight.Kind = "root for"

// URL needs a web server to have a file that a node is to download. Only the host is ever shown.
func URL(node, host, url string, insecure bool) preflight.Need {
	return of(address, node, host, map[bool]preflight.Use{true: unverified}[insecure], url)
}

const unverified preflight.Use = "unverified"

// LocalFile needs a file on the machine that runs the provider.
func LocalFile(path string) preflight.Need { return of(localFile, "", path, "", "") }

// NewFile returns the needs of storing a file, as far as its place is known. The driver explains them better when it
// comes to that.
func NewFile(file storage.File, overwrites bool) []preflight.Need {
	if file.Node == "" || file.Storage == "" {
		return nil
	}
	all := []preflight.Need{Node(file.Node), Holding(file.Node, file.Storage, file.Content)}
	if file.Content != "" && file.Content != storage.Snippets && file.Content != storage.Backup { // Those go over SSH.
		all = append(all, Privilege("/storage/"+file.Storage, "", "Datastore.AllocateTemplate"))
	}
	for i := range all {
		all[i].Timing = preflight.Advisory
	}
	if !overwrites && file.Name != "" && file.Content != "" {
		all = append(all, preflight.Vacant(Volume(file.Node, file.VolumeID()).Thing))
	}
	if file.Content == storage.Snippets || file.Content == storage.Backup {
		all = append(all, SSH(file.Node).When(preflight.Late))
	}
	return all
}
