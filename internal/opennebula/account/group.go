package account

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	members = "members"
	admins  = "admins"
	// ordinaryUsers is the group that users fall back to when their primary one is deleted.
	ordinaryUsers = 1
)

// Group is opennebula_group.
func Group() object.Type {
	f := object.NewFields()
	return object.Type{
		Pool: object.Groups, Doc: "A group of users.", Fields: f, HoldsData: true, ReadsAllDevices: true, Verbatim: []string{"name"},
		Body: converge.Members{
			f.IdentityOf(object.AccountName), f.Tags(), f.Sections(), nestedQuotas(f),
			f.Of(object.NumberList("users", members), converge.Field{
				Kind: object.Portion(object.ID, "1", "1,2"), Doc: "Users who have it as a secondary group. Other members are left alone.",
			}).Deprecated(),
			f.Of(object.NumberList("admins", admins), converge.Field{Kind: object.IDs, Doc: "The members who administer it."}).Computed().Loose().Deprecated(),
			converge.Block{Name: "sunstone", Doc: "The views of the web interface.", Shape: converge.BlockSet}.With(
				f.Text("default_view", "SUNSTONE.DEFAULT_VIEW", "The view that a member starts in."),
				f.Text("views", "SUNSTONE.VIEWS", "The views of members, separated by commas."),
				f.Text("group_admin_default_view", "SUNSTONE.GROUP_ADMIN_DEFAULT_VIEW", "The view that an administrator starts in."),
				f.Text("group_admin_views", "SUNSTONE.GROUP_ADMIN_VIEWS", "The views of administrators, separated by commas."),
			),
			converge.Block{Name: "opennebula", Doc: "The daemon's defaults for members.", Shape: converge.BlockSet}.With(
				f.String("default_image_persistent", "OPENNEBULA.DEFAULT_IMAGE_PERSISTENT", object.YesNo, "Whether cloned and saved images are persistent."),
				f.String("default_image_persistent_new", "OPENNEBULA.DEFAULT_IMAGE_PERSISTENT_NEW", object.YesNo, "Whether new images are persistent."),
				f.String("api_list_order", "OPENNEBULA.API_LIST_ORDER", converge.OneOf("ASC", "DESC"), "The order of listings."),
			),
		},
		Review: func(p *converge.Proposal) {
			if object.ReplaceIfEdited(p, "name"); p.Steps.Has(members) {
				p.Unknown(admins)
			}
		},
		Observe: func(r *object.Reading) error {
			r.Out.Set(members, object.ObservedPortion(r.Body.IDs("USERS"), object.Ours(r.Last[members])))
			observeQuotas(r, "")
			return cmp.Or(observeAdmins(r), observeMembers(r))
		},
		Allocate:   func(j *object.Job) error { return j.Allocate(j.Intent["name"]) },
		Bystanders: groupBystanders, Update: updateGroup, Delete: deleteGroup,
	}
}

func observeAdmins(r *object.Reading) error {
	r.Out.Set(admins, strings.Join(r.Body.IDs("ADMINS"), ","))
	return nil
}

func changeAdmins(j *object.Job) error {
	return j.Adjust(admins, j.Call("addadmin"), j.Call("deladmin"))
}

func membership(j *object.Job, verb string) func(user int) error {
	return func(user int) error { return j.Write(j.Context, "user."+verb, user, j.ID) }
}

// updateGroup removes members last: an administrator must be a member, and leaving ends the role.
func updateGroup(j *object.Job) error {
	step, changes := j.Steps.Find(members)
	added, removed := object.PortionChange(step.To, step.From)
	if changes {
		j.Remember(members, strings.Join(append(object.Members(step.To), removed...), ","))
	}
	return object.InTurn(
		func() error { return object.EachID(added, membership(j, "addgroup")) },
		func() error { return changeAdmins(j) },
		func() error { return object.EachID(removed, membership(j, "delgroup")) },
		func() error { return storeQuotas(j) },
	)
}

func deleteGroup(j *object.Job) error {
	const firstCustomGroup = 100
	evict := func(id int) error {
		user, err := j.Info(j.Context, object.Users, id)
		if err == nil && user.Int("GID") == j.ID {
			if err = j.Write(j.Context, "user.chgrp", id, ordinaryUsers); err == nil {
				user, err = j.Info(j.Context, object.Users, id)
			}
		}
		if err != nil || !slices.Contains(user.IDs("GROUPS"), j.Observed["id"]) {
			return err
		}
		return membership(j, "delgroup")(id)
	}
	// The server refuses to delete a built-in group, so its members must stay.
	if j.ID >= firstCustomGroup {
		if err := object.EachID(object.Members(j.Observed[members]), evict); err != nil {
			return err
		}
		if moved := describeEviction(j.Observed); moved != nil {
			j.Warn(nil, "had members", strings.Join(moved, " "))
		}
	}
	return j.Do("delete")
}

// GroupAdmins is opennebula_group_admins.
func GroupAdmins() object.Type {
	f := object.NewFields()
	return object.Type{
		Pool: object.Groups, Part: "administrators", Doc: "The complete set of a group's administrators.", Fields: f,
		Body: converge.Members{
			converge.IDFrom("id"),
			f.Fixed(f.Number("group_id", "id", object.ID, "The group.")).Required(),
			f.Of(object.NumberSet("users_ids", admins), converge.Field{Kind: object.IDs, Doc: "The administrators, who must be members."}).Required(),
		},
		Observe: observeAdmins, Allocate: adoptAdmins, Update: changeAdmins,
		Delete: func(j *object.Job) error {
			return object.EachID(converge.Words(j.Observed[admins]), j.Call("deladmin"))
		},
	}
}

func adoptAdmins(j *object.Job) error {
	return adopt(j, func(group *api.Node) error {
		if present := group.IDs("ADMINS"); len(present) > 0 {
			return lifecycle.Importable(errors.New("the group has administrators already, and they were left alone: users "+strings.Join(present, ", ")), j.Intent["id"])
		} else if !j.Reserve(admins) {
			return errors.New("another resource of this configuration has the group's administrators. Make one resource of the two")
		}
		return nil
	})
}

// adopt starts a resource that stands for a part of an existing account, unless that is somebody's. The update that
// follows does the work.
func adopt(j *object.Job, checkFree func(account *api.Node) error) error {
	account, err := j.Fresh()
	if err == nil {
		err = checkFree(account)
	}
	if err == nil {
		j.Made(j.ID)
		j.Remember("@read", "1")
		// A limit that is stated at its default needs no step, and is ours all the same.
		j.Remember(owned, strings.Join(statedQuotas(j), ","))
	}
	return err
}
