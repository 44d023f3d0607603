package onesim

import (
	"cmp"
	"strconv"
	"strings"
)

const (
	hostInit      = 0
	hostMonitored = 2
	hostDisabled  = 4
	hostOffline   = 8

	probedCPU       = 102400     // hundredths of a core
	probedMemory    = 1073741824 // KiB
	probedDiskTotal = 4796800    // MiB
	probedDiskUsed  = 9720
)

// probeResults is what the dummy probes add to a host's template.
var probeResults = vector{
	"ARCH": "x86_64", "CPUSPEED": "3200", "HOSTNAME": "dummy", "HYPERVISOR": "dummy", "MEMORY_ENCRYPTION": "SEV",
	"MODELNAME": "Dummy(R) Core @ 3.2GHz", "TOTALCPU": strconv.Itoa(probedCPU), "TOTALMEMORY": strconv.Itoa(probedMemory),
	"KVM_CPU_FEATURES": "vme,ds,acpi,ss,ht,tm,pbe,dtes64,monitor,ds_cpl,vmx,smx,est,tm2,xtpr,pdcm,osxsave,f16c,rdrand,arat,ts" +
		"c_adjust,clflushopt,clwb,intel-pt,sha-ni,umip,pku,ospke,waitpkg,gfni,vaes,vpclmulqdq,rdpid,movdiri,m" +
		"ovdir64b,pks,fsrm,md-clear,serialize,arch-lbr,stibp,arch-capabilities,core-capability,ssbd,avx-vnni," +
		"xsaveopt,xsavec,xgetbv1,xsaves,pdpe1gb,abm,invtsc,rdctl-no,ibrs-all,skip-l1dfl-vmentry,mds-no,pschan" +
		"ge-mc-no",
	"KVM_CPU_MODELS": "486 pentium pentium2 pentium3 pentiumpro coreduo n270 core2duo qemu32 kvm32 cpu64-rhel5 cpu64-rhel6 " +
		"kvm64 Conroe Penryn Nehalem Nehalem-IBRS Westmere Westmere-IBRS SandyBridge SandyBridge-IBRS IvyBrid" +
		"ge IvyBridge-IBRS SapphireRapids SapphireRapids-noTSX Opteron_G1",
}

// capacity is CPU in hundredths of a core and memory in KiB.
type capacity struct{ cpu, memory int }

type host struct {
	object
	state                   int
	probeDriver, hypervisor string
	probed                  bool
	total, used             capacity
	vms                     idSet
}

func newHost(id int, name, probeDriver, hypervisor string, clusters idSet) *host {
	h := &host{object: systemObject(hostKind, id, name), probeDriver: probeDriver, hypervisor: hypervisor, vms: idSet{}}
	h.clusters = clusters
	for key, value := range (vector{"IM_MAD": probeDriver, "VM_MAD": hypervisor, "RESERVED_CPU": "", "RESERVED_MEM": ""}) {
		h.attrs.set(key, value)
	}
	return h
}

func (h *host) clusterID() int { return h.clusters.sorted()[0] }

func (h *host) probe() {
	if h.state == hostOffline {
		return
	}
	if h.state == hostInit {
		h.state = hostMonitored
	}
	h.probed, h.total = true, capacity{probedCPU, probedMemory}
	for key, value := range probeResults {
		h.attrs.set(key, value)
	}
}

// limit is the total minus what the host, or else its cluster, reserves.
func (h *host) limit(c *cloud) capacity {
	unreserved := func(total int, key string) int {
		reserved := cmp.Or(h.attrs.get(key), c.clusters.items[h.clusterID()].attrs.get(key))
		if percent, ok := strings.CutSuffix(reserved, "%"); ok {
			return total - total*number(percent)/100
		}
		return total - number(reserved)
	}
	if h.total == (capacity{}) {
		return capacity{}
	}
	return capacity{unreserved(h.total.cpu, "RESERVED_CPU"), unreserved(h.total.memory, "RESERVED_MEM")}
}

// checkRoom tests whether a VM that already holds some capacity here can have what it wants.
func (h *host) checkRoom(c *cloud, held, wanted capacity) error {
	limit := h.limit(c)
	if free := limit.cpu - h.used.cpu + held.cpu; wanted.cpu > free {
		return refused("Not enough CPU: %d/%d", wanted.cpu, free)
	}
	if free := limit.memory - h.used.memory + held.memory; wanted.memory > free {
		return refused("Not enough memory: %d/%d", wanted.memory, free)
	}
	return nil
}

