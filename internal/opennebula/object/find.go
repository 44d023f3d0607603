package object

import (
	"context"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
)

// CloudOf returns the cloud that a type of this package works on.
func CloudOf(resource *lifecycle.Resource) *Cloud { return resource.Driver.(*driver).cloud }

// Listing implements lifecycle.Finder, for the VMs that belong to no router and no service.
func (d *driver) Listing() *lifecycle.Listing {
	if d.Pool != VMs || d.model.Fields["router_id"] != nil {
		return nil
	}
	return &lifecycle.Listing{ID: "id", Find: d.findVMs, WorthStating: d.worthStating, Facets: map[string]string{
		"node":  "The name of the host that the VM is on, or was last on.",
		"group": "The name of the group that the VM belongs to.",
		"tag":   "A label of the VM, or an attribute of its user template as KEY or KEY=VALUE.",
	}}
}

func (d *driver) findVMs(ctx context.Context) ([]lifecycle.Found, error) {
	if err := d.cloud.Ready(ctx); err != nil {
		return nil, err
	}
	bodies, err := d.cloud.List(ctx, VMs)
	var all []lifecycle.Found
	for _, body := range bodies {
		if inService, err := d.cloud.inService(ctx, body); err != nil {
			return nil, err
		} else if !inService && body.Get("TEMPLATE", "VROUTER_ID") == "" {
			all = append(all, lifecycle.Found{ID: body.Int("ID"), Facets: facetsOf(body)})
		}
	}
	return all, err
}

func facetsOf(vm *api.Node) map[string][]string {
	facets := map[string][]string{"group": {vm.Get("GNAME")}}
	for _, record := range vm.Child("HISTORY_RECORDS").Elements() {
		facets["node"] = []string{record.Get("HOSTNAME")}
	}
	for label := range strings.SplitSeq(vm.Get("USER_TEMPLATE", "LABELS"), ",") {
		if label = strings.TrimSpace(label); label != "" {
			facets["tag"] = append(facets["tag"], label)
		}
	}
	for _, attribute := range editable(vm).Elements() {
		facets["tag"] = append(facets["tag"], attribute.Name, attribute.Name+"="+attribute.Text)
	}
	return facets
}

// stockMachine is what the daemon gives a VM that names no machine type, unless the site has another default.
const stockMachine = "q35"

// daemonsSections are the vectors that the daemon fills in or that have a block, so that a new VM cannot take them as read.
var daemonsSections = strings.Fields("OS GRAPHICS CONTEXT RAW CPU_MODEL VMGROUP PCI NUMA_NODE SNAPSHOT SCHED_ACTION BACKUP_CONFIG BACKUP_IDS")

// worthStating picks, of the values that the server can choose for a VM, those that a person would miss in a new one.
func (d *driver) worthStating(address model.Address, vm model.Object) bool {
	slot, option := address.Split()
	if isSection := option != "" && isServerName(slot); isSection && !slices.Contains(daemonsSections, string(slot)) {
		return true
	}
	switch option {
	case "":
		return address == "name" || vm.Get(address) != model.Settings{"permissions": "600", "power_state": "running", "group": "oneadmin"}[address]
	case "MACHINE":
		return vm.Get(address) != stockMachine
	case "cpu", "vcpu", "memory", "SIZE", "IP", "IP6", "NETWORK_ID":
		return !d.model.Same(address, "", vm.Get(address), vm)
	case "FORMAT":
		return vm.Get(slot.At("IMAGE_ID")) == ""
	case "NAME":
		return vm.Get(slot.At("ALIAS_IDS")) != "" || !strings.HasPrefix(vm.Get(address), "NIC")
	}
	return false
}
