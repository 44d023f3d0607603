package guest

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
)

func stranger(id, reason string) error {
	return fmt.Errorf("id %s is not this guest's any more: %s. Nothing was changed. Remove the resource from state; if that guest is the one you want, import it", id, reason)
}

func (r *reader) differs(address string) bool {
	return r.last[address] != "" && r.now[address] != "" && !strings.EqualFold(r.last[address], r.now[address])
}

// checkIdentity fails if the guest under the id is provably another one than last time. An edit, a rollback or a
// restore changes at most one of a VM's marks.
func (r *reader) checkIdentity(ctx context.Context) error {
	id, claim := r.now["vmid"], r.last[factClaim]
	if !r.isVM() {
		if r.now[factSeen] = r.last[factSeen]; r.now[factSeen] == "" {
			r.now[factSeen] = strconv.FormatInt(r.client.ServerTime().Unix(), 10)
		}
	}
	switch {
	case beingMade(r.now) && r.last["digest"] != "" && !beingMade(r.last) && r.now[factBorn]+r.now["vmgenid"]+r.now["rootfs"] == "":
		return stranger(id, "another guest is being created under it")
	case beingMade(r.now):
		r.now.Set(factClaim, claim)
	case !strings.HasPrefix(r.now[factMark], claim):
		return lifecycle.ErrGone // Ours failed, and somebody else has used the id since.
	case r.occasion == lifecycle.AfterWrite:
	case r.differs(factBorn):
		return stranger(id, "the guest there was created at another time")
	case r.differs("smbios1.uuid") && r.differs("vmgenid"):
		return stranger(id, "the guest there has another UUID and generation id")
	case !r.isVM():
		return r.checkContainerIdentity(ctx)
	}
	return nil
}

// checkContainerIdentity asks the task history when the container looks like another, since it has no mark of its own.
func (r *reader) checkContainerIdentity(ctx context.Context) error {
	before, after := macsOf(r.last), macsOf(r.now)
	renamed := r.differs("hostname")
	rewired := len(before) > 0 && len(after) > 0 && !slices.ContainsFunc(before, func(address string) bool { return slices.Contains(after, address) })
	if !renamed && !rewired {
		return nil
	}
	since, err := strconv.Atoi(r.last[factSeen])
	if !renamed || !rewired {
		since++ // Within its first second, the task may be the end of its predecessor.
	}
	history := api.Path("nodes", r.last["node"])
	var tasks []struct{ Status string }
	if err == nil {
		filter := url.Values{"vmid": {r.now["vmid"]}, "typefilter": {"vzdestroy"}, "since": {strconv.Itoa(since)}}
		err = r.client.Get(ctx, history+"/tasks", filter, &tasks)
	}
	if slices.ContainsFunc(tasks, func(task struct{ Status string }) bool {
		return task.Status == "OK" || strings.HasPrefix(task.Status, "WARNINGS")
	}) {
		return stranger(r.now["vmid"], "it was destroyed, and the container there is a new one")
	}
	if !renamed || !rewired {
		return nil
	}
	// Without Sys.Audit the history silently lacks what others did.
	var rights map[string]map[string]api.Scalar
	if err == nil {
		err = r.client.Get(ctx, "/access/permissions", single("path", history), &rights)
	}
	if _, complete := rights[history]["Sys.Audit"]; err != nil || !complete {
		return stranger(r.now["vmid"], "the guest there has another host name and other MAC addresses")
	}
	return nil
}
