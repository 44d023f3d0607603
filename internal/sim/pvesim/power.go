package pvesim

import "time"

// powerOn boots a guest, which applies its pending changes.
func (s *Server) powerOn(g *guest) {
	if g.kind == qemu {
		s.prepareVM(g)
	} else {
		s.prepareContainer(g)
	}
	g.running, g.paused, g.prelaunched, g.booted = true, false, false, s.now()
	for _, v := range s.attachedVolumes(g, g.conf.values) {
		v.activeOn = g.node
	}
	s.system(g.id).boots++
}

// powerOff ends a guest, which applies its pending changes.
func (s *Server) powerOff(g *guest) {
	wasRunning := g.running
	g.running, g.paused = false, false
	for _, v := range s.attachedVolumes(g, g.conf.values) {
		v.activeOn = ""
	}
	if g.kind == qemu && wasRunning && !s.noQuorum {
		s.applyVMPending(g)
	} else if wasRunning && !s.noQuorum {
		s.applyAllContainerPending(g)
	}
	if delay := s.system(g.id).cleanupDelay; g.kind == qemu && wasRunning && delay > 0 {
		s.after(delay, func() { s.cleanUpAfter(g) })
	}
}

// cleanUpAfter is `qm cleanup`, which follows every exit of QEMU. It takes the lock, and if the VM runs again by then,
// keeps it for 30 s, which is three lock timeouts, waiting for the new process to end.
func (s *Server) cleanUpAfter(g *guest) {
	switch name := guestLockName(g.id); {
	case s.locks.held[name]:
		s.after(time.Millisecond, func() { s.cleanUpAfter(g) })
	case g.running && s.version() >= 9:
		s.locks.held[name] = true
		s.after(3*s.options.LockTimeout, func() { delete(s.locks.held, name) })
	}
}

func (k kind) start(c *call) any {
	c.rootOnly("skiplock stateuri migratedfrom migration_type migration_network targetstorage force-cpu with-conntrack-state nets-host-mtu")
	if c.p.has("stateuri") || c.p.has("migratedfrom") {
		dieUnsimulated("incoming migrations")
	}
	if k == lxc && c.isRunning(lxc) {
		die("CT %d already running", c.vmid())
	}
	c.checkQuorum()
	if c.isHAManaged() {
		return c.requestHAState("hastart", "started")
	}
	return c.forkOnGuest(k, k.pick("qmstart", "vzstart"), func(t *task) {
		g := c.guest(k)
		if g.conf.isTemplate() {
			die("you can't start a %s if it's a template", k.pick("vm", "CT"))
		}
		if g.conf.values["lock"] == "suspended" {
			c.edit(g, func(conf *config) { c.free(g.node, conf.values.take("lock vmstate")["vmstate"]) })
		}
		if !g.prelaunched {
			c.checkLock(g.conf)
		}
		if g.running {
			die("%s %d already running", k.label(), g.id)
		}
		if k == lxc {
			checkQuotas(g.conf.values)
		}
		if system := c.system(g.id); system.heldStarts > 0 {
			system.heldStarts--
			t.print(`qemu-img: Failed to get "write" lock`)
			die("command 'set -o pipefail && genisoimage | qemu-img dd' failed: exit code 1")
		}
		if c.powerOn(g); k == qemu {
			c.warnOfStart(t, g.conf.values)
		}
	})
}

// startLater starts a guest in a task of its own once the present task has ended well.
func (c *call) startLater(t *task, k kind) {
	t.atEnd(func() {
		if !t.failed() {
			c.after(0, func() {
				follower := &call{Server: c.Server, ctx: c.lifetime, user: c.user, node: c.node, p: c.p.pick("vmid")}
				_ = try(func() { k.start(follower) })
				c.started = append(c.started, follower.started...)
			})
		}
	})
}

func (c *call) checkRunning(k kind) {
	if !c.isRunning(k) {
		die("%s %d not running", k.label(), c.vmid())
	}
}

