package guest

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// startRule is a condition that the server checks only when a VM starts.
type startRule struct {
	// families are those of the keys that the rule is about.
	families []model.Family
	broken   func(vm startingVM) bool
	needs    string
}

type startingVM struct {
	*converge.Plan
	model.Object
}

func (vm startingVM) number(address model.Address) float64 {
	value, _ := strconv.ParseFloat(vm.Model.Effective(address, vm.Get(address), vm.Object), 64) // An absent one is zero.
	return value
}

func (vm startingVM) hasNUMA() bool { return vm.After("numa") == "1" }

func (vm startingVM) plugsMemory() bool {
	return slices.Contains(model.Words(vm.After("hotplug")), "memory")
}

var startRules = []startRule{
	{[]model.Family{"vcpus", "cores", "sockets"}, func(vm startingVM) bool {
		return vm.number("vcpus") > vm.number("cores")*vm.number("sockets")
	}, "It cannot have more cores plugged in than its sockets have."},
	{[]model.Family{"hotplug", "numa", "memory"}, func(vm startingVM) bool {
		return vm.plugsMemory() && (!vm.hasNUMA() || len(vm.Devices.Of(NUMANode)) > 0 || vm.number("memory") < 1024)
	}, "Hot-pluggable memory needs NUMA switched on, no NUMA nodes of its own, and at least 1024 MiB."},
	{[]model.Family{"hotplug", "virtiofs"}, func(vm startingVM) bool {
		return vm.plugsMemory() && len(vm.Devices.Of(VirtioFS)) > 0
	}, "Hot-pluggable memory and virtiofs do not go together."},
	{[]model.Family{"hugepages", "numa"}, func(vm startingVM) bool {
		return vm.After("hugepages") != "" && !vm.hasNUMA()
	}, "Huge pages need NUMA switched on."},
	{[]model.Family{"numa", "memory"}, func(vm startingVM) bool {
		var total float64
		for _, node := range vm.Devices.Of(NUMANode) {
			total += vm.number(node.At("memory"))
		}
		return vm.hasNUMA() && total > 0 && total != vm.number("memory")
	}, "The memory of its NUMA nodes must add up to its own."},
	{[]model.Family{"numa"}, func(vm startingVM) bool {
		return vm.hasNUMA() && slices.ContainsFunc(vm.Devices.Of(NUMANode), func(node model.Key) bool {
			return vm.number(node.At("memory")) == 0 || vm.Get(node.At("hostnodes")) != "" && vm.Get(node.At("policy")) == ""
		})
	}, "Each NUMA node needs its memory, and a policy if it names nodes of the host."},
	{[]model.Family{"net"}, func(vm startingVM) bool {
		return slices.ContainsFunc(vm.Devices.Of(NIC), func(slot model.Key) bool {
			mtu := vm.number(slot.At("mtu"))
			return vm.Get(slot.At("model")) == "virtio" && vm.Get(slot.At("bridge")) != "" && 1 < mtu && mtu < 576
		})
	}, "A NIC's MTU is 1, for that of its bridge, or at least 576."},
	{[]model.Family{"hostpci", "machine"}, func(vm startingVM) bool {
		express := slices.ContainsFunc(vm.Devices.Of(PCI), func(slot model.Key) bool { return vm.After(slot.At("pcie")) == "1" })
		return express && !strings.Contains(vm.After("machine.type"), "q35")
	}, "A PCI Express device needs a q35 machine."},
}

// refuseFailedRestart keeps an apply from shutting a guest down for a change that is sure to fail afterwards.
func (k *Kind) refuseFailedRestart(p *converge.Plan) {
	if !p.Restarts() || p.Partial {
		return
	}
	if !k.isVM() {
		refuseStuckContainer(p)
		refuseQuotas(p)
		return
	}
	for rule, steps := range brokenRules(p) {
		if !steps.Empty() {
			p.Refuse(steps.Path(), "would not start again", rule.needs)
		}
	}
}

// brokenRules yields those that a VM is sure to break once the steps are taken, each with the steps that it is about.
func brokenRules(p *converge.Plan) iter.Seq2[startRule, converge.Steps] {
	return func(yield func(startRule, converge.Steps) bool) {
		vm := startingVM{p, p.Predicted()}
		for _, rule := range startRules {
			steps := p.Steps.Where(func(key model.Key) bool { return slices.Contains(rule.families, key.Family()) })
			if !p.Partial && !steps.HasUnknown() && rule.broken(vm) && !yield(rule, steps) {
				return
			}
		}
	}
}

// refuseQuotas also holds for one that is there already: a running container takes a new mount point with a quota.
func refuseQuotas(p *converge.Plan) {
	if path, reason := forbiddenQuota(p); reason != "" {
		p.Refuse(path, "would not start again", reason)
	}
}

func forbiddenQuota(p *converge.Plan) (path cty.Path, reason string) {
	for _, slot := range append(p.Predicted().Devices.Of(Mount), "rootfs") {
		step, _ := p.Steps.Find(slot.At("quota"))
		if p.After("unprivileged") == "1" && !step.Unknown && p.After(slot.At("quota")) == "1" {
			return step.Path, "An unprivileged container cannot have quotas, as " + string(slot) + " would."
		}
	}
	return nil, ""
}

// refuseStuckContainer looks for a path of the host that is still mounted when the container migrates.
func refuseStuckContainer(p *converge.Plan) {
	step, moves := p.Steps.Find("node")
	for _, slot := range p.Observed.Devices.Of(Mount) {
		if path := p.Observed.Get(slot.At("volume")); moves && !step.Unknown && !slices.Contains(droppedLocalResources(p), slot) && isHostPath(path) && flag.Canonical(p.Observed.Get(slot.At("shared"))) != "1" {
			p.Refuse(step.Path, "cannot migrate with the host's "+path+" mounted",
				"Remove that mount point, or mark it as shared if every node has the path.")
		}
	}
}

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
func (k *Kind) refuseUnpluggableMemory(p *converge.Plan) {
	restarts := p.Restarts()
	live := p.Observed.Get("power") == Running && p.After("power") == Running && p.Steps.Has("memory") && k.hotPlugs(p, "memory")
	steps := p.Steps.Where(func(key model.Key) bool {
		return slices.Contains([]model.Key{"memory", "hotplug", "hugepages", "sockets"}, key)
	})
	if !k.isVM() || !restarts && !live || steps.Empty() || steps.HasUnknown() || p.Diagnostics.Failed() {
		return
	}
	if wanted, advice := (startingVM{p, p.Predicted()}).unpluggableMemory(); advice != "" {
		p.Refuse(steps.Path(), fmt.Sprintf("cannot have %d MiB of hot-pluggable memory", wanted), advice)
	}
}

func (vm startingVM) unpluggableMemory() (wanted int, advice string) {
	wanted = int(vm.number("memory"))
	switch below, above := vm.pluggableSizes(); {
	case !vm.plugsMemory() || wanted == above:
		return wanted, ""
	case wanted < below:
		return wanted, fmt.Sprintf("It needs at least %d.", below)
	default:
		return wanted, fmt.Sprintf("That comes in whole modules: give %d or %d.", below, above)
	}
}
