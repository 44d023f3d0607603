package vm

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// updateCall says which call changes a value of a VM's template.
type updateCall int

const (
	userTemplate updateCall = iota
	configuration
	capacity
	placement
	creationOnly
)

// configurable has the keys that updateconf takes. It drops others without a word. CONTEXT takes any.
var configurable = map[model.Key][]string{
	"OS":            strings.Fields("ARCH MACHINE KERNEL INITRD BOOTLOADER BOOT KERNEL_CMD ROOT SD_DISK_BUS UUID FIRMWARE FIRMWARE_FORMAT"),
	"FEATURES":      strings.Fields("PAE ACPI APIC LOCALTIME HYPERV GUEST_AGENT VIRTIO_SCSI_QUEUES VIRTIO_BLK_QUEUES IOTHREADS GIC RAS MIGRATE_AUTO_CONVERGE MIGRATE_COMPRESSED"),
	"INPUT":         {"TYPE", "BUS"},
	"GRAPHICS":      {"TYPE", "LISTEN", "PASSWD", "KEYMAP", "COMMAND"},
	"VIDEO":         {"IOMMU", "ATS", "TYPE", "VRAM", "RESOLUTION"},
	"RAW":           {"TYPE", "DATA", "VALIDATE", "DATA_VMX"},
	"CPU_MODEL":     {"MODEL", "FEATURES"},
	"BACKUP_CONFIG": strings.Fields("FS_FREEZE KEEP_LAST BACKUP_VOLATILE INCREMENT_MODE MODE DISK_IDS INTERACTIVE"),
	"CONTEXT":       nil,
}

// What creation moves out of the user's template, where no later call reaches it.
var (
	fixedValues  = strings.Fields("MEMORY_MAX MEMORY_SLOTS MEMORY_RESIZE_MODE VCPU_MAX CPU_COST MEMORY_COST DISK_COST EMULATOR SUBMIT_ON_HOLD")
	fixedVectors = strings.Fields("TOPOLOGY NUMA_NODE PCI NIC_DEFAULT HYPERV_OPTIONS SPICE_OPTIONS TPM MEMORY_ENCRYPTION IOMMU SCHED_ACTION")
)

func callFor(address model.Address) updateCall {
	key, option := address.Split()
	keys, isConfiguration := configurable[key]
	switch {
	case address == cpu, address == vcpu, address == memory:
		return capacity
	case key == "VMGROUP":
		return placement
	case key == "CONTEXT", slices.Contains(keys, option):
		return configuration
	case isConfiguration, slices.Contains(fixedVectors, string(key)), key == object.TagsKey && slices.Contains(fixedValues, strings.ToUpper(option)):
		return creationOnly
	}
	return userTemplate
}

func stepsAt(p *converge.Plan, at updateCall) []converge.Step {
	return p.Steps.Filter(func(step converge.Step) bool { return callFor(step.Address) == at }).Settings
}

// understoodSince has the vectors that older servers leave in the user's template.
var understoodSince = map[model.Key]object.Release{"TPM": object.Release701, "MEMORY_ENCRYPTION": object.Release72, "IOMMU": object.Release72}

// observeConfiguration reads the values that are in force. Copies in the user's template have no effect.
func observeConfiguration(r *object.Reading) {
	inForce := model.Settings{}
	object.Flatten(inForce, r.Body.Child("TEMPLATE"), "DISK", "NIC", "NIC_ALIAS", "SECURITY_GROUP_RULE", "SCHED_ACTION")
	object.Flatten(inForce, r.Body.Child("BACKUPS"))
	maps.DeleteFunc(inForce, func(address model.Address, _ string) bool { return callFor(address) == userTemplate })
	maps.DeleteFunc(r.Out.Settings, func(address model.Address, _ string) bool {
		return callFor(address) != userTemplate && !object.Lacks(r.Out, understoodSince[address.Key()])
	})
	maps.Copy(r.Out.Settings, inForce)
	for derived, source := range map[model.Address]model.Address{"OS.KERNEL": "OS.KERNEL_DS", "OS.INITRD": "OS.INITRD_DS"} {
		if r.Out.Get(source) != "" {
			delete(r.Out.Settings, derived)
		}
	}
	if object.YesNo.Canonical(r.Out.Get("GRAPHICS.RANDOM_PASSWD")) == "YES" {
		delete(r.Out.Settings, object.ConsolePassword)
	}
	// A scheduled action becomes an object of its own with other values, so it counts as it was sent.
	for option := range r.Last.Options("SCHED_ACTION") {
		r.Carry(model.Key("SCHED_ACTION").At(option))
	}
}

