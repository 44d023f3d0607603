package onesim

import "slices"

// vmState pairs the daemon's STATE and LCM_STATE with the name it prints.
type vmState struct {
	major, lcm int
	name       string
}

func (s vmState) String() string { return s.name }

const majorActive = 3

func active(lcm int, name string) vmState { return vmState{majorActive, lcm, name} }

var (
	statePending        = vmState{1, 0, "PENDING"}
	stateHold           = vmState{2, 0, "HOLD"}
	stateStopped        = vmState{4, 0, "STOPPED"}
	stateSuspended      = vmState{5, 0, "SUSPENDED"}
	stateDone           = vmState{6, 0, "DONE"}
	statePoweroff       = vmState{8, 0, "POWEROFF"}
	stateUndeployed     = vmState{9, 0, "UNDEPLOYED"}
	stateCloning        = vmState{10, 0, "CLONING"}
	stateCloningFailure = vmState{11, 0, "CLONING_FAILURE"}

	stateProlog               = active(1, "PROLOG")
	stateBoot                 = active(2, "BOOT")
	stateRunning              = active(3, "RUNNING")
	stateMigrate              = active(4, "MIGRATE")
	stateSaveStop             = active(5, "SAVE_STOP")
	stateSaveSuspend          = active(6, "SAVE_SUSPEND")
	stateSaveMigrate          = active(7, "SAVE_MIGRATE")
	statePrologMigrate        = active(8, "PROLOG_MIGRATE")
	statePrologResume         = active(9, "PROLOG_RESUME")
	stateEpilogStop           = active(10, "EPILOG_STOP")
	stateEpilog               = active(11, "EPILOG")
	stateShutdown             = active(12, "SHUTDOWN")
	stateCleanupResubmit      = active(15, "CLEANUP_RESUBMIT")
	stateHotplug              = active(17, "HOTPLUG")
	stateShutdownPoweroff     = active(18, "SHUTDOWN_POWEROFF")
	stateBootPoweroff         = active(20, "BOOT_POWEROFF")
	stateBootSuspended        = active(21, "BOOT_SUSPENDED")
	stateBootStopped          = active(22, "BOOT_STOPPED")
	stateCleanupDelete        = active(23, "CLEANUP_DELETE")
	stateHotplugNIC           = active(25, "HOTPLUG_NIC")
	stateShutdownUndeploy     = active(29, "SHUTDOWN_UNDEPLOY")
	stateEpilogUndeploy       = active(30, "EPILOG_UNDEPLOY")
	statePrologUndeploy       = active(31, "PROLOG_UNDEPLOY")
	stateBootUndeploy         = active(32, "BOOT_UNDEPLOY")
	stateAttachDiskOff        = active(33, "HOTPLUG_PROLOG_POWEROFF")
	stateDetachDiskOff        = active(34, "HOTPLUG_EPILOG_POWEROFF")
	stateBootMigrate          = active(35, "BOOT_MIGRATE")
	stateBootFailure          = active(36, "BOOT_FAILURE")
	stateBootMigrateFailure   = active(37, "BOOT_MIGRATE_FAILURE")
	stateMigrateOff           = active(43, "PROLOG_MIGRATE_POWEROFF")
	stateMigrateSuspended     = active(45, "PROLOG_MIGRATE_SUSPEND")
	stateBootUndeployFailure  = active(47, "BOOT_UNDEPLOY_FAILURE")
	stateBootStoppedFailure   = active(48, "BOOT_STOPPED_FAILURE")
	stateDiskResize           = active(62, "DISK_RESIZE")
	stateDiskResizeOff        = active(63, "DISK_RESIZE_POWEROFF")
	stateDiskResizeUndeployed = active(64, "DISK_RESIZE_UNDEPLOYED")
	stateHotplugNICOff        = active(65, "HOTPLUG_NIC_POWEROFF")
	stateHotplugResize        = active(66, "HOTPLUG_RESIZE")
)

var (
	// unstarted VMs hold nothing on a host and end at once.
	unstarted    = []vmState{statePending, stateHold, stateCloning, stateCloningFailure}
	parked       = []vmState{stateSuspended, statePoweroff, stateStopped, stateUndeployed}
	bootFailures = []vmState{stateBootFailure, stateBootMigrateFailure, stateBootUndeployFailure, stateBootStoppedFailure}
	booting      = []vmState{stateBoot, stateBootPoweroff, stateBootSuspended, stateBootStopped, stateBootUndeploy, stateBootMigrate}
)

func (v *vm) in(states ...vmState) bool { return slices.Contains(states, v.state) }

// enter changes a VM's state and books what it then uses.
func (c *cloud) enter(v *vm, state vmState) {
	v.state = state
	c.account(v)
	if v.watcher != nil {
		v.watcher()
	}
}

// next runs a function a step later, unless the VM starts on something else meanwhile.
func (c *cloud) next(v *vm, run func()) {
	v.course++
	course := v.course
	c.clock.later(func() {
		if v.course == course {
			run()
		}
	})
}

// hotplug holds a VM in a state for a step, runs done, and returns to where it was.
func (c *cloud) hotplug(v *vm, running, off vmState, done func()) {
	before := v.state
	if v.state = off; before == stateRunning {
		v.state = running
	}
	c.next(v, func() {
		done()
		c.enter(v, before)
	})
}
