package network

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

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

// lacksLeases judges a new network with ranges of its own. Address range resources promise its leases too.
func lacksLeases(network model.Object, need preflight.Need) string {
	size := 0
	for _, slot := range object.Slots(network, inlineRange) {
		if api.Number(network.Get(slot.At("SIZE"))) < 0 || object.YesNo.Canonical(network.Get(slot.At("SHARED"))) == "YES" {
			return ""
		}
		size += api.Number(network.Get(slot.At("SIZE")))
	}
	if need.Kind != object.Leases || need.Name != preflight.New || size == 0 || need.Amount <= int64(size) {
		return ""
	}
	return fmt.Sprintf("It would have %d addresses, and this apply needs %d.", size, need.Amount)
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
