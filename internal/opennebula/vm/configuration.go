package vm

import (
	"errors"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// home says which call changes a value of a VM's template.
type home int

const (
	userTemplate home = iota
	configuration
	capacity
	placement
	creationOnly
)

// configurable has the keys that updateconf takes. It drops others without a word. CONTEXT takes any.
var configurable = map[string][]string{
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

func homeOf(address string) home {
	key, option := converge.Split(address)
	keys, isConfiguration := configurable[key]
	switch {
	case address == cpu, address == vcpu, address == memory:
		return capacity
	case key == "VMGROUP":
		return placement
	case key == "CONTEXT", slices.Contains(keys, option):
		return configuration
	case isConfiguration, slices.Contains(fixedVectors, key), key == object.Tags && slices.Contains(fixedValues, strings.ToUpper(option)):
		return creationOnly
	}
	return userTemplate
}

func stepsAt(p *converge.Proposal, at home) converge.Steps {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(step converge.Step) bool { return homeOf(step.Address) != at })
}

// understoodSince has the vectors that older servers leave in the user's template.
var understoodSince = map[string]object.Release{"TPM": object.Release701, "MEMORY_ENCRYPTION": object.Release72, "IOMMU": object.Release72}

// observeConfiguration reads the values that are in force. Copies in the user's template have no effect.
func observeConfiguration(r *object.Reading) {
	inForce := converge.Settings{}
	object.Flatten(inForce, r.Body.Child("TEMPLATE"), "DISK", "NIC", "NIC_ALIAS", "SECURITY_GROUP_RULE", "SCHED_ACTION")
	object.Flatten(inForce, r.Body.Child("BACKUPS"))
	for address := range r.Out {
		if homeOf(address) != userTemplate && !object.Lacks(r.Out, understoodSince[converge.Key(address)]) {
			delete(r.Out, address)
		}
	}
	for address, value := range inForce {
		if homeOf(address) != userTemplate {
			r.Out[address] = value
		}
	}
	for derived, source := range map[string]string{"OS.KERNEL": "OS.KERNEL_DS", "OS.INITRD": "OS.INITRD_DS"} {
		if r.Out[source] != "" {
			delete(r.Out, derived)
		}
	}
	if object.YesNo.Canonical(r.Out["GRAPHICS.RANDOM_PASSWD"]) == "YES" {
		delete(r.Out, object.ConsolePassword)
	}
	// A scheduled action becomes an object of its own with other values, so it counts as it was sent.
	for option := range r.Last.Options("SCHED_ACTION") {
		r.Carry("SCHED_ACTION." + option)
	}
}

// reviewConfiguration drops what no call can change. That is never worth the VM.
func reviewConfiguration(p *converge.Proposal) {
	// The incumbent leaves an omitted vcpu alone, so a VM that we did not make may rely on that.
	if step, ok := p.Steps.Find(vcpu); ok && !step.Stated && p.Observed[madeHere] == "" && p.Earlier[vcpu] == "" {
		p.Drop(vcpu)
	}
	console, changes := p.Steps.Find("GRAPHICS.TYPE")
	losesConsole := changes && console.To == "" && !console.Unknown
	for _, step := range stepsAt(p, creationOnly) {
		if !losesConsole || converge.Key(step.Address) != "GRAPHICS" {
			object.Keep(p, step, "The server sets it only at creation. Use -replace to start again.")
		}
	}
	for i, step := range p.Steps {
		// The defaults of a console go with it.
		if losesConsole && converge.Key(step.Address) == "GRAPHICS" {
			p.Steps[i].To = ""
		}
	}
	if p.Steps.Has("GRAPHICS.TYPE") && p.Observed["GRAPHICS.PORT"] == "" && !losesConsole {
		p.Unknown("GRAPHICS.PORT")
	}
}

// changeableSince has the values that older servers set only at creation.
var changeableSince = map[string]object.Release{
	"OS.FIRMWARE_FORMAT": object.Release701,
	"FEATURES.GIC":       object.Release74, "FEATURES.RAS": object.Release74,
	"FEATURES.MIGRATE_AUTO_CONVERGE": object.Release74, "FEATURES.MIGRATE_COMPRESSED": object.Release74,
	"BACKUP_CONFIG.DISK_IDS": object.Release74, "BACKUP_CONFIG.INTERACTIVE": object.Release74,
	groupID: object.Release74, groupRole: object.Release74,
}

func reviewRelease(p *converge.Proposal) {
	for _, step := range p.Steps {
		if release, listed := changeableSince[step.Address]; listed && object.Lacks(p.Observed, release) {
			object.Keep(p, step, "Before OpenNebula "+release.String()+" the server sets it only at creation. Use -replace to start again.")
		}
	}
}

// missingBootDevice returns a device that the boot order names and the VM does not have. The server then refuses any
// configuration that leaves the order as it is.
func missingBootDevice(p *converge.Proposal) string {
	present := map[string]bool{}
	for _, f := range []family{disks, nics} {
		for _, slot := range p.Observed.Devices(f.name) {
			present[f.name+p.Observed[slot+"."+f.id]] = true
		}
	}
	for _, device := range converge.Words(strings.ToLower(p.Observed[bootOrder])) {
		if !present[device] && p.Observed["@read"] != "" {
			return device
		}
	}
	return ""
}

// reviewBootOrder leaves out what the server would refuse, unless the plan may bring the missing device back.
func reviewBootOrder(p *converge.Proposal) {
	device := missingBootDevice(p)
	order, reordered := p.Steps.Find(bootOrder)
	if device == "" || reordered && !order.Unknown || len(object.Added(p, converge.Family(device))) > 0 {
		return
	}
	for _, step := range stepsAt(p, configuration) {
		if reordered || slices.Contains(p.Undecided, converge.Family(device)) {
			p.Defer(step.Address)
		} else {
			object.Keep(p, step, "The server takes no such change while os.boot names "+device+", which the VM does not have. Set os.boot to devices that it has.")
		}
	}
}

func announceConfiguration(p *converge.Proposal) {
	if p.Observed[power] != running || p.After(power) != running || restarts(p) {
		return
	}
	for _, step := range stepsAt(p, configuration) {
		if key := converge.Key(step.Address); key != "CONTEXT" && key != "BACKUP_CONFIG" {
			p.Warn(step.Path, "needs a power cycle for "+step.Name(), "The server stores the change now, and the guest gets it at its next start.")
			return
		}
	}
}

// sentAlong has what even a merge must repeat with its section. The server takes a restricted value that is missing
// for a change, and checks RAW.DATA for the RAW.TYPE of the same call, unless that call says not to.
var sentAlong = []string{"CONTEXT.FILES", "RAW.TYPE", "RAW.DATA", "RAW.VALIDATE"}

func configure(j *object.Job) error {
	steps := stepsAt(j.Proposal, configuration)
	if len(steps) == 0 {
		return nil
	}
	_, err := actWith(j, false, "updateconf", func(before *api.Node) error {
		template, mode := api.Template(), object.Merge
		if slices.ContainsFunc(steps, func(step converge.Step) bool { return step.To == "" }) {
			template, mode = wholeConfiguration(j, before), object.Replace
		}
		for _, address := range sentAlong {
			if section, option := converge.Split(address); len(steps.Of(section)) > 0 {
				object.Put(template, address, before.Get("TEMPLATE", section, option))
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
		j.RememberSent(func(address string) bool { return homeOf(address) == configuration })
	}
	return err
}

// wholeConfiguration returns what a replacing call must send again, since it deletes the sections that it lacks.
// Only such a call can delete a value.
func wholeConfiguration(j *object.Job, body *api.Node) *api.Node {
	template := api.Template()
	for _, section := range slices.Concat(body.Child("TEMPLATE").Elements(), body.Child("BACKUPS").Elements()) {
		_, ok := configurable[section.Name]
		// The context and the backup settings stay when they are left out.
		untouched := (section.Name == "CONTEXT" || section.Name == "BACKUP_CONFIG") && len(j.Steps.Of(section.Name)) == 0
		if ok && !untouched && len(section.Children) > 0 {
			template.Add(section.Clone())
		}
	}
	// The server takes the list of files only in the form that it was first given in.
	if files := j.Observed[contextFiles]; template.Child("CONTEXT") != nil && len(object.References(files)) > 0 {
		object.Put(template, contextFiles, files)
	}
	return template
}

const restartEffect = "a power cycle"

// fitsLive reports whether a running guest can take a new size: it must have been made for that, with room to spare.
func fitsLive(p *converge.Proposal, step converge.Step) bool {
	if step.Address == cpu {
		return p.Observed["TOPOLOGY.PIN_POLICY"] == "" || strings.EqualFold(p.Observed["TOPOLOGY.PIN_POLICY"], "NONE")
	}
	permission := map[string]string{vcpu: "HOT_RESIZE.CPU_HOT_ADD_ENABLED", memory: "HOT_RESIZE.MEMORY_HOT_ADD_ENABLED"}[step.Address]
	size := api.Number(step.To)
	return object.YesNo.Canonical(p.Observed[permission]) == "YES" && !step.Unknown &&
		size >= api.Number(step.From) && size <= api.Number(p.Observed[step.Address+"_max"])
}

func restarts(p *converge.Proposal) bool {
	unplaced := p.Observed[power] == running && p.Observed["@state"] != "3"
	return workState(p) == running && !unplaced &&
		slices.ContainsFunc(stepsAt(p, capacity), func(step converge.Step) bool { return !fitsLive(p, step) })
}

func announceResize(p *converge.Proposal) {
	if restarts(p) {
		p.Announce(restartEffect, stepsAt(p, capacity)[0].Path, "will be powered off and started again",
			"A running VM can only grow, and only with HOT_RESIZE turned on and within the VCPU_MAX or MEMORY_MAX that it was made with.")
	}
}

func resize(j *object.Job) error {
	size := api.Template()
	for _, step := range stepsAt(j.Proposal, capacity) {
		object.Put(size, step.Address, j.After(step.Address))
	}
	if len(size.Children) == 0 {
		return nil
	}
	const enforceCapacity = true
	if !restarts(j.Proposal) {
		_, err := act(j, false, "resize", size, enforceCapacity)
		return err
	}
	if err := j.Leave(object.Restart, "YES"); err != nil {
		return err
	}
	if err := drive(j, poweroff); err != nil {
		return err
	}
	_, err := act(j, false, "resize", size, enforceCapacity)
	// A VM that the host has no room for starts again as it was.
	restartErr := drive(j, running)
	if restartErr == nil {
		restartErr = j.Erase(object.Restart)
	}
	return errors.Join(err, restartErr)
}
