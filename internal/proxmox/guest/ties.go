package guest

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/converge"
)

// tiesToNode reports whether a key holds something of its node's, with which the server may refuse to migrate a guest.
func tiesToNode(s converge.Settings, key string) bool {
	if key == "ivshmem" {
		return s["ivshmem.size"] != ""
	}
	switch s[key] {
	case PCI, VirtioFS:
		return s[key+".host"]+s[key+".mapping"]+s[key+".dirid"] != ""
	case USB:
		return s[key+".host"]+s[key+".mapping"] != "" && !strings.EqualFold(s[key+".host"], "spice")
	case Serial:
		return isHostPath(s[key+".device"])
	case CDROM:
		return s[key+".iso"] != "" && s[key+".iso"] != "none"
	case Disk, Mount:
		return isNotOurs(s, key)
	}
	return false
}

// tyingOptions say which of the node's things a device is.
var tyingOptions = []string{"", "host", "mapping", "dirid", "device", "iso", "volume", "shared"}

// unties reports whether a step gives up something of the node that the guest is about to leave.
func unties(p *converge.Proposal, step converge.Step) bool {
	key, option := converge.Split(step.Address)
	return p.Steps.Has("node") && tiesToNode(p.Observed, key) && (slices.Contains(tyingOptions, option) || key == "ivshmem" && step.To == "")
}

// untied returns the keys of those steps.
func untied(p *converge.Proposal) []string {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(step converge.Step) bool { return !unties(p, step) }).Keys()
}

// untieAndMigrate leaves behind what the guest is not to have on its new node. A device that only changes is taken out
// for the way, since neither node may have both of its forms, and the main write puts it back.
func (j *job) untieAndMigrate(ctx context.Context) error {
	var leaving, ejected, changing []string
	j.aside = converge.Settings{}
	for _, key := range untied(j.work) {
		switch fate := fateOf(j.work, key); {
		case fate == kept && j.now[key] == CDROM:
			ejected = append(ejected, key)
		case fate == kept && j.now[key] != "":
			changing = append(changing, key)
			maps.Copy(j.aside, j.now.Only(key))
		default:
			leaving = append(leaving, key)
		}
	}
	err := j.write(ctx, func() url.Values {
		target := j.now.Clone()
		for _, slot := range ejected {
			target[slot+".iso"] = "none"
		}
		return j.parameters(target, ejected)
	})
	if err == nil {
		err = j.takeOut(ctx, slices.Concat(leaving, changing))
	}
	if err != nil {
		return err
	}
	if err = j.migrate(ctx); err != nil && ctx.Err() == nil {
		return errors.Join(err, j.write(ctx, func() url.Values { return j.parameters(j.aside, changing) }))
	}
	return err
}
