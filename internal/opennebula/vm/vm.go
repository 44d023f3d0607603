// Package vm declares virtual machines, the VMs of routers, and the templates of both.
package vm

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// The addresses of what a VM is made from.
const (
	fromTemplate = "template_id"
	fromRouter   = "router_id"
)

// Machine is opennebula_virtual_machine.
func Machine() object.Type {
	f := object.NewFields()
	t := instance(f, "A virtual machine.", create, disks, nics, aliases)
	t.Body = append(t.Body,
		f.Of(converge.Number("template_id", fromTemplate), converge.Field{
			Kind: object.ID, Source: true,
			Doc: "The template to make the VM from. What the configuration omits is inherited and left alone.",
		}).Unset(-1).Loose(),
		f.Of(converge.Bool("keep_nic_order", "keep_nic_order"), converge.Field{
			Kind: converge.Flag, Role: converge.Steering,
			Doc: "When a NIC is plugged in, also plug in again those that follow it, so that the guest sees them in the order of the blocks.",
		}),
		nicMembers(f), aliasMembers(f),
	)
	for _, key := range leaseKeys {
		t.Body = append(t.Body, converge.String(strings.ToLower(key), "@"+key).Output().Doc("The "+key+" address of the first NIC."))
	}
	return t
}

// RouterInstance is opennebula_virtual_router_instance.
func RouterInstance() object.Type {
	f := object.NewFields()
	t := instance(f, "A VM of a virtual router, made from the router's template. It gets the router's NICs.", createInRouter, disks)
	t.Body = append(t.Body, f.Of(converge.Number("virtual_router_id", fromRouter), converge.Field{
		Kind: object.ID, Source: true, Doc: "The router that the VM belongs to.",
	}).Required())
	// The router's NICs cannot change while one of its VMs is going.
	t.Delete = func(j *object.Job) error {
		return j.Alone(j.Context, object.Routers.Name(api.Number(j.Observed[fromRouter])), func() error { return terminate(j) })
	}
	return t
}

func instance(f object.Fields, doc string, allocate func(*object.Job) error, families ...family) object.Type {
	body := converge.Members{
		converge.IDFrom("id"),
		f.Chosen(f.String("name", "name", object.Name, "The name. The server makes one up if it is omitted.")).Computed(),
		f.Ownership(), f.Lock(), hardware(f, true), diskMembers(f), f.Timeouts("create", "update", "delete"), f.Minutes(),
		f.Of(converge.String("power_state", power), converge.Field{
			Kind: converge.OneOf(running, poweroff, undeployed, suspended, stopped, hold), Chosen: true, Overridden: releasedAlready,
			Doc: "The state to keep the VM in. When omitted it is left alone, and may also read failed or unknown.",
		}).Computed(),
		f.Of(converge.Bool("pending", "pending"), converge.Field{
			Kind: converge.Flag, Role: converge.Steering, Doc: "Create the VM on hold. Changing it to false releases a VM that is still on hold.",
		}).Default("0"),
		f.Of(converge.Bool("hard_shutdown", "hard_shutdown"), converge.Field{
			Kind: converge.Flag, Role: converge.Stored, Doc: "Cut the power instead of asking the guest to shut down.",
		}).Default("0"),
		f.Of(converge.String("on_disk_change", "on_disk_change"), converge.Field{
			Kind: converge.OneOf("swap", "recreate"), Role: converge.Steering,
			Doc: "Whether removing or exchanging a disk detaches it (swap) or replaces the VM (recreate).",
		}).Default("swap"),
		converge.Number("state", "@state").Output().Doc("The server's number for the VM's state."),
		converge.Number("lcmstate", "@lcmstate").Output().Doc("The server's number for the stage of an active VM."),
		recordedMap("template_tags", templateTags).Doc("The single values that the template had when the VM was made."),
		recordedMap("template_section_names", templateSections).Doc("The names of the vectors that the template had when the VM was made."),
	}
	for _, key := range []string{"CPU_COST", "MEMORY_COST", "DISK_COST"} {
		f.Declare(object.TagAddress(key), converge.Field{Kind: object.Rounded(0, "%.6g"), Doc: "A cost for showback."})
	}
	lister := &lister{}
	return object.Type{
		Pool: object.VMs, Doc: doc, Fields: f, Body: body, HoldsData: true, Verbatim: []string{fromTemplate, fromRouter, "pending"},
		Check: check, Review: review, Reshape: reshape, Expands: expands, Elsewhere: func(address string) bool { return homeOf(address) != userTemplate },
		Fetch: lister.fetch, Observe: func(r *object.Reading) error { return observe(r, families) },
		Twins: twins, Allocate: allocate, Update: update, Delete: terminate,
	}
}