// reviewConfiguration drops what no call can change. That is never worth the VM.
func reviewConfiguration(p *converge.Plan) {
	console, changes := p.Steps.Find("GRAPHICS.TYPE")
	losesConsole := changes && console.To == "" && !console.Unknown
	object.KeepIf(p, func(step converge.Step) bool {
		return callFor(step.Address) == creationOnly && (!losesConsole || step.Address.Key() != "GRAPHICS")
	}, "The server sets it only at creation. Use -replace to start again.")
	if losesConsole {
		// The defaults of a console go with it.
		for _, step := range p.Steps.Of("GRAPHICS").Settings {
			step.To = ""
			p.Steps.Add(step)
		}
	}
	if p.Steps.Has("GRAPHICS.TYPE") && p.Observed.Get("GRAPHICS.PORT") == "" && !losesConsole {
		p.Unknown("GRAPHICS.PORT")
	}
}

// changeableSince has the values that older servers set only at creation.
var changeableSince = map[model.Address]object.Release{
	"OS.FIRMWARE_FORMAT": object.Release701,
	"FEATURES.GIC":       object.Release74, "FEATURES.RAS": object.Release74,
	"FEATURES.MIGRATE_AUTO_CONVERGE": object.Release74, "FEATURES.MIGRATE_COMPRESSED": object.Release74,
	"BACKUP_CONFIG.DISK_IDS": object.Release74, "BACKUP_CONFIG.INTERACTIVE": object.Release74,
	groupID: object.Release74, groupRole: object.Release74,
}

func reviewRelease(p *converge.Plan) {
	for _, step := range p.Steps.Settings {
		if release, listed := changeableSince[step.Address]; listed && object.Lacks(p.Observed, release) {
			object.Keep(p, step, "Before OpenNebula "+release.String()+" the server sets it only at creation. Use -replace to start again.")
		}
	}
}

func announceConfiguration(p *converge.Plan) {
	if p.Observed.Get(power) != running || p.After(power) != running || restarts(p) {
		return
	}
	for _, step := range stepsAt(p, configuration) {
		if key := step.Address.Key(); key != "CONTEXT" && key != "BACKUP_CONFIG" {
			p.Warn(step.Path, "needs a power cycle for "+step.Name(), "The server stores the change now, and the guest gets it at its next start.")
			return
		}
	}
}

// sentAlong has what even a merge must repeat with its section. The server takes a restricted value that is missing
// for a change, and checks RAW.DATA for the RAW.TYPE of the same call, unless that call says not to.
var sentAlong = []model.Address{"CONTEXT.FILES", "RAW.TYPE", "RAW.DATA", "RAW.VALIDATE"}

func configure(j *object.Job) error {
	steps := stepsAt(j.Plan, configuration)
	if len(steps) == 0 {
		return nil
	}
	err := act(j, false, "updateconf", func(before *api.Node) error {
		template, mode := api.Template(), object.Merge
		if slices.ContainsFunc(steps, func(step converge.Step) bool { return step.To == "" }) {
			template, mode = wholeConfiguration(j, before), object.Replace
		}
		for _, address := range sentAlong {
			if section, option := address.Split(); slices.ContainsFunc(steps, func(step converge.Step) bool { return step.Address.Key() == section }) {
				object.Put(template, address, before.Get("TEMPLATE", string(section), option))
			}
		}
		for _, step := range steps {
			object.Put(template, step.Address, guardEnding(step.Address, step.To))
		}
		if j.Steps.Has("GRAPHICS.TYPE") && j.After("GRAPHICS.TYPE") == "" {
			template.Remove("GRAPHICS")
		}
		return j.Do("updateconf", template, mode)
	})
	if err == nil {
		j.RememberSent(func(address model.Address) bool { return callFor(address) == configuration })
	}
	return err
}

