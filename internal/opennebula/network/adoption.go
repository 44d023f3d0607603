package network

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const rangeID lifecycle.Noun = "address range"

var networkAdoption = lifecycle.Adoption{
	Subject: object.Networking, LeftToOthers: []string{"ar", "hold_ips"},
	Refers: map[string][]lifecycle.Reference{"reservation_vnet": object.Needing(object.Networks), "reservation_ar_id": lifecycle.Naming(rangeID)},
	Scope:  func(network model.Object) string { return network.Get(parent) },
	MadeUp: func(address model.Address, network model.Object) bool {
		return network.Get(parent) != "" && slices.Contains(inherited, address) || address == "tags.bridge" && strings.HasPrefix(network.Get(address), "onebr")
	},
	Covers: func(network model.Object) (keys []string) {
		for _, slot := range object.Slots(network, inlineRange) {
			keys = append(keys, "address range "+network.Get(slot.At("AR_ID"))+" of network "+network.Get("id"))
		}
		return keys
	},
}

var rangeAdoption = lifecycle.Adoption{
	Subject: object.Networking, Prefix: "network", InTurn: true,
	Offers: []lifecycle.Offer{{Noun: rangeID, Attr: "id", Local: true}}, Scope: func(s model.Object) string { return s.Get("network") },
	Name: func(s model.Object) string {
		return cmp.Or(s.Get(ownRange.At("IP")), s.Get(ownRange.At("IP6")), s.Get(ownRange.At("TYPE")))
	},
	// The daemon derives the first MAC from the first IPv4 address, behind its own prefix.
	MadeUp: func(address model.Address, s model.Object) bool { return strings.HasPrefix(s.Get(address), "02:00:") },
}

var nicAdoption = lifecycle.Adoption{
	Subject: object.VirtualRouters, Prefix: "router", InTurn: true, Refers: map[string][]lifecycle.Reference{"network_id": object.Needing(object.Networks)},
	Name: func(nic model.Object) string { return nic.Get("NIC.NETWORK") },
	MadeUp: func(address model.Address, _ model.Object) bool {
		return address != ownNIC.At("IP") && address != ownNIC.At("IP6")
	},
}

// partsOf is the census of the vectors that an object has within an element. A reservation's ranges are its own work.
func partsOf(within, vector string) object.Census {
	return func(_ context.Context, _ *object.Cloud, body *api.Node) (ids []string, _ error) {
		for _, part := range body.Child(within).All(vector) {
			if body.Get("PARENT_NETWORK_ID") == "" {
				ids = append(ids, body.Get("ID")+":"+part.Get(vector+"_ID"))
			}
		}
		return ids, nil
	}
}

// heldAddresses are an input, because an import takes every hold for somebody else's.
func heldAddresses(_ *api.Node, addresses model.Object) []dialect.Input {
	if held := object.Members(addresses.Get(holds)); len(held) > 0 {
		return []dialect.Input{{Address: holds, Value: strings.Join(held, ",")}}
	}
	return nil
}
