package pvetest

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/sim/fault"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/plantest"
)

// objectFaults leaves out what the client's own repeats make up for, whatever the type.
var objectFaults = map[fault.Kind][]string{
	plantest.Kill: {""}, plantest.Interrupt: {""}, fault.ServerError: {""},
	fault.LostReply: writes, fault.Reset: writes, fault.LostQuorum: writes, fault.FailedTask: writes,
}

// Swept has what SweepWalk cannot tell from a walk. Singleton and Apart are as in plantest.WalkSweep.
type Swept struct {
	Singleton bool
	Apart     []string
	// Also, if not nil, describes what the data of no reply shows.
	Also func() string
}

// SweepWalk sweeps a type on this cluster. The census is the server's answer to each read that the provider has made.
func (c *Cluster) SweepWalk(t *testing.T, walk plantest.Walk, swept Swept) {
	t.Run("sweep", func(t *testing.T) {
		acceptance.SimulatorOnly(t)
		c.ResetRequests()
		reads := map[string]pvesim.Request{}
		takeWrites := func() []string {
			for _, request := range c.Requests() {
				// The HA manager's status follows the configuration in its own time.
				if request.Method == http.MethodGet && !strings.Contains(request.Path, "/tasks") && !strings.Contains(request.Path, "/ha/status") {
					reads[request.Path+"?"+request.Params.Encode()] = request
				}
			}
			defer c.ResetRequests()
			return c.Writes()
		}
		instance := walk.Workspace.New(t, walk.Type)
		instance.Apply(walk.Base)
		instance.Destroy()
		takeWrites()
		census := func() string {
			c.ResetRequests()
			var answers strings.Builder
			for _, name := range slices.Sorted(maps.Keys(reads)) {
				data, err := c.Call(http.MethodGet, reads[name].Path, reads[name].Params)
				fmt.Fprintln(&answers, name, steady(string(data)), err)
			}
			if swept.Also != nil {
				answers.WriteString(swept.Also())
			}
			return answers.String()
		}
		plantest.WalkSweep{
			Walk: walk, Calls: objectFaults, Singleton: swept.Singleton, Apart: swept.Apart, Writes: takeWrites,
			Stage: func(*testing.T) plantest.Stage {
				return plantest.Stage{Workspace: walk.Workspace, Faults: &c.Simulator().Faults, Settle: c.settle, Census: census, Reused: true}
			},
		}.Run(t)
	})
}

var (
	ticking  = regexp.MustCompile(`"(digest|time|localtime|next-run|uptime|createdAt|ctime|mac)":("[^"]*"|\d+)`)
	wordList = regexp.MustCompile(`\w+(,\w+)+`)
)

// steady takes out of a reply what differs between two good runs: clocks, digests, generated addresses and the order of a set.
func steady(reply string) string {
	return wordList.ReplaceAllStringFunc(ticking.ReplaceAllString(reply, ""), func(list string) string {
		return strings.Join(slices.Sorted(strings.SplitSeq(list, ",")), ",")
	})
}
