package vm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// An apply can end between detaching a device and attaching it again. The VM's Replug note says so, and the last read
// says what the device was. The note itself holds nothing to attach, because a guest may be able to write it.

const (
	// unstated is the option that has, as JSON, the keys of a device that no block can state.
	unstated = "unstated"
	// formerSlot is the option that says where a detached device was.
	formerSlot = "slot"
)

// options describes one device.
type options = map[string]string

func (f family) detachedFact() string { return "@detached_" + f.name }

func (f family) observeUnstated(r *object.Reading, slot string, vector *api.Node) {
	generated := generatedKeys
	if f.name == disks.name {
		if generated = generatedDiskKeys; vector.Get(survivesDetach) == "" {
			return
		}
	}
	keys := options{}
	for _, option := range vector.Children {
		if r.Out[slot+"."+option.Name] == "" && option.Text != "" && (option.Name == "AR_ID" || !slices.Contains(generated, option.Name)) {
			keys[option.Name] = option.Text
		}
	}
	r.Out.Set(slot+"."+unstated, toJSON(keys))
}

func describeSlot(settings converge.Settings, slot string) options {
	device := settings.Options(slot)
	device[formerSlot] = slot
	return device
}

// is reports whether a vector is the device, wherever it has been attached since.
func (f family) is(device options, vector *api.Node) bool {
	same := func(option string) bool { return device[option] == vector.Get(option) }
	if f.name == disks.name {
		return same("IMAGE_ID")
	}
	return same("MAC") && same(resolvedNetwork)
}

// observeDetached keeps the devices that have gone, for as long as the VM has the note.
func (f family) observeDetached(r *object.Reading, vectors []*api.Node) {
	if !object.Replug.In(r.Out) {
		return
	}
	var gone []options
	candidates := fromJSON[[]options](r.Last[f.detachedFact()])
	for _, slot := range r.Last.Devices(f.name) {
		candidates = append(candidates, describeSlot(r.Last, slot))
	}
	for _, device := range candidates {
		attached := slices.ContainsFunc(vectors, func(vector *api.Node) bool { return f.is(device, vector) })
		listed := slices.ContainsFunc(gone, func(other options) bool { return maps.Equal(device, other) })
		if !attached && !listed && (device[survivesDetach] != "" || device["MAC"] != "") {
			gone = append(gone, device)
		}
	}
	r.Out.Set(f.detachedFact(), toJSON(gone))
}

// returning pairs the slots that a plan fills with the detached devices that they stand for.
func (f family) returning(p *converge.Proposal) (paired map[string]options, rest []options) {
	paired, rest = map[string]options{}, fromJSON[[]options](p.Observed[f.detachedFact()])
	for _, hint := range []func(slot string, device options) bool{
		func(slot string, device options) bool {
			return device[f.mark] != "" && p.After(slot+"."+f.mark) == device[f.mark]
		},
		func(slot string, device options) bool { return device[formerSlot] == slot },
		func(string, options) bool { return true },
	} {
		for _, slot := range object.Added(p, f.name) {
			at := slices.IndexFunc(rest, func(device options) bool {
				return hint(slot, device) && !slices.ContainsFunc([]string{"IMAGE_ID", "TYPE", "NETWORK_ID", "NETWORK", "PARENT"}, func(option string) bool {
					return p.After(slot+"."+option) != "" && p.After(slot+"."+option) != device[option]
				})
			})
			if paired[slot] == nil && at >= 0 {
				paired[slot] = rest[at]
				rest = slices.Delete(rest, at, at+1)
			}
		}
	}
	return paired, rest
}

// reviewDetached names the aliases that went with their parent, and that no block brings back.
func reviewDetached(p *converge.Proposal) {
	_, rest := aliases.returning(p)
	for _, alias := range rest {
		if p.Earlier[alias[formerSlot]] == "" && p.Inherits {
			p.Warn(nil, "has lost its alias "+cmp.Or(alias["IP"], alias["MAC"]), fmt.Sprintf("An apply that did not finish has detached it. "+
				"To get it back, add a nic_alias block with parent = %q and network_id = %s before you apply.", alias["PARENT"], alias[resolvedNetwork]))
		}
	}
}

// add attaches the device of a new block, with what it had if an earlier apply has left it detached.
func (f family) add(j *object.Job, slot string) error {
	paired, _ := f.returning(j.Proposal)
	device := paired[slot]
	if device == nil {
		return f.plug(j, slot, f.vector(slot, j.Wanted()))
	}
	old := &api.Node{Name: f.element}
	maps.Copy(device, fromJSON[options](device[unstated]))
	for option, value := range device {
		old.Set(option, value)
	}
	settings := keptOfDisk(slot, old)
	if f.name != disks.name {
		body, err := j.Fresh()
		if err == nil {
			settings, err = keptOfNIC(j, slot, old, body, device[securityGroups])
		}
		if err != nil {
			return err
		}
	}
	for option := range j.Earlier.Options(device[formerSlot]) {
		if !slices.Contains([]string{"IP", "IP6", "MAC", "NAME", "TARGET"}, option) {
			delete(settings, slot+"."+option)
		}
	}
	if j.Steps.Has(slot+".IP", slot+".IP6", slot+".MAC") {
		settings[slot+".IP"], settings[slot+".IP6"], settings[slot+".MAC"] = "", "", ""
	}
	if prefix := j.After(slot + ".DEV_PREFIX"); !strings.HasPrefix(device["TARGET"], prefix) {
		delete(settings, slot+".TARGET")
	}
	if err := f.plug(j, slot, f.edited(j, slot, settings)); err != nil {
		return fmt.Errorf("%w. It is to get back %s, which it had before an apply that did not finish. If that is taken, state another in its block",
			err, cmp.Or(device[f.mark], device["MAC"]))
	}
	return nil
}

// replugging runs work that detaches devices and attaches them again. Ctrl-C does not cut it short.
func replugging(j *object.Job, slots map[*family][]string, work func() error) error {
	away := map[*family][]options{}
	for f, ofFamily := range slots {
		for _, slot := range ofFamily {
			away[f] = append(away[f], describeSlot(j.Observed, slot))
		}
	}
	if len(away) == 0 {
		return work()
	}
	if err := j.Leave(object.Replug, "YES"); err != nil {
		return err
	}
	for f, devices := range away {
		j.Remember(f.detachedFact(), toJSON(append(fromJSON[[]options](j.Observed[f.detachedFact()]), devices...)))
	}
	return j.Lingering(func() error {
		err := work()
		// An earlier apply's note stays until the whole update is done.
		if object.Replug.In(j.Observed) || err != nil && !allAttached(j, away) {
			return err
		}
		return cmp.Or(err, j.Erase(object.Replug))
	})
}

func allAttached(j *object.Job, devices map[*family][]options) bool {
	body, _ := j.Fresh()
	for f, ofFamily := range devices {
		for _, device := range ofFamily {
			if !slices.ContainsFunc(body.Child("TEMPLATE").All(f.element), func(vector *api.Node) bool { return f.is(device, f.comparable(vector)) }) {
				return false
			}
		}
	}
	return true
}
