package guest

import (
	"fmt"
	"slices"

	"fixpoint/internal/converge"
)

// pluggableSizes returns the nearest sizes, in MiB, that hot-pluggable memory can have. It is a fixed part and modules,
// whose size doubles after every 32. If a size is too small, both are the least.
func (vm startingVM) pluggableSizes() (below, above int) {
	size, module := 1024, 512
	if vm.After("hugepages") == "1024" {
		size, module = 1024*int(vm.number("sockets")), 1024
	}
	wanted := int(vm.number("memory"))
	below = size
	for count := 1; size < wanted; count++ {
		if below, size = size, size+module; count%32 == 0 {
			module *= 2
		}
	}
	return below, size
}

// refuseUnpluggableMemory keeps a running VM from a size that the server would round, or not start with.
func (k *Kind) refuseUnpluggableMemory(p *converge.Proposal) {
	restarts := slices.Contains(p.Effects, effectRestart)
	live := p.Observed["power"] == Running && p.After("power") == Running && p.Steps.Has("memory") && k.hotPlugs(p, "memory")
	steps := slices.DeleteFunc(slices.Clone(p.Steps), func(step converge.Step) bool {
		return !slices.Contains([]string{"memory", "hotplug", "hugepages", "sockets"}, step.Address)
	})
	if !k.isVM() || !restarts && !live || len(steps) == 0 || slices.ContainsFunc(steps, func(step converge.Step) bool { return step.Unknown }) || p.Diagnostics.Failed() {
		return
	}
	vm := startingVM{p, p.Predicted()}
	wanted := int(vm.number("memory"))
	switch below, above := vm.pluggableSizes(); {
	case !vm.plugsMemory() || wanted == above:
	case wanted < below:
		p.Refuse(steps[0].Path, fmt.Sprintf("cannot have %d MiB of hot-pluggable memory", wanted), fmt.Sprintf("It needs at least %d.", below))
	default:
		p.Refuse(steps[0].Path, fmt.Sprintf("cannot have %d MiB of hot-pluggable memory", wanted), fmt.Sprintf("That comes in whole modules: give %d or %d.", below, above))
	}
}
