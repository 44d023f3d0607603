package object

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
)

// Type declares a resource type. The shared driver handles its id, name, ownership, lock and template; the functions
// add what is particular to it, and each may be nil.
type Type struct {
	Pool   Pool
	Doc    string
	Fields Fields
	Body   converge.Members
	// Lists has the repeated vectors of the template.
	Lists []List
	// Part names a resource that is only a part of an object of the pool. It has no name, owner or template.
	Part string
	// Parent is the address of that object's id, if the part has an id of its own.
	Parent string
	// ImportID shows the form of an import id that ParseID takes, if it is not a number.
	ImportID string
	ParseID  func(id string) (converge.Settings, error)

	// HoldsData, Check and Review are those of the model.
	HoldsData bool
	Check     func(*converge.Desired) diag.List
	Review    func(*converge.Proposal)
	// Verbatim has the declared addresses that the incumbent's state has only as they were stated. Map entries and
	// devices count as such, unless ReadsAllDevices is set.
	Verbatim        []string
	ReadsAllDevices bool
	Reshape         func(lifecycle.StoredObject) error
	// Elsewhere reports whether an address lies outside the template that the update call writes.
	Elsewhere func(address string) bool
	// Expands reports whether the server expands $NAME in the value at an address.
	Expands func(address string) bool

	// Twins is set if the server allows several objects that are alike.
	Twins *Twins
	// Rivals reports whether an object keeps the server from making the new one. If it is nil, the same name does.
	Rivals func(j *Job, body *api.Node) bool
	// Output is the address of an output, if the type has no uid. See reviewNotes.
	Output string
	// Bystanders says what else changes when the object is destroyed, or returns "".
	Bystanders func(observed converge.Settings, replaced bool) string

	// Fetch replaces the info call.
	Fetch func(*Reading) (*api.Node, error)
	// Observe adds the settings that lie outside the template.
	Observe func(*Reading) error
	// Allocate replaces the allocate call that takes only a template. It calls Job.Made.
	Allocate func(*Job) error
	// Amend edits the template that an update is about to store.
	Amend func(j *Job, template *api.Node) error
	// Prepare takes the steps that the template may refer to, before it is stored.
	Prepare func(*Job) error
	// Update takes the steps that lie outside the template, after the template is stored.
	Update func(*Job) error
	// Chmod wraps the call that sets permissions.
	Chmod func(j *Job, chmod func() error) error
	// Delete replaces the delete call.
	Delete func(*Job) error
}

// Resource joins the type to a cloud.
func (t Type) Resource(cloud *Cloud) *lifecycle.Resource {
	model := &converge.Model{Fields: t.Fields.all, Describe: t.describe, HoldsData: t.HoldsData, Check: t.Check, Review: t.review}
	dialect := &converge.Dialect{
		Model: model, Doc: t.Doc, Root: converge.Body(t.Body), ParseID: t.parseID, ImportIDs: []string{cmp.Or(t.ImportID, "ID")},
	}
	resource := &lifecycle.Resource{Dialect: dialect, Driver: &driver{&t, cloud, model}, Reshape: t.reshape}
	resource.Verbatim = func(address string) bool {
		if model.Field(converge.Key(address)).Role == converge.Device {
			// The incumbent writes a disk's size as it reads it.
			return !t.ReadsAllDevices && !model.Field(address).GrowOnly
		}
		return slices.Contains(t.Verbatim, address) || model.Fields[address] == nil && InTemplate(address)
	}
	if dialect.Root.Attr("default_tags") != nil {
		resource.Supply = cloud.supplyDefaultTags
	}
	return resource
}

func (t *Type) describe(settings converge.Settings) string {
	name := t.Pool.Noun
	if id := settings[cmp.Or(t.Parent, "id")]; id != "" {
		name += " " + id
	}
	switch {
	case t.Parent != "":
		return strings.TrimSpace(t.Part+" "+settings["id"]) + " of " + name
	case t.Part != "":
		return t.Part + " of " + name
	case settings["name"] != "":
		return fmt.Sprintf("%s (%s)", name, settings["name"])
	}
	return name
}

func (t *Type) parseID(id string) (converge.Settings, error) {
	if t.ParseID != nil {
		return t.ParseID(id)
	}
	identity := converge.Settings{}
	addresses, parts := []string{"id"}, []string{id}
	if parent, own, both := strings.Cut(id, ":"); both && t.Parent != "" {
		addresses, parts = []string{t.Parent, "id"}, []string{parent, own}
	}
	for i, part := range parts {
		number, err := ID.Parse(part)
		if err != nil {
			return nil, errors.New("an id is a whole number")
		}
		identity[addresses[i]] = number
	}
	return identity, nil
}

