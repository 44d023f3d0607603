package sdn

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/property"
)

func vnetType() *object.Type {
	return &object.Type{
		Noun: "VNet", Doc: "A virtual network in an SDN zone, which guests use as their bridge." + needsApplier,
		ID: "{vnet}", Path: "/cluster/sdn/vnets/{vnet}", Create: "POST /cluster/sdn/vnets", Gone: gone, Digest: true, File: file,
		Provides: func(s model.Object) preflight.Thing { return needs.Bridge("", s.Get("vnet")).Thing },
		Adoption: lifecycle.Adoption{
			Subject: noun.SDN, Offers: []lifecycle.Offer{{Noun: noun.Interface, Attr: "id"}}, Refers: map[string][]lifecycle.Reference{"zone": lifecycle.Naming(noun.Zone)},
		},
		Members: dialect.Members{
			dialect.String("id", "vnet").Of(shortID, "The VNet's name.").With(object.Identity),
			dialect.String("zone", "zone").Of(shortID, "The zone, which the server changes only while the VNet has no subnet.").Required(),
			dialect.String("alias", "alias").Of(object.Line, "A name for people."),
			dialect.Number("tag", "tag").Of(vni, "The VLAN tag or VXLAN id."),
			dialect.Bool("isolate_ports", "isolate-ports").Of(model.Flag, "Keeps the guests on one node from reaching each other.").Absent("0"),
			dialect.Bool("vlan_aware", "vlanaware").Of(model.Flag, "Lets guests use VLAN tags of their own.").Absent("0"),
		},
	}
}

const (
	subnetsPath = "/cluster/sdn/vnets/{vnet}/subnets"
	// keySubnet is the server's id for a subnet: ZONE-ADDRESS-LENGTH, in the spelling that it was made with.
	keySubnet               = "subnet"
	keyCIDR                 = "cidr"
	keyRange                = "dhcp-range"
	keyStart  model.Address = keyRange + ".start-address"
	keyEnd    model.Address = keyRange + ".end-address"
	// factMoreRanges has the DHCP ranges after the first, which bpg cannot express, with blanks between them.
	factMoreRanges model.Fact = "ranges"
)

// subnetCIDR is a network. The server keeps host bits, which mean nothing.
var subnetCIDR = model.SameBy(model.AnyIP.Prefix(nil, "192.0.2.0/24", "198.51.100.0/24"), withoutHostBits)

func withoutHostBits(cidr string) string {
	if prefix, err := netip.ParsePrefix(cidr); err == nil {
		return prefix.Masked().String()
	}
	return cidr
}

var dhcpRange = object.Nested("dhcp_range", "The addresses that DHCP gives out.",
	dialect.String("start_address", keyStart).Of(model.AnyIP.Address("192.0.2.10", "192.0.2.11"), "The first address.").Required(),
	dialect.String("end_address", keyEnd).Of(model.AnyIP.Address("192.0.2.90", "192.0.2.91"), "The last address.").Required(),
)

func subnetType() *object.Type {
	return &object.Type{
		Name: func(s model.Object) string { return s.Get(keyCIDR) + " of VNet " + s.Get("vnet") },
		Noun: "Subnet", Doc: "A range of addresses in a VNet." + needsApplier,
		ID: "{subnet}", ParseID: parseSubnetID, ImportIDs: []string{"VNET/ZONE-ADDRESS-LENGTH", "VNET/CIDR"},
		Path: subnetsPath + "/{subnet}", Create: "POST " + subnetsPath, Is: map[string]string{"type": "subnet"},
		// The id has the zone but not the VNet, so it may now be that of another VNet's subnet.
		Gone: append([]string{"wrong vnet"}, gone...), Digest: true, File: file,
		Advice: map[string]string{"already defined": "Another VNet of the zone has this network. Remove it there, or name that VNet"},
		Members: dialect.Members{
			dialect.String("vnet", "vnet").Of(shortID, "The VNet.").With(object.Identity),
			dialect.String("cidr", keyCIDR).Of(subnetCIDR, "The network.").With(object.Identity, object.Local),
			dialect.String("gateway", "gateway").Of(peer, "The default gateway, which the VNet itself has in a routed zone."),
			dialect.Bool("snat", "snat").Of(model.Flag, "Gives traffic that leaves the subnet the node's address.").Absent("0"),
			dialect.String("dns_zone_prefix", "dnszoneprefix").Of(dnsName, "What goes between a guest's name and the zone's domain."),
			dialect.String("dhcp_dns_server", "dhcp-dns-server").Of(peer, "The DNS server that DHCP announces."),
			dhcpRange,
		},
		Adoption: lifecycle.Adoption{
			Subject: noun.SDN, Refers: map[string][]lifecycle.Reference{"vnet": lifecycle.Naming(noun.Interface)},
			Key: func(s model.Object) string {
				return "Subnet " + withoutHostBits(s.Get(keyCIDR)) + " of VNet " + s.Get("vnet")
			},
			Owner: func(s model.Object) lifecycle.Handle {
				return lifecycle.Handle{Noun: noun.Interface, Name: s.Get("vnet")}
			},
			Name: func(s model.Object) string { return s.Get(keyCIDR) },
		},
		Census: object.Census{
			Within: object.EachOf("/cluster/sdn/vnets", "vnet"), ImportID: func(s model.Object) string { return s.Get("vnet") + "/" + s.Get(keySubnet) },
		},
		Check: checkSubnet, Review: reviewSubnet, Observe: observeSubnet, Prepare: prepareSubnet, OnRead: readSubnet, OnCreate: createSubnet,
	}
}

