package pvesim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"
)

// SeedVariable names the environment variable that gives the seed when Options has none.
const SeedVariable = "FIXPOINT_SIM_SEED"

// idleTime ends counted work that no calls come for.
const idleTime = time.Second

// The calls that work may outlast. Most tasks are over at once, since each further poll costs a client a pause.
var (
	taskCalls    = []int{0, 0, 0, 0, 1, 1, 2}
	haRoundCalls = []int{0, 1, 2, 3, 4, 5}
)

// pace gives work a random duration. Where the options give it no time, that is counted in calls, so that a seed
// repeats a run whatever the machine's speed.
type pace struct {
	dice *rand.Rand
	// uneven is set during an HTTP request and all that follows from it. What a test does in process is steady.
	uneven  bool
	counted []*countedWork
}

type countedWork struct {
	calls int
	run   func()
}

func newDice(seed uint64) (*rand.Rand, error) {
	if text := os.Getenv(SeedVariable); seed == 0 && text != "" {
		var err error
		if seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			return nil, fmt.Errorf("%s must be a whole number, not %q", SeedVariable, text)
		}
	}
	return rand.New(rand.NewPCG(cmp.Or(seed, 1), 0)), nil
}

// afterAbout runs work after half to one and a half times the usual duration or, if that is zero, some calls later.
func (s *Server) afterAbout(usual time.Duration, calls []int, run func()) {
	if !s.uneven {
		s.after(usual, run)
		return
	}
	if usual > 0 {
		s.after(time.Duration(float64(usual)*(0.5+s.dice.Float64())), run)
		return
	}
	work := &countedWork{calls[s.dice.IntN(len(calls))], run}
	if work.calls == 0 {
		s.after(0, run)
		return
	}
	s.counted = append(s.counted, work)
	s.after(idleTime, func() { s.finishCounted(work) })
}

// countCall lets the work end that has outlasted its calls.
func (s *Server) countCall() {
	for _, work := range slices.Clone(s.counted) {
		if work.calls--; work.calls < 0 {
			s.schedule(event{due: s.now(), uneven: true, run: func() { s.finishCounted(work) }})
		}
	}
	s.catchUp()
}

func (s *Server) finishCounted(work *countedWork) {
	if at := slices.Index(s.counted, work); at >= 0 {
		s.counted = slices.Delete(s.counted, at, at+1)
		work.run()
	}
}
