package account

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	siteDefault = "-1"
	// owned is the fact that lists the entries which a destroy resets.
	owned     = "@owned"
	quotaType = "@type"
)

type limit struct{ name, key, doc string }

// quotaKinds has the limits of each kind of entry. The name of a kind is also its family of slots.
var quotaKinds = []struct {
	name   string
	limits []limit
}{
	{"datastore", []limit{{"images", "IMAGES", "images"}, {"size", "SIZE", "MiB of images"}}},
	{"network", []limit{{"leases", "LEASES", "leases"}}},
	{"image", []limit{{"running_vms", "RVMS", "VMs that use the image"}}},
	{"vm", []limit{
		{"cpu", "CPU", "CPUs"}, {"memory", "MEMORY", "MiB of memory"}, {"vms", "VMS", "VMs"},
		{"running_cpu", "RUNNING_CPU", "CPUs of running VMs"}, {"running_memory", "RUNNING_MEMORY", "MiB of memory of running VMs"},
		{"running_vms", "RUNNING_VMS", "running VMs"}, {"system_disk_size", "SYSTEM_DISK_SIZE", "MiB on system datastores"},
	}},
}

func quotaBlocks(all object.Fields, suffix string) (blocks converge.Members) {
	for _, kind := range quotaKinds {
		f := all.Device(kind.name, "A quota entry.")
		block := converge.Block{
			Name: kind.name + suffix, Doc: "The limits for VMs.", Class: kind.name, Shared: true, Slots: converge.At(kind.name + "0"),
		}
		var attrs converge.Members
		if kind.name != "vm" {
			block.Doc, block.Slots = "The limits for one "+kind.name+". Entries that it does not describe are left alone.", object.Numbered(kind.name)
			attrs = append(attrs, converge.SlotName("id", cty.Number).Required().Doc("The id of the "+kind.name+"."))
		}
		for _, each := range kind.limits {
			attrs = append(attrs, f.Of(converge.Number(each.name, "%."+each.key), converge.Field{
				Kind: object.Rounded(-2, "%.2f"), Default: siteDefault, Doc: "The most " + each.doc + "; -1 is the site's default, and -2 is no limit.",
			}))
		}
		blocks = append(blocks, block.With(attrs))
	}
	return blocks
}

func nestedQuotas(f object.Fields) *converge.Block {
	return converge.Block{Name: "quotas", Doc: "Quotas.", Shape: converge.BlockSet, Deprecated: true}.With(quotaBlocks(f, "_quotas"))
}

// UserQuotas is opennebula_user_quotas.
func UserQuotas() object.Type { return quotas(object.Users) }

// GroupQuotas is opennebula_group_quotas.
func GroupQuotas() object.Type { return quotas(object.Groups) }

func quotas(pool object.Pool) object.Type {
	f := object.NewFields()
	return object.Type{
		Pool: pool, Part: "quotas", Doc: "Quotas of a " + pool.Noun + ".", Fields: f, ImportID: "ID:datastore, ID:network, ID:image or ID:vm", ParseID: parseQuotaID,
		Body: converge.Members{
			converge.IDFrom("id"), quotaBlocks(f, ""),
			f.Fixed(f.Number(pool.Noun+"_id", "id", object.ID, "The "+pool.Noun+".")).Required(),
			converge.String("type", quotaType).Output().Doc("The kind of quota that was imported."),
		},
		Observe: func(r *object.Reading) error {
			r.Carry(quotaType)
			observeQuotas(r, r.Last[quotaType])
			return nil
		},
		Allocate: adoptQuotas, Update: storeQuotas,
		Delete: func(j *object.Job) error { return sendQuotas(j, converge.Words(j.Observed[owned]), nil) },
	}
}

func adoptQuotas(j *object.Job) error {
	return adopt(j, func(account *api.Node) error {
		slots, importID := statedQuotas(j), j.Intent["id"]
		if len(slots) > 0 && converge.Family(slots[0]) == converge.Family(slots[len(slots)-1]) {
			importID += ":" + converge.Family(slots[0])
		}
		for _, slot := range slots {
			if isLimited(j.Model, slot, entryOf(account, slot)) {
				return lifecycle.Importable(errors.New("its "+converge.Family(slot)+" quota has limits already, and they were left alone"), importID)
			} else if !j.Reserve(slot) {
				return errors.New("another resource of this configuration has the same " + converge.Family(slot) + " quota. Make one resource of the two")
			}
		}
		return nil
	})
}

