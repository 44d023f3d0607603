package pvetest

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"fixpoint/internal/sim/pvesim"
)

// mirror is the differential test. It sends a simulator each request that the real server got, and reports where the
// replies differ. The provider acts on the real ones.
type mirror struct {
	// usesHostsDrive is set once a VM has the host's CD drive, of whose absence its start warns.
	usesHostsDrive bool

	real   *realServer
	record *recorder

	mu sync.Mutex
	// setUp brings a new simulator to where the real server was before the first history.
	setUp   []func(*pvesim.Server) error
	started bool

	simulator *pvesim.Server
	endpoint  endpoint
	ticket    http.Header
	pairs     *pairs
	// writes are those of this history, and diverged says that one of them left the two servers unlike each other.
	writes   []string
	diverged bool

	// compared counts replies, and disturbed the histories that load or chance took another way on the real server.
	compared, disturbed int
	reported            map[string]bool
}

func (m *mirror) prepare(step func(*pvesim.Server) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setUp = append(m.setUp, step)
}

// start returns what has to run after each history.
func (m *mirror) start() (ended func() error) {
	r := m.real
	guests, volumes := r.guests(), r.content()
	histories := 0
	if !slices.Contains(r.keys(collection{path: "/storage", key: "storage"}), "local-lvm") {
		// It is some resources' default, and so not among the names that a site replaces.
		m.prepare(func(s *pvesim.Server) error {
			_, err := s.Call(http.MethodDelete, "/storage/local-lvm", nil)
			return err
		})
	}
	m.record.write(recordedLine{Event: "histories-begin"})
	m.reported = map[string]bool{}
	r.t.Cleanup(func() {
		r.t.Logf("%d histories, %d replies compared with the simulator's, %d histories cut short by load or chance", histories, m.compared, m.disturbed)
	})
	check(r.t, m.restart())
	return func() error {
		histories++
		m.record.write(recordedLine{Event: "history-ended"})
		if m.writes, m.usesHostsDrive = nil, false; !m.diverged {
			return nil
		}
		m.stop()
		r.removeGuests(func(id string) bool {
			return !slices.ContainsFunc(guests, func(g listedGuest) bool { return string(g.VMID) == id })
		})
		r.removeVolumes(func(v volume) bool { return r.isOwn(v) && !slices.Contains(volumes, v) })
		return m.restart()
	}
}

func (m *mirror) restart() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.simulator, err = pvesim.Start(pvesim.Options{Version: m.real.release, Steady: true}); err != nil {
		return err
	}
	login := m.simulator.Login()
	m.started, m.diverged, m.endpoint, m.pairs = true, false, newEndpoint(login.Endpoint), newPairs(m.real.site)
	form := url.Values{"username": {login.Username}, "password": {login.Password}}
	answer, err := m.endpoint.send(request{http.MethodPost, apiRoot + "/access/ticket", http.Header{}, []byte(form.Encode())})
	var session struct{ Ticket, CSRFPreventionToken string }
	answer.decode(&session)
	m.ticket = http.Header{"Cookie": {"PVEAuthCookie=" + session.Ticket}, "Csrfpreventiontoken": {session.CSRFPreventionToken}}
	for _, step := range m.setUp {
		if err == nil {
			err = step(m.simulator)
		}
	}
	return err
}

func (m *mirror) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.simulator != nil {
		m.simulator.Close()
		m.simulator = nil
	}
}

// disturb ends the comparison of this history.
func (m *mirror) disturb() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.simulator != nil && !m.diverged {
		m.diverged = true
		m.disturbed++
	}
}

// passing are refusals that come of the real server's load, and that change nothing. It sees the path after the status.
var passing = regexp.MustCompile(`got timeout|^59\d |qemu-img: Could not open|^500 .*onfiguration file .*/qemu$`)

// lockedOut is a task that waited in vain for a lock. The simulator has done its work by then.
var lockedOut = regexp.MustCompile(`"exitstatus":"[^"]*(can't lock file|cfs-lock)[^"]*timeout`)

