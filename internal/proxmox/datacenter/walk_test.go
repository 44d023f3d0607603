package datacenter_test

import (
	"strconv"
	"strings"
	"testing"

	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

type (
	values  = map[string]string
	samples = map[string][]string
)

func start(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	return pvetest.Open(t)
}

const (
	directoryBase = "id = \"walk\"\npath = \"/mnt/walk\"\n"
	pbsBase       = "id = \"walk\"\nserver = \"pbs.example\"\ndatastore = \"main\"\nusername = \"pve@pbs\"\npassword = \"secret one\"\n"
	// disabled keeps a real server from using what a test defines.
	disabled    = "disable = true\n"
	jobBase     = "id = \"walk\"\nschedule = \"daily\"\nstorage = \"local\"\n"
	replicaBase = "id = \"100-0\"\ntype = \"local\"\ntarget = \"px02\"\n"
	metricBase  = "name = \"walk\"\nserver = \"metrics.example\"\nport = 2003\n"
	onNode      = "node_name = \"px01\"\n"
)

// offline disables, on a real server, what would have it mount a storage or reach a host that is not there.
func offline(c *pvetest.Cluster, walk plantest.Walk) plantest.Walk {
	if walk.Unable = c.Unable("enabling it would have the server use a host or a pool that is not there", "disable"); c.IsReal() {
		walk.Base += "\n" + disabled
	}
	return walk
}

func TestWalkStorages(t *testing.T) {
	c := start(t)
	for name, walk := range map[string]plantest.Walk{
		"directory": {Base: directoryBase},
		"nfs":       {Base: "id = \"walk\"\nserver = \"nas.example\"\nexport = \"/a\""},
		"cifs":      {Base: "id = \"walk\"\nserver = \"nas.example\"\nshare = \"a\"\nusername = \"pve\"\npassword = \"secret one\"", Unread: []string{"password"}},
		"lvm":       {Base: "id = \"walk\"\nvolume_group = \"vg\""},
		"lvmthin":   {Base: "id = \"walk\"\nvolume_group = \"vg\"\nthin_pool = \"data\""},
		"zfspool":   {Base: "id = \"walk\"\nzfs_pool = \"rpool\""},
		"pbs": {Base: pbsBase, Unread: []string{"password"}, With: values{
			"generated_encryption_key": "generate_encryption_key = true", "encryption_key_fingerprint": "generate_encryption_key = true",
		}},
	} {
		if name != "directory" {
			walk = offline(c, walk)
		}
		objecttest.Suite{Names: o.Both("storage_" + name), Walk: walk}.Run(t, c)
	}
}

func TestWalkBackupJob(t *testing.T) {
	for version, lacks := range map[int]values{8: {}, 9: {"maxfiles": "Only release 8 has it."}} {
		lacks["starttime"] = "It is always refused."
		t.Run(strconv.Itoa(version), func(t *testing.T) {
			c := pvetest.OpenRelease(t, version)
			c.Do("POST /pools", "poolid", "one")
			c.Do("POST /pools", "poolid", "two")
			objecttest.Suite{Names: o.Short("backup_job"), Walk: plantest.Walk{
				Base: jobBase + "all = true", Skip: lacks, Samples: samples{"all": {"true"}},
				With: values{"vmid": "all = false", "pool": "all = false", "fleecing": `fleecing = { storage = "local-vm" }`},
			}}.Run(t, c)
		})
	}
}

// replicating returns a cluster of three nodes, in which VM 100 has a ZFS volume.
func replicating(t *testing.T, options pvesim.Options) *pvetest.Cluster {
	options.Nodes = []string{"px01", "px02", "px03"}
	t.Parallel()
	c := pvetest.Start(t, options)
	c.Do("POST /storage", "storage", "tank", "type", "zfspool", "pool", "tank")
	c.Do("POST /nodes/px01/qemu", "vmid", "100", "scsi0", "tank:1")
	return c
}

func TestWalkReplication(t *testing.T) {
	if acceptance.Covers(t, "proxmox_replication"); acceptance.Proxmox.Target(t) != nil {
		t.Skip(pvetest.NoZFS)
	}
	objecttest.Suite{Names: o.Both("replication"), Walk: plantest.Walk{
		Base: replicaBase, Samples: samples{"target": {`"px02"`}}, // Its change has a test of its own.
	}}.Run(t, replicating(t, pvesim.Options{}))
}

func TestWalkMappings(t *testing.T) {
	c := start(t)
	for kind, entry := range (values{"dir": `path = "/mnt/shared"`, "usb": `id = "046d:0001"`, "pci": `id = "8086:0001", path = "0000:03:00.0"`}) {
		objecttest.Suite{Names: o.Both("hardware_mapping_" + kind), Walk: plantest.Walk{Base: "name = \"walk\"\nmap = [{ node = \"px01\", " + entry + " }]"}}.Run(t, c)
	}
}

const noCollector = "the server creates an OpenTelemetry server only if it can reach it"

func TestWalkMetricServers(t *testing.T) {
	c := start(t)
	ofType := values{"graphite": "graphite_", "influxdb": "influx_", "opentelemetry": "opentelemetry_"}
	for kind := range ofType {
		skip := values{"influx_token_wo_version": "It lives in state alone, which has its own test."}
		for _, a := range c.Provider.Resources["proxmox_metrics_server"].Schema().Attributes {
			for other, prefix := range ofType {
				if other != kind && strings.HasPrefix(a.Name, prefix) || kind == "opentelemetry" && (a.Name == "mtu" || a.Name == "timeout") {
					skip[a.Name] = "It is for another type."
				}
			}
		}
		if kind == "opentelemetry" && c.IsReal() {
			t.Run(kind, func(t *testing.T) { acceptance.Covers(t, "proxmox_metrics_server"); t.Skip(noCollector) })
			continue
		}
		objecttest.Suite{Names: o.Both("metrics_server"), Walk: offline(c, plantest.Walk{
			Base: metricBase + "type = \"" + kind + "\"", Skip: skip, Unread: []string{"influx_token"},
		})}.Run(t, c)
	}
}

func TestWalkSingletons(t *testing.T) {
	c := start(t)
	for _, suite := range []objecttest.Suite{
		{Names: o.Both("cluster_options")},
		{Names: o.Short("node_config"), Walk: plantest.Walk{Base: onNode}},
		{Names: o.Long("dns"), Walk: plantest.Walk{Base: onNode + "domain = \"lab.example\"\nservers = [\"192.0.2.53\"]"}},
		{Names: o.Long("hosts"), Walk: plantest.Walk{Base: onNode + "entry {\naddress = \"127.0.0.1\"\nhostnames = [\"localhost\"]\n}"}},
		{Names: o.Long("time"), Walk: plantest.Walk{Base: onNode + `time_zone = "UTC"`, Ticking: []string{"utc_time", "local_time"}}},
	} {
		suite.Singleton = true
		suite.Run(t, c)
	}
}
