package network

import (
	"context"
	"encoding/binary"
	"net/netip"
	"slices"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/needs"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/preflight"
)

func networkNeeds(_ context.Context, _ object.Survey, o *lifecycle.Outlook) (all []preflight.Need) {
	if o.Destroys || o.Partial || o.Steps.HasUnknown() {
		return nil
	}
	after := o.Predicted()
	if step, _ := o.Steps.Find(parent); o.Creating && o.Cloned {
		return []preflight.Need{needs.Object(object.Networks, step.To).At(step.Path)}
	} else if after.Get(parent) != "" {
		return nil // A reservation's ranges are not read.
	}
	if step, _ := o.Steps.Find("tags.vn_mad"); o.Creating && step.To == "dummy" && after.Get("tags.bridge") == "" {
		all = append(all, preflight.Impossible(step.Path, "The driver dummy needs a bridge."))
	}
	// A hold goes with its range, and is then made again.
	step, changes := o.Steps.Find(holds)
	for _, address := range object.Members(o.Intent.Get(holds)) {
		if (changes || len(object.Removed(o.Plan, inlineRange)) > 0) && isOutsideRanges(after, address) {
			all = append(all, preflight.Impossible(step.Path, "It has no range with the address "+address+", which it is to hold."))
		}
	}
	return all
}

// countAddresses returns the most leases that a new network or range could give.
func countAddresses(p *converge.Plan) (count int64) {
	const plenty = 1 << 40
	for _, step := range p.Steps.Settings {
		switch size, option := int64(api.Number(step.To)), step.Address.Option(); {
		case option == "SHARED", step.Address == parent:
			return plenty
		case option == "SIZE" && (step.Unknown || size < 0 || size > plenty):
			return plenty
		case option == "SIZE":
			count += size
		}
	}
	if p.Partial {
		return plenty
	}
	return count
}

// isOutsideRanges judges only IPv4 addresses.
func isOutsideRanges(network model.Object, address string) bool {
	number := func(text string) (int, bool) {
		parsed, err := netip.ParseAddr(text)
		if err != nil || !parsed.Is4() {
			return 0, false
		}
		return int(binary.BigEndian.Uint32(parsed.AsSlice())), true
	}
	wanted, ok := number(address)
	return ok && !slices.ContainsFunc(object.Slots(network, inlineRange), func(slot model.Key) bool {
		first, ok := number(network.Get(slot.At("IP")))
		return ok && first <= wanted && wanted-first < api.Number(network.Get(slot.At("SIZE")))
	})
}
