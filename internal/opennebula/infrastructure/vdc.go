package infrastructure

import (
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	zone = "zone"
	// everything is the id that stands for all resources of a kind.
	everything = -10
	// The server refuses to delete a VDC with a lower id.
	firstDeletableVDC = 100
)

var grantKinds = []string{"cluster", "host", "datastore", "vnet"}

// VDC is opennebula_virtual_data_center.
func VDC() object.Type {
	f := object.NewFields()
	z := f.Device(zone, "A zone.")
	lists := converge.Members{converge.SlotName("id", cty.Number).Doc("The id of the zone. The default is 0.")}
	for _, kind := range grantKinds {
		lists = append(lists, z.Of(object.NumberSet(kind+"_ids", "%."+kind), converge.Field{
			Kind: converge.SetOf(converge.Whole(everything, math.MaxInt32), ",", "0", "-10"), Doc: "The ids of the " + kind + "s to grant, or -10 for all.",
		}).Computed().Loose())
	}
	return object.Type{
		Pool: object.VDCs, Doc: "A virtual data centre, which grants resources to groups.", Fields: f, ReadsAllDevices: true,
		Body: converge.Members{
			f.Identity(),
			f.Of(object.NumberSet("group_ids", "groups"), converge.Field{Kind: object.IDs.Sampled("100", "1,100"), Doc: "The groups."}).Computed().Loose(),
			converge.Block{Name: "zones", Doc: "The resources of one zone.", Shape: converge.BlockSet, Class: zone, Slots: object.Numbered(zone).Or(zone + "0")}.With(lists),
		},
		Observe: observeVDC, Update: updateVDC, Delete: deleteVDC,
		Review: func(p *converge.Proposal) {
			// A VDC has no output that a note could make unknown.
			if object.Rules.In(p.Observed) {
				p.Revisit("groups")
			}
		},
	}
}

func observeVDC(r *object.Reading) error {
	r.Out.Set("groups", strings.Join(r.Body.IDs("GROUPS"), ","))
	// The server has no record of a zone that grants nothing.
	for _, slot := range r.Last.Devices(zone) {
		r.Out[slot] = zone
	}
	for _, kind := range grantKinds {
		element := strings.ToUpper(kind)
		for _, grant := range r.Body.Child(element + "S").All(element) {
			slot := zone + grant.Get("ZONE_ID")
			r.Out[slot], r.Out[slot+"."+kind] = zone, strings.TrimPrefix(r.Out[slot+"."+kind]+","+grant.Get(element+"_ID"), ",")
		}
	}
	return nil
}

func updateVDC(j *object.Job) error {
	if j.Completing {
		return regrant(j)
	}
	return sparingOthers(j, func(bool) error { return regrant(j) })
}

// deleteVDC first takes the groups from one that shares rules, since its note must outlast their withdrawal.
func deleteVDC(j *object.Job) error {
	if j.ID < firstDeletableVDC {
		return j.Do("delete")
	}
	err := sparingOthers(j, func(shares bool) error {
		if !shares {
			return nil
		}
		return object.EachID(converge.Words(j.Observed["groups"]), j.Call("delgroup"))
	})
	if err != nil {
		return err
	}
	return j.Do("delete")
}

// regrant withdraws before it grants, because granting everything displaces the listed resources.
func regrant(j *object.Job) error {
	after := j.Predicted()
	for _, slot := range slices.Concat(j.Removed(zone), object.Altered(j.Proposal, zone), j.Added(zone)) {
		id := api.Number(slot[len(zone):])
		for _, kind := range grantKinds {
			added, removed := object.PortionChange(after[slot+"."+kind], j.Observed[slot+"."+kind])
			if err := object.EachID(removed, j.Call("del"+kind, id)); err != nil {
				return err
			}
			if err := object.EachID(added, j.Call("add"+kind, id)); err != nil {
				return err
			}
		}
		j.Remember(slot, after[slot])
	}
	return j.Adjust("groups", j.Call("addgroup"), j.Call("delgroup"))
}
