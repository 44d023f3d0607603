package pvetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/plantest"
)

// guestView is a guest as the server's API shows it.
type guestView struct {
	id, node, kind string
	running        bool
	// boot changes when the guest starts anew.
	boot   string
	config map[string]string
}

func (g guestView) path(tail string) string {
	return "/nodes/" + g.node + "/" + g.kind + "/" + g.id + tail
}

// view finds a guest by a resource's id in either dialect. Its config is nil if there is none.
func (c *Cluster) view(resourceID string) guestView {
	g := guestView{id: c.Generalized(resourceID[strings.LastIndex(resourceID, "/")+1:])}
	var all []struct {
		VMID       api.Scalar
		Node, Type string
	}
	_ = json.Unmarshal(c.Do("GET /cluster/resources", "type", "vm"), &all)
	for _, entry := range all {
		if string(entry.VMID) == g.id {
			g.node, g.kind = entry.Node, entry.Type
			status := c.Object(g.path("/status/current"))
			g.config, g.running, g.boot = c.Object(g.path("/config")), status["status"] == "running", status["pid"]
			if number, _ := strconv.Atoi(g.id); c.real == nil {
				g.boot = strconv.Itoa(c.Simulator().Starts(number))
			}
		}
	}
	return g
}

func (c *Cluster) restarted(before, after guestView) bool {
	if c.real != nil && (!after.running || before.kind == "qemu" && before.node != after.node) {
		return false // It has no process, or the one that took it over while it ran.
	}
	return before.running && before.boot != after.boot
}

func (c *Cluster) dataVolumes() int {
	return len(slices.DeleteFunc(c.Volumes(), func(id string) bool { return strings.Contains(id, "cloudinit") }))
}

// unowned returns what the disturbance "settings that no dialect has" wrote.
func (g guestView) unowned() string {
	return fmt.Sprint(g.config["migrate_speed"], g.config["timezone"], strings.Contains(g.config["agent"], "freeze-fs"), strings.Contains(g.config["features"], "force_rw_sys=1"))
}

// missingNames are those of what no cluster in a test has.
var missingNames = map[string]string{
	"node": "px09", "pool": "nowhere", "%.storage": "nowhere", "%.bridge": "vmbr77", "%.iso": "shared:iso/absent.iso", "%.import": "shared:import/absent.qcow2",
	"cicustom.user": "shared:snippets/absent.yaml", "hookscript": "shared:snippets/absent.sh", "ostemplate": "shared:vztmpl/absent.tar.gz",
	"clone.id": "899", "clone.name": "absent",
}

// guestEdits has each refusal of a guest's plan, with the attributes and blocks of any dialect whose edit can earn it.
var guestEdits = map[string][]string{
	"has nothing to be created from":   {"operating_system", "clone", "ostemplate", "template"},
	"needs a size for its new":         slices.Concat(mountPaths, drivePaths),
	"cannot lose its boot disk":        append([]string{"boot_order", "boot", "bootdisk"}, drivePaths...),
	"has its cloud-init drive in":      append([]string{"initialization", "cloudinit_cdrom_storage"}, drivePaths...),
	"blocks in another order":          slices.Concat(mountPaths, drivePaths),
	"that do not go together":          drivePaths,
	"would have the data of":           mountPaths,
	"cannot migrate with the host's":   append([]string{"node_name", "target_node", "target_nodes"}, mountPaths...),
	"has a gateway without an address": {"initialization.ip_config", "ipconfig0", "ipconfig1"},
	"needs either the host's device":   {"hostpci", "pci", "pcis", "usb", "usbs"},
	"will be replaced":                 {"clone", "clone_id", "ostemplate", "template", "operating_system", "force_recreate_on_change_of"},
	"cannot change its template":       {"template"},
	"cannot have cloud-init texts and": {"initialization", "template", "operating_system"},
	"of hot-pluggable memory":          {"hotplug", "memory"},
	"must be stopped for this change": slices.Concat(mountPaths, drivePaths, []string{
		"automatic_reboot", "reboot_after_update", "node_name", "target_node", "target_nodes",
		"initialization", "cloudinit_cdrom_storage", "efi_disk", "efidisk", "tpm_state", "rootfs", "root_mount",
	}),
	"would not start again": slices.Concat(mountPaths, []string{
		"cpu", "cores", "sockets", "vcpus", "numa", "hotplug", "memory", "virtiofs", "hostpci", "pci", "pcis", "machine", "disk", "rootfs", "root_mount",
		"node_name", "target_node", "target_nodes",
	}),
}

