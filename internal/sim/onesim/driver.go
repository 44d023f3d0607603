package onesim

// DriverAction is work that the daemon hands to a driver after the call has succeeded.
type DriverAction string

// The actions that FailDriver can break.
const (
	DriverDeploy          DriverAction = "DEPLOY"   // every boot but a reboot
	DriverShutdown        DriverAction = "SHUTDOWN" // poweroff, undeploy and terminate
	DriverCancel          DriverAction = "CANCEL"   // their -hard forms
	DriverSave            DriverAction = "SAVE"     // suspend, stop and cold migration
	DriverRestore         DriverAction = "RESTORE"  // the way back from those
	DriverReboot          DriverAction = "REBOOT"
	DriverMigrate         DriverAction = "MIGRATE" // live migration
	DriverAttachDisk      DriverAction = "ATTACHDISK"
	DriverDetachDisk      DriverAction = "DETACHDISK"
	DriverResizeDisk      DriverAction = "RESIZEDISK"
	DriverAttachNIC       DriverAction = "ATTACHNIC"
	DriverDetachNIC       DriverAction = "DETACHNIC"
	DriverResize          DriverAction = "RESIZE"
	DriverUpdateConf      DriverAction = "UPDATECONF"
	DriverCreateImage     DriverAction = "MKFS"
	DriverCreateNetwork   DriverAction = "VNET_CREATE"
	DriverImportAppliance DriverAction = "IMPORT"
)

// driverFails reports whether an action is broken, and leaves its message on the object.
func (c *cloud) driverFails(o *object, action DriverAction) bool {
	message, broken := c.brokenDrivers[action]
	if c.clock.doomed {
		message, broken, c.clock.doomed = injected, true, false
	}
	if message != "" {
		o.attrs.set("ERROR", stamped(string(action)+": "+message))
	}
	return broken
}