func (m *mirror) observe(e exchange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usesHostsDrive = m.usesHostsDrive || bytes.Contains(e.body, []byte("=cdrom%2C"))
	switch {
	case e.path() == "/access/ticket", e.reply.code != http.StatusOK && passing.MatchString(e.reply.status+" "+e.path()), isRunningTask(e.reply):
		return
	case m.real.site.isAnothers(e.path()), e.params().Has("userfilter"):
		return // A creation looks at the guests and tasks of the tests beside this one, which its simulator lacks.
	case !m.started:
		m.setUp = append(m.setUp, func(*pvesim.Server) error { _, err := m.difference(e); return err })
	case m.simulator == nil || m.diverged:
	case lockedOut.Match(e.reply.body), m.usesHostsDrive && bytes.Contains(e.reply.body, []byte(`"exitstatus":"WARNINGS`)):
		m.diverged = true
		m.disturbed++
	default:
		if e.reply = m.compare(e); !m.diverged && leftRandomKeys(e.reply) {
			m.diverged = true
			m.disturbed++
		}
	}
	m.record.write(recorded(e))
}

// leftRandomKeys holds for a write to a VM that failed midway. The server takes the keys in a random order.
func leftRandomKeys(answer reply) bool {
	var task struct{ Type, ExitStatus string }
	answer.decode(&task)
	return task.Type == "qmconfig" && task.ExitStatus != "OK" && !strings.HasPrefix(task.ExitStatus, "WARNINGS") && !strings.Contains(task.ExitStatus, "hotplug problem")
}

func isRunningTask(answer reply) bool {
	var task struct{ UPID, Status string }
	answer.decode(&task)
	return task.UPID != "" && task.Status == "running"
}

// difference sends the simulator a request with its own task ids, digests and credentials in it.
func (m *mirror) difference(e exchange) (string, error) {
	q := request{e.method, m.pairs.toSimulated(e.target), e.header.Clone(), e.body}
	if q.isForm() {
		q.body = []byte(m.pairs.formToSimulated(string(q.body)))
	}
	if token := q.header.Get("Authorization"); token != "" {
		q.header.Set("Authorization", m.pairs.toSimulated(token))
	} else {
		for name, value := range m.ticket {
			q.header[name] = value
		}
	}
	if strings.Contains(e.reply.status, lostWorker) {
		m.simulator.FailNextWorker()
	}
	answer, err := m.endpoint.send(q)
	for err == nil && isRunningTask(answer) {
		time.Sleep(time.Millisecond)
		answer, err = m.endpoint.send(q)
	}
	return m.pairs.difference(e, answer), err
}

// compare returns the real reply that it judged by.
func (m *mirror) compare(e exchange) reply {
	const patience = 4 // Reads, half a second apart.
	call := fmt.Sprint(e.method, " ", e.path(), " ", e.params())
	if e.isWrite() {
		m.writes = append(m.writes, call+" -> "+e.reply.status)
	}
	m.compared++
	difference, err := m.difference(e)
	// A read may have met a task of the server's own, such as the start that ends a reboot.
	for try := 0; difference != "" && err == nil && !e.isWrite() && !m.reported[kindOf(difference)] && try < patience; try++ {
		time.Sleep(time.Second / 2)
		if e.reply, err = m.real.server.send(e.request); err == nil {
			difference, err = m.difference(e)
		}
	}
	if err != nil {
		difference = err.Error()
	}
	if difference == "" {
		return e.reply
	}
	m.diverged = true
	if kind := kindOf(difference); !m.reported[kind] {
		m.reported[kind] = true
		m.real.t.Errorf("the simulator differs at %s\n%s\nafter:\n  %s", call, difference, strings.Join(m.writes, "\n  "))
	}
	return e.reply
}

var digits = regexp.MustCompile(`([0-9A-F]{2}:){5}[0-9A-F]{2}|\d+`)

// kindOf makes alike the differences that have one cause.
func kindOf(difference string) string { return digits.ReplaceAllString(difference, "") }
