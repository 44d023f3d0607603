// Package onesim is a stateful stand-in for the XML-RPC API of OpenNebula, and for OneFlow's REST API.
// It normalises, lags, locks and fails as the real daemon does.
package onesim

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"fixpoint/internal/sim/fault"
)

const maxRequestBytes = 16 << 20

// Options configures a simulator.
type Options struct {
	// Listen is a loopback address. The default picks a free port.
	Listen string
	// StepTime is how long each stage of a transition lasts. With zero, a
	// transition has finished by the time the next call is served.
	StepTime time.Duration
	// LagSeed, unless it is zero, picks stages that also last until a call or two have been answered. A client that
	// does not wait for them fails, and fails again with the same seed.
	LagSeed uint64
	// Version is that of the daemon, such as 6.10.5. The default is 7.4.0.
	Version string
	// Latency delays every HTTP reply.
	Latency time.Duration
	// VDCRights replaces DEFAULT_VDC_*_ACL entries of the stock oned.conf.
	VDCRights map[string]string
	// PublicMarketDrivers adds MARKET_MAD_CONF entries to the stock ones, such as the former dockerhub.
	PublicMarketDrivers []string
}

// Login is what a client needs to connect as oneadmin.
type Login struct {
	Endpoint string `json:"endpoint"`
	Username string `json:"username"`
	Password string `json:"password"`
	// FlowEndpoint is OneFlow's.
	FlowEndpoint string `json:"flow_endpoint"`
}

// Request is one call that arrived over HTTP.
type Request struct {
	Method string
	// Args leaves out the session. Each is an int, bool, string or []any.
	Args       []any
	ReplyBytes int
}

// Reply is a successful call's result: Body for a read, ID for a write.
type Reply struct {
	ID   int
	Body string
}

// Server is a running simulator. Its methods are safe for concurrent use.
type Server struct {
	// Faults strike calls that arrive over HTTP.
	Faults fault.Queue

	options Options
	login   Login
	http    *http.Server

	mu       sync.Mutex
	cloud    *cloud
	timer    *time.Timer
	closed   bool
	requests []Request
	failing  map[string]*Error
}

// Start serves a fresh cloud with two hosts and three datastores.
func Start(options Options) (*Server, error) {
	if options.StepTime < 0 || options.Latency < 0 {
		return nil, errors.New("step time and latency cannot be negative")
	}
	options.Version = cmp.Or(options.Version, latestVersion)
	release, err := parseRelease(options.Version)
	if err != nil {
		return nil, err
	}
	listener, err := listenOnLoopback(cmp.Or(options.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	s := &Server{
		options: options,
		login:   Login{Endpoint: "http://" + listener.Addr().String() + "/RPC2", Username: "oneadmin", Password: rand.Text()},
		failing: map[string]*Error{},
	}
	s.login.FlowEndpoint = "http://" + listener.Addr().String()
	s.cloud = newCloud(s.login, options, release)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /RPC2", s.serve)
	for _, route := range flowRoutes {
		mux.HandleFunc(route.pattern, s.serveFlow(route))
	}
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

func listenOnLoopback(address string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("the listen address must be HOST:PORT: %w", err)
	}
	if !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("the simulator listens on loopback only, not on %q", address)
	}
	return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
}

// Close stops serving and abandons unfinished transitions.
func (s *Server) Close() {
	_ = s.http.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.timer != nil {
		s.timer.Stop()
	}
}

// Login returns the endpoint and oneadmin's credentials.
func (s *Server) Login() Login { return s.login }

// Call runs a method such as "one.vm.info" in process, as oneadmin. It is not
// listed by Requests and FailMethod does not affect it. The error is an *Error.
func (s *Server) Call(method string, args ...any) (Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.advance()
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
		if ids, ok := arg.([]int); ok {
			list := make([]any, len(ids))
			for j, id := range ids {
				list[j] = id
			}
			values[i] = list
		}
	}
	return s.cloud.call(method, s.cloud.users.items[0], values)
}

// Settle returns when no transition is under way. It skips the remaining step
// times, so a test can hold a state with a long StepTime and then release it.
func (s *Server) Settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cloud.clock.finish()
}

// Requests lists the HTTP calls since the start or the last ResetRequests.
func (s *Server) Requests() []Request {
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

// FailMethod makes every HTTP call of a method fail without effect until
// restore is called. A negative code is sent as an XML-RPC fault.
func (s *Server) FailMethod(method string, code int, message string) (restore func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failing[method] = &Error{Code: code, Message: message, ID: -1}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.failing, method)
	}
}

// FailDriver makes a driver action fail until restore is called. The API call
// that starts it still succeeds. A message, if any, lands in the object's ERROR.
func (s *Server) FailDriver(action DriverAction, message string) (restore func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cloud.brokenDrivers[action] = message
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.cloud.brokenDrivers, action)
	}
}

// Boots counts the times a VM's guest started: deployments, resumes after a
// power-off, and reboots. Restoring saved memory is not a boot.
func (s *Server) Boots(vmID int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v, ok := s.cloud.vms.items[vmID]; ok {
		return v.boots
	}
	return 0
}

// PurgeDone forgets the terminated VMs, as onedb purge-done does.
func (s *Server) PurgeDone() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.cloud.vms.all() {
		if v.state == stateDone {
			s.cloud.vms.drop(s.cloud, v.id)
		}
	}
}

// advance runs the steps that are due and arranges to be called for the next.
func (s *Server) advance() {
	wait, pending := s.cloud.clock.runDue()
	if !pending || s.timer != nil || s.closed {
		return
	}
	s.timer = time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timer = nil
		s.advance()
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	method, params, err := decodeCall(string(body))
	kind := s.Faults.Strike(s.describe(method))
	if misbehave(kind, w, r) {
		return
	}
	reply := s.answer(method, params, err, kind)
	if kind == fault.LostReply {
		fault.HangUp(w, r)
		return
	}
	select {
	case <-time.After(s.options.Latency):
	case <-r.Context().Done():
		return
	}
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	w.Header().Set("Content-Length", fmt.Sprint(len(reply)))
	_, _ = io.WriteString(w, reply)
}

func (s *Server) answer(method string, params []any, err error, kind fault.Kind) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.advance()
	s.cloud.clock.countCall()
	var reply Reply
	if turnedAway := refusal(kind); err == nil && turnedAway != nil {
		err = turnedAway.in(method)
	} else if err == nil {
		queued := len(s.cloud.clock.queue)
		s.cloud.halfWrite = kind == fault.HalfWrite
		reply, err = s.dispatch(method, params)
		s.cloud.halfWrite = false
		if kind == fault.FailedTask && len(s.cloud.clock.queue) > queued {
			s.cloud.clock.doomed = true
		}
	}
	encoded := encodeReply(reply, err)
	if len(params) > 0 {
		params = params[1:]
	}
	s.requests = append(s.requests, Request{Method: method, Args: params, ReplyBytes: len(encoded)})
	return encoded
}

func (s *Server) dispatch(method string, params []any) (Reply, error) {
	if failure, ok := s.failing[method]; ok {
		return Reply{}, failure.in(method)
	}
	if _, ok := s.cloud.methods[method]; !ok {
		return Reply{}, unknownMethod(method)
	}
	if err := checkParameters("s", params); err != nil {
		return Reply{}, err
	}
	name, password, _ := strings.Cut(params[0].(string), ":")
	caller := s.cloud.authenticate(name, password)
	if caller == nil {
		return Reply{}, unauthenticated().in(method)
	}
	return s.cloud.call(method, caller, params[1:])
}
