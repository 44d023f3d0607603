package sdn

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/network"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/property"
)

const (
	kindFabric     = "fabric"
	kindFabricNode = "fabric node"
	// The lists are below /cluster/sdn. That of a fabric's nodes ends in its id.
	fabricList     = "fabrics/fabric"
	fabricNodeList = "fabrics/node/"
	keyInterfaces  = "interfaces"

	// factNodes has a fabric's nodes with their addresses, and factInterfaces a node's interfaces with all their options.
	factNodes      model.Fact = "nodes"
	factInterfaces model.Fact = "interfaces"
)

var (
	fabricID = model.Matching(`[a-zA-Z0-9][a-zA-Z0-9-]{0,6}[a-zA-Z0-9]`, "2 to 8 letters, digits and inner hyphens", "one", "two")
	// ospfArea may be written either way, and the server keeps the spelling.
	ospfArea = model.SameBy(model.Parsing("a 32-bit number, or one written as an IPv4 address", func(text string) (string, bool) {
		return text, areaNumber(text) >= 0
	}, "1", "0.0.0.2"), areaNumber)

	prefix4 = dialect.String("ip_prefix", "ip_prefix").
		Of(model.SameBy(model.IPv4.Prefix(nil, "192.0.2.0/24", "198.51.100.0/24"), withoutHostBits), "The network of the nodes' IPv4 addresses.")
	address4 = dialect.String("ip", "ip").Of(model.IPv4.Address("192.0.2.1", "192.0.2.2"), "The node's address in the fabric's ip_prefix.")
)

func areaNumber(text string) int64 {
	if address, err := netip.ParseAddr(text); err == nil && address.Is4() {
		return int64(binary.BigEndian.Uint32(address.AsSlice()))
	} else if number, err := strconv.ParseUint(text, 10, 32); err == nil {
		return int64(number)
	}
	return -1
}

// protocol has the attributes that a fabric and its nodes have for one routing protocol.
type protocol struct {
	name, title  string
	fabric, node dialect.Members
}

var protocols = []protocol{
	{"openfabric", "OpenFabric", dialect.Members{
		prefix4,
		dialect.String("ip6_prefix", "ip6_prefix").
			Of(model.SameBy(model.IPv6.Prefix(nil, "2001:db8:1::/64", "2001:db8:2::/64"), withoutHostBits), "The network of the nodes' IPv6 addresses."),
		dialect.Number("hello_interval", "hello_interval").Of(model.Whole(1, 600), "The seconds between hello packets."),
		dialect.Number("csnp_interval", "csnp_interval").Of(model.Whole(1, 600), "The seconds between summaries of the link state."),
	}, dialect.Members{
		address4,
		dialect.String("ip6", "ip6").Of(model.IPv6.Address("2001:db8:1::1", "2001:db8:1::2"), "The node's address in the fabric's ip6_prefix."),
	}},
	{"ospf", "OSPF", dialect.Members{
		prefix4.Named(prefix4.Name).Required(),
		dialect.String("area", "area").Of(ospfArea, "The OSPF area, which no other fabric may have.").Required(),
	}, dialect.Members{address4.Named(address4.Name).Required()}},
}

// complete adds what fabrics and their nodes share.
func (p protocol) complete(t *object.Type, ipv4, ipv6 model.Address) *object.Type {
	t.Is, t.Gone, t.Digest, t.File = map[string]string{"protocol": p.name}, gone, true, file
	t.Doc += " It takes Proxmox VE 9, and takes effect when the SDN configuration is applied."
	t.Advice = map[string]string{"not implemented": "Fabrics came with Proxmox VE 9"}
	t.Prepare = func(change *lifecycle.Change, params url.Values) {
		if params.Has(keyInterfaces) {
			params[keyInterfaces] = interfacesFor(params.Get(keyInterfaces), change.Observed)
		}
		if params.Has("delete") {
			params["delete"] = model.Words(params.Get("delete"))
		}
		if len(params) > 0 {
			params.Set("protocol", p.name)
		}
	}
	t.Check = func(desired *converge.Desired) diag.List {
		if !desired.Gives(ipv4) && !desired.Gives(ipv6) {
			return object.Invalid(string(ipv4), "It needs a value, unless OpenFabric has "+string(ipv6)+".")
		}
		return nil
	}
	return t
}

