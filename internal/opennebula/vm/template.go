package vm

import (
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/object"
)

const forRouters = "tags.vrouter"

// Template is opennebula_template.
func Template() object.Type {
	t := template("A template for virtual machines.")
	t.Body = append(t.Body,
		listed(&t, nics, "nic", "A network interface.", nicAttrs),
		listed(&t, aliases, "nic_alias", "A further address on a NIC.", aliasAttrs),
	)
	t.Review = func(p *converge.Proposal) {
		reviewKeymap(p)
		reviewNICNames(p)
	}
	return t
}

// reviewNICNames takes a name from a NIC whose block omits it, once another block states it. Blocks go by position,
// so one that is put in front of a named one would otherwise leave two NICs with that name.
func reviewNICNames(p *converge.Proposal) {
	for _, slot := range p.Observed.Devices(nics.name) {
		address := slot + ".NAME"
		if _, stated := p.Intent[address]; stated || p.Observed[address] == "" || p.Steps.Has(slot, address) {
			continue
		}
		for _, step := range p.Steps {
			other, option := converge.Split(step.Address)
			if converge.Family(other) == nics.name && option == "NAME" && (step.Unknown || step.To == p.Observed[address]) {
				p.Steps = append(p.Steps, converge.Step{Address: address, From: p.Observed[address], Unknown: step.Unknown})
				break
			}
		}
	}
}

// RouterTemplate is opennebula_virtual_router_instance_template.
func RouterTemplate() object.Type {
	t := template("A template for the VMs of a virtual router.")
	t.Allocate = func(j *object.Job) error {
		j.Intent[forRouters] = "YES"
		return j.AllocateDraft()
	}
	t.Review = func(p *converge.Proposal) {
		reviewKeymap(p)
		if !p.Creating && p.Observed["@read"] != "" && object.YesNo.Canonical(p.After(forRouters)) != "YES" {
			p.Warn(nil, "is not marked for routers", `No router can use it without VROUTER. Add vrouter = "YES" to its tags.`)
		}
	}
	return t
}

func template(doc string) object.Type {
	f := object.NewFields()
	f.Declare("USER_INPUTS.*", converge.Field{Doc: "The values to ask for when the template is used, each as \"M|text|question\"."})
	var features converge.Members
	for _, feature := range [][2]string{
		{"acpi", "YES to give the guest ACPI."}, {"apic", "YES to give the guest an APIC."}, {"pae", "YES for physical address extension."},
		{"localtime", "YES to run the guest's clock in the host's time zone."}, {"hyperv", "YES for the Hyper-V extensions."},
		{"guest_agent", "YES for a channel to the QEMU guest agent."}, {"iothreads", "The number of I/O threads."},
		{"virtio_scsi_queues", "The number of queues of the virtio-scsi controller."},
	} {
		features = append(features, f.String(feature[0], "FEATURES."+strings.ToUpper(feature[0]), object.Word, feature[1]))
	}
	t := object.Type{
		Pool: object.Templates, Doc: doc, Fields: f, Check: checkHardware,
		Observe: func(r *object.Reading) error {
			r.Out["@registered"] = r.Body.Get("REGTIME")
			return nil
		},
		Body: converge.Members{
			f.Identity(), f.Ownership(), f.Lock(), hardware(f, false),
			converge.Map("user_inputs", "USER_INPUTS", object.VectorOption),
			converge.Block{Name: "features", Doc: "Features of the virtual hardware.", Shape: converge.BlockSet}.With(features),
			converge.Number("reg_time", "@registered").Output().Doc("When the template was made, in seconds since 1970."),
		},
	}
	t.Body = append(t.Body, listed(&t, disks, "disk", "A disk.", diskAttrs))
	return t
}

// listed declares devices of a template, where their order decides the numbers that they get in a VM.
func listed(t *object.Type, f family, name, doc string, attrs func(object.Fields, bool) []*converge.Attr) *converge.Block {
	const most = 1024
	t.Lists = append(t.Lists, object.List{Vector: f.element, Family: f.name})
	return converge.Block{Name: name, Doc: doc, Class: f.name, Slots: converge.Positional(f.name, most)}.With(members(attrs(t.Fields.Device(f.name, doc), false)))
}

// DeviceTypes returns the attributes of a template's disk, nic and nic_alias blocks, by the name of their vector.
func DeviceTypes() map[string][]*converge.Attr {
	f := object.NewFields()
	return map[string][]*converge.Attr{disks.element: diskAttrs(f, false), nics.element: nicAttrs(f, false), aliases.element: aliasAttrs(f, false)}
}