// parseSubnetID takes an import id, or the id in state, which lacks the VNet.
func parseSubnetID(id string) (model.Settings, error) {
	identity, rest := model.Settings{}, strings.Trim(id, "/")
	if vnet, subnet, found := strings.Cut(rest, "/"); found {
		identity["vnet"], rest = vnet, subnet
	}
	if parts := strings.Split(rest, "-"); len(parts) == 3 {
		identity[keySubnet], rest = rest, parts[1]+"/"+parts[2]
	}
	cidr, err := subnetCIDR.Parse(rest)
	if err != nil {
		return nil, errors.New("it names no subnet")
	}
	identity[keyCIDR] = cidr
	return identity, nil
}

func observeSubnet(reply object.Reply, now model.Object) {
	now.Settings[keySubnet], now.Settings[keyCIDR] = reply.Text(keySubnet), reply.Text(keyCIDR)
	now.Remove(keyRange)
	var more []string
	for i, item := range reply.Items(keyRange) {
		bounds := object.Reply{keyRange: api.Scalar(item)}.Options(keyRange, "")
		if i == 0 {
			now.Settings[keyStart], now.Settings[keyEnd] = bounds["start-address"], bounds["end-address"]
		} else {
			more = append(more, property.Format(bounds, ""))
		}
	}
	now.Facts.Set(factMoreRanges, strings.Join(more, " "))
}

func prepareSubnet(change *lifecycle.Change, params url.Values) {
	if change.Creating {
		params.Set(keySubnet, change.Intent.Get(keyCIDR))
	} else if params.Has(keyRange) {
		params[keyRange] = append(params[keyRange], strings.Fields(change.Observed.Facts[factMoreRanges])...)
	}
}

func reviewSubnet(p *converge.Plan) {
	if step, stepped := p.Steps.Find(keyStart); stepped && step.To == "" && !step.Unknown && p.Observed.Facts[factMoreRanges] != "" {
		p.Announce(converge.Effect{Name: "removing further DHCP ranges"}, step.Path, "loses all its DHCP ranges", "Besides the one in state it has: "+p.Observed.Facts[factMoreRanges])
	}
}

// readSubnet finds a subnet by its id, or by its network while that is not known.
func readSubnet(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
	if last.Get(keySubnet) != "" {
		return d.Read(ctx, last, occasion)
	}
	subnets, err := d.Type.ListAt(subnetsPath)(ctx, d.Client, last)
	if err != nil {
		return model.Object{}, d.AsGone(err)
	}
	if i := slices.IndexFunc(subnets, func(s model.Object) bool { return subnetCIDR.Same(s.Get(keyCIDR), last.Get(keyCIDR), s) }); i >= 0 {
		return subnets[i], nil
	}
	return model.Object{}, lifecycle.ErrGone
}

// createSubnet looks first, since the server takes another spelling of a network for another subnet.
func createSubnet(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	switch found, err := readSubnet(ctx, d, change.Intent, lifecycle.BeforeWrite); {
	case err == nil:
		return object.AlreadyThere(found.Get("vnet") + "/" + found.Get(keySubnet))
	case !errors.Is(err, lifecycle.ErrGone):
		return err
	}
	return d.Create(ctx, change)
}

func checkSubnet(d *converge.Desired) (problems diag.List) {
	subnet, err := netip.ParsePrefix(d.Wants[keyCIDR].Value)
	address := func(key model.Address) netip.Addr {
		parsed, _ := netip.ParseAddr(d.Wants[key].Value) // One that is absent or unknown is not valid.
		return parsed
	}
	invalid := func(key model.Address, detail string) {
		path := d.Wants[key].Path
		problems.Fail(path, "Invalid value for "+diag.PathString(path), detail)
	}
	for _, key := range []model.Address{"gateway", keyStart, keyEnd} {
		// A single address has its gateway outside.
		if a := address(key); err == nil && a.IsValid() && !subnet.Contains(a) && !subnet.IsSingleIP() {
			invalid(key, fmt.Sprintf("%s is not in %s.", a, subnet))
		}
	}
	if end := address(keyEnd); end.IsValid() && end.Less(address(keyStart)) {
		invalid(keyEnd, "The range ends before it starts.")
	}
	return problems
}

func addSubnetSource(catalog *object.Catalog, subnet *object.Type, names object.Names) {
	source := subnet.Lookup("Reads an SDN subnet.")
	source.ID, source.Outputs = "{vnet}/{cidr}", append(source.Outputs, dhcpRange)
	catalog.Source(source, names)
	for _, name := range names {
		// bpg's schema lets a configuration set this output, to no effect.
		attributes := catalog.DataSources[name].Schema().Attributes
		attributes[slices.IndexFunc(attributes, func(a plugin.Attribute) bool { return a.Name == "dhcp_range" })].Optional = true
	}
}
