package vm

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// boots reports whether the boot order names a device. Attached anew, it would lose its rank and perhaps its number.
func (f family) boots(p *converge.Proposal, slot string) bool {
	return slices.Contains(converge.Words(strings.ToLower(p.After(bootOrder))), f.name+p.Observed[slot+"."+f.id])
}

func (f family) bootReason(p *converge.Proposal, slot string) string {
	return "os.boot names " + f.name + p.Observed[slot+"."+f.id] + ", and attaching it anew would break the boot order. " +
		"Take it out of os.boot for this change, then put its new number in."
}

// edited returns the vector of a device's settings, after it has written the block and the steps into them.
func (f family) edited(j *object.Job, slot string, settings converge.Settings) *api.Node {
	for option, value := range j.Intent.Options(slot) {
		settings[slot+"."+option] = value
	}
	for _, step := range j.Steps.Of(slot) {
		settings[step.Address] = step.To
	}
	return f.vector(slot, settings)
}

// restricted matches the options of devices that a stock oned.conf lets only administrators send.
var restricted = regexp.MustCompile(`^(` +
	`NIC(_ALIAS)?/(MAC|VLAN_ID|BRIDGE|OPENNEBULA_MANAGED|(IN|OUT)BOUND_(AVG_BW|PEAK_BW|PEAK_KB))|` +
	`NIC/(FILTER(_(IP|MAC)_SPOOFING)?|EXTERNAL|VLAN_TAGGED_ID)|` +
	`DISK/((TOTAL|READ|WRITE)_(BYTES|IOPS)_SEC(_MAX(_LENGTH)?)?|SIZE_IOPS_SEC|OPENNEBULA_MANAGED))$`)

// checkRestricted fails if the server would let the caller detach a device, but not attach it again.
func (f family) checkRestricted(j *object.Job, slot string, was, next *api.Node) error {
	options := slices.Concat(was.Children, next.Children)
	at := slices.IndexFunc(options, func(option *api.Node) bool { return restricted.MatchString(f.element + "/" + option.Name) })
	if at < 0 {
		return nil
	}
	const self, oneadmin = -1, "0"
	caller, err := j.Shared(j.Context, "user.info", self)
	if err != nil || caller.Get("ID") == oneadmin || slices.Contains(caller.IDs("GROUPS"), oneadmin) {
		return err
	}
	return fmt.Errorf("%s %s was not detached, because attaching it again takes the restricted attribute %s. "+
		"Apply this change as a member of the oneadmin group", f.element, j.Observed[slot+"."+f.id], options[at].Name)
}

// plugAgain puts a device back as it was if the server does not take it as it is to be.
func (f family) plugAgain(j *object.Job, slot string, was, next *api.Node) error {
	err := f.plug(j, slot, next)
	if err == nil {
		leaveToServer(j, slot)
		return nil
	}
	if api.Unanswered(err) && !errors.Is(err, object.ErrNoEffect) || f.plug(j, slot, was) != nil {
		had := cmp.Or(was.Get("IP"), was.Get("IP6"), was.Get("MAC"), "no address")
		if f.name == disks.name {
			had = "image " + was.Get("IMAGE_ID")
		}
		return fmt.Errorf("%w. The %s may be left detached. It had %s", err, f.element, had)
	}
	return fmt.Errorf("%w. The %s was attached again as it was", err, f.element)
}