func (k kind) stop(c *call) any {
	c.rootOnly("skiplock keepActive migratedfrom")
	if k == lxc {
		c.checkRunning(lxc)
	}
	if c.isHAManaged() {
		return c.requestHAState("hastop", "stopped")
	}
	for _, t := range c.tasks {
		if c.p.on("overrule-shutdown") && t.running() && t.id == idText(c.vmid()) && t.kind == k.pick("qmshutdown", "vzshutdown") {
			t.fail("received interrupt")
		}
	}
	return c.forkOnGuest(k, k.pick("qmstop", "vzstop"), func(*task) {
		if g := c.guestToStop(k); g.running || g.prelaunched {
			c.checkLock(g.conf)
			c.powerOff(g)
		}
	})
}

func (c *call) guestToStop(k kind) *guest {
	g := c.guestOn(k, c.node, c.vmid())
	if g == nil {
		die("unable to find configuration file for %s %d on node '%s'", k.label(), c.vmid(), c.node)
	}
	return g
}

func (k kind) shutDown(c *call) any {
	c.rootOnly("skiplock keepActive")
	if k == lxc {
		c.checkRunning(lxc)
	} else if c.isRunning(qemu) && c.guest(qemu).paused && !c.p.on("forceStop") {
		die("VM is paused - cannot shutdown")
	}
	if c.isHAManaged() {
		return c.requestHAState("hastop", "stopped")
	}
	return c.forkOnGuest(k, k.pick("qmshutdown", "vzshutdown"), func(t *task) { c.askToPowerOff(t, c.guestToStop(k)) })
}

// askToPowerOff presses the power button, and waits out the timeout if the guest's system ignores it.
func (c *call) askToPowerOff(t *task, g *guest) {
	if !g.running && !g.prelaunched {
		return
	}
	c.checkLock(g.conf)
	if !c.system(g.id).ignoresShutdown || g.paused {
		c.powerOff(g)
		return
	}
	t.after(c.timeout(c.p.intOr("timeout", 60)), func() {
		if !c.p.on("forceStop") {
			die("%s", g.kind.pick("VM quit/powerdown failed - got timeout", "container did not stop"))
		}
		c.powerOff(g)
	})
}

// reboot ends while the guest is still off. Another task starts it again.
func (k kind) reboot(c *call) any {
	if k == qemu && c.isRunning(qemu) && c.guest(qemu).paused {
		die("VM is paused - cannot shutdown")
	}
	if !c.isRunning(k) {
		die("VM %d not running", c.vmid())
	}
	return c.forkOnGuest(k, k.pick("qmreboot", "vzreboot"), func(t *task) {
		g := c.guest(k)
		if k == lxc && !c.system(g.id).ignoresShutdown {
			// A container comes back within the same task.
			g.conf.checkLock()
			c.powerOff(g)
			c.powerOn(g)
			return
		}
		c.askToPowerOff(t, g)
		c.startLater(t, k)
	})
}

func resetVM(c *call) any {
	c.rootOnly("skiplock")
	c.checkRunning(qemu)
	return c.forkOnGuest(qemu, "qmreset", func(*task) { c.checkLock(c.guest(qemu).conf) })
}

func (k kind) suspend(c *call) any {
	c.rootOnly("skiplock")
	c.checkRunning(k)
	if !c.p.on("todisk") {
		return c.forkOnGuest(k, k.pick("qmpause", "vzsuspend"), func(*task) {
			c.checkLock(c.guest(k).conf)
			c.guest(k).paused = true
		})
	}
	return c.forkOnGuest(qemu, "qmsuspend", func(*task) {
		g := c.guest(qemu)
		c.checkLock(g.conf)
		state := c.saveMemory(g, c.p["statestorage"], "suspend-"+c.now().Format("2006-01-02"))
		c.edit(g, func(conf *config) { conf.values["lock"], conf.values["vmstate"] = "suspended", state })
		g.running, g.paused = false, false
	})
}

func (k kind) resume(c *call) any {
	c.rootOnly("skiplock nocheck")
	if k == qemu && c.guest(qemu).conf.values["lock"] == "suspended" {
		return qemu.start(c)
	}
	c.checkRunning(k)
	return c.forkOnGuest(k, k.pick("qmresume", "vzresume"), func(*task) {
		c.checkLock(c.guest(k).conf)
		c.guest(k).paused = false
	})
}
