// Package pvesim is a Proxmox VE cluster in memory, served over HTTPS on loopback.
//
// It follows recordings of the real API and, where there are none, the server's source. It shares no code with the
// providers, so that a mistake on one side is not hidden by the same mistake on the other.
package pvesim

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"fixpoint/internal/sim/fault"
)

// Options shape a simulated cluster. A zero duration means no delay.
type Options struct {
	Listen  string   // a loopback address; empty picks a free port
	Nodes   []string // empty means px01 and px02
	Version int      // major release, 8 or 9; 0 means 9
	// Release, such as "8.2", counts where Version is 0. One before 8.1 only says so, and otherwise behaves as 8.1.
	Release string

	// Seed decides how long each task and each round of HA takes. Zero means that of SeedVariable, or else 1.
	Seed uint64
	// Steady takes the chance out of those durations.
	Steady bool

	TaskTime         time.Duration // how long a task works, on average
	StatusLag        time.Duration // the time between rounds of the status daemon and of the HA manager
	Latency          time.Duration // added to every HTTP request
	AuthFailureDelay time.Duration // how long a 401 is held back
	LockTimeout      time.Duration // how long a write waits for a busy lock
	TicketLifetime   time.Duration // zero means two hours
}

// Login is how a client reaches the cluster as root@pam.
type Login struct {
	Endpoint string `json:"endpoint"`
	Username string `json:"username"`
	Password string `json:"password"`
	APIToken string `json:"api_token"`
	// CACertificate is in PEM form, and Fingerprint is that of the certificate that it has signed.
	CACertificate string `json:"ca_certificate"`
	Fingerprint   string `json:"fingerprint"`
}

// Request is one HTTP request that the server answered. Path is without /api2/json; Bytes is the size of the answer.
type Request struct {
	Method, Path  string
	Params        url.Values
	Status, Bytes int
}

// Server is a running simulator. Its methods are safe for concurrent use.
type Server struct {
	// Faults strike HTTP requests only.
	Faults fault.Queue

	options     Options
	release     release
	http        *http.Server
	login       Login
	certificate tls.Certificate
	fingerprint string
	lifetime    context.Context
	stop        context.CancelFunc
	// proxyRestarts counts those of the node that clients talk to.
	proxyRestarts atomic.Int64

	mu sync.Mutex // guards everything below; take it with enter
	clock
	pace
	requests []Request
	log      requestLog

	nodes                          []*node
	noQuorum                       bool
	datacenter                     props
	access                         accessConfig
	pools                          map[string]*pool
	storages                       map[string]*storage
	guests                         map[int]*guest
	firewalls                      map[string]*firewallFile // by "cluster", or the ACL path of a node or guest
	sdn                            sdnConfig
	backupJobs                     []props
	mappings                       map[string]sectionFile // by kind
	metricServers, replicationJobs sectionFile
	realms                         sectionFile
	removedStorages                map[string]*storage // by medium
	systems                        map[int]*guestSystem
	acme                           acmeConfig
	ceph                           cephCluster
	ha                             haConfig
	status                         statusDaemon
	locks                          lockTable
	tasks                          []*task
	taskByUPID                     map[string]*task
	failWorker                     bool
	nextDeath                      Death
}

