package access

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/pool"
)

func poolID() *o.Field {
	return o.String("pool_id", "poolid", guest.PoolID.Sampled("one", "two"), "The pool's name.").Identity()
}

var membership = &o.Type{
	Noun: "Membership", Doc: "Puts a guest or a storage into a pool. A guest leaves the pool that it was in.",
	ID: "{poolid}/{type}/{vms}{storage}", ImportIDs: []string{"POOL/vm/ID", "POOL/storage/ID"}, ParseID: parseMembershipID,
	Name:   func(s c.Settings) string { return o.Fill("of {vms}{storage} in pool {poolid}", s) },
	Create: "PUT /pools", Overwrites: true, Gone: []string{"does not exist"}, File: userFile,
	Members: o.Members{
		poolID().Resent(),
		o.Number("vm_id", "vms", o.GuestID, "The id of the VM or container.").Fixed().Resent(),
		o.String("storage_id", "storage", o.Storage, "The id of the storage.").Fixed().Resent(),
		o.String("type", "type", c.Text, "What the member is: vm or storage.").Output(),
	},
	Check: func(desired *c.Desired) diag.List {
		return o.ExactlyOne(desired, "vm_id and storage_id", "vms", "storage")
	},
	Prepare: func(change *lifecycle.Change, params url.Values) {
		if !change.Creating {
			params.Set("delete", "1")
		} else if params.Has("vms") {
			params.Set("allow-move", "1")
		}
	},
	OnRead:   readMembership,
	OnCreate: addMember,
	OnDelete: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
		return d.Call(ctx, "PUT /pools", nil, d.Type.Params(change), nil)
	},
}

var membershipID = regexp.MustCompile(`^(.+)/(?:vm/(\d+)|storage/([^/]+))$`)

func parseMembershipID(id string) (c.Settings, error) {
	parts := membershipID.FindStringSubmatch(id)
	if parts == nil {
		return nil, errors.New("it has another form")
	}
	return typed(c.Settings{"poolid": parts[1], "vms": parts[2], "storage": parts[3]}), nil
}

func typed(member c.Settings) c.Settings {
	if member["type"] = "storage"; member["vms"] != "" {
		member["type"] = "vm"
	}
	return member
}

func readMembership(ctx context.Context, d o.Driver, last c.Settings, _ lifecycle.Occasion) (c.Settings, error) {
	var found [1]struct{ Members []pool.Member }
	if err := d.Call(ctx, "GET /pools?poolid={poolid}", last, nil, &found); err != nil {
		return nil, d.Proven(err)
	}
	if !slices.ContainsFunc(found[0].Members, func(m pool.Member) bool { return string(m.VMID) == last["vms"] && m.Storage == last["storage"] }) {
		return nil, lifecycle.ErrGone
	}
	return typed(d.Type.Identity(last)), nil
}

func addMember(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
	// The server would take the id, not list it, and hand the pool to whichever guest gets that id later.
	if id := typed(change.Intent)["vms"]; id != "" {
		if free, err := cluster.IDIsFree(ctx, d.Client, id); err != nil {
			return err
		} else if free {
			return fmt.Errorf("there is no guest %s. If this configuration makes it, refer to its vm_id so that it is made first", id)
		}
	}
	return d.Create(ctx, change)
}

func poolSource(session *cluster.Session) *o.Source {
	return &o.Source{
		Doc: "Reads a resource pool.", SDK: true, ID: "{poolid}", Inputs: o.Members{poolID()},
		Outputs: o.Members{
			o.String("comment", "comment", c.Text, "The pool's comment."),
			o.Plain(bpg.PoolMembers("members").Doc("The guests and storages in the pool."), nil),
		},
		Read: func(ctx context.Context, _ *api.Client, inputs c.Settings) (c.Settings, error) {
			found, err := pool.Driver{Session: session}.Read(ctx, inputs, lifecycle.Refresh)
			if err != nil {
				return nil, fmt.Errorf("pool %s: %w", inputs["poolid"], err)
			}
			return found, nil
		},
	}
}

func poolsSource() *o.Source {
	listed := &o.Type{ID: "{poolid}", Members: o.Members{poolID()}}
	return &o.Source{
		Doc: "Lists the resource pools.", SDK: true, ID: "pools", List: listed.ListAt("/pools"),
		Columns: []o.Column{o.ListColumn("pool_ids", poolID())},
	}
}
