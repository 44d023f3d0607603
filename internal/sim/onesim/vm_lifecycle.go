package onesim

import (
	"fmt"
	"strings"
)

func (c *cloud) serveLifecycle() {
	c.write("vm.action", "si", func(r *request) (int, error) {
		name, op := r.text(0), opManage
		if strings.HasSuffix(name, "resched") {
			op = opAdmin
		}
		v, err := c.vms.fetch(r, r.int(1), op)
		if err != nil {
			return 0, err
		}
		act, ok := vmActions[name]
		if !ok {
			return 0, refused("Action \"%s\" is not supported", name)
		}
		return v.id, recode(act(r, v, strings.HasSuffix(name, "-hard")), CodeAction, fmt.Sprintf("Error performing action \"%s\": ", name))
	})
	c.vms.serve(c, "deploy", "ii|bis", opAdmin, deployVM)
	c.vms.serve(c, "migrate", "iib|bii", opAdmin, migrateVM)
	c.vms.serve(c, "recover", "ii", opAdmin, recoverVM)
}

var vmActions = map[string]func(r *request, v *vm, hard bool) error{
	"terminate": terminateVM, "terminate-hard": terminateVM,
	"poweroff": powerOff, "poweroff-hard": powerOff,
	"undeploy": undeploy, "undeploy-hard": undeploy,
	"reboot": reboot, "reboot-hard": reboot,
	"suspend": suspend, "stop": stop, "resume": resume,
	"hold": func(r *request, v *vm, _ bool) error {
		return v.onlyIn(func() { r.enter(v, stateHold) }, statePending)
	},
	"release": func(r *request, v *vm, _ bool) error { return v.onlyIn(func() { r.enqueue(v) }, stateHold) },
	"resched": func(r *request, v *vm, _ bool) error {
		return v.onlyIn(func() { r.reschedule(v) }, stateRunning, statePoweroff)
	},
	"unresched": func(_ *request, v *vm, _ bool) error {
		return v.onlyIn(func() { v.resched = false }, stateRunning, statePoweroff)
	},
}

func (v *vm) onlyIn(act func(), states ...vmState) error {
	if !v.in(states...) {
		return refused("This action is not available for state %s", v.state)
	}
	act()
	return nil
}

// trigger accepts an action now and starts it a step later, so that info still
// shows the old state. If the state has moved on by then, the action is lost.
func (c *cloud) trigger(v *vm, start func(), states ...vmState) error {
	return v.onlyIn(func() { c.clock.later(func() { _ = v.onlyIn(start, states...) }) }, states...)
}

// halt has the hypervisor stop a running guest, then goes on. If that fails the VM runs as before.
func (c *cloud) halt(v *vm, state vmState, driver DriverAction, action int, by actor, then func()) {
	v.last().mark(action, by)
	if !v.in(stateRunning, state) {
		then()
		return
	}
	c.enter(v, state)
	c.next(v, func() {
		if c.driverFails(&v.object, driver) {
			v.last().mark(actionNone, nobody)
			c.enter(v, stateRunning)
			return
		}
		v.last().running.close()
		then()
	})
}

// shutDown is halt for the actions that have a hard form, numbered one higher.
func (c *cloud) shutDown(v *vm, state vmState, hard bool, action int, by actor, then func()) {
	if hard && v.in(stateRunning, state) {
		c.halt(v, state, DriverCancel, action+1, by, then)
	} else {
		c.halt(v, state, DriverShutdown, action, by, then)
	}
}

// vacate moves a VM's files off its host, then goes on.
func (c *cloud) vacate(v *vm, state vmState, then func()) func() {
	return func() {
		v.last().epilog.open()
		c.enter(v, state)
		c.next(v, func() {
			v.last().close()
			then()
			c.retryPlacement()
		})
	}
}

// stoppable adds the state in which a hard action may overtake its soft form.
func stoppable(hard bool, underWay vmState, states ...vmState) []vmState {
	if hard {
		return append(states, underWay)
	}
	return states
}

func powerOff(r *request, v *vm, hard bool) error {
	return r.trigger(v, func() {
		r.shutDown(v, stateShutdownPoweroff, hard, actionPoweroff, r.actor(), func() { r.enter(v, statePoweroff) })
	}, stoppable(hard, stateShutdownPoweroff, stateRunning)...)
}

func undeploy(r *request, v *vm, hard bool) error {
	return r.trigger(v, func() {
		r.shutDown(v, stateShutdownUndeploy, hard, actionUndeploy, r.actor(), r.vacate(v, stateEpilogUndeploy, func() {
			r.releasePort(v)
			r.enter(v, stateUndeployed)
		}))
	}, stoppable(hard, stateShutdownUndeploy, stateRunning, statePoweroff)...)
}

func suspend(r *request, v *vm, _ bool) error {
	return r.trigger(v, func() {
		r.halt(v, stateSaveSuspend, DriverSave, actionSuspend, r.actor(), func() { r.enter(v, stateSuspended) })
	}, stateRunning)
}

func stop(r *request, v *vm, _ bool) error {
	return r.trigger(v, func() {
		r.halt(v, stateSaveStop, DriverSave, actionStop, r.actor(), r.vacate(v, stateEpilogStop, func() { r.enter(v, stateStopped) }))
	}, stateRunning, stateSuspended)
}

