package object

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
)

// The subjects of adopt, besides the guests.
const (
	Accounts       lifecycle.Subject = "accounts"
	Infrastructure lifecycle.Subject = "infrastructure"
	ImageFiles     lifecycle.Subject = "images"
	Markets        lifecycle.Subject = "marketplaces"
	OneFlow        lifecycle.Subject = "services"
	Networking     lifecycle.Subject = "networks"
	VMTemplates    lifecycle.Subject = "templates"
	VirtualRouters lifecycle.Subject = "routers"
)

// FirstCustomID is the lowest id that is not built in, in the pools that reserve some.
const FirstCustomID = 100

// ByID is the noun of the ids in the pool.
func (p Pool) ByID() lifecycle.Noun { return lifecycle.Noun(p.Noun) }

// ByName is the noun of its names.
func (p Pool) ByName() lifecycle.Noun { return lifecycle.Noun(p.Noun + " name") }

// commonReferences go by the names of attributes, which mean the same in every type.
func commonReferences() map[string][]lifecycle.Reference {
	refers := map[string][]lifecycle.Reference{"group": lifecycle.Naming(Groups.ByName()), "user": lifecycle.Naming(Users.ByName())}
	for pool, names := range map[Pool]string{
		Clusters: "cluster_id cluster_ids", Datastores: "datastore_id datastore_ids compatible_system_datastore datastore.id",
		Groups: "group_id group_ids groups primary_group gid", Hosts: "host_ids host_affined host_anti_affined", Images: "image_id image.id origin_id", Marketplaces: "market_id",
		Networks: "network_id vnet_ids virtual_network_id network.id", Routers: "virtual_router_id", SecurityGroups: "security_groups",
		Templates: "template_id instance_template_id", Users: "user_id users_ids uid", VMGroups: "vmgroup_id",
	} {
		for name := range strings.FieldsSeq(names) {
			refers[name] = lifecycle.Naming(pool.ByID())
		}
	}
	for name := range strings.FieldsSeq("context kernel_ds initrd_ds") {
		refers[name] = []lifecycle.Reference{{Noun: Images.ByID(), Pattern: `\$FILE\[IMAGE_ID=(\d+)\]`}}
	}
	return refers
}

// Needing is the reference to an object that is of no use without its parts, as a network is without its ranges.
func Needing(pool Pool) []lifecycle.Reference {
	return []lifecycle.Reference{{Noun: pool.ByID(), WithParts: true}}
}

// adoption completes the type's declaration.
func (d *driver) adoption() *lifecycle.Adoption {
	t, cloud := d.Type, d.cloud
	if t.Adoption.Subject == "" {
		return nil
	}
	a, own := t.Adoption, cmp.Or(t.Parent, "id")
	a.Refers = commonReferences()
	maps.Copy(a.Refers, t.Adoption.Refers)
	a.Key = func(s model.Object) string {
		return t.describe(model.NewObject(model.Settings{"id": s.Get("id"), own: s.Get(own)}))
	}
	a.MadeUp = func(address model.Address, s model.Object) bool {
		if t.Pool == VMs {
			return address == "template_id" || !d.worthStating(address, s)
		}
		stock, isStock := model.Settings{"permissions": "600", "group": "oneadmin", "user": "oneadmin", "uid": "0", "gid": "0", "GRAPHICS.KEYMAP": ""}[address]
		// A device that no block has is another resource's, and an option in lower case is the provider's own note.
		slot, option := address.Split()
		return isStock && s.Get(address) == stock || t.model.IsSlot(slot) && option == strings.ToLower(option) || t.Adoption.MadeUp != nil && t.Adoption.MadeUp(address, s)
	}
	list := d.census
	if listing := d.Listing(); listing != nil {
		list = listing.Entries
	}
	a.List = func(ctx context.Context) ([]lifecycle.Entry, error) {
		if err := cloud.Ready(ctx); err != nil {
			return nil, err
		}
		entries, err := list(ctx)
		return entries, errors.Join(err, cloud.seesAll(ctx))
	}
	if a.Name == nil {
		a.Name = func(s model.Object) string { return s.Get("name") }
	}
	if t.Part != "" {
		a.Owner = func(s model.Object) lifecycle.Handle { return lifecycle.Handle{Noun: t.Pool.ByID(), Name: s.Get(own)} }
	} else if t.root.Attr("name") != nil {
		a.Offers = []lifecycle.Offer{{Noun: t.Pool.ByID(), Attr: "id"}, {Noun: t.Pool.ByName(), Attr: "name"}}
	}
	if t.Inputs != nil {
		a.Inputs = func(ctx context.Context, s model.Object) []dialect.Input {
			body, _ := cloud.Info(ctx, t.Pool, api.Number(s.Get(own))) // It was read a moment ago.
			return t.Inputs(body, s)
		}
	}
	return &a
}

// Census returns the import ids that an object in its pool's listing stands for.
type Census func(ctx context.Context, cloud *Cloud, body *api.Node) (importIDs []string, err error)

// Exception returns the test for the objects in a listing that are not for a resource of their own.
type Exception func(context.Context, *Cloud) (func(body *api.Node) bool, error)

// Those is the Census of the objects that pass a test.
func Those(test func(body *api.Node) bool) Census {
	return func(_ context.Context, _ *Cloud, body *api.Node) ([]string, error) {
		if !test(body) {
			return nil, nil
		}
		return []string{body.Get("ID")}, nil
	}
}

// NotBuiltIn is the Census of a pool that reserves its first ids.
var NotBuiltIn = Those(func(body *api.Node) bool { return body.Int("ID") >= FirstCustomID })

func (d *driver) census(ctx context.Context) (entries []lifecycle.Entry, failures error) {
	bodies, failures := d.cloud.List(ctx, d.Pool)
	if d.Except != nil && failures == nil {
		excepted, err := d.Except(ctx, d.cloud)
		if err != nil {
			return nil, err
		}
		bodies = slices.DeleteFunc(bodies, excepted)
	}
	for _, body := range bodies {
		ids, err := []string{body.Get("ID")}, error(nil)
		if d.Census != nil {
			ids, err = d.Census(ctx, d.cloud, body)
		}
		for _, id := range ids {
			entries = append(entries, lifecycle.Entry{ImportID: id})
		}
		failures = errors.Join(failures, err)
	}
	return entries, failures
}

// seesAll goes by the group, since only its members may read the rules that decide what anybody else sees.
func (c *Cloud) seesAll(ctx context.Context) error {
	caller, err := c.Caller(ctx)
	if err == nil && !slices.Contains(caller.IDs("GROUPS"), "0") {
		return lifecycle.Unseen("Whatever " + caller.Get("NAME") + " has no right to use: only the group oneadmin is sure to see everything")
	}
	return err
}
