package account

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	siteDefault = "-1"
	// owned is the fact that lists the entries which a destroy resets.
	owned     model.Fact = "owned"
	quotaType model.Fact = "type"
	// importedType carries the kind of quota from an import id to the first read.
	importedType model.Address = "type"
)

type limit struct{ name, key, doc string }

// quotaKinds are the kinds of entry. Each is a family of slots.
var quotaKinds = []model.Family{"datastore", "network", "image", "vm"}

var limits = map[model.Family][]limit{
	"datastore": {{"images", "IMAGES", "images"}, {"size", "SIZE", "MiB of images"}},
	"network":   {{"leases", "LEASES", "leases"}},
	"image":     {{"running_vms", "RVMS", "VMs that use the image"}},
	"vm": {
		{"cpu", "CPU", "CPUs"}, {"memory", "MEMORY", "MiB of memory"}, {"vms", "VMS", "VMs"},
		{"running_cpu", "RUNNING_CPU", "CPUs of running VMs"}, {"running_memory", "RUNNING_MEMORY", "MiB of memory of running VMs"},
		{"running_vms", "RUNNING_VMS", "running VMs"}, {"system_disk_size", "SYSTEM_DISK_SIZE", "MiB on system datastores"},
	},
}

// elementOf returns the server's name for an entry.
func elementOf(kind model.Family) string { return strings.ToUpper(string(kind)) }

func quotaBlocks(suffix string) (blocks dialect.Members) {
	for _, kind := range quotaKinds {
		noun := string(kind)
		block := dialect.Block{Name: noun + suffix, Doc: "The limits for VMs.", IfOmitted: model.WhateverIsThere, Slots: dialect.At(kind.Nth(0))}
		var attrs dialect.Attrs
		if kind != "vm" {
			block.Doc, block.Slots = "The limits for one "+noun+". Entries that it does not describe are left alone.", object.Numbered(kind)
			attrs = append(attrs, dialect.SlotName("id", cty.Number).Required().Doc("The id of the "+noun+"."))
		}
		for _, each := range limits[kind] {
			attrs = append(attrs, dialect.Number(each.name, object.Slot.At(each.key)).
				Of(object.Rounded(-2, "%.2f"), "The most "+each.doc+"; -1 is the site's default, and -2 is no limit.").Absent(siteDefault))
		}
		blocks = append(blocks, object.Devices(kind, block, attrs))
	}
	return blocks
}

func nestedQuotas() *dialect.Block {
	return dialect.Block{Name: "quotas", Doc: "Quotas.", Shape: dialect.BlockSet, Deprecated: true}.With(quotaBlocks("_quotas"))
}

func UserQuotas() object.Type { return quotas(object.Users) }

func GroupQuotas() object.Type { return quotas(object.Groups) }

func quotas(pool object.Pool) object.Type {
	return object.Type{
		Pool: pool, Part: "quotas", Doc: "Quotas of a " + pool.Noun + ".", ImportID: "ID:datastore, ID:network, ID:image or ID:vm", ParseID: parseQuotaID,
		Body: dialect.Members{
			dialect.IDFrom("id"), quotaBlocks(""),
			dialect.Number(pool.Noun+"_id", "id").Of(object.ID, "The "+pool.Noun+".").ForceNew().Required(),
			dialect.Fact("type", cty.String, quotaType).Doc("The kind of quota that was imported."),
		},
		Observe: func(r *object.Reading) error {
			r.Out.Facts.Set(quotaType, cmp.Or(r.Last.Get(importedType), r.Last.Facts[quotaType]))
			observeQuotas(r, model.Family(r.Out.Facts[quotaType]))
			return nil
		},
		Adoption: lifecycle.Adoption{Subject: object.Accounts, Prefix: pool.Noun, Blank: func(s model.Object) bool { return len(s.Devices) == 0 }},
		Allocate: adoptQuotas, Update: storeQuotas,
		Delete: func(j *object.Job) error { return sendQuotas(j, object.ParseSlots(j.Observed.Facts[owned]), nil) },
	}
}

