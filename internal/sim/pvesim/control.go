package pvesim

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Guest is a VM or container to put into the cluster as it is, without the API's checks and rewriting.
type Guest struct {
	Kind string // "qemu" or "lxc"
	Node string
	ID   int
	// Config is the config file. A "digest" is left out. A key such as "lxc.idmap" gives one raw entry for each line
	// of its value.
	Config  map[string]string
	Running bool
	Pool    string // created if it is missing
}

// SeedGuest stores a guest's config verbatim and creates the volumes that it names.
func (s *Server) SeedGuest(seed Guest) error {
	defer s.enter()()
	if failure := try(func() { s.seed(seed) }); failure != nil {
		return fmt.Errorf("seeding guest %d: %s", seed.ID, failure.text())
	}
	return nil
}

func (s *Server) seed(seed Guest) {
	k := kind(seed.Kind)
	if k != qemu && k != lxc {
		die("the kind must be qemu or lxc, not %q", seed.Kind)
	}
	if err := guestID.verify(idText(seed.ID)); err != nil {
		die("%s", err)
	}
	s.checkNodeExists(seed.Node)
	s.checkIDUnused(seed.ID)
	conf := newConfig(k, props(seed.Config).clone())
	delete(conf.values, "digest")
	for _, key := range conf.values.keys() {
		if strings.HasPrefix(key, "lxc.") {
			for line := range strings.Lines(conf.values.take(key)[key]) {
				conf.raw = append(conf.raw, [2]string{key, strings.TrimSpace(line)})
			}
		}
	}
	for _, key := range slices.Concat(k.volumeKeys(conf.values), conf.values.slots("unused")) {
		size := parseMount(conf.values[key])["size"]
		s.seedVolume(seed.Node, k.volumeOf(key, conf.values[key]), parseSize(size))
	}
	conf.seal()
	s.guests[seed.ID] = &guest{kind: k, id: seed.ID, node: seed.Node, conf: conf, running: seed.Running, booted: s.now()}
	if seed.Pool != "" {
		if s.pools[seed.Pool] == nil {
			s.pools[seed.Pool] = &pool{}
		}
		s.setPool(seed.ID, seed.Pool)
	}
}

func (s *Server) seedVolume(node, id string, size int64) {
	if !isVolumeID(id) || s.findVolume(node, id) != nil {
		return
	}
	name := s.parseVolume(id)
	if size == 0 && name.format != "subvol" {
		size = cloudinitSize
	}
	if name.content != "images" {
		name.store.putFile(node, name.name, &fileContent{size: size}, s.now())
		return
	}
	parent := strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(id, name.store.id+":"), name.name), "/")
	name.store.on(node)[name.name] = &volume{volumeName: name, size: size, parent: parent, created: s.now()}
}

// PutFile places a file, such as "local:snippets/hook.sh", on a storage. Only an executable one can be a hookscript.
func (s *Server) PutFile(node, volumeID string, data []byte, executable bool) error {
	defer s.enter()()
	if failure := try(func() {
		s.checkNodeExists(node)
		name := s.parseVolume(volumeID)
		if v := name.store.putFile(node, name.name, contentOf(data), s.now()); executable {
			v.mode = 0o755
		}
	}); failure != nil {
		return fmt.Errorf("putting %s: %s", volumeID, failure.text())
	}
	return nil
}

// File returns a file's bytes, if it exists and is small enough to have been kept (1 MiB).
func (s *Server) File(node, volumeID string) ([]byte, bool) {
	defer s.enter()()
	if v := s.findVolume(node, volumeID); v != nil && v.file != nil && v.file.isWhole() {
		return slices.Clone(v.file.start), true
	}
	return nil, false
}

// Volumes lists the ids of all guest disks, sorted. An id that exists on two nodes appears twice.
func (s *Server) Volumes() []string {
	defer s.enter()()
	var ids []string
	for _, store := range s.storages {
		for _, volumes := range store.volumes {
			for _, v := range volumes {
				if v.content == "images" {
					ids = append(ids, v.id())
				}
			}
		}
	}
	slices.Sort(ids)
	return ids
}

// SetNodeOnline takes a node down or brings it back. Clients always reach the first node that is up. The guests of a
// node that is down keep their last reported state until HA recovers them. It panics if there is no such node.
func (s *Server) SetNodeOnline(name string, online bool) {
	defer s.enter()()
	s.checkNodeExists(name)
	n := s.findNode(name)
	if n.online && !online {
		for _, g := range s.guests {
			if s.options.StatusLag == 0 {
				s.reportStatus(g)
			}
		}
		s.locks.stalledUntil = s.now().Add(2 * s.options.LockTimeout)
		s.after(roundsUntilRecovery*s.options.StatusLag, func() { s.recoverServices(n) })
	}
	n.online = online
	s.scheduleHARound()
}

// SetQuorum gives or takes the cluster's quorum. Without it reads work and writes fail.
func (s *Server) SetQuorum(quorate bool) {
	defer s.enter()()
	s.noQuorum = !quorate
	s.scheduleHARound()
}