const (
	templateTags     = "@template_tags"
	templateSections = "@template_sections"
	madeHere         = "@made"
)

// recordedMap is an output that only creation can know. It passes from state to state as JSON.
func recordedMap(name, fact string) *converge.Attr {
	decode := func(value cty.Value) (string, error) {
		entries := map[string]string{}
		for key, entry := range value.AsValueMap() {
			if !entry.IsNull() {
				entries[key] = entry.AsString()
			}
		}
		return toJSON(entries), nil
	}
	return converge.Converted(name, cty.Map(cty.String), fact, decode, func(text string) cty.Value {
		return object.StringMap(fromJSON[map[string]string](text))
	}).Output()
}

func toJSON[T map[string]string | []map[string]string](value T) string {
	if len(value) == 0 {
		return ""
	}
	text, _ := json.Marshal(value) // Strings always encode.
	return string(text)
}

func fromJSON[T map[string]string | []map[string]string](text string) (value T) {
	_ = json.Unmarshal([]byte(text), &value) // Nothing recorded is an empty value.
	return value
}

// reshape takes out the time limit that releases before hard_shutdown wrote by default.
func reshape(state lifecycle.StoredObject) error {
	if _, recent := state["hard_shutdown"]; !recent && state["timeout"] == json.Number("3") {
		delete(state, "timeout")
	}
	return nil
}

func check(d *converge.Desired) diag.List {
	problems := slices.Concat(checkHardware(d), checkContext(d))
	for _, slot := range object.Slots(d, disks.name) {
		if !d.Gives(slot+".IMAGE_ID") && !d.Gives(slot+".TYPE") {
			problems = append(problems, object.Invalid(d, slot, "A disk needs image_id or volatile_type.")...)
		}
	}
	for _, slot := range object.Slots(d, nics.name) {
		if !d.Gives(slot+".NETWORK_ID") && !d.Gives(slot+".NETWORK_MODE") && !d.Gives(slot+".MAC") {
			problems = append(problems, object.Invalid(d, slot, "A NIC needs network_id or network_mode_auto.")...)
		}
	}
	if pending, _ := d.Stated("pending"); pending == "1" && d.Gives(power) {
		problems = append(problems, object.Invalid(d, power, "It cannot be set together with pending = true.")...)
	}
	return problems
}

func observe(r *object.Reading, families []family) error {
	state := stateOf(r.Body)
	if state.major == stateDone {
		return lifecycle.ErrGone
	}
	out, conf := r.Out, r.Body.Child("TEMPLATE")
	out[power], out["@state"], out["@lcmstate"] = state.power(), r.Body.Get("STATE"), r.Body.Get("LCM_STATE")
	out.Set(fromTemplate, conf.Get("TEMPLATE_ID"))
	out.Set(fromRouter, conf.Get("VROUTER_ID"))
	r.ObserveRelease()
	r.Carry(templateTags, templateSections, imported, madeHere, fileNames)
	observeConfiguration(r)
	if r.Importing() && r.Occasion == lifecycle.Refresh {
		importFiles(r)
		out[imported] = out["name"]
		// The template may be gone or out of sight, and the VM does not depend on it.
		if source, err := r.Info(r.Context, object.Templates, conf.Int("TEMPLATE_ID")); err == nil {
			recordTemplate(source.Child("TEMPLATE"), out.Set)
		}
	}
	for _, each := range families {
		if err := each.observe(r); err != nil {
			return err
		}
	}
	for _, key := range leaseKeys {
		out.Set("@"+key, conf.Get("NIC", key))
	}
	return nil
}

