package disks

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

type zpoolForesight struct{ session *cluster.Session }

func (f zpoolForesight) needs(ctx context.Context, o *lifecycle.Outlook) []preflight.Need {
	if o.Destroys {
		noteReplaced(f.session, o)
		return poolNeeds(o.Observed.Get("node"), o.Observed.Get("cleanup-config") == "1")
	}
	node, index := o.Intent.Get("node"), f.session.Survey(o.Since)
	all := poolNeeds(node, o.Intent.Get("add_storage") == "1")
	if node == "" || o.Intent.Get("name") == "" || !o.Creating || f.session.Client() == api.Unconfigured {
		return all
	}
	predecessor := predecessorOf(f.session, o)
	pools, err := cluster.Get[[]object.Reply](ctx, index, api.Path("nodes", node, "disks", "zfs"), nil)
	if exists := slices.ContainsFunc(pools, func(pool object.Reply) bool { return pool.Text("name") == o.Intent.Get("name") }); err != nil || exists && (predecessor.IsZero() || o.Applying) {
		return all // The creation offers to import it, and the destruction of a tainted one asks for itself.
	} else if !exists {
		predecessor = model.Object{}
	}
	// A listing that cannot be had proves nothing.
	if reason, _ := whyNotMade(ctx, index, o.Intent, predecessor); reason != "" {
		all = append(all, preflight.Impossible(cty.GetAttrPath("devices"), reason))
	}
	return all
}

// whyNotMade says why the server would refuse a new pool, once the predecessor is destroyed if there is one.
func whyNotMade(ctx context.Context, index *cluster.Index, pool, predecessor model.Object) (string, error) {
	node, name := pool.Get("node"), pool.Get("name")
	if predecessor.Get("node") != node {
		predecessor = model.Object{}
	}
	disks, err := listDisks(ctx, index, node)
	if err != nil {
		return "", err
	}
	for _, path := range model.Words(pool.Get("devices")) {
		d, found := disks.named(path)
		switch freed := slices.Contains(strings.Fields(predecessor.Facts[factMembers]), disks.namesOf(d)[0]); {
		case !found && isTold.MatchString(path):
			return "Node " + node + " has no disk " + path + ". " + preflight.Instead("empty disk", disks.empty()), nil
		case freed && predecessor.Get("cleanup-disks") != "1":
			return path + " stays in use unless it is wiped. Apply cleanup_disks = true first.", nil
		case !freed && d.Used != "":
			return path + " is in use (" + d.Used + "). " + preflight.Instead("empty disk", disks.empty()), nil
		case !found && !predecessor.IsZero() && predecessor.Get("cleanup-disks") != "1" && sameDevices(pool.Get("devices"), predecessor.Get("devices"), predecessor):
			return path + " may be one of its own disks, which stay in use unless they are wiped. Apply cleanup_disks = true first.", nil
		}
	}
	if pool.Get("add_storage") != "1" {
		return "", nil
	}
	storages, err := cluster.Get[[]object.Reply](ctx, index, "/storage", nil)
	for _, storage := range storages {
		isOwn := storage.Text("type") == "zfspool" && storage.Text("pool") == name
		switch leaves := isOwn && predecessor.Get("name") == name && predecessor.Get("cleanup-config") == "1"; {
		case storage.Text("storage") != name, leaves, isOwn && !isOn(storage, node):
		case isOwn && !predecessor.IsZero():
			return "add_storage would find the storage " + name + " in its way. Apply cleanup_config = true first.", nil
		default:
			return "add_storage would find the storage " + name + " in its way.", nil
		}
	}
	return "", err
}

func (all diskList) empty() (paths []string) {
	for _, d := range all {
		if d.Used == "" {
			paths = append(paths, cmp.Or(d.Link, d.DevPath))
		}
	}
	return paths
}