// wholeConfiguration returns what a replacing call must send again, since it deletes the sections that it lacks.
// Only such a call can delete a value.
func wholeConfiguration(j *object.Job, body *api.Node) *api.Node {
	template := api.Template()
	for _, section := range slices.Concat(body.Child("TEMPLATE").Elements(), body.Child("BACKUPS").Elements()) {
		key := model.Key(section.Name)
		_, ok := configurable[key]
		// The context and the backup settings stay when they are left out.
		untouched := (key == "CONTEXT" || key == "BACKUP_CONFIG") && !j.Steps.Touches(key)
		if ok && !untouched && len(section.Children) > 0 {
			template.Add(section.Clone())
		}
	}
	// The server takes the list of files only in the form that it was first given in.
	if files := j.Observed.Get(contextFiles); template.Child("CONTEXT") != nil && len(object.References(files)) > 0 {
		object.Put(template, contextFiles, files)
	}
	return template
}

var restartEffect = converge.Effect{Gate: converge.Restart, Name: "a power cycle"}

// fitsLive reports whether a running guest can take a new size: it must have been made for that, with room to spare.
func fitsLive(p *converge.Plan, step converge.Step) bool {
	if step.Address == cpu {
		return p.Observed.Get("TOPOLOGY.PIN_POLICY") == "" || strings.EqualFold(p.Observed.Get("TOPOLOGY.PIN_POLICY"), "NONE")
	}
	permission := map[model.Address]model.Address{vcpu: "HOT_RESIZE.CPU_HOT_ADD_ENABLED", memory: "HOT_RESIZE.MEMORY_HOT_ADD_ENABLED"}[step.Address]
	size := api.Number(step.To)
	return object.YesNo.Canonical(p.Observed.Get(permission)) == "YES" && !step.Unknown &&
		size >= api.Number(step.From) && size <= api.Number(p.Observed.Get(step.Address+"_max"))
}

func restarts(p *converge.Plan) bool {
	unplaced := p.Observed.Get(power) == running && p.Observed.Facts[stateNumber] != "3"
	return workState(p) == running && !unplaced &&
		slices.ContainsFunc(stepsAt(p, capacity), func(step converge.Step) bool { return !fitsLive(p, step) })
}

func announceResize(p *converge.Plan) {
	if restarts(p) {
		p.Announce(restartEffect, stepsAt(p, capacity)[0].Path, "will be powered off and started again",
			"A running VM can only grow, and only with HOT_RESIZE turned on and within the VCPU_MAX or MEMORY_MAX that it was made with.")
	}
}

func resize(j *object.Job) error {
	size := api.Template()
	for _, step := range stepsAt(j.Plan, capacity) {
		object.Put(size, step.Address, j.After(step.Address))
	}
	if len(size.Children) == 0 {
		return nil
	}
	const enforceCapacity = true
	send := func(*api.Node) error { return j.Do("resize", size, enforceCapacity) }
	if !restarts(j.Plan) {
		return act(j, false, "resize", send)
	}
	if err := j.WriteNote(object.Restart, "YES"); err != nil {
		return err
	}
	j.Down = &converge.Absentee{Name: j.Name(), ID: j.Observed.Get("id")}
	if err := drive(j, poweroff); err != nil {
		return err
	}
	err := act(j, false, "resize", send)
	// A VM that the host has no room for starts again as it was.
	restartErr := drive(j, running)
	if restartErr == nil {
		j.Down, restartErr = nil, j.RemoveNote(object.Restart)
	}
	return errors.Join(err, restartErr)
}

// IsAway returns that of a lifecycle.Run. A VM that cannot be read is not known to be back.
func IsAway(cloud *object.Cloud) func(context.Context, converge.Absentee) bool {
	return func(ctx context.Context, other converge.Absentee) bool {
		body, err := cloud.Info(ctx, object.VMs, api.Number(other.ID))
		if err != nil {
			return !api.IsMissing(err)
		}
		now := stateOf(body)
		return body.Get("USER_TEMPLATE", string(object.Restart)) != "" && now.major != stateDone && now != state{stateActive, stageRunning}
	}
}
