package vm

import (
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	role model.Family = "role"
	// groupedVMs is the fact that has the ids of the VMs that take a role.
	groupedVMs model.Fact = "vms"
)

func Group() object.Type {
	hosts := func(name, option, doc string) *dialect.Attr {
		return object.NumberList(name, object.Slot.At(option)).Of(object.IDs, doc).Computed()
	}
	return object.Type{
		Pool: object.VMGroups, Doc: "A group of VMs with rules for their placement.",
		Body: dialect.Members{
			object.Identity(object.Name), object.Ownership(), object.Tags(), object.Sections("ROLE"),
			object.Devices(role, dialect.Block{
				Name: "role", Doc: "A role that VMs can take. The server changes or removes only one that has no VMs.", Min: 1,
				Slots: dialect.Similar(role, []string{"name"}),
			},
				dialect.String("name", "%.NAME").Of(object.Text, "The name of the role.").Required(),
				dialect.String("policy", "%.POLICY").Of(model.OneOf("AFFINED", "ANTI_AFFINED", "NONE"), "Whether its VMs share a host, or keep apart.").Absent("NONE").Computed(),
				hosts("host_affined", "HOST_AFFINED", "The hosts that its VMs must run on."),
				hosts("host_anti_affined", "HOST_ANTI_AFFINED", "The hosts that its VMs must not run on."),
				output(dialect.Number("id", "%.ID"), "The server's number for the role."),
			),
		},
		Observe: func(r *object.Reading) error {
			r.Place(role, r.Body.Child("ROLES").All("ROLE"), []string{"NAME"})
			var vms []string
			for _, each := range r.Body.Child("ROLES").All("ROLE") {
				vms = append(vms, model.Words(each.Get("VMS"))...)
			}
			r.Out.Facts.Set(groupedVMs, strings.Join(vms, ", "))
			return nil
		},
		Allocate: func(j *object.Job) error {
			template := j.Draft()
			for _, slot := range object.Added(j.Plan, role) {
				template.Add(object.Vector("ROLE", slot, j.Wanted()))
			}
			return j.AllocateTemplate(template)
		},
		DestroyWarning: func(group model.Object, _ bool) string {
			if group.Facts[groupedVMs] == "" {
				return ""
			}
			return "Those of the VMs " + group.Facts[groupedVMs] + " that remain lose its placement rules."
		},
		Adoption: lifecycle.Adoption{Subject: object.VMTemplates},
		Review:   reviewGroup, Prepare: object.ForSlots(object.Added, role, addRole), Update: changeRoles,
	}
}

// reviewGroup keeps a default tag, which nobody has asked of this group, from failing the apply.
func reviewGroup(p *converge.Plan) {
	if p.Observed.Facts[groupedVMs] != "" {
		object.KeepIf(p, isDefaultTag, "The server does not update a VM group while it has VMs.")
	}
}

// addRole comes before the template and changeRoles after it, since its rules may name only roles that exist.
func addRole(j *object.Job, slot model.Key) error {
	object.Fill(j.Next, slot)
	j.Next.Set(slot.At("NAME"), j.After(slot.At("NAME")))
	return j.Do("roleadd", api.Template(object.Vector("ROLE", slot, j.Wanted())))
}

func changeRoles(j *object.Job) error {
	id := func(slot model.Key) int { return api.Number(j.Observed.Get(slot.At("ID"))) }
	// The call merges, so an empty value is the only way to unset one.
	alter := func(j *object.Job, slot model.Key) error {
		vector := &api.Node{Name: "ROLE"}
		for _, step := range j.Steps.Of(slot).Settings {
			vector.Add(&api.Node{Name: step.Address.Option(), Text: j.After(step.Address)})
		}
		return j.Do("roleupdate", id(slot), api.Template(vector))
	}
	remove := func(j *object.Job, slot model.Key) error { return j.Do("roledelete", id(slot)) }
	return j.Run(object.ForSlots(object.Altered, role, alter), object.ForSlots(object.Removed, role, remove))
}