func adoptQuotas(j *object.Job) error {
	return adopt(j, func(account *api.Node) error {
		slots, importID := statedQuotas(j), j.Intent.Get("id")
		if len(slots) > 0 && slots[0].Family() == slots[len(slots)-1].Family() {
			importID += ":" + string(slots[0].Family())
		}
		for _, slot := range slots {
			if isLimited(j.Model, slot, entryOf(account, slot)) {
				return lifecycle.Importable(fmt.Errorf("its %s quota has limits already, and they were left alone", slot.Family()), importID)
			} else if !j.Reserve(slot) {
				return fmt.Errorf("another resource of this configuration has the same %s quota. Make one resource of the two", slot.Family())
			}
		}
		return nil
	})
}

func isLimited(m *converge.Model, slot model.Key, entry *api.Node) bool {
	return slices.ContainsFunc(limits[slot.Family()], func(each limit) bool { return !m.Same(slot.At(each.key), "", entry.Get(each.key), model.Object{}) })
}

func parseQuotaID(text string) (model.Settings, error) {
	text, kind, typed := strings.Cut(text, ":")
	id, err := object.ID.Parse(text)
	if err == nil && typed {
		kind, err = model.OneOf("datastore", "network", "image", "vm").Parse(kind)
	}
	if err != nil {
		return nil, errors.New("it is not an id with a kind of quota")
	}
	identity := model.Settings{"id": id}
	identity.Set(importedType, kind)
	return identity, nil
}

// entryOf returns the entry of an account for a slot. Entries for single clusters are not ours.
func entryOf(account *api.Node, slot model.Key) *api.Node {
	element := elementOf(slot.Family())
	if element == "VM" {
		return account.Child("VM_QUOTA").Find(element, "CLUSTER_IDS", "")
	}
	return account.Child(element+"_QUOTA").Find(element, "ID", slot.Suffix())
}

// observeQuotas reports the entries that have a limit, and ours even without: the server drops such an entry, and
// makes others for mere usage. An import of one kind sees no others.
func observeQuotas(r *object.Reading, only model.Family) {
	ours := object.ParseSlots(r.Last.Facts[owned])
	for _, kind := range quotaKinds {
		if !object.WasRead(r.Last) {
			ours = append(ours, object.Slots(r.Last, kind)...)
		}
		slots := slices.DeleteFunc(slices.Clone(ours), func(slot model.Key) bool { return slot.Family() != kind })
		imported := r.Importing() && len(slots) == 0 && (only == kind || only == "" && len(r.Last.Settings)+len(r.Last.Devices) == 1)
		for _, entry := range r.Body.Child(elementOf(kind) + "_QUOTA").Elements() {
			slot := kind.Nth(max(entry.Int("ID"), 0))
			if isLimited(r.Model, slot, entry) && entry == entryOf(r.Body, slot) && (only == "" || only == kind) {
				if slots = append(slots, slot); imported {
					ours = append(ours, slot)
				}
			}
		}
		for _, slot := range slots {
			r.Device(slot, entryOf(r.Body, slot).Clone())
		}
	}
	r.Out.Facts.Set(owned, model.Join(ours, ","))
}

func statedQuotas(j *object.Job) (slots []model.Key) {
	for _, kind := range quotaKinds {
		slots = append(slots, object.Slots(j.Intent, kind)...)
	}
	return slots
}

func storeQuotas(j *object.Job) error {
	var slots []model.Key
	for _, kind := range quotaKinds {
		slots = append(slots, object.Touched(j.Plan, kind)...)
	}
	if len(slots) == 0 {
		return nil
	}
	j.Next.Facts.Set(owned, model.Join(statedQuotas(j), ","))
	return sendQuotas(j, slots, j.Predicted().Settings)
}

// sendQuotas sends whole entries, since the server resets the limits that are left out.
func sendQuotas(j *object.Job, slots []model.Key, wanted model.Settings) error {
	if len(slots) == 0 {
		return nil
	}
	account, err := j.Fresh()
	if err != nil {
		return err
	}
	template := api.Template()
	for _, slot := range slots {
		entry := entryOf(account, slot).Clone()
		entry.Name = elementOf(slot.Family())
		entry.Children = slices.DeleteFunc(entry.Children, func(field *api.Node) bool { return strings.HasSuffix(field.Name, "_USED") })
		if entry.Name != "VM" {
			entry.Set("ID", slot.Suffix())
		}
		for _, each := range limits[slot.Family()] {
			entry.Set(each.key, cmp.Or(wanted.Get(slot.At(each.key)), siteDefault))
		}
		template.Add(entry)
	}
	return j.Do("quota", template)
}
