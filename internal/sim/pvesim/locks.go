package pvesim

import (
	"fmt"
	"time"
)

const (
	userConfigLock       = "file-user_cfg"
	datacenterConfigLock = "file-datacenter_cfg"
	haConfigLock         = "domain-ha"
)

// lockTable holds the lock files of guests and the cluster file system's locks. A guest's `lock` config key is
// something else: see config.checkLock.
type lockTable struct {
	held         map[string]bool
	stalledUntil time.Time // the cluster grants no lock while it forms anew after losing a node
}

func guestLockName(id int) string { return fmt.Sprint("guest-", id) }

func (s *Server) lockRetryInterval() time.Duration {
	return min(s.options.LockTimeout, 50*time.Millisecond)
}

// await waits until the lock is free. The handler then runs to its end without interruption, so it need not take it.
func (c *call) await(name string) bool {
	deadline := c.now().Add(c.options.LockTimeout)
	for c.locks.held[name] {
		if !c.now().Before(deadline) || !c.sleep(c.ctx, c.lockRetryInterval()) {
			return false
		}
	}
	return true
}

func (c *call) awaitGuestLock(k kind, id int) {
	if !c.await(guestLockName(id)) {
		dieLockTimeout(k, id)
	}
}

func dieLockTimeout(k kind, id int) {
	die("can't lock file '"+k.pick("/var/lock/qemu-server/lock-%d.conf", "/run/lock/lxc/pve-config-%d.lock")+"' - got timeout", id)
}

// underClusterLock changes a cluster-wide file. Any failure is reported after prefix.
func (c *call) underClusterLock(name, prefix string, change func()) {
	failure := try(func() {
		if c.noQuorum {
			die("cfs-lock '%s' error: no quorum!", name)
		}
		stall := c.locks.stalledUntil.Sub(c.now())
		if stall > 0 {
			c.sleep(c.ctx, stall)
		}
		if stall > 0 || !c.await(name) {
			die("cfs-lock '%s' error: got lock request timeout", name)
		}
		change()
	})
	switch {
	case failure == nil:
	case failure.params != nil || prefix == "":
		panic(failure)
	default:
		die("%s: %s", prefix, failure.text())
	}
}

// checkStorageLock fails as an allocation does that has waited for its storage in vain.
func (s *Server) checkStorageLock(st *storage) {
	switch {
	case !s.locks.held["storage-"+st.id]:
	case st.shared:
		die("cfs-lock 'storage-%s' error: got lock request timeout", st.id)
	default:
		die("can't lock file '/var/lock/pve-manager/pve-storage-%s' - got timeout", st.id)
	}
}

// lockGuest runs step once the task has the guest's lock file, which it keeps until it ends.
func (t *task) lockGuest(k kind, id int, step func()) {
	name, deadline := guestLockName(id), t.server.now().Add(t.server.options.LockTimeout)
	var attempt func()
	attempt = func() {
		switch {
		case !t.server.locks.held[name]:
			t.server.locks.held[name] = true
			t.lockFiles = append(t.lockFiles, name)
			step()
		case t.server.now().Before(deadline):
			t.after(t.server.lockRetryInterval(), attempt)
		default:
			dieLockTimeout(k, id)
		}
	}
	attempt()
}
