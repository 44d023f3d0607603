package infrastructure

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/account"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	zone   model.Family  = "zone"
	groups model.Address = "groups"
)

func VDC() object.Type {
	lists := dialect.Members{dialect.SlotName("id", cty.Number).Doc("The id of the zone. The default is 0.")}
	for _, kind := range account.GrantKinds {
		lists = append(lists, object.NumberSet(kind+"_ids", object.Slot.At(kind)).Of(model.SetOf(model.Whole(-10, math.MaxInt32), ",", "0", account.Everything), "The ids of the "+kind+"s to grant, or -10 for all.").Computed().IfOmitted(model.WhateverIsThere))
	}
	return object.Type{
		Pool: object.VDCs, Doc: "A virtual data centre, which grants resources to groups.", ReadsAllDevices: true,
		Body: dialect.Members{
			object.Identity(object.Name),
			object.NumberSet("group_ids", groups).Of(object.IDs.Sampled("100", "1,100"), "The groups.").Computed().IfOmitted(model.WhateverIsThere),
			object.Devices(zone, dialect.Block{Name: "zones", Doc: "The resources of one zone.", Shape: dialect.BlockSet, Slots: object.Numbered(zone).Or(zone.Nth(0))}, lists),
		},
		Observe: observeVDC, Update: updateVDC, Delete: deleteVDC, NoteAttr: "group_ids",
		Adoption: lifecycle.Adoption{Subject: object.Infrastructure, MadeUp: func(address model.Address, vdc model.Object) bool {
			return vdc.Get("id") == "0" && address == "tags.description"
		}}, Census: unlessStock,
	}
}

// unlessStock takes the default VDC only if somebody has narrowed it. The daemon puts every new group there.
func unlessStock(ctx context.Context, cloud *object.Cloud, vdc *api.Node) ([]string, error) {
	all, err := cloud.List(ctx, object.Groups)
	excludes := func(group *api.Node) bool {
		return group.Int("ID") > 0 && !slices.Contains(vdc.IDs("GROUPS"), group.Get("ID"))
	}
	if vdc.Int("ID") == 0 && vdc.Get("CLUSTERS", "CLUSTER", "CLUSTER_ID") == account.Everything && !slices.ContainsFunc(all, excludes) {
		return nil, err
	}
	return []string{vdc.Get("ID")}, err
}

func observeVDC(r *object.Reading) error {
	r.Out.Set(groups, strings.Join(r.Body.IDs("GROUPS"), ","))
	// The server has no record of a zone that grants nothing.
	for _, slot := range object.Slots(r.Last, zone) {
		object.Fill(r.Out, slot)
	}
	for _, kind := range account.GrantKinds {
		element := strings.ToUpper(kind)
		for _, grant := range r.Body.Child(element + "S").All(element) {
			slot := zone.Nth(grant.Int("ZONE_ID"))
			object.Fill(r.Out, slot)
			r.Out.Settings[slot.At(kind)] = strings.TrimPrefix(r.Out.Get(slot.At(kind))+","+grant.Get(element+"_ID"), ",")
		}
	}
	return nil
}

func updateVDC(j *object.Job) error {
	if j.Completing {
		return changeGrants(j)
	}
	return keepingSharedRules(j, withdraws(j), func(bool) error { return changeGrants(j) })
}

// withdraws reports whether the steps take a grant away. Granting everything displaces the listed resources.
func withdraws(j *object.Job) bool {
	return len(object.Removed(j.Plan, zone)) > 0 || j.Steps.Any(func(step converge.Step) bool {
		added, removed := object.SetChange(step.To, step.From)
		isGrant := step.Address == groups || step.Address.Key().Family() == zone
		return isGrant && (len(removed) > 0 || step.From != "" && slices.Contains(added, account.Everything))
	})
}