func (h *host) write(w *writer, c *cloud, as view) {
	w.printf("<HOST><ID>%d</ID><NAME>%s</NAME><STATE>%d</STATE><PREV_STATE>%[3]d</PREV_STATE>", h.id, h.name, h.state)
	w.cdata("IM_MAD", h.probeDriver)
	w.cdata("VM_MAD", h.hypervisor)
	limit, probed := h.limit(c), bit(h.probed)
	w.printf("<CLUSTER_ID>%d</CLUSTER_ID><CLUSTER>%s</CLUSTER>", h.clusterID(), c.clusters.items[h.clusterID()].name)
	w.printf("<HOST_SHARE><MEM_USAGE>%d</MEM_USAGE><CPU_USAGE>%d</CPU_USAGE><TOTAL_MEM>%d</TOTAL_MEM><TOTAL_CPU>%d</TOTAL_CPU>"+
		"<MAX_MEM>%d</MAX_MEM><MAX_CPU>%d</MAX_CPU><RUNNING_VMS>%d</RUNNING_VMS><VMS_THREAD>1</VMS_THREAD>",
		h.used.memory, h.used.cpu, h.total.memory, h.total.cpu, limit.memory, limit.cpu, len(h.vms))
	disk := strconv.Itoa(probed * probedDiskTotal)
	w.vector("DATASTORES", vector{"DISK_USAGE": "0", "FREE_DISK": disk, "MAX_DISK": disk, "USED_DISK": strconv.Itoa(probed * probedDiskUsed)})
	w.raw("<PCI_DEVICES></PCI_DEVICES><NUMA_NODES></NUMA_NODES></HOST_SHARE>")
	w.ids("VMS", h.vms)
	h.writeTemplate(w, as)
	w.raw("<MONITORING/></HOST>")
}

func (c *cloud) monitor(h *host) {
	c.clock.later(func() {
		h.probe()
		c.retryPlacement()
	})
}

func (c *cloud) serveHosts() {
	p := c.hosts
	p.serveInfo(c)
	p.serveListing(c)
	p.serveRename(c, opAdmin)
	p.serveUpdate(c, func(h *host, next template) error {
		next.setDefault("IM_MAD", h.probeDriver)
		next.setDefault("VM_MAD", h.hypervisor)
		h.probeDriver, h.hypervisor = next.get("IM_MAD"), next.get("VM_MAD")
		c.retryPlacement()
		return nil
	})
	c.write("host.allocate", "sssi", func(r *request) (int, error) {
		clusters, err := r.clusterFor(3)
		h := newHost(p.next, r.text(0), r.text(1), r.text(2), clusters)
		if err := cmp.Or(err, r.authorizeCreate(hostKind), h.check(), p.checkNameFree(h.name, 0)); err != nil {
			return 0, recode(err, CodeAllocate, "Error allocating a new host. ")
		}
		p.put(h)
		c.monitor(h)
		return h.id, nil
	})
	p.serveDelete(c, opAdmin, func(_ *request, h *host) error {
		if len(h.vms) > 0 {
			return refused("Can not remove a host with running VMs")
		}
		return nil
	})
	p.serve(c, "status", "ii", opAdmin, func(r *request, h *host) error {
		switch r.int(1) {
		case 0:
			h.state = hostInit
			c.monitor(h)
		case 1:
			h.state = hostDisabled
		case 2:
			h.state, h.total = hostOffline, capacity{}
		default:
			return invalid("Wrong status code")
		}
		return nil
	})
}

func (h *host) check() error {
	if len(h.name) < 2 || len(h.name) > 63 {
		return invalid("Invalid HOSTNAME, HOSTNAME length should be greater than 1, but smaller than 64 characters")
	}
	if valid := span(h.name, wordBytes+"-."); valid < len(h.name) {
		return invalid("Invalid HOSTNAME, '%c' is invalid character for a HOSTNAME", h.name[valid])
	}
	if h.probeDriver == "" {
		return invalid("IM_MAD_NAME cannot be empty.")
	}
	if h.hypervisor == "" {
		return invalid("VMM_MAD_NAME cannot be empty.")
	}
	return nil
}