var (
	mountPaths = []string{"mount_point", "mountpoint", "mount", "mounts"}
	drivePaths = []string{"disk", "disks", "cdrom", "iso"}
)

func (c *Cluster) takeWrites() int {
	defer c.ResetRequests()
	return len(c.Writes())
}

// mirrored starts the differential test, if there is a real server that the simulator can match.
func (c *Cluster) mirrored() (ended func() error) {
	if c.real == nil {
		return nil
	} else if c.real.site.isRecorded {
		return c.real.mirror.start()
	}
	if t, ok := c.t.(*testing.T); ok {
		t.Run(acceptance.Comparison, func(t *testing.T) { t.Skip("the simulator has other nodes, bridges, storages or files") })
	}
	return nil
}

// GiveAddresses makes simulated guests report addresses even without a network device of their own.
func (c *Cluster) GiveAddresses(ids ...int) {
	if simulator, ok := c.server.(*pvesim.Server); ok {
		for _, id := range ids {
			simulator.SetInterfaces(id, []pvesim.Interface{{Name: "eth0", MAC: "02:00:00:00:00:01", Addresses: []string{"192.0.2.77/24", "2001:db8::77/64"}}})
		}
	}
}

// MapDevices gives a simulator the mappings one and two of each kind, on both nodes.
func (c *Cluster) MapDevices() {
	for kind, device := range map[string]string{"pci": "id=10de:1eb8,path=0000:01:00.0", "usb": "id=046d:c52b", "dir": "path=/mnt/shared"} {
		for _, name := range []string{"one", "two"} {
			if c.real == nil {
				c.Do("POST /cluster/mapping/"+kind, "id", name, "map", "node=px01,"+device, "map", "node=px02,"+device)
			}
		}
	}
}

// Unable returns, for a real server, the paths of a walk with the reason. The simulator does them all.
func (c *Cluster) Unable(reason string, paths ...string) map[string]string {
	reasons := map[string]string{}
	if c.real != nil {
		for _, path := range paths {
			reasons[path] = reason
		}
	}
	return reasons
}

// Why a real server is not asked to do something.
const (
	NoHardware = "starting the guest would take the host's own hardware"
	NoZFS      = "replication needs a ZFS pool on each node"
)

// impatient cuts short the wait for an address, which a guest with random settings may never get.
type impatient struct {
	lifecycle.Driver
	limit string
}

func (d *impatient) Update(ctx context.Context, change *lifecycle.Change) error {
	change.Intent.Settings["wait.timeout"] = d.limit
	return d.Driver.Update(ctx, change)
}

// NeverWaiting fails a guest's history in which an apply sits out its time for an address. Only a simulated guest is
// sure to answer, and it gets enough time for a busy machine.
func (c *Cluster) NeverWaiting(h plantest.Histories) plantest.Histories {
	if c.IsReal() {
		return h
	}
	h.Workspace.Provider.Resources[h.Type].(*lifecycle.Resource).Driver.(*impatient).limit = "20s"
	watch := h.Watch
	h.Watch = func(id string) func(plantest.Outcome) error {
		check := watch(id)
		return func(outcome plantest.Outcome) error {
			if outcome.Says("has not reported an address") {
				return errors.New("the apply waited for an address in vain")
			}
			return check(outcome)
		}
	}
	return h
}

