package guest

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
)

func errAnotherGuest(id, reason string) error {
	return fmt.Errorf("id %s is not this guest's any more: %s. Nothing was changed. Remove the resource from state; if that guest is the one you want, import it", id, reason)
}

func differ(before, now string) bool {
	return before != "" && now != "" && !strings.EqualFold(before, now)
}

func (r *reader) differs(address model.Address) bool {
	return differ(r.last.Get(address), r.now.Get(address))
}

// checkIdentity fails if the guest under the id is provably another one than last time. An edit, a rollback or a
// restore changes at most one of a VM's marks.
func (r *reader) checkIdentity(ctx context.Context) error {
	id, claim := r.now.Get("vmid"), r.last.Facts[factClaim]
	if !r.isVM() {
		if r.now.Facts[factSeen] = r.last.Facts[factSeen]; r.now.Facts[factSeen] == "" {
			r.now.Facts[factSeen] = strconv.FormatInt(r.client.ServerTime().Unix(), 10)
		}
	}
	switch {
	case beingMade(r.now.Get("lock")) && r.last.Get("digest") != "" && !beingMade(r.last.Get("lock")) && r.now.Facts[factCreated]+r.now.Get("vmgenid") == "" && r.now.Devices["rootfs"] == "":
		return errAnotherGuest(id, "another guest is being created under it")
	case beingMade(r.now.Get("lock")):
		r.now.Facts.Set(factClaim, claim)
	case !strings.HasPrefix(r.now.Facts[factMark], claim):
		return lifecycle.ErrGone // Ours failed, and somebody else has used the id since.
	case r.occasion == lifecycle.AfterWrite:
	case differ(r.last.Facts[factCreated], r.now.Facts[factCreated]):
		return errAnotherGuest(id, "the guest there was created at another time")
	case r.differs("smbios1.uuid") && r.differs("vmgenid"):
		return errAnotherGuest(id, "the guest there has another UUID and generation id")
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
	since, err := strconv.Atoi(r.last.Facts[factSeen])
	if !renamed || !rewired {
		since++ // Within its first second, the task may be the end of its predecessor.
	}
	history := api.Path("nodes", r.last.Get("node"))
	var tasks []struct{ Status string }
	if err == nil {
		filter := url.Values{"vmid": {r.now.Get("vmid")}, "typefilter": {"vzdestroy"}, "since": {strconv.Itoa(since)}}
		err = r.client.Get(ctx, history+"/tasks", filter, &tasks)
	}
	if slices.ContainsFunc(tasks, func(task struct{ Status string }) bool { return api.Succeeded(task.Status) }) {
		return errAnotherGuest(r.now.Get("vmid"), "it was destroyed, and the container there is a new one")
	}
	if !renamed || !rewired {
		return nil
	}
	// Without Sys.Audit the history silently lacks what others did.
	if rights, _ := r.client.Privileges(ctx, history); err != nil || rights["Sys.Audit"] == "" {
		return errAnotherGuest(r.now.Get("vmid"), "the guest there has another host name and other MAC addresses")
	}
	return nil
}
