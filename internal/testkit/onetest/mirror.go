package onetest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/sim/onesim"
)

// mirror is a simulator that gets every call that the real server gets, once the server has finished with it.
type mirror struct {
	t         testing.TB
	real, sim daemon
	server    *onesim.Server
	// plans is whether the daemon asks its scheduler for plans, as it does from 7.0 on.
	plans bool

	mu sync.Mutex
	comparison
	calls    int
	reported map[string]bool
	// recent has the last writes, to tell how a difference came about.
	recent []string
}

func newMirror(t testing.TB, real daemon, prefix string) *mirror {
	t.Helper()
	version, err := real.do("system.version")
	if err != nil {
		t.Fatal(err)
	}
	server, err := onesim.Start(onesim.Options{Version: version.Body})
	if err != nil {
		t.Fatal(err)
	}
	login := server.Login()
	m := &mirror{
		t: t, real: real, server: server, plans: !strings.HasPrefix(version.Body, "6."), comparison: comparison{prefix, map[string]string{}}, reported: map[string]bool{},
		sim: connect(api.Login{Endpoint: login.Endpoint, Username: login.Username, Password: login.Password}),
	}
	t.Cleanup(func() {
		server.Close()
		t.Logf("compared the answers to %d calls", m.calls)
	})
	return m
}

// Unlike says what keeps a server from being compared with the simulator, or nothing.
func Unlike(login api.Login) (string, error) {
	d := connect(login)
	var found []string
	for pool, keys := range map[string][]string{"host": {"NAME", "STATE", "IM_MAD", "VM_MAD"}, "datastore": {"NAME", "TM_MAD"}} {
		listing, err := d.read(pool + "pool.info")
		if err != nil {
			return "", err
		}
		for _, body := range listing.Elements() {
			summary := pool + " " + body.Get("ID")
			for _, key := range keys {
				summary += " " + body.Get(key)
			}
			found = append(found, summary)
		}
	}
	for _, wanted := range []string{
		"host 0 host0 2 dummy kvm", "host 1 host1 2 dummy kvm", "datastore 0 system dummy", "datastore 1 default dummy", "datastore 2 files dummy",
	} {
		if !slices.Contains(found, wanted) {
			return "the server does not have the simulator's two hosts and three datastores, all with dummy drivers", nil
		}
	}
	return "", nil
}

func (m *mirror) exchange(c call, body string) (answer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.plans && c.mayQueueVM() {
		placing.Lock()
		defer placing.Unlock()
	}
	var deleted *api.Node
	if c.method == "one.vn.delete" {
		deleted, _ = m.real.read("vn.info", c.number(0)) // The call itself fails too.
	}
	real, err := m.real.post(body)
	if err != nil {
		return real, err
	}
	begun := changes{}
	begun.note(c, real)
	settled, err := begun.await(m.real)
	if err == nil && real.ok {
		err = m.real.awaitRelease(deleted)
	}
	if err == nil {
		err = m.server.Follow(choicesIn(c, real, settled))
	}
	var simulated answer
	if err == nil {
		simulated, err = m.sim.post(m.translate(c).encode())
	}
	if err != nil {
		m.t.Errorf("%s: %v", c.method, err)
		return real, err
	}
	m.server.Settle()
	m.report(c, m.differences(real, simulated))
	return real, nil
}

// choicesIn finds what the real server has decided in a call, so that ids need no mapping and hosts no mask.
func choicesIn(c call, a answer, settled map[reference]*api.Node) onesim.Choices {
	choices := onesim.Choices{NextIDs: map[string]int{}, Hosts: map[int]int{}, RangeMACs: map[int]string{}}
	if pool, isNew := c.made(); isNew && a.ok {
		choices.NextIDs[pool] = api.Number(a.text)
	}
	for object, body := range settled {
		if object.pool == "vm" && c.method == "one.vrouter.instantiate" && a.ok {
			choices.NextIDs["vm"] = max(choices.NextIDs["vm"], object.id-c.number(1)+1)
		}
		for _, record := range body.Child("HISTORY_RECORDS").Elements() {
			choices.Hosts[object.id] = record.Int("HID")
		}
		for _, addresses := range body.Child("AR_POOL").Elements() {
			choices.RangeMACs[addresses.Int("AR_ID")] = addresses.Get("MAC")
		}
	}
	return choices
}

// translate gives a call the simulator's own administrator and random values.
func (m *mirror) translate(c call) call {
	if c.session == m.real.session {
		c.session = m.sim.session
	}
	c.args = slices.Clone(c.args)
	for i, arg := range c.args {
		if text, ok := arg.(string); ok {
			c.args[i] = m.asSimulated(text)
		}
	}
	return c
}

// report tells of each kind of difference once, since it stays in all later reads of its object.
func (m *mirror) report(c call, found []difference) {
	const shownWrites = 4
	m.calls++
	if !strings.HasPrefix(c.verb(), "info") && c.pool() != "user" {
		m.recent = append(m.recent[max(0, len(m.recent)+1-shownWrites):], fmt.Sprintf("%s %v", c.method, c.args))
	}
	var news strings.Builder
	for _, d := range found {
		if kind := strings.TrimPrefix(d.where, "VM_POOL/"); !m.reported[kind] {
			m.reported[kind] = true
			fmt.Fprintf(&news, "%s: the server has %s, the simulator %s\n", d.where, d.real, d.simulated)
		}
	}
	if news.Len() > 0 {
		m.t.Errorf("%s of %d differs.\n%sThe last writes were:\n%s", c.method, c.number(0), &news, strings.Join(m.recent, "\n"))
	}
}
