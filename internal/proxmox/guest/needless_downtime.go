package guest

import (
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/converge"
)

// startRule is a condition that the server checks only when a VM starts.
type startRule struct {
	// families are those of the keys that the rule is about.
	families []string
	broken   func(vm startingVM) bool
	needs    string
}

type startingVM struct {
	*converge.Proposal
	converge.Settings
}

func (vm startingVM) number(address string) float64 {
	value, _ := strconv.ParseFloat(vm.Model.Effective(address, vm.Settings[address], vm.Settings), 64) // An absent one is zero.
	return value
}

func (vm startingVM) hasNUMA() bool { return vm.After("numa") == "1" }

func (vm startingVM) plugsMemory() bool {
	return slices.Contains(converge.Words(vm.After("hotplug")), "memory")
}

var startRules = []startRule{
	{[]string{"vcpus", "cores", "sockets"}, func(vm startingVM) bool {
		return vm.number("vcpus") > vm.number("cores")*vm.number("sockets")
	}, "It cannot have more cores plugged in than its sockets have."},
	{[]string{"hotplug", "numa", "memory"}, func(vm startingVM) bool {
		return vm.plugsMemory() && (!vm.hasNUMA() || len(vm.Devices(NUMANode)) > 0 || vm.number("memory") < 1024)
	}, "Hot-pluggable memory needs NUMA switched on, no NUMA nodes of its own, and at least 1024 MiB."},
	{[]string{"hotplug", "virtiofs"}, func(vm startingVM) bool {
		return vm.plugsMemory() && len(vm.Devices(VirtioFS)) > 0
	}, "Hot-pluggable memory and virtiofs do not go together."},
	{[]string{"hugepages", "numa"}, func(vm startingVM) bool {
		return vm.After("hugepages") != "" && !vm.hasNUMA()
	}, "Huge pages need NUMA switched on."},
	{[]string{"numa", "memory"}, func(vm startingVM) bool {
		var total float64
		for _, node := range vm.Devices(NUMANode) {
			total += vm.number(node + ".memory")
		}
		return vm.hasNUMA() && total > 0 && total != vm.number("memory")
	}, "The memory of its NUMA nodes must add up to its own."},
	{[]string{"hostpci", "machine"}, func(vm startingVM) bool {
		express := slices.ContainsFunc(vm.Devices(PCI), func(slot string) bool { return vm.After(slot+".pcie") == "1" })
		return express && !strings.Contains(vm.After("machine.type"), "q35")
	}, "A PCI Express device needs a q35 machine."},
}

// refuseFailedRestart keeps an apply from shutting a guest down for a change that is sure to fail afterwards.
func (k *Kind) refuseFailedRestart(p *converge.Proposal) {
	if !slices.Contains(p.Effects, effectRestart) || p.Partial {
		return
	}
	if !k.isVM() {
		refuseStuckContainer(p)
		refuseQuotas(p)
		return
	}
	vm := startingVM{p, p.Predicted()}
	for _, rule := range startRules {
		steps := slices.DeleteFunc(slices.Clone(p.Steps), func(step converge.Step) bool {
			return !slices.Contains(rule.families, converge.Family(converge.Key(step.Address)))
		})
		if len(steps) > 0 && !slices.ContainsFunc(steps, func(step converge.Step) bool { return step.Unknown }) && rule.broken(vm) {
			p.Refuse(steps[0].Path, "would not start again", rule.needs)
		}
	}
}

// refuseQuotas also holds for one that is there already: a running container takes a new mount point with a quota.
func refuseQuotas(p *converge.Proposal) {
	for _, slot := range append(p.Predicted().Devices(Mount), "rootfs") {
		step, _ := p.Steps.Find(slot + ".quota")
		if p.After("unprivileged") == "1" && !step.Unknown && p.After(slot+".quota") == "1" {
			p.Refuse(step.Path, "would not start again", "An unprivileged container cannot have quotas, as "+slot+" would.")
		}
	}
}

// refuseStuckContainer looks for a path of the host that is still mounted when the container migrates.
func refuseStuckContainer(p *converge.Proposal) {
	step, moves := p.Steps.Find("node")
	for _, slot := range p.Observed.Devices(Mount) {
		if path := p.Observed[slot+".volume"]; moves && !step.Unknown && !slices.Contains(untied(p), slot) && isHostPath(path) && flag.Canonical(p.Observed[slot+".shared"]) != "1" {
			p.Refuse(step.Path, "cannot migrate with the host's "+path+" mounted",
				"Remove that mount point, or mark it as shared if every node has the path.")
		}
	}
}
