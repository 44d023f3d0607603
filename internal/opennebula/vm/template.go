package vm

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	forRouters model.Address = "tags.vrouter"
	registered model.Fact    = "registered"
)

func Template() object.Type {
	t := template("A template for virtual machines.")
	t.Adoption.Subject, t.Census = object.VMTemplates, object.Those(func(body *api.Node) bool { return !isForRouters(body) })
	t.Body = append(t.Body,
		listed(&t, nics, "nic", "A network interface.", nicAttrs),
		listed(&t, aliases, "nic_alias", "A further address on a NIC.", aliasAttrs),
	)
	t.Review = func(p *converge.Plan) {
		reviewKeymap(p)
		reviewNICNames(p)
	}
	return t
}

func isForRouters(template *api.Node) bool {
	return object.YesNo.Canonical(template.Get("TEMPLATE", "VROUTER")) == "YES"
}

// reviewNICNames takes a name from a NIC whose block omits it, once another block states it. Blocks go by position,
// so one that is put in front of a named one would otherwise leave two NICs with that name.
func reviewNICNames(p *converge.Plan) {
	for _, slot := range nics.slots(p.Observed) {
		address := slot.At("NAME")
		if _, stated := p.Intent.Settings[address]; stated || p.Observed.Get(address) == "" || p.Steps.HasDevice(slot) || p.Steps.Has(address) {
			continue
		}
		for _, step := range p.Steps.Settings {
			other, option := step.Address.Split()
			if other.Family() == nics.name && option == "NAME" && (step.Unknown || step.To == p.Observed.Get(address)) {
				p.Steps.Add(converge.Step{Address: address, From: p.Observed.Get(address), Unknown: step.Unknown})
				break
			}
		}
	}
}

// RouterTemplate is opennebula_virtual_router_instance_template.
func RouterTemplate() object.Type {
	t := template("A template for the VMs of a virtual router.")
	t.Adoption.Subject, t.Census = object.VirtualRouters, object.Those(isForRouters)
	t.Allocate = func(j *object.Job) error {
		j.Intent.Settings[forRouters] = "YES"
		return j.AllocateDraft()
	}
	t.Review = func(p *converge.Plan) {
		reviewKeymap(p)
		if !p.Creating && object.WasRead(p.Observed) && object.YesNo.Canonical(p.After(forRouters)) != "YES" {
			p.Warn(nil, "is not marked for routers", `No router can use it without VROUTER. Add vrouter = "YES" to its tags.`)
		}
	}
	return t
}

func template(doc string) object.Type {
	var features dialect.Members
	for _, feature := range [][2]string{
		{"acpi", "YES to give the guest ACPI."}, {"apic", "YES to give the guest an APIC."}, {"pae", "YES for physical address extension."},
		{"localtime", "YES to run the guest's clock in the host's time zone."}, {"hyperv", "YES for the Hyper-V extensions."},
		{"guest_agent", "YES for a channel to the QEMU guest agent."}, {"iothreads", "The number of I/O threads."},
		{"virtio_scsi_queues", "The number of queues of the virtio-scsi controller."},
	} {
		features = append(features, dialect.String(feature[0], model.Key("FEATURES").At(strings.ToUpper(feature[0]))).Of(object.Word, feature[1]))
	}
	t := object.Type{
		Pool: object.Templates, Doc: doc, Check: checkHardware, Needs: templateNeeds,
		Observe: func(r *object.Reading) error {
			r.Out.Facts[registered] = r.Body.Get("REGTIME")
			return nil
		},
		Body: dialect.Members{
			object.Identity(object.Name), object.Ownership(), object.Lock(), hardware(false),
			dialect.Map("user_inputs", "USER_INPUTS", object.VectorOption).Of(object.Text, "The values to ask for when the template is used, each as \"M|text|question\"."),
			dialect.Block{Name: "features", Doc: "Features of the virtual hardware.", Shape: dialect.BlockSet}.With(features),
			dialect.Fact("reg_time", cty.Number, registered).Doc("When the template was made, in seconds since 1970."),
		},
	}
	t.Body = append(t.Body, listed(&t, disks, "disk", "A disk.", diskAttrs))
	return t
}

// listed declares devices of a template, where their order decides the numbers that they get in a VM.
func listed(t *object.Type, f family, name, doc string, attrs func(inVM bool) dialect.Attrs) dialect.Member {
	const most = 1024
	t.Lists = append(t.Lists, object.List{Vector: f.element, Family: f.name})
	return object.Devices(f.name, dialect.Block{Name: name, Doc: doc, Slots: dialect.Positional(f.name, most)}, attrs(false))
}

// DeviceTypes returns the attributes of a template's disk, nic and nic_alias blocks, by the name of their vector.
func DeviceTypes() map[string]dialect.Attrs {
	return map[string]dialect.Attrs{disks.element: diskAttrs(false), nics.element: nicAttrs(false), aliases.element: aliasAttrs(false)}
}