// MoveGuest moves a guest's config to another node as an HA recovery does: local volumes stay behind, and a running
// guest boots again with its pending changes applied. It panics if there is no such guest or node.
func (s *Server) MoveGuest(id int, node string) {
	defer s.enter()()
	s.checkNodeExists(node)
	if s.guests[id] == nil {
		panic(fmt.Sprintf("sim: there is no guest %d", id))
	}
	s.recoverGuest(s.guests[id], node)
}

// SetAgent sets how the guest agent of the VM with this id behaves, whether or not the VM exists yet.
func (s *Server) SetAgent(id int, mode AgentMode) {
	defer s.enter()()
	s.system(id).agent = mode
}

// SetIgnoresShutdown makes the guest with this id ignore the power button, so that a shutdown times out.
func (s *Server) SetIgnoresShutdown(id int, ignores bool) {
	defer s.enter()()
	s.system(id).ignoresShutdown = ignores
}

// SetInterfaces sets what the guest with this id reports of its network. With nil, that follows from its config.
func (s *Server) SetInterfaces(id int, interfaces []Interface) {
	defer s.enter()()
	s.system(id).interfaces = slices.Clone(interfaces)
}

// Starts counts how often a guest with this id was booted. Seeding and live migration do not count.
func (s *Server) Starts(id int) int {
	defer s.enter()()
	return s.system(id).boots
}

// SetReloadFails makes every reload of a node's network fail, or work again. It panics if there is no such node.
func (s *Server) SetReloadFails(node string, fails bool) {
	defer s.enter()()
	s.checkNodeExists(node)
	s.findNode(node).reloadFails = fails
}

// ExpireTickets ends every ticket issued so far.
func (s *Server) ExpireTickets() {
	defer s.enter()()
	clear(s.access.tickets)
}

// HoldGuestLock takes a guest's lock file, as a long task does, until release is called.
func (s *Server) HoldGuestLock(id int) (release func()) { return s.hold(guestLockName(id)) }

// HoldClusterLock takes a lock of the cluster file system, such as "file-user_cfg", until release is called.
// "storage-ID" is the lock of that storage, shared or not.
func (s *Server) HoldClusterLock(name string) (release func()) { return s.hold(name) }

func (s *Server) hold(name string) (release func()) {
	defer s.enter()()
	s.locks.held[name] = true
	return func() {
		defer s.enter()()
		delete(s.locks.held, name)
	}
}

// FailNextWorker makes the next call that starts a task fail at that point. A create then leaves a locked stub.
func (s *Server) FailNextWorker() {
	defer s.enter()()
	s.failWorker = true
}

// Death is when a task's process ends without a verdict.
type Death int

const (
	// DuringWork leaves everything as it is then, with nothing tidied up.
	DuringWork Death = iota + 1
	// AfterWork costs only the last line of the log.
	AfterWork
)

// KillNextTask makes the next task die.
func (s *Server) KillNextTask(when Death) {
	defer s.enter()()
	s.nextDeath = when
}

// SetCleanupDelay makes `qm cleanup` come this long after the VM with this id has stopped, rather than at once.
func (s *Server) SetCleanupDelay(id int, delay time.Duration) {
	defer s.enter()()
	s.system(id).cleanupDelay = delay
}

// HoldCloudInitImage fails a VM's next starts, as a QEMU does that has not let go of that image yet.
func (s *Server) HoldCloudInitImage(id, starts int) {
	defer s.enter()()
	s.system(id).heldStarts = starts
}

// MostBusyWorkers is how many of a node's three workers have waited for guest agents at one time.
func (s *Server) MostBusyWorkers(node string) int {
	defer s.enter()()
	s.checkNodeExists(node)
	return s.findNode(node).workers.mostBusy
}

// BeginBackup locks a guest for a backup until end is called. A stopped VM gets a QEMU process for that time. In stop
// mode a running container is down for it. It panics if there is no such guest.
func (s *Server) BeginBackup(id int, stopMode bool) (end func()) {
	defer s.enter()()
	g := s.guests[id]
	if g == nil {
		panic(fmt.Sprintf("sim: there is no guest %d", id))
	}
	s.edit(g, func(conf *config) { conf.values["lock"] = "backup" })
	var backup *task
	(&call{Server: s, node: g.node, user: "root@pam"}).fork("vzdump", "", func(t *task) { backup, t.continues = t, true })
	g.prelaunched = g.kind == qemu && !g.running
	interrupted := stopMode && g.kind == lxc && g.running
	if interrupted {
		s.powerOff(g)
	}
	return func() {
		defer s.enter()()
		s.edit(g, func(conf *config) { delete(conf.values, "lock") })
		backup.finish("OK")
		if g.prelaunched = false; interrupted {
			s.powerOn(g)
		}
	}
}

// Unlock removes a guest's lock key, as `qm unlock` and `pct unlock` do.
func (s *Server) Unlock(id int) {
	defer s.enter()()
	if g := s.guests[id]; g != nil {
		delete(g.conf.values, "lock")
		g.conf.seal()
	}
}