func (p protocol) fabricType() *object.Type {
	return p.complete(&object.Type{
		Noun: "SDN fabric", Doc: "A network that is routed between nodes by " + p.title + ".",
		ID: "{id}", Path: "/cluster/sdn/" + fabricList + "/{id}", Create: "POST /cluster/sdn/" + fabricList,
		Members: dialect.Members{dialect.String("id", "id").Of(fabricID, "The fabric's name.").With(object.Identity), p.fabric},
		OnRead:  readFabric, Review: reviewPrefixes,
		Adoption: lifecycle.Adoption{Subject: noun.SDN, Offers: []lifecycle.Offer{{Noun: noun.Fabric, Attr: "id"}}},
		Census:   object.Census{Since: 9},
		AlsoDeleted: func(fabric model.Object) string {
			if names := nodesWhere(fabric, func(map[string]string) bool { return true }); names != "" {
				return "These nodes leave it: " + names + "."
			}
			return ""
		},
	}, "ip_prefix", "ip6_prefix")
}

func (p protocol) nodeType() *object.Type {
	const nodes = "/cluster/sdn/" + fabricNodeList + "{fabric_id}"
	return p.complete(&object.Type{
		Noun: "Node", Doc: "A node's part in an " + p.title + " fabric.",
		Name: func(s model.Object) string { return s.Get("node_id") + " of SDN fabric " + s.Get("fabric_id") },
		ID:   "{fabric_id}/{node_id}", Path: nodes + "/{node_id}", Create: "POST " + nodes,
		Adoption: lifecycle.Adoption{
			Subject: noun.SDN, Scope: func(s model.Object) string { return s.Get("node_id") },
			Refers: map[string][]lifecycle.Reference{"fabric_id": lifecycle.Naming(noun.Fabric), "interface_names": lifecycle.Naming(noun.Interface)},
		},
		Census: object.Census{Path: "/cluster/sdn/" + strings.TrimSuffix(fabricNodeList, "/"), Since: 9},
		Members: dialect.Members{
			dialect.String("fabric_id", "fabric_id").Of(fabricID, "The fabric.").With(object.Identity),
			dialect.String("node_id", "node_id").Of(object.Node, "The node.").With(object.Identity),
			object.Set("interface_names", keyInterfaces, network.Interface, "The interfaces that lead to other nodes. One that stays keeps its own address and options.").
				Required().Samples("eno2,eno1", "eno3"),
			p.node,
		},
		Observe: func(reply object.Reply, now model.Object) {
			var names []string
			for _, item := range reply.Items(keyInterfaces) {
				names = append(names, property.Parse(item, "")["name"])
			}
			now.Set(keyInterfaces, strings.Join(slices.Sorted(slices.Values(names)), ","))
			now.Facts.Set(factInterfaces, strings.Join(reply.Items(keyInterfaces), "\n"))
		},
	}, "ip", "ip6")
}

// interfacesFor keeps the options of those that the node has already, which bpg cannot express.
func interfacesFor(names string, node model.Object) (items []string) {
	had := object.SplitRecords(node.Facts[factInterfaces])
	for _, name := range model.Words(names) {
		options := map[string]string{"name": name}
		if i := slices.IndexFunc(had, func(old map[string]string) bool { return old["name"] == name }); i >= 0 {
			options = had[i]
		}
		items = append(items, property.Format(options, ""))
	}
	return items
}

func readFabric(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
	now, err := d.Read(ctx, last, occasion)
	if err != nil {
		return now, err
	}
	var nodes []object.Reply
	if err := d.Call(ctx, "GET /cluster/sdn/"+fabricNodeList+"{id}", now.Settings, nil, &nodes); err != nil && !errors.Is(err, api.ErrForbidden) {
		return now, err
	}
	var records []map[string]string
	for _, node := range nodes {
		records = append(records, map[string]string{"name": node.Text("node_id"), "ip": node.Text("ip"), "ip6": node.Text("ip6")})
	}
	now.Facts.Set(factNodes, object.JoinRecords(records))
	return now, nil
}

func nodesWhere(fabric model.Object, test func(node map[string]string) bool) string {
	var names []string
	for _, node := range object.SplitRecords(fabric.Facts[factNodes]) {
		if test(node) {
			names = append(names, node["name"])
		}
	}
	return strings.Join(names, ", ")
}

// reviewPrefixes foresees what the server refuses: after each call, every node must have an address in each prefix and no other.
func reviewPrefixes(p *converge.Plan) {
	for _, family := range []string{"ip", "ip6"} {
		step, stepped := p.Steps.Find(model.Address(family + "_prefix"))
		if !stepped || step.Unknown || p.Creating {
			continue
		}
		prefix, _ := netip.ParsePrefix(step.To) // One that is absent holds no address.
		misfits := nodesWhere(p.Observed, func(node map[string]string) bool {
			address, _ := netip.ParseAddr(node[family])
			return !prefix.Contains(address)
		})
		if misfits != "" {
			p.Foresee(step.Path, "cannot change its "+step.Name(), fmt.Sprintf("The addresses of %s would not fit, and the server changes neither "+
				"without the other. Take those nodes out of the fabric first, or make a new fabric.", misfits))
		} else if step.To == "" {
			p.Replace(step, "The server can set it, but not remove it.")
		}
	}
}
