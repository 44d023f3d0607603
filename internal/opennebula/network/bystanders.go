package network

import (
	"cmp"
	"fmt"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
	"fixpoint/internal/opennebula/vm"
)

// allRanges is the fact that describes a network's ranges, whoever has added them.
const allRanges = "@ranges"

func observeRanges(r *object.Reading, ranges []*api.Node) {
	var described []string
	for _, each := range ranges {
		described = append(described, fmt.Sprintf("%s addresses from %s", each.Get("SIZE"), cmp.Or(each.Get("IP"), each.Get("IP6"), each.Get("MAC"))))
	}
	r.Out.Set(allRanges, strings.Join(described, ", "))
}

func othersHolds(observed converge.Settings) []string {
	return object.Without(object.Members(observed[holds]), object.Ours(observed[holds]))
}

// networkBystanders is silent on a destroy, where the ranges and holds are mostly those of resources that go first.
func networkBystanders(network converge.Settings, replaced bool) string {
	if !replaced || network[allRanges] == "" {
		return ""
	}
	return strings.TrimSpace("Its ranges (" + network[allRanges] + ") go with it, and the new one has only those that a configuration gives it. " +
		rangeBystanders(network, replaced))
}

func rangeBystanders(observed converge.Settings, _ bool) string {
	if held := othersHolds(observed); len(held) > 0 {
		return "The holds on " + strings.Join(held, ", ") + ", which this resource did not make, are released."
	}
	return ""
}

// announceRanges names the holds that may go with a range's block.
func announceRanges(p *converge.Proposal) {
	if held := othersHolds(p.Observed); len(held) > 0 && len(object.Removed(p, inlineRange)) > 0 && !p.Replaces() {
		p.Warn(nil, "loses a range, and the holds in it", "Others have put "+strings.Join(held, ", ")+" on hold. Those that lie in that range are released.")
	}
}

// deleteRouter spares the VMs that the server would terminate with it. Those of this configuration have gone before.
func deleteRouter(j *object.Job) error {
	return j.Alone(j.Context, object.Routers.Name(j.ID), func() error {
		router, err := j.Fresh()
		if err != nil {
			return err
		}
		left, err := vm.AwaitSurvivors(j.Context, j.Cloud, router.IDs("VMS"))
		if err != nil {
			return err
		} else if len(left) > 0 {
			return fmt.Errorf("the server would terminate its VMs, which are not destroyed by this run: %s. Terminate them first", strings.Join(left, ", "))
		}
		return j.Do("delete")
	})
}
