package sdn

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/network"
	"fixpoint/internal/proxmox/object"
)

const (
	subnetsPath = "/cluster/sdn/vnets/{vnet}/subnets"
	// keySubnet is the server's id for a subnet: ZONE-ADDRESS-LENGTH, in the spelling that it was made with.
	keySubnet = "subnet"
	keyCIDR   = "cidr"
	keyRange  = "dhcp-range"
	keyStart  = keyRange + ".start-address"
	keyEnd    = keyRange + ".end-address"
	// factMoreRanges has the DHCP ranges after the first, which bpg cannot express, with blanks between them.
	factMoreRanges = "@ranges"
)

// subnetCIDR is a network. The server keeps host bits, which mean nothing.
var subnetCIDR = func() c.Kind {
	kind := network.AnyIP.Prefix("192.0.2.0/24", "198.51.100.0/24")
	kind.Same = func(want, have string, _ c.Settings) bool { return sameNetwork(want, have) }
	return kind
}()

func sameNetwork(a, b string) bool {
	first, err := netip.ParsePrefix(a)
	second, _ := netip.ParsePrefix(b)
	return err == nil && first.Masked() == second.Masked()
}

var dhcpRange = object.Nested("dhcp_range", "The addresses that DHCP gives out.",
	object.String("start_address", keyStart, network.AnyIP.Address("192.0.2.10", "192.0.2.11"), "The first address.").Required(),
	object.String("end_address", keyEnd, network.AnyIP.Address("192.0.2.90", "192.0.2.91"), "The last address.").Required(),
)

func subnetType() *object.Type {
	return &object.Type{
		Name: func(s c.Settings) string { return s[keyCIDR] + " of VNet " + s["vnet"] },
		Noun: "Subnet", Doc: "A range of addresses in a VNet." + needsApplier,
		ID: "{subnet}", ParseID: parseSubnetID, ImportIDs: []string{"VNET/ZONE-ADDRESS-LENGTH", "VNET/CIDR"},
		Path: subnetsPath + "/{subnet}", Create: "POST " + subnetsPath, Is: c.Settings{"type": "subnet"},
		// The id has the zone but not the VNet, so it may now be that of another VNet's subnet.
		Gone: append([]string{"wrong vnet"}, gone...), Digest: true, File: file,
		Advice: map[string]string{"already defined": "Another VNet of the zone has this network. Remove it there, or name that VNet"},
		Members: object.Members{
			object.String("vnet", "vnet", shortID, "The VNet.").Identity(),
			object.String("cidr", keyCIDR, subnetCIDR, "The network.").Identity().Local(),
			object.String("gateway", "gateway", peer, "The default gateway, which the VNet itself has in a routed zone."),
			object.Bool("snat", "snat", "Gives traffic that leaves the subnet the node's address.").Absent("0"),
			object.String("dns_zone_prefix", "dnszoneprefix", dnsName, "What goes between a guest's name and the zone's domain."),
			object.String("dhcp_dns_server", "dhcp-dns-server", peer, "The DNS server that DHCP announces."),
			dhcpRange,
		},
		Check: checkSubnet, Review: reviewSubnet, Observe: observeSubnet, Prepare: prepareSubnet, OnRead: readSubnet, OnCreate: createSubnet,
	}
}

// parseSubnetID takes an import id, or the id in state, which lacks the VNet.
func parseSubnetID(id string) (c.Settings, error) {
	identity, rest := c.Settings{}, strings.Trim(id, "/")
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

func observeSubnet(reply object.Reply, now c.Settings) {
	now[keySubnet], now[keyCIDR] = reply.Text(keySubnet), reply.Text(keyCIDR)
	now.Remove(keyRange)
	var more []string
	for i, item := range reply.Items(keyRange) {
		bounds := object.Reply{keyRange: api.Scalar(item)}.Options(keyRange, "")
		if i == 0 {
			now[keyStart], now[keyEnd] = bounds["start-address"], bounds["end-address"]
		} else {
			more = append(more, object.FormatProperties(bounds))
		}
	}
	now.Set(factMoreRanges, strings.Join(more, " "))
}

func prepareSubnet(change *lifecycle.Change, params url.Values) {
	if change.Creating {
		params.Set(keySubnet, change.Intent[keyCIDR])
	} else if params.Has(keyRange) {
		params[keyRange] = append(params[keyRange], strings.Fields(change.Observed[factMoreRanges])...)
	}
}

func reviewSubnet(p *c.Proposal) {
	if step, stepped := p.Steps.Find(keyStart); stepped && step.To == "" && !step.Unknown && p.Observed[factMoreRanges] != "" {
		p.Announce("removing further DHCP ranges", step.Path, "loses all its DHCP ranges", "Besides the one in state it has: "+p.Observed[factMoreRanges])
	}
}

// readSubnet finds a subnet by its id, or by its network while that is not known.
func readSubnet(ctx context.Context, d object.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	if last[keySubnet] != "" {
		return d.Read(ctx, last, occasion)
	}
	subnets, err := d.Type.ListAt(subnetsPath)(ctx, d.Client, last)
	if err != nil {
		return nil, d.Proven(err)
	}
	if i := slices.IndexFunc(subnets, func(s c.Settings) bool { return sameNetwork(s[keyCIDR], last[keyCIDR]) }); i >= 0 {
		return subnets[i], nil
	}
	return nil, lifecycle.ErrGone
}

// createSubnet looks first, since the server takes another spelling of a network for another subnet.
func createSubnet(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	switch found, err := readSubnet(ctx, d, change.Intent, lifecycle.BeforeWrite); {
	case err == nil:
		return d.Type.ErrExists(c.Settings{keySubnet: found["vnet"] + "/" + found[keySubnet]})
	case !errors.Is(err, lifecycle.ErrGone):
		return err
	}
	return d.Create(ctx, change)
}

func checkSubnet(d *c.Desired) (problems diag.List) {
	subnet, err := netip.ParsePrefix(d.Wants[keyCIDR].Value)
	address := func(key string) netip.Addr {
		parsed, _ := netip.ParseAddr(d.Wants[key].Value) // One that is absent or unknown is not valid.
		return parsed
	}
	invalid := func(key, detail string) {
		path := d.Wants[key].Path
		problems.Fail(path, "Invalid value for "+diag.PathString(path), detail)
	}
	for _, key := range []string{"gateway", keyStart, keyEnd} {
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