// Start builds the starting cluster and serves it until Close.
func Start(options Options) (*Server, error) {
	options.TicketLifetime = cmp.Or(options.TicketLifetime, 2*time.Hour)
	release, err := chooseRelease(options)
	if err != nil {
		return nil, err
	}
	options.Version = max(release.major, 8)
	dice, err := newDice(options.Seed)
	if err != nil {
		return nil, err
	}
	nodes, err := newNodes(options.Nodes)
	if err != nil {
		return nil, err
	}
	certificate, authority, err := clusterCertificate()
	if err != nil {
		return nil, err
	}
	listener, err := listenOnLoopback(cmp.Or(options.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	s := &Server{
		options:         options,
		release:         release,
		pace:            pace{dice: dice},
		certificate:     certificate,
		fingerprint:     fingerprintOf(certificate),
		nodes:           nodes,
		datacenter:      props{},
		access:          newAccessConfig(options.Version),
		pools:           map[string]*pool{},
		storages:        startingStorages(),
		guests:          map[int]*guest{},
		firewalls:       map[string]*firewallFile{},
		sdn:             sdnConfig{edited: sdnFiles{}.clone(), running: sdnFiles{}.clone()},
		mappings:        map[string]sectionFile{},
		metricServers:   sectionFile{},
		replicationJobs: sectionFile{},
		realms:          withBuiltInRealms(sectionFile{}),
		removedStorages: map[string]*storage{},
		systems:         map[int]*guestSystem{},
		ha:              newHAConfig(),
		status:          statusDaemon{reports: map[int]statusReport{}, lastRound: time.Now()},
		locks:           lockTable{held: map[string]bool{}},
		taskByUPID:      map[string]*task{},
	}
	s.lifetime, s.stop = context.WithCancel(context.Background())
	root := s.access.users[rootUser]
	root.password = rand.Text()
	s.login = Login{
		Endpoint: "https://" + listener.Addr().String() + "/",
		Username: rootUser,
		Password: root.password,
		APIToken: rootUser + "!lab=" + root.tokens["lab"].secret,

		CACertificate: authority, Fingerprint: s.fingerprint,
	}
	if s.log, err = openRequestLog(); err == nil {
		err = s.startSSH()
	}
	if err != nil {
		s.stop()
		s.log.close()
		_ = listener.Close()
		return nil, err
	}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.serveHTTP),
		ConnContext:       s.noteConnection,
		IdleTimeout:       5 * time.Second,
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    8 << 10,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	// Offering no ALPN keeps clients on HTTP/1.1, the only version with a reason phrase.
	secured := tls.NewListener(listener, &tls.Config{GetCertificate: s.presentedCertificate})
	go func() { _ = s.http.Serve(secured) }()
	return s, nil
}

func listenOnLoopback(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("the listen address must be HOST:PORT: %w", err)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("the simulator listens on loopback only, not on %q", address)
	}
	return new(net.ListenConfig).Listen(context.Background(), "tcp", net.JoinHostPort(host, port))
}

// Close stops serving and ends every request and download.
func (s *Server) Close() {
	s.stop()
	_ = s.http.Close()
	s.log.close()
}

// Login returns the address and root@pam's password and token.
func (s *Server) Login() Login { return s.login }

// Call makes an API call in process with the rights of a root@pam ticket, waits for the task it starts, and returns
// the answer's data. The path is without /api2/json. The call does not appear in Requests.
func (s *Server) Call(method, path string, params url.Values) (json.RawMessage, error) {
	defer s.enter()()
	s.countCall()
	c := &call{Server: s, ctx: s.lifetime, user: rootUser}
	data, failure := c.dispatch(method, path, formArguments(params))
	if failure != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, failure)
	}
	s.catchUp()
	// The list grows when a task starts a guest in another.
	for i := 0; i < len(c.started); i++ {
		t := c.started[i]
		for t.running() {
			if !s.sleep(s.lifetime, time.Millisecond) {
				return nil, fmt.Errorf("%s %s: the simulator was closed", method, path)
			}
		}
		if t.failed() {
			return nil, fmt.Errorf("%s %s: the task failed: %s", method, path, t.exit)
		}
	}
	return data, nil
}

// Requests lists the HTTP requests answered since the start or the last ResetRequests, oldest first.
func (s *Server) Requests() []Request {
	defer s.enter()()
	return slices.Clone(s.requests)
}

// ResetRequests empties the list of requests.
func (s *Server) ResetRequests() {
	defer s.enter()()
	s.requests = nil
}

func (s *Server) version() int { return s.options.Version }
