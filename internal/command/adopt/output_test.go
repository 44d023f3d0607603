package adopt_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fixpoint/internal/command/adopt"
	"fixpoint/internal/release"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/pvetest"
)

// connectedCluster is an empty cluster that the environment leads to.
func connectedCluster(t *testing.T) *pvetest.Cluster {
	c := pvetest.Start(t, pvesim.Options{})
	environment(t, c.Variables()...)
	return c
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("-want +got:\n%s", difference)
	}
}

func matches(text, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestOnlyWhatDiffersIsWrittenAndOnlyWhatIsMissingIsNamed(t *testing.T) {
	c := connectedCluster(t)
	c.Do("POST /pools", "poolid", "prod")
	c.Do("PUT /cluster/options", "tag-style", "ordering=config")
	c.Do("PUT /storage/local-vm", "nodes", "px01")
	c.Do("POST /nodes/px01/qemu", "vmid", "100", "name", "web", "pool", "prod", "onboot", "1", "scsihw", "virtio-scsi-pci", "balloon", "0", "localtime", "1",
		"cpu", "host,flags=+aes,hidden=1", "scsi0", "local-lvm:1.5", "net0", "virtio,bridge=vmbr0", "ide2", "local-lvm:cloudinit", "cipassword", fakeSecret)
	c.Do("POST /nodes/px02/lxc", "vmid", "101", "hostname", "db", "onboot", "1", "swap", "0", "ostemplate", "shared:vztmpl/tiny-debian.tar.gz",
		"ostype", "unmanaged", "rootfs", "local-lvm:4,mountoptions=noatime", "features", "mount=nfs", "env", "for=${x}")
	c.Do("POST /nodes/px01/qemu/100/status/start")
	c.Do("POST /cluster/ha/resources", "sid", "101", "state", "stopped")
	var progress bytes.Buffer
	a := mustAdopt(t, adopt.Options{Platform: adopt.Proxmox, Progress: &progress})
	same(t, a.guests(), readFile(t, "testdata", "proxmox.tf"))
	same(t, matches(a.report, `(?m)^  (\S+): 10\d$`), []string{"cpu.hidden", "ha.state", "localtime", "initialization[0].user_account[0].password"})
	has(t, progress.String(), "Reading guests", "/2)")
}

func TestOpenNebulaDevicesAndSectionsAreWritten(t *testing.T) {
	c := randomCloud(t, 0)
	environment(t, c.Variables()...)
	c.do("vm.allocate", `NAME="Café 1"
		CPU=1
		MEMORY=128
		OS=[ARCH=x86_64,MACHINE=pc]
		FEATURES=[GUEST_AGENT=yes]
		BILLING=[CENTRE=7,SECRET=`+fakeSecret+`]
		DISK=[IMAGE=img1]
		DISK=[TYPE=swap,SIZE=32]
		NIC=[NETWORK=net0,NAME=lan]
		NIC_ALIAS=[NETWORK_ID=0,PARENT=lan]`, false)
	same(t, mustAdopt(t, adopt.Options{Platform: adopt.OpenNebula}).guests(), readFile(t, "testdata", "opennebula.tf"))
}

func TestEveryGuestGetsANameOfItsOwn(t *testing.T) {
	c := randomCloud(t, 0)
	environment(t, c.Variables()...)
	for _, name := range []string{"web", "WEB", "web 1", "東京", "7 Café", strings.Repeat("a", 100)} {
		c.do("vm.allocate", "CPU=1\nMEMORY=128\nNAME=\""+name+"\"", false)
	}
	same(t, matches(mustAdopt(t, adopt.Options{Platform: adopt.OpenNebula}).guests(), `(?m)^resource \S+ "(.*)"`),
		[]string{"web_0", "web_1_1", "web_1_2", "vm_3", "vm_7_cafe", strings.Repeat("a", 60)})
}

func TestFiltersAsPeopleTypeThem(t *testing.T) {
	c := connectedCluster(t)
	c.Do("POST /pools", "poolid", "prod")
	for i, guest := range []string{"px01 tags web;eu", "px01 pool prod", "px02 tags web", "px02 tags db"} {
		words := strings.Fields(guest)
		c.Do("POST /nodes/"+words[0]+"/qemu", "vmid", strconv.Itoa(100+i), words[1], words[2])
	}
	for want, selection := range map[string]adopt.Selection{
		"100 101":     {"node": {" PX01\r\n"}},
		"101":         {"pool": {"prod"}},
		"100 102 103": {"tag": {"Web, db;"}},
		"100 103":     {"tag": {"eu db"}},
		"102":         {"tag": {"web"}, "node": {"px02"}},
		"100 101 103": {"id": {"100 - 101", "103"}},
	} {
		a := mustAdopt(t, adopt.Options{Platform: adopt.Proxmox, Selection: selection})
		same(t, matches(readFile(t, a.Dir, "imports.tf"), `id = "(\d+)"`), strings.Fields(want))
	}
	for want, selection := range map[string]adopt.Selection{
		"the tag wbe. There are: db, eu, web": {"tag": {"web,wbe"}},
		"--pool is empty":                     {"pool": {" "}},
		"rising ranges":                       {"id": {"103-100"}},
		"the id 7":                            {"id": {"7"}},
		"all the filters at once":             {"pool": {"prod"}, "node": {"px02"}},
	} {
		a := tryAdopt(t, adopt.Options{Platform: adopt.Proxmox, Selection: selection})
		if fails(t, a.err, want); exists(a.Dir) {
			t.Errorf("%v made the directory", selection)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestNoFileIsOverwrittenAndNoneIsLeftOfAFailure(t *testing.T) {
	connectedCluster(t).Do("POST /nodes/px01/qemu", "vmid", "100")
	dir := t.TempDir()
	mine := filepath.Join(dir, "cluster.json")
	if err := os.WriteFile(mine, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	fails(t, tryAdopt(t, adopt.Options{Platform: adopt.Proxmox, Dir: dir, Save: mine}).err, "cluster.json exists")
	fails(t, tryAdopt(t, adopt.Options{Platform: adopt.Proxmox, Dir: mine}).err, "not a directory")
	fails(t, tryAdopt(t, adopt.Options{Platform: adopt.Proxmox, Dir: dir, Save: dir + "/./guests.tf"}).err, "give --save another name")
	fails(t, tryAdopt(t, adopt.Options{Platform: adopt.Proxmox, Dir: dir + "/new/", Save: dir + "/new"}).err, "give --save another name")
	left, _ := filepath.Glob(filepath.Join(dir, "*"))
	same(t, left, []string{mine})
	same(t, readFile(t, mine), "mine")
}

func TestOnlyAPrereleaseIsPinned(t *testing.T) {
	connectedCluster(t).Do("POST /nodes/px01/qemu", "vmid", "100")
	defer func(version string) { release.Version = version }(release.Version)
	for version, want := range map[string][]string{"1.0.0": nil, "1.0.0-rc1": {"1.0.0-rc1"}} {
		release.Version = version
		same(t, matches(readFile(t, mustAdopt(t, adopt.Options{Platform: adopt.Proxmox}).Dir, "providers.tf"), `version = "(.*)"`), want)
	}
}

func TestADeadNodeCostsOnlyItsGuests(t *testing.T) {
	c := connectedCluster(t)
	c.Do("POST /nodes/px01/qemu", "vmid", "100")
	c.Do("POST /nodes/px02/qemu", "vmid", "101")
	c.SetNodeOnline("px02", false)
	a := tryAdopt(t, adopt.Options{Platform: adopt.Proxmox})
	fails(t, a.err, "1 guest could not be adopted")
	has(t, a.report, "These guests were left out", "101", "px02")
	same(t, matches(readFile(t, a.Dir, "imports.tf"), `id = "(\d+)"`), []string{"100"})
}

// BenchmarkAdoptEverything runs the program on 1,000 guests that each have a firewall, beside the simulator.
func BenchmarkAdoptEverything(b *testing.B) {
	e := estate{randomCluster(b, 998), newDice(), b}
	e.furnish(true, 1)
	// A process inherits the peak memory of its parent, so a small one has to start it.
	bin := b.TempDir()
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", bin, "fixpoint/cmd/fixpoint", "fixpoint/tools/bench/meter").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	variables := e.auditor()
	for b.Loop() {
		e.ResetRequests()
		dir := b.TempDir()
		command := exec.CommandContext(b.Context(), filepath.Join(bin, "meter"), "adopt", "proxmox", "--all", "--out", dir)
		command.Env = append(variables, "BENCH_PROVIDER="+filepath.Join(bin, "fixpoint"), "BENCH_USAGE="+filepath.Join(dir, "usage"))
		if output, err := command.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
		b.ReportMetric(float64(strings.Count(readFile(b, dir, "imports.tf"), "import {")), "objects")
		b.ReportMetric(float64(len(e.Requests())), "requests")
		peak, _ := strconv.ParseFloat(strings.Fields(readFile(b, dir, "usage"))[1], 64)
		b.ReportMetric(peak/1e6, "MB")
	}
}

// BenchmarkAdopt1000Guests includes the simulator's share of the work.
func BenchmarkAdopt1000Guests(b *testing.B) {
	run := func(platform adopt.Platform, variables func(*testing.B) []string) {
		b.Run(platform.Name, func(b *testing.B) {
			environment(b, variables(b)...)
			for b.Loop() {
				has(b, mustAdopt(b, adopt.Options{Platform: platform}).report, "Wrote 1000 guests")
			}
		})
	}
	run(adopt.Proxmox, func(b *testing.B) []string { return randomCluster(b, 1000).Variables() })
	run(adopt.OpenNebula, func(b *testing.B) []string { return randomCloud(b, 1000).Variables() })
}