// OnEachRelease runs a test of guests on the current release, and on the simulator of Proxmox VE 8.
func OnEachRelease(t *testing.T, test func(*testing.T, *Cluster)) {
	t.Parallel()
	t.Run("current", func(t *testing.T) {
		t.Parallel()
		test(t, OpenForGuests(t))
	})
	t.Run("8", func(t *testing.T) {
		acceptance.SimulatorOnly(t)
		t.Parallel()
		test(t, OpenRelease(t, 8))
	})
}

// GuestHistories completes histories with the server's side of guests.
func (c *Cluster) GuestHistories(h plantest.Histories) plantest.Histories {
	h.Missing, h.Intended, h.Trigger = missingNames, guestEdits, "force_recreate_on_change_of"
	h.HasNoDefault = func(address model.Address, vm model.Object) bool {
		return address == "cloudinit.storage" && vm.Get(model.Key(vm.Get("cloudinit.slot")).At("iso")) != ""
	}
	if c.release == 8 {
		for _, path := range []string{"environment_variables", "initialization.entrypoint", "*.host_managed", "networks.*.host_managed"} {
			h.Skip[path] = "it came with Proxmox VE 9"
		}
	}
	if resource, ok := h.Workspace.Provider.Resources[h.Type].(*lifecycle.Resource); ok {
		resource.Driver = &impatient{resource.Driver, "200ms"}
	}
	h.Writes, h.Ended = c.takeWrites, c.mirrored()
	h.Watch = func(id string) func(plantest.Outcome) error {
		before, volumes := c.view(id), c.dataVolumes()
		return func(outcome plantest.Outcome) error {
			after := c.view(id)
			switch {
			case before.config == nil || outcome.Action == plantest.Replace:
			case c.dataVolumes() < volumes:
				return fmt.Errorf("a volume was destroyed: %v are left", c.Volumes())
			case c.restarted(before, after) && !outcome.Says(" be restarted"):
				return fmt.Errorf("guest %s was restarted unannounced", id)
			case before.node != after.node && !outcome.Says("will be migrated"):
				return fmt.Errorf("guest %s was migrated unannounced", id)
			case before.unowned() != after.unowned():
				return fmt.Errorf("settings that are not ours went from %s to %s", before.unowned(), after.unowned())
			}
			return nil
		}
	}
	// disturbance makes a call, which counts as a change only if the server takes it.
	disturbance := func(name string, owned bool, call func(guestView) (method, tail string, params url.Values)) plantest.Disturbance {
		return plantest.Disturbance{Name: name, Do: func(id string) bool {
			g := c.view(id)
			method, tail, params := call(g)
			_, err := c.Call(method, g.path(tail), params)
			return owned && err == nil && (c.view(id).node != g.node || c.view(id).running != g.running)
		}}
	}
	h.Disturbances = []plantest.Disturbance{
		disturbance("migration", true, func(g guestView) (string, string, url.Values) {
			params := url.Values{"target": {map[string]string{"px01": "px02", "px02": "px01"}[g.node]}}
			if g.running {
				params.Set(map[string]string{"qemu": "online", "lxc": "restart"}[g.kind], "1")
			}
			return http.MethodPost, "/migrate", params
		}),
		disturbance("stop", true, func(guestView) (string, string, url.Values) { return http.MethodPost, "/status/stop", nil }),
		disturbance("start", false, func(guestView) (string, string, url.Values) { return http.MethodPost, "/status/start", nil }),
		disturbance("settings that no dialect has", false, func(g guestView) (string, string, url.Values) {
			if g.kind == "lxc" {
				return http.MethodPut, "/config", url.Values{"timezone": {"UTC"}, "features": {"force_rw_sys=1"}}
			}
			return http.MethodPut, "/config", url.Values{"migrate_speed": {"50"}, "agent": {"0,freeze-fs=0"}}
		}),
		disturbance("a volume detached", false, func(g guestView) (string, string, url.Values) {
			return http.MethodPut, "/config", url.Values{"delete": {map[string]string{"qemu": "scsi0", "lxc": "mp0"}[g.kind]}}
		}),
	}
	return h
}
