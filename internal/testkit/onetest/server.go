// Package onetest lends a test its own corner of a real OpenNebula, with the controls of the simulator that a real
// server allows.
package onetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/sim/onesim"
	"fixpoint/internal/testkit/acceptance"
)

// Prefix starts the names of the tests' users, groups, clusters, hosts, datastores and VDCs on a real server.
// All else that they make belongs to those users.
const Prefix = "fixpoint-test-"

// LoginOf returns the login to the server that make acceptance names.
func LoginOf(real *acceptance.Server) api.Login {
	insecure := acceptance.OpenNebula.Setting("INSECURE")
	return api.Login{Endpoint: real.Endpoint, Username: real.Username, Password: real.Password, Insecure: insecure == "yes" || insecure == "true"}
}

// Options says where the server is, and what a test wants of it.
type Options struct {
	// Login is that of a member of the oneadmin group.
	Login api.Login
	// FlowEndpoint is that of its OneFlow, if it has one. Requests go there directly, and are neither listed nor compared.
	FlowEndpoint string
	// Prefix starts the names that are ours on the server.
	Prefix string
	// Compare sends each call to a simulator too, and fails the test where the answers differ.
	Compare bool
	// Interrupted, if not nil, ends when the test is to fail at once and tidy up.
	Interrupted context.Context
}

// Server is a real server as one test sees it. The test acts as a new administrator, who owns all that it makes.
// Its methods are safe for concurrent use.
type Server struct {
	// Prefix must start the name of whatever has no owner: users, groups, clusters, hosts, datastores and VDCs.
	Prefix string

	t           testing.TB
	daemon      daemon
	login       onesim.Login
	mirror      *mirror
	interrupted context.Context
	// automatic has the ids of the VMs that leave a NIC's network to the scheduler.
	automatic sync.Map

	mu       sync.Mutex
	requests []onesim.Request
	changing changes
}

// Open makes the test's administrator. When the test ends, all that it has left is deleted.
func Open(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{Prefix: options.Prefix + strings.ToLower(rand.Text()[:6]) + "-", t: t, daemon: connect(options.Login), changing: changes{}}
	s.interrupted = cmp.Or(options.Interrupted, context.Background())
	if options.Compare {
		s.mirror = newMirror(t, s.daemon, s.Prefix)
	}
	t.Cleanup(func() {
		if err := Tidy(options.Login, s.Prefix); err != nil {
			t.Error(err)
		}
	})
	proxy := httptest.NewServer(http.HandlerFunc(s.forward))
	t.Cleanup(proxy.Close)
	s.login = onesim.Login{Endpoint: proxy.URL + "/RPC2", Username: s.Prefix + "admin", Password: rand.Text(), FlowEndpoint: options.FlowEndpoint}
	const oneadmin = 0
	if _, err := s.send(call{"one.user.allocate", s.daemon.session, []any{s.login.Username, s.login.Password, "core", []int{oneadmin}}}); err != nil {
		t.Fatal(err)
	}
	return s
}

// Login returns the test's administrator, and an endpoint on loopback that passes calls on and lists them.
func (s *Server) Login() onesim.Login { return s.login }

// Call runs a method such as "one.vm.info" as the test's administrator. It is not listed by Requests.
func (s *Server) Call(method string, args ...any) (onesim.Reply, error) {
	return s.send(call{method, s.login.Username + ":" + s.login.Password, args})
}

func (s *Server) send(c call) (onesim.Reply, error) {
	a, err := s.exchange(c, c.encode())
	if err != nil {
		return onesim.Reply{}, err
	}
	return a.reply()
}

func (s *Server) pass(c call, body string) (answer, error) {
	if s.mirror != nil {
		return s.mirror.exchange(c, body)
	}
	a, err := s.daemon.post(body)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changing.note(c, a)
	return a, err
}

func (s *Server) forward(w http.ResponseWriter, r *http.Request) {
	if s.interrupted.Err() != nil {
		http.Error(w, "the run was interrupted", http.StatusGone)
		return
	}
	body, err := io.ReadAll(r.Body)
	var c call
	if err == nil {
		c, err = decodeCall(string(body))
	}
	var a answer
	if err == nil {
		a, err = s.exchange(c, string(body))
	}
	if err != nil {
		s.t.Logf("%s: %v", c.method, err)
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, onesim.Request{Method: c.method, Args: c.args, ReplyBytes: len(a.raw)})
	s.mu.Unlock()
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	_, _ = io.WriteString(w, a.raw)
}

// Settle returns when what the calls so far have begun is over.
func (s *Server) Settle() {
	s.mu.Lock()
	begun := s.changing
	s.changing = changes{}
	s.mu.Unlock()
	if _, err := begun.await(s.daemon); err != nil {
		s.t.Error(err)
	}
}

// Requests lists the calls to the endpoint since the start or the last ResetRequests.
func (s *Server) Requests() []onesim.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// ResetRequests empties the list of calls.
func (s *Server) ResetRequests() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = nil
}

// Boots counts the times a VM's guest started, as far as its history tells. A reboot leaves no record.
func (s *Server) Boots(vmID int) (boots int) {
	vm, err := s.daemon.read("vm.info", vmID)
	if err != nil {
		s.t.Error(err)
	}
	const undeploy, undeployHard, poweroff, poweroffHard = 5, 6, 19, 20
	off := true
	for _, record := range vm.Child("HISTORY_RECORDS").Elements() {
		if off {
			boots++
		}
		off = slices.Contains([]int{undeploy, undeployHard, poweroff, poweroffHard}, record.Int("ACTION"))
	}
	return boots
}