func reboot(r *request, v *vm, _ bool) error {
	return r.trigger(v, func() { v.boots += bit(!r.driverFails(&v.object, DriverReboot)) }, stateRunning)
}

func resume(r *request, v *vm, _ bool) error {
	if v.in(parked...) {
		state := v.state
		v.state = statePending
		wanted := v.usage()
		v.state = state
		if err := r.admitUsage(&v.object, wanted); err != nil {
			return err
		}
	}
	if v.in(stateStopped, stateUndeployed) {
		err := r.setAutomaticRequirements(v)
		if err == nil {
			r.enqueue(v)
		}
		return err
	}
	return r.trigger(v, func() {
		v.last().close()
		v.addRecord(v.last().placement)
		if v.state == statePoweroff {
			r.boot(v, stateBootPoweroff, statePoweroff, DriverDeploy)
		} else {
			r.boot(v, stateBootSuspended, stateSuspended, DriverRestore)
		}
	}, statePoweroff, stateSuspended)
}

func (c *cloud) boot(v *vm, state, onFailure vmState, driver DriverAction) {
	v.last().running = period{start: now()}
	c.writeNetworkContext(v)
	c.enter(v, state)
	c.next(v, func() {
		if c.driverFails(&v.object, driver) {
			v.last().running.close()
			c.enter(v, onFailure)
			return
		}
		c.booted(v, driver)
	})
}

func (c *cloud) booted(v *vm, driver DriverAction) {
	if driver == DriverDeploy {
		v.boots++
		v.deployID = v.last().hostname + ":" + v.name + ":dummy"
	}
	c.enter(v, stateRunning)
}

// start copies a VM's files to the host of its last record, then boots it.
func (c *cloud) start(v *vm, prolog, boot, onFailure vmState, driver DriverAction) {
	v.last().prolog.open()
	c.enter(v, prolog)
	c.next(v, func() {
		v.last().prolog.close()
		c.boot(v, boot, onFailure, driver)
	})
}

func terminateVM(r *request, v *vm, hard bool) error { return r.terminate(v, hard, r.actor()) }

func (c *cloud) terminate(v *vm, hard bool, by actor) error {
	switch states := stoppable(hard, stateShutdown, append([]vmState{stateRunning}, parked...)...); {
	case v.state == stateDone:
	case v.in(unstarted...):
		c.finish(v)
	case v.in(bootFailures...):
		c.cleanUp(v, stateCleanupDelete, actionDelete, by, func() { c.finish(v) })
	case v.in(states...):
		return c.trigger(v, func() {
			// The record names the owner, whoever asked.
			c.shutDown(v, stateShutdown, hard, actionTerminate, actor{v.uid, v.gid, by.request}, c.vacate(v, stateEpilog, func() { c.finish(v) }))
		}, states...)
	default:
		return refused("Could not terminate VM %d, wrong state %s.", v.id, v.state)
	}
	return nil
}

// cleanUp abandons whatever an active VM was doing.
func (c *cloud) cleanUp(v *vm, state vmState, action int, by actor, then func()) {
	v.last().mark(action, by)
	v.last().close()
	c.enter(v, state)
	c.next(v, then)
}

// finish ends a VM. Its body stays readable.
func (c *cloud) finish(v *vm) {
	v.course++
	v.lifetime.close()
	c.releaseResources(v)
	if len(v.history) > 0 {
		c.releasePort(v)
	}
	if t, ok := c.routers.items[v.conf.int("VROUTER_ID")]; ok {
		delete(t.vms, v.id)
	}
	c.enter(v, stateDone)
}

// The operations of one.vm.recover.
const (
	recoverFailure = iota
	recoverSuccess
	recoverRetry
	recoverDelete
	recoverRecreate
	recoverForget
)

func recoverVM(r *request, v *vm) error {
	op, failed := r.int(1), v.in(bootFailures...)
	switch {
	case op < recoverFailure || op > recoverForget:
		return refused("Wrong recovery operation code")
	case op == recoverDelete && v.state.major == majorActive:
		r.cleanUp(v, stateCleanupDelete, actionDelete, r.actor(), func() { r.finish(v) })
	case op == recoverDelete || op == recoverForget:
		if v.state != stateDone {
			r.finish(v)
		}
	case op == recoverRecreate && v.state.major == majorActive:
		r.cleanUp(v, stateCleanupResubmit, actionDeleteRecreate, r.actor(), func() { r.enqueue(v) })
	case op == recoverRecreate && v.in(stateHold, statePending, stateStopped, stateUndeployed):
		r.enqueue(v)
	case op == recoverRetry && failed:
		r.boot(v, stateBoot, v.state, DriverDeploy)
	case op == recoverSuccess && failed:
		v.last().running.end = 0
		r.booted(v, DriverDeploy)
	case op != recoverRecreate && v.state.major == majorActive:
		// Nothing is stuck: a transition under way ends by itself.
	default:
		return refused("Could not perform a recover operation on VM %d, wrong state %s.", v.id, v.state)
	}
	return nil
}