// deleteVDC first takes the groups from one that shares rules, since its note must outlast their withdrawal.
func deleteVDC(j *object.Job) error {
	if j.ID < object.FirstCustomID {
		return j.Do("delete")
	}
	err := keepingSharedRules(j, true, func(shares bool) error {
		if !shares {
			return nil
		}
		return object.EachID(model.Words(j.Observed.Get(groups)), j.Call("delgroup"))
	})
	if err != nil {
		return err
	}
	return j.Do("delete")
}

// changeGrants withdraws before it grants, because granting everything displaces the listed resources.
func changeGrants(j *object.Job) error {
	after := j.Predicted()
	for _, slot := range slices.Concat(object.Removed(j.Plan, zone), object.Altered(j.Plan, zone), object.Added(j.Plan, zone)) {
		id := api.Number(slot.Suffix())
		for _, kind := range account.GrantKinds {
			added, removed := object.SetChange(after.Get(slot.At(kind)), j.Observed.Get(slot.At(kind)))
			if err := object.EachID(removed, j.Call("del"+kind, id)); err != nil {
				return err
			}
			if err := object.EachID(added, j.Call("add"+kind, id)); err != nil {
				return err
			}
		}
		j.Next.Devices.Set(slot, after.Devices[slot])
	}
	return j.Adjust(groups, j.Call("addgroup"), j.Call("delgroup"))
}

// aclRules has the rules that the server has, those that the job's VDC grants, and those that other VDCs grant.
type aclRules struct{ present, own, others []string }

func readRules(j *object.Job) (rules aclRules, err error) {
	var answers [3]*api.Node
	for i, method := range []string{"acl.info", "vdcpool.info", "system.config"} {
		if answers[i], err = j.Read(j.Context, method); err != nil {
			return rules, err
		}
	}
	acl, vdcs, config := answers[0], answers[1], answers[2]
	for _, rule := range acl.Elements() {
		rules.present = append(rules.present, rule.Get("STRING"))
	}
	for _, vdc := range vdcs.Elements() {
		if vdc.Int("ID") == j.ID {
			rules.own = account.GrantedRules(vdc, config)
		} else {
			rules.others = append(rules.others, account.GrantedRules(vdc, config)...)
		}
	}
	return rules, nil
}

// keepingSharedRules puts back the rules that work takes from other VDCs, if it withdraws anything. The server keeps
// one rule for all VDCs that have a grant, and deletes it when the first withdraws it.
func keepingSharedRules(j *object.Job, withdraws bool, work func(shares bool) error) error {
	return j.Locks.Do(j.Context, "the VDCs", func() error {
		// An apply that was cut off may owe some.
		if object.Rules.In(j.Observed) {
			if err := restoreRules(j, strings.Split(object.Rules.Text(j.Observed), ",")); err != nil {
				return err
			}
		}
		if !withdraws {
			return work(false)
		}
		rules, err := readRules(j)
		shared := object.Common(object.Common(rules.present, rules.own), rules.others)
		if err != nil && !api.IsDenied(err) {
			return err
		} else if len(shared) == 0 {
			return work(false)
		}
		if err := j.WriteNote(object.Rules, strings.Join(shared, ",")); err != nil {
			return err
		}
		return errors.Join(work(true), j.WithGracePeriod(func() error { return restoreRules(j, shared) }))
	})
}

// restoreRules adds the noted rules that the server lacks, and then takes out the note. Whoever may edit the VDC's
// template can write a note, so a rule counts only if the daemon itself would make it for a VDC, with just those rights.
func restoreRules(j *object.Job, noted []string) error {
	rules, err := readRules(j)
	noted = slices.Compact(slices.Sorted(slices.Values(noted)))
	for _, rule := range object.Without(object.Common(noted, append(rules.own, rules.others...)), rules.present) {
		if refusal := j.Write(j.Context, "acl.addrule", account.RuleArguments(strings.Fields(rule))...); refusal != nil {
			err = errors.Join(err, fmt.Errorf("another VDC needs the ACL rule %q, which the next apply adds again: %w", rule, refusal))
		}
	}
	if err != nil {
		return err
	}
	return j.RemoveNote(object.Rules)
}
