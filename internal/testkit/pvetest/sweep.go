package pvetest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/sim/fault"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/wait"
)

var writes = []string{"POST /", "PUT /", "DELETE /"}

// EveryFault is each kind of fault with the requests that it can strike.
var EveryFault = map[fault.Kind][]string{
	fault.LostReply: {""}, fault.ServerError: {""}, fault.Unreachable: {""}, fault.ExpiredTicket: {""},
	plantest.Interrupt: {""}, plantest.Kill: {""},
	fault.Reset: writes, fault.LockTimeout: writes, fault.FailedTask: writes, fault.LostQuorum: writes, fault.HalfWrite: {"/config"},
}

// Stage presents the cluster to a sweep.
func (c *Cluster) Stage() plantest.Stage {
	return plantest.Stage{Workspace: c.Workspace, Faults: &c.Faults, Settle: c.settle, Census: c.census}
}

func (c *Cluster) settle() {
	err := wait.Poll(c.t.Context(), func() (bool, error) {
		var tasks []struct{ Status string }
		err := json.Unmarshal(c.Do("GET /cluster/tasks"), &tasks)
		return !slices.ContainsFunc(tasks, func(task struct{ Status string }) bool { return task.Status == "" }), err
	})
	if err != nil {
		c.t.Fatal(err)
	}
}

// census has each guest with its keys, what it has pending, and the number of volumes on each storage.
func (c *Cluster) census() string {
	var guests []struct{ VMID api.Scalar }
	_ = json.Unmarshal(c.Do("GET /cluster/resources", "type", "vm"), &guests)
	var lines []string
	for _, guest := range guests {
		g := c.view(string(guest.VMID))
		var rows []struct {
			Key             string
			Pending, Delete *api.Scalar
		}
		_ = json.Unmarshal(c.Do("GET "+g.path("/pending")), &rows)
		var keys []string
		for _, row := range rows {
			if row.Pending != nil || row.Delete != nil {
				row.Key += "(pending)"
			}
			keys = append(keys, row.Key)
		}
		slices.Sort(keys)
		lines = append(lines, fmt.Sprint(g.kind, " on ", g.node, " running=", g.running, " ", keys, " ", g.config["description"]))
	}
	perStorage := map[string]int{}
	for _, id := range c.Volumes() {
		perStorage[id[:strings.Index(id, ":")]]++
	}
	slices.Sort(lines)
	return strings.Join(append(lines, fmt.Sprint(perStorage)), "\n")
}
