package guest_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/telmate"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

func TestTaskWarningsReachTheUser(t *testing.T) {
	for typeName, config := range map[string]string{bpg.VMType: runningVM, telmate.VMType: telmateVM} {
		c := pvetest.Start(t, pvesim.Options{})
		vm := c.New(t, typeName)
		wantSaid(t, vm.Apply(config+`bios = "ovmf"`), "VM 200", "has warnings from Proxmox", "no efidisk configured")
		wantSaid(t, vm.Apply(config+"bios = \"ovmf\"\nmachine = \"q35\""), "status/start", "no efidisk configured")
	}
}

func TestBackupDoesNotChangeWhetherAGuestRuns(t *testing.T) {
	for _, test := range []struct{ typeName, config string }{
		{bpg.VMType, stoppedVM}, {bpg.VMType, runningVM}, {telmate.VMType, telmateVM + `vm_state = "stopped"`}, {bpg.ContainerType, container("shared")},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		guest := c.New(t, test.typeName)
		guest.Apply(test.config)
		c.BeginBackup(200, true)
		guest.Expect(plantest.Nothing, test.config)
	}
}

func TestLockThatABackupLeftHidesNoStop(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	ct := c.New(t, bpg.ContainerType)
	ct.Apply(container("shared"))
	c.Do("POST /nodes/px01/lxc/200/status/stop")
	c.Do("PUT /nodes/px01/lxc/200/config", "lock", "backup")
	wantWithin(t, ct.Expect(plantest.Update, container("shared")).String(), "started: false -> true")
}

func TestVMCanBeStartedDuringItsBackup(t *testing.T) {
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stoppedVM)
	end := c.BeginBackup(200, false)
	vm.Apply(runningVM)
	end()
	wantEqual(t, "status", c.Object(vmPath + "/status/current")["status"], "running")
}

func TestRestartLetsTheCleanupPass(t *testing.T) {
	t.Parallel()
	const taskTime = 200 * time.Millisecond
	c := pvetest.Start(t, pvesim.Options{Steady: true, TaskTime: taskTime, LockTimeout: 2 * time.Second})
	c.SetCleanupDelay(200, taskTime)
	vm := c.New(t, bpg.VMType)
	vm.Apply(runningVM)
	vm.Apply(runningVM + "cpu { cores = 2 }")
	c.Do("PUT "+vmPath+"/config", "description", "the lock is free")
	wantEqual(t, "starts", c.Starts(200), 2)
}

func TestWriteOutlastsTheLongestCleanup(t *testing.T) {
	t.Parallel()
	c := pvetest.Start(t, pvesim.Options{})
	vm := c.New(t, bpg.VMType)
	vm.Apply(stoppedVM)
	// Each try stands for 10 s.
	c.Faults.Inject(fault.Fault{Call: "POST " + vmPath + "/status/start", Nth: 7, Before: c.HoldGuestLock(200)})
	vm.Apply(runningVM)
	wantEqual(t, "starts", c.Starts(200), 1)
}

func TestHotPluggedMemoryComesInModules(t *testing.T) {
	for typeName, config := range map[string]func(mebibytes int) string{
		bpg.VMType: func(mebibytes int) string {
			return runningVM + "hotplug = \"memory\"\ncpu { numa = true }\n" + block("memory", fmt.Sprint("dedicated = ", mebibytes))
		},
		telmate.VMType: func(mebibytes int) string {
			return telmateVM + "hotplug = \"memory\"\ncpu { numa = true }\n" + fmt.Sprint("memory = ", mebibytes)
		},
	} {
		c := pvetest.Start(t, pvesim.Options{})
		vm := c.New(t, typeName)
		vm.Apply(config(2048))
		for size, advice := range map[int]string{512: "at least 1024", 3000: "2560 or 3072", 17920: "17408 or 18432"} {
			wantSaid(t, vm.Expect(plantest.Refused, config(size)), "hot-pluggable memory", advice)
		}
		vm.Apply(config(18432))
		vm.Apply(config(1024)) // It takes longer than a PUT may.
		wantEqual(t, "starts", c.Starts(200), 1)
	}
}

func TestDroppedPowerCallTakesEffectOnce(t *testing.T) {
	t.Parallel()
	for _, kind := range []fault.Kind{fault.Reset, fault.LostReply} {
		c := pvetest.Start(t, pvesim.Options{Steady: true, TaskTime: 50 * time.Millisecond})
		vm := c.New(t, bpg.VMType)
		vm.Apply(runningVM)
		for _, step := range []struct{ action, config, status string }{{"shutdown", stoppedVM, "stopped"}, {"start", runningVM, "running"}} {
			c.Faults.Inject(fault.Fault{Kind: kind, Call: "POST " + vmPath + "/status/" + step.action})
			vm.Apply(step.config)
			wantEqual(t, "struck", c.Faults.Clear(), true)
			wantEqual(t, "status", c.Object(vmPath + "/status/current")["status"], step.status)
		}
		for taskType, want := range map[string]int{"qmshutdown": 1, "qmstart": 2} {
			var tasks []struct{}
			if err := json.Unmarshal(c.Do("GET /nodes/px01/tasks", "source", "all", "typefilter", taskType), &tasks); err != nil {
				t.Fatal(err)
			}
			wantEqual(t, taskType+" tasks", len(tasks), want)
		}
	}
}
