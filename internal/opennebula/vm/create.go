package vm

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

func startsOnHold(j *object.Job) bool { return j.Intent["pending"] == "1" || j.Intent[power] == hold }

func create(j *object.Job) error {
	onHold := startsOnHold(j)
	if j.Intent[fromTemplate] == "" {
		return started(j, j.Allocate(draft(j, nil), onHold))
	}
	id := api.Number(j.Intent[fromTemplate])
	source, err := j.Info(j.Context, object.Templates, id)
	if err != nil {
		return err
	}
	const persistentCopy = false
	return started(j, j.MakeWith("template.instantiate", id, j.Intent["name"], onHold, draft(j, source.Child("TEMPLATE")), persistentCopy))
}

func createInRouter(j *object.Job) error {
	id := api.Number(j.Intent[fromRouter])
	return started(j, j.Alone(j.Context, object.Routers.Name(id), func() error {
		before, err := j.Info(j.Context, object.Routers, id)
		if err != nil {
			return err
		}
		source, err := j.Info(j.Context, object.Templates, before.Int("TEMPLATE", "TEMPLATE_ID"))
		if err != nil {
			return err
		}
		overrides := draft(j, source.Child("TEMPLATE"))
		if err := j.Write(j.Context, "vrouter.instantiate", id, 1, source.Int("ID"), j.Intent["name"], startsOnHold(j), overrides); err != nil {
			return j.FindClaimed(err)
		}
		if err := j.Seek(func() (bool, error) { return findInRouter(j, before) }); err != nil {
			return fmt.Errorf("a VM was made, but its id is not known, so import or terminate it: %w", err)
		}
		return nil
	}))
}

// findInRouter records ours among the VMs that a router has gained. The call that makes it returns the router's id.
func findInRouter(j *object.Job, before *api.Node) (bool, error) {
	after, err := j.Info(j.Context, object.Routers, before.Int("ID"))
	for _, id := range object.Without(after.IDs("VMS"), before.IDs("VMS")) {
		if body, readErr := j.Info(j.Context, object.VMs, api.Number(id)); readErr != nil {
			err = readErr
		} else if j.Claimed(body) {
			j.Made(body.Int("ID"))
			return true, nil
		}
	}
	return false, err
}

// started waits until a new VM runs or is on hold.
func started(j *object.Job, err error) error {
	// A tag must go before the guest boots and can read it.
	if err = cmp.Or(err, j.Unclaim()); err != nil {
		return err
	}
	body, err := settle(j, true)
	if now := stateOf(body).power(); err == nil && now != running && now != hold {
		return object.Failure(body, "it did not start, and its state is "+now)
	}
	return err
}

// draft returns the attributes of a new VM. The server lets an override replace a template's whole vector, so each
// stated option is laid over the inherited ones here.
func draft(j *object.Job, inherited *api.Node) *api.Node {
	wanted := j.Wanted()
	for _, step := range j.Steps {
		if _, option := converge.Split(step.Address); isDefaultTag(step) && inherited.Get(strings.ToUpper(option)) != "" {
			delete(wanted, step.Address)
		}
	}
	template := api.Vector("TEMPLATE", "NAME", j.Intent["name"])
	for _, address := range slices.Sorted(maps.Keys(wanted)) {
		if !object.InTemplate(address) {
			continue
		}
		key := converge.Key(address)
		if vector := inherited.Child(key); vector != nil && template.Child(key) == nil {
			template.Add(vector.Clone())
		}
		if object.Put(template, address, guardEnding(address, wanted[address])); key == "SCHED_ACTION" {
			j.Remember(address, wanted[address])
		}
	}
	if wanted[groupID] != "" {
		template.Section("VMGROUP").Remove("VMGROUP_NAME", "VMGROUP_UID", "VMGROUP_UNAME")
	}
	for _, each := range []family{disks, nics, aliases} {
		slots := j.Added(each.name)
		if len(slots) == 0 && inherited != nil {
			j.Remember(each.inheritedFact(), allInherited)
		}
		for _, slot := range slots {
			template.Add(overInherited(each.vector(slot, wanted), inherited))
		}
	}
	claim(j, template, inherited)
	j.RememberSent(object.InTemplate)
	j.Remember(madeHere, "1")
	recordTemplate(inherited, j.Remember)
	return template
}

// claim picks the random UUID that the server would otherwise pick, so that nothing has to be taken out afterwards.
func claim(j *object.Job, template, inherited *api.Node) {
	if template.Get("OS", "UUID") != "" || inherited.Get("OS", "UUID") != "" {
		j.ClaimByTag(template)
		return
	}
	if os := inherited.Child("OS"); os != nil && template.Child("OS") == nil {
		template.Add(os.Clone())
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	object.Put(template, "OS.UUID", uuid)
	j.ClaimBy(uuid, "TEMPLATE", "OS", "UUID")
}

// overInherited gives a disk the options that the template has for the same image.
func overInherited(device, inherited *api.Node) *api.Node {
	if image := device.Get("IMAGE_ID"); image != "" {
		for _, option := range inherited.Find("DISK", "IMAGE_ID", image).Elements() {
			// Two disks of one image cannot share a target.
			if device.Child(option.Name) == nil && option.Name != "TARGET" {
				device.Add(option)
			}
		}
	}
	return device
}

func recordTemplate(template *api.Node, set func(address, value string)) {
	values, vectors := map[string]string{}, map[string]string{}
	for _, attribute := range template.Elements() {
		if len(attribute.Children) == 0 {
			values[attribute.Name] = attribute.Text
		} else {
			vectors[attribute.Name] = ""
		}
	}
	set(templateTags, toJSON(values))
	set(templateSections, toJSON(vectors))
}
