package storage

import (
	"context"
	"fmt"
	"sync"
	"time"

	"fixpoint/internal/proxmox/cluster"
)

const (
	// probeTime bounds a probe. Once a server has been silent, those that have not been heard yet get shortProbeTime.
	probeTime      = 15 * time.Second
	shortProbeTime = 3 * time.Second
	// mostSilent servers are waited for in one run, which one after the other takes 42 s.
	mostSilent = 10
)

// Probes are the looks that a plan takes beyond the API, and can do without. A server that accepts a connection and
// never answers is waited for once in a run, however many files it concerns.
type Probes struct {
	servers sync.Map
	mu      sync.Mutex
	silent  int
}

type server struct {
	// first is closed when the first probe has ended. The others wait for it, since each that a node makes for us
	// holds one of its three workers.
	first  chan struct{}
	silent error
}

type probesKey struct{}

// ProbesOf returns the probes of a session's current run.
func ProbesOf(session *cluster.Session) *Probes {
	probes, _ := session.Notes.LoadOrStore(probesKey{}, &Probes{})
	return probes.(*Probes)
}

// Ask runs a probe of the named server, unless that has been silent.
func (p *Probes) Ask(ctx context.Context, name string, probe func(context.Context) error) error {
	stored, known := p.servers.LoadOrStore(name, &server{first: make(chan struct{})})
	s, isFirst := stored.(*server), !known
	if isFirst {
		defer close(s.first)
	} else {
		select {
		case <-s.first:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	limit, err := p.limit(name, s, isFirst)
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err = probe(bounded); err == nil || bounded.Err() == nil || ctx.Err() != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.silent == nil {
		s.silent = fmt.Errorf("%s did not answer within %s", name, limit)
		p.silent++
	}
	return s.silent
}

func (p *Probes) limit(name string, s *server, isFirst bool) (time.Duration, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !isFirst || p.silent == 0:
		return probeTime, s.silent
	case p.silent >= mostSilent:
		s.silent = fmt.Errorf("%s was not asked, because %d other servers did not answer", name, p.silent)
	}
	return shortProbeTime, s.silent
}
