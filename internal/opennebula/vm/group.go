package vm

import (
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	role = "role"
	// groupedVMs is the fact that has the ids of the VMs that take a role.
	groupedVMs = "@vms"
)

// Group is opennebula_virtual_machine_group.
func Group() object.Type {
	f := object.NewFields()
	r := f.Device(role, "A role.")
	hosts := func(name, option, doc string) *converge.Attr {
		return r.Of(object.NumberList(name, "%."+option), converge.Field{Kind: object.IDs, Doc: doc}).Computed()
	}
	return object.Type{
		Pool: object.VMGroups, Doc: "A group of VMs with rules for their placement.", Fields: f,
		Body: converge.Members{
			f.Identity(), f.Ownership(), f.Tags(), f.Sections("ROLE"),
			converge.Block{
				Name: role, Doc: "A role that VMs can take. The server changes or removes only one that has no VMs.", Min: 1,
				Class: role, Slots: converge.Similar(role, []string{"name"}),
			}.With(
				r.Text("name", "%.NAME", "The name of the role.").Required(),
				r.Of(converge.String("policy", "%.POLICY"), converge.Field{
					Kind: converge.OneOf("AFFINED", "ANTI_AFFINED", "NONE"), Default: "NONE", Doc: "Whether its VMs share a host, or keep apart.",
				}).Computed(),
				hosts("host_affined", "HOST_AFFINED", "The hosts that its VMs must run on."),
				hosts("host_anti_affined", "HOST_ANTI_AFFINED", "The hosts that its VMs must not run on."),
				output(r, converge.Number("id", "%.ID"), "The server's number for the role."),
			),
		},
		Observe: func(r *object.Reading) error {
			r.Place(role, r.Body.Child("ROLES").All("ROLE"), []string{"NAME"})
			var vms []string
			for _, each := range r.Body.Child("ROLES").All("ROLE") {
				vms = append(vms, converge.Words(each.Get("VMS"))...)
			}
			r.Out.Set(groupedVMs, strings.Join(vms, ", "))
			return nil
		},
		Allocate: func(j *object.Job) error {
			template := j.Draft()
			for _, slot := range j.Added(role) {
				template.Add(object.Vector("ROLE", slot, j.Wanted()))
			}
			return j.AllocateTemplate(template)
		},
		Bystanders: func(group converge.Settings, _ bool) string {
			if group[groupedVMs] == "" {
				return ""
			}
			return "Those of the VMs " + group[groupedVMs] + " that remain lose its placement rules."
		},
		Review: reviewGroup, Prepare: addRoles, Update: changeRoles,
	}
}

// reviewGroup keeps a default tag, which nobody has asked of this group, from failing the apply.
func reviewGroup(p *converge.Proposal) {
	for _, step := range p.Steps {
		if isDefaultTag(step) && p.Observed[groupedVMs] != "" {
			object.Keep(p, step, "The server does not update a VM group while it has VMs.")
		}
	}
}

// addRoles comes before the template and changeRoles after it, since its rules may name only roles that exist.
func addRoles(j *object.Job) error {
	return eachSlot(j.Added(role), func(slot string) error {
		j.Remember(slot, role)
		j.Remember(slot+".NAME", j.After(slot+".NAME"))
		return j.Do("roleadd", api.Template(object.Vector("ROLE", slot, j.Wanted())))
	})
}

func changeRoles(j *object.Job) error {
	id := func(slot string) int { return api.Number(j.Observed[slot+".ID"]) }
	// The call merges, so an empty value is the only way to unset one.
	alter := func(slot string) error {
		vector := &api.Node{Name: "ROLE"}
		for _, step := range j.Steps.Of(slot) {
			_, option := converge.Split(step.Address)
			vector.Add(&api.Node{Name: option, Text: j.After(step.Address)})
		}
		return j.Do("roleupdate", id(slot), api.Template(vector))
	}
	return object.InTurn(
		func() error { return eachSlot(object.Altered(j.Proposal, role), alter) },
		func() error {
			return eachSlot(j.Removed(role), func(slot string) error { return j.Do("roledelete", id(slot)) })
		},
	)
}