func isLimited(model *converge.Model, slot string, entry *api.Node) bool {
	for _, kind := range quotaKinds {
		if kind.name == converge.Family(slot) {
			return slices.ContainsFunc(kind.limits, func(each limit) bool { return !model.Same(slot+"."+each.key, "", entry.Get(each.key), nil) })
		}
	}
	return false
}

func parseQuotaID(text string) (converge.Settings, error) {
	text, kind, typed := strings.Cut(text, ":")
	id, err := object.ID.Parse(text)
	if err == nil && typed {
		kind, err = converge.OneOf("datastore", "network", "image", "vm").Parse(kind)
	}
	if err != nil {
		return nil, errors.New("it is not an id with a kind of quota")
	}
	identity := converge.Settings{"id": id}
	identity.Set(quotaType, kind)
	return identity, nil
}

// entryOf returns the entry of an account for a slot. Entries for single clusters are not ours.
func entryOf(account *api.Node, slot string) *api.Node {
	family := converge.Family(slot)
	element := strings.ToUpper(family)
	if family == "vm" {
		return account.Child("VM_QUOTA").Find(element, "CLUSTER_IDS", "")
	}
	return account.Child(element+"_QUOTA").Find(element, "ID", slot[len(family):])
}

// observeQuotas reports the entries that have a limit, and ours even without: the server drops such an entry, and
// makes others for mere usage. An import of one kind sees no others.
func observeQuotas(r *object.Reading, only string) {
	ours := converge.Words(r.Last[owned])
	for _, kind := range quotaKinds {
		if r.Last["@read"] == "" {
			ours = append(ours, r.Last.Devices(kind.name)...)
		}
		slots := slices.DeleteFunc(slices.Clone(ours), func(slot string) bool { return converge.Family(slot) != kind.name })
		imported := r.Importing() && len(slots) == 0 && (only == kind.name || only == "" && len(r.Last) == 1)
		for _, entry := range r.Body.Child(strings.ToUpper(kind.name) + "_QUOTA").Elements() {
			slot := kind.name + cmp.Or(entry.Get("ID"), "0")
			if isLimited(r.Model, slot, entry) && entry == entryOf(r.Body, slot) && (only == "" || only == kind.name) {
				if slots = append(slots, slot); imported {
					ours = append(ours, slot)
				}
			}
		}
		for _, slot := range slots {
			r.Device(slot, entryOf(r.Body, slot).Clone())
		}
	}
	r.Out.Set(owned, strings.Join(ours, ","))
}

func statedQuotas(j *object.Job) (slots []string) {
	for _, kind := range quotaKinds {
		slots = append(slots, j.Intent.Devices(kind.name)...)
	}
	return slots
}

func storeQuotas(j *object.Job) error {
	var slots []string
	for _, kind := range quotaKinds {
		slots = slices.Concat(slots, j.Added(kind.name), object.Altered(j.Proposal, kind.name), j.Removed(kind.name))
	}
	if len(slots) == 0 {
		return nil
	}
	j.Remember(owned, strings.Join(statedQuotas(j), ","))
	return sendQuotas(j, slots, j.Predicted())
}

// sendQuotas sends whole entries, since the server resets the limits that are left out.
func sendQuotas(j *object.Job, slots []string, limits converge.Settings) error {
	if len(slots) == 0 {
		return nil
	}
	account, err := j.Fresh()
	if err != nil {
		return err
	}
	template := api.Template()
	for _, slot := range slots {
		family := converge.Family(slot)
		entry := entryOf(account, slot).Clone()
		entry.Name = strings.ToUpper(family)
		entry.Children = slices.DeleteFunc(entry.Children, func(field *api.Node) bool { return strings.HasSuffix(field.Name, "_USED") })
		if family != "vm" {
			entry.Set("ID", slot[len(family):])
		}
		for _, kind := range quotaKinds {
			for _, each := range kind.limits {
				if kind.name == family {
					entry.Set(each.key, cmp.Or(limits[slot+"."+each.key], siteDefault))
				}
			}
		}
		template.Add(entry)
	}
	return j.Do("quota", template)
}
