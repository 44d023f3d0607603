// Package fault chooses the requests on which a simulator misbehaves.
package fault

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Kind is a way to fail. Each simulator says which it has.
type Kind string

// The kinds.
const (
	// LostReply closes the connection after the server has acted, and Reset before.
	LostReply Kind = "lost-reply"
	Reset     Kind = "reset"
	// ServerError and Unreachable answer with that status, without acting.
	ServerError Kind = "500"
	Unreachable Kind = "595"
	// LockTimeout refuses a write as if somebody held its lock.
	LockTimeout Kind = "lock-timeout"
	// FailedTask lets the call succeed, and the work that it starts fail.
	FailedTask    Kind = "failed-task"
	ExpiredTicket Kind = "expired-ticket"
	LostQuorum    Kind = "lost-quorum"
	// HalfWrite stores some of a write's values, and then fails.
	HalfWrite Kind = "half-write"
	// Unheard turns a request away with 400, because its client counts as dead. See Fault.Kill.
	Unheard Kind = "unheard"
)

// Fault strikes once, at the Nth request whose description contains Call. Zero is the first.
type Fault struct {
	Kind Kind
	Call string
	Nth  int
	// Before runs when the fault strikes, ahead of the request. It may be nil, and Kind may then be empty.
	Before func()
	// Kill, if not nil, makes this request the client's last. Until Clear, each later one runs Kill and is Unheard.
	Kill func()
}

var form = regexp.MustCompile(`^([^@:]+)(?:@(\d{1,9}))?(?::(.*))?$`)

// Parse reads KIND[@N][:CALL], for a simulator that has the given kinds.
func Parse(text string, kinds []Kind) (Fault, error) {
	parts := form.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || !slices.Contains(kinds, Kind(strings.ToLower(parts[1]))) {
		return Fault{}, fmt.Errorf("a fault is KIND[@N][:CALL] with a KIND from %v, not %q", kinds, text)
	}
	nth, _ := strconv.Atoi(parts[2]) // Without digits it is the first.
	return Fault{Kind: Kind(strings.ToLower(parts[1])), Nth: nth, Call: strings.TrimSpace(parts[3])}, nil
}

// Queue holds the faults that have not struck yet. Its zero value is empty.
type Queue struct {
	mu      sync.Mutex
	waiting []Fault
	kill    func()
}

// Inject adds a fault, which counts requests from now on.
func (q *Queue) Inject(fault Fault) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, fault)
}

// Clear empties the queue, and reports whether all its faults had struck.
func (q *Queue) Clear() (allStruck bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	allStruck, q.waiting, q.kill = len(q.waiting) == 0, nil, nil
	return allStruck
}

// Strike counts a request, and returns how it is to fail, or "".
func (q *Queue) Strike(call string) Kind {
	due := q.due(call)
	if due.Before != nil {
		due.Before()
	}
	return due.Kind
}

func (q *Queue) due(call string) Fault {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.kill != nil {
		return Fault{Kind: Unheard, Before: q.kill}
	}
	struck := -1
	for i := range q.waiting {
		if fault := &q.waiting[i]; strings.Contains(strings.ToLower(call), strings.ToLower(fault.Call)) {
			if fault.Nth--; fault.Nth <= 0 && struck < 0 {
				struck = i
			}
		}
	}
	if struck < 0 {
		return Fault{}
	}
	fault := q.waiting[struck]
	q.waiting, q.kill = slices.Delete(q.waiting, struck, struck+1), fault.Kill
	return fault
}

// HangUp resets the connection of a request instead of answering it.
func HangUp(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if secure, ok := connection.(*tls.Conn); ok {
		connection = secure.NetConn()
	}
	if tcp, ok := connection.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = connection.Close()
}