func (t *Type) review(p *converge.Proposal) {
	for name, fact := range map[string]string{"user": "@uid", "group": "@gid"} {
		if p.Steps.Has(name) {
			p.Unknown(fact)
		}
	}
	if t.Review != nil {
		t.Review(p)
	}
	reviewNotes(p, cmp.Or(t.Output, "@uid"))
}

// Caution implements lifecycle.Cautious.
func (d *driver) Caution(p *converge.Proposal, destroys bool) {
	if !destroys || d.Bystanders == nil {
		return
	}
	if detail := d.Bystanders(p.Observed, p.Replaces()); detail != "" {
		p.Warn(nil, "will be destroyed, which affects others", detail)
	}
}

// reshape fills what releases before default tags did not write.
func (t *Type) reshape(state lifecycle.StoredObject) error {
	if state["tags_all"] == nil {
		state["tags_all"] = state["tags"]
	}
	if t.Reshape != nil {
		return t.Reshape(state)
	}
	return nil
}

// supplyDefaultTags gives default_tags the provider's tags that the resource's own do not override.
func (c *Cloud) supplyDefaultTags(config cty.Value) cty.Value {
	members := config.AsValueMap()
	own := members["tags"]
	if !c.DefaultTags.IsKnown() || !own.IsKnown() && c.DefaultTags.LengthInt() > 0 {
		members["default_tags"] = cty.UnknownVal(cty.Map(cty.String))
		return cty.ObjectVal(members)
	}
	overridden := map[string]bool{}
	if own.IsKnown() && !own.IsNull() {
		for key := range own.AsValueMap() {
			option, _ := TagOption(key)
			overridden[option] = true
		}
	}
	defaults := c.DefaultTags.AsValueMap()
	for key := range defaults {
		if option, _ := TagOption(key); overridden[option] {
			delete(defaults, key)
		}
	}
	if members["default_tags"] = cty.MapValEmpty(cty.String); len(defaults) > 0 {
		members["default_tags"] = cty.MapVal(defaults)
	}
	return cty.ObjectVal(members)
}

// Keep drops a step that cannot be taken, and says why.
func Keep(p *converge.Proposal, step converge.Step, reason string) {
	p.Drop(step.Address)
	field := p.Model.Field(step.Address)
	detail := fmt.Sprintf("%s is %s, not %s. %s", step.Name(), field.Show(step.From), field.Show(step.To), reason)
	if step.Unknown || field.Role == converge.Device {
		detail = reason
	}
	p.Warn(step.Path, "keeps its "+step.Name(), detail)
}

// Edited reports whether a step comes from a known change to a value that an earlier apply stated.
func Edited(p *converge.Proposal, step converge.Step) bool {
	earlier, stated := p.Earlier[step.Address]
	return stated && step.Stated && !step.Unknown && !p.Model.Same(step.Address, step.To, earlier, p.Observed)
}

// ReplaceIfEdited handles steps that only a new object can take. An import or a change outside never costs the object.
func ReplaceIfEdited(p *converge.Proposal, addresses ...string) {
	for _, step := range p.Steps {
		switch {
		case p.Creating || !slices.Contains(addresses, step.Address):
		case Edited(p, step):
			p.Replace(step, "The server cannot change it.")
		case step.Stated:
			Keep(p, step, "The server cannot change it. Write the server's value to accept it, or use -replace to start again.")
		default:
			p.Drop(step.Address)
		}
	}
}

// Invalid returns an error about the attribute behind an address.
func Invalid(d *converge.Desired, address, problem string) diag.List {
	path := d.Wants[address].Path
	return diag.List{{Path: path, Summary: "Invalid " + cmp.Or(diag.PathString(path), "configuration"), Detail: problem}}
}

// Exclusive refuses a configuration that has known values at an address and at any of the others.
func Exclusive(d *converge.Desired, address string, others ...string) diag.List {
	for _, other := range others {
		first, _ := d.Stated(address)
		if second, _ := d.Stated(other); first != "" && first != "NO" && second != "" && second != "NO" {
			return Invalid(d, other, "It cannot be set together with "+diag.PathString(d.Wants[address].Path)+".")
		}
	}
	return nil
}

// Slots returns the slots of a family that a configuration has.
func Slots(d *converge.Desired, family string) []string { return d.Settings().Devices(family) }
