package sdn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/network"
)

type member struct{ Node, Status string }

func members(ctx context.Context, client *api.Client) (nodes []member, err error) {
	err = client.Get(ctx, "/nodes", nil, &nodes)
	slices.SortFunc(nodes, func(a, b member) int { return strings.Compare(a.Node, b.Node) })
	return nodes, err
}

// apply commits the SDN configuration, and finds out how each node took it. The server's task ends well whatever
// becomes of the reloads that it starts.
func apply(ctx context.Context, client *api.Client, change *lifecycle.Change) error {
	nodes, err := members(ctx, client)
	if err != nil {
		return err
	}
	earlier := map[string]string{}
	for _, n := range nodes {
		release, err := client.Locks.Lock(ctx, network.File(n.Node))
		if err != nil {
			return err
		}
		defer release()
		earlier[n.Node] = n.lastReload(ctx, client)
	}
	// From here on the server shows nothing as pending, so only we can tell that a node has yet to take it.
	missed := slices.Sorted(maps.Keys(earlier))
	defer func() { change.Next.Facts.Set(factMissed, strings.Join(missed, " ")) }()
	task, err := client.Start(ctx, http.MethodPut, "/cluster/sdn", nil)
	if err == nil {
		err = task.Wait(ctx)
	}
	if err != nil {
		return err
	}
	log, err := task.Log(ctx)
	if err != nil {
		return fmt.Errorf("the SDN configuration is applied, but whether the nodes took it is not known: %w", err)
	}
	var failures []error
	for _, n := range nodes {
		if n.Status == "offline" {
			change.Diagnostics.Warn(nil, "Node "+n.Node+" did not get the SDN configuration", "It is offline. When it is back, an applier plans to apply again.")
			continue
		}
		failure := loggedFailure(log, n.Node)
		if reload := n.lastReload(ctx, client); reload != "" && reload != earlier[n.Node] {
			failure = client.TaskOf(reload, "reloading the network").Wait(ctx)
		}
		if failures = append(failures, failure); failure == nil {
			missed = slices.DeleteFunc(missed, func(name string) bool { return name == n.Node })
		}
	}
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("the SDN configuration is applied, but not every node took it:\n%w", err)
	}
	return nil
}

// lastReload returns the task of a node's latest reload, or "" if it cannot be seen: root owns those of an SDN apply,
// and only Sys.Audit on the node shows them.
func (n member) lastReload(ctx context.Context, client *api.Client) string {
	var tasks []struct{ ID, UPID string }
	filter := url.Values{"typefilter": {"srvreload"}, "source": {"all"}, "limit": {"10"}}
	if n.Status == "offline" || client.Get(ctx, api.Path("nodes", n.Node, "tasks"), filter, &tasks) != nil {
		return ""
	}
	for _, task := range tasks {
		if task.ID == "networking" {
			return task.UPID
		}
	}
	return ""
}

var failureLine = regexp.MustCompile(`failed: |exit code \d|^5\d\d |Connection refused|No route to host`)

// loggedFailure looks at what the apply's log says after a node's heading.
func loggedFailure(log []string, node string) error {
	within := false
	for _, line := range log {
		if name, isHeading := strings.CutSuffix(line, ": reloading network config"); isHeading {
			within = name == node
		} else if within && failureLine.MatchString(line) {
			return fmt.Errorf("reloading the network of node %s: %s", node, line)
		}
	}
	return nil
}
