package pvesim

const (
	dimmsOfOneSize = 32
	// Unplugging a module takes 3 s, and the proxy waits 30 s for an answer.
	dimmsUntilTimeout = 10
	statusTimedOut    = 596
)

// staticMemory is the part of a VM's memory, in MiB, that cannot be hot-plugged.
func staticMemory(values props) int {
	if values["hugepages"] == "1024" {
		return 1024 * values.intOr("sockets", 1)
	}
	return 1024
}

// dimmsFor lists the sizes of the modules that bring a VM to at least this memory (foreach_dimm).
func dimmsFor(values props, memory int) (dimms []int) {
	size := 512
	if values["hugepages"] == "1024" {
		size = 1024
	}
	for total := staticMemory(values); total < memory && len(dimms) < 8*dimmsOfOneSize; {
		dimms, total = append(dimms, size), total+size
		if len(dimms)%dimmsOfOneSize == 0 {
			size *= 2
		}
	}
	return dimms
}

func pluggedMemory(values props, memory int) int {
	total := staticMemory(values)
	for _, size := range dimmsFor(values, memory) {
		total += size
	}
	return total
}

// hotplugMemory returns what a running VM ends up with. Whole modules come and go, so it may overshoot either way.
func hotplugMemory(values props, wanted int) int {
	now := vmMemory(values)
	switch {
	case wanted == now:
	case wanted < staticMemory(values):
		die("memory can't be lower than %d MB", staticMemory(values))
	case wanted > now:
		return pluggedMemory(values, wanted)
	}
	for dimms := dimmsFor(values, now); now > wanted; dimms = dimms[:len(dimms)-1] {
		now -= dimms[len(dimms)-1]
	}
	return now
}

// checkUnplugTime gives the proxy's answer to a synchronous write that has taken too long. The write goes on.
func checkUnplugTime(before, after props) {
	if len(dimmsFor(before, vmMemory(before)))-len(dimmsFor(before, vmMemory(after))) >= dimmsUntilTimeout {
		panic(proxyError(statusTimedOut, "Connection timed out"))
	}
}