func releasedAlready(want, have string, _ converge.Settings) string {
	if want != hold || have == "" || have == hold {
		return ""
	}
	return "a VM is put on hold only when it is made."
}

// requireAliasNetworks spares an alias that exists: an import leaves both attributes empty, and OpenTofu generates
// a configuration from that.
func requireAliasNetworks(p *converge.Proposal) {
	for _, slot := range object.Added(p, aliases.name) {
		if step, _ := p.Steps.Find(slot); !p.Steps.Has(slot+".NETWORK_ID", slot+".NETWORK") {
			p.Refuse(step.Path, "cannot get "+step.Name(), "An alias needs network_id or network.")
		}
	}
}

// refuseAliasNamedAsParent protects the daemon. At creation it lists a NIC's aliases on everything that has the NIC's
// name, and it crashes when it detaches an alias that lists itself.
func refuseAliasNamedAsParent(p *converge.Proposal) {
	slots := object.Added(p, aliases.name)
	for _, slot := range slots {
		name, named := p.Steps.Find(slot + ".NAME")
		if named && !name.Unknown && name.To != "" && slices.ContainsFunc(slots, func(other string) bool { return p.After(other+".PARENT") == name.To }) {
			p.Refuse(name.Path, "cannot give an alias the name of the NIC "+name.To, "The daemon can crash when such an alias is detached. Choose another name.")
		}
	}
}

func review(p *converge.Proposal) {
	requireAliasNetworks(p)
	requireVolatileSizes(p)
	reviewKeymap(p)
	if p.Creating {
		if !p.Inherits && (!p.Steps.Has(cpu) || !p.Steps.Has(memory)) {
			p.Refuse(nil, "needs cpu and memory", "A VM that has no template_id must state both.")
		}
		reviewContext(p)
		refuseAliasNamedAsParent(p)
		return
	}
	if object.ReplaceIfEdited(p, fromTemplate, fromRouter); p.Replaces() {
		return
	}
	for _, stage := range []func(*converge.Proposal){
		reviewDefaultTags, reviewContext, reviewConfiguration, reviewRelease, reviewDisks, reviewRouterDisks, reviewPower, reviewBootOrder, announceDisks, reviewNICs, announceConfiguration, announceResize,
		reviewDetached, refuseSwapped,
	} {
		if !p.Replaces() {
			stage(p)
		}
	}
}

func isDefaultTag(step converge.Step) bool {
	return step.Path.HasPrefix(cty.GetAttrPath("default_tags"))
}

// reviewDefaultTags lets a template's value win over a default tag.
func reviewDefaultTags(p *converge.Proposal) {
	for _, step := range p.Steps {
		if !isDefaultTag(step) || p.Observed[step.Address] == "" {
			continue
		}
		_, option := converge.Split(step.Address)
		if value, inherited := fromJSON[map[string]string](p.Observed[templateTags])[strings.ToUpper(option)]; inherited && value == step.From {
			p.Drop(step.Address)
		}
	}
}

// update changes the power state last, unless the VM can take the steps better in its new state.
func update(j *object.Job) error {
	at := workState(j.Proposal)
	configure := func() error { return configure(j) }
	plug := func() error {
		return object.InTurn(func() error { return changeDisks(j) }, func() error { return changeNICs(j) })
	}
	// The server refuses any configuration while the boot order names a device that is not there.
	first, second := configure, plug
	if j.Steps.Has(bootOrder) || missingBootDevice(j.Proposal) != "" {
		first, second = plug, configure
	}
	return object.InTurn(
		func() error { return switchTo(j, at) },
		func() error { return changeGroup(j) }, first, second,
		func() error { return resize(j) },
		func() error { return switchTo(j, j.After(power)) },
	)
}

func changeGroup(j *object.Job) error {
	if len(j.Steps.Of("VMGROUP")) == 0 {
		return nil
	}
	if j.Observed[groupID] != "" {
		if err := j.Do("vmgroupdel"); err != nil {
			return err
		}
	}
	if j.After(groupID) == "" {
		return nil
	}
	return j.Do("vmgroupadd", api.Number(j.After(groupID)), j.After(groupRole))
}
