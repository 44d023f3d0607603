package account

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	members model.Address = "members"
	admins  model.Address = "admins"
	// ordinaryUsers is the group that users fall back to when their primary one is deleted.
	ordinaryUsers = 1
)

func Group() object.Type {
	return object.Type{
		Pool: object.Groups, Doc: "A group of users.", HoldsData: true, ReadsAllDevices: true, StatedInState: []model.Address{"name"},
		Body: dialect.Members{
			object.Identity(object.AccountName), object.Tags(), object.Sections(), nestedQuotas(),
			object.NumberList("users", members).Of(object.SharedSet(object.ID, "1", "1,2"),
				"Users who have it as a secondary group. Other members are left alone.").Deprecated(),
			object.NumberList("admins", admins).Of(object.IDs, "The members who administer it.").Computed().IfOmitted(model.WhateverIsThere).Deprecated(),
			dialect.Block{Name: "sunstone", Doc: "The views of the web interface.", Shape: dialect.BlockSet}.With(
				dialect.String("default_view", "SUNSTONE.DEFAULT_VIEW").Of(object.Text, "The view that a member starts in."),
				dialect.String("views", "SUNSTONE.VIEWS").Of(object.Text, "The views of members, separated by commas."),
				dialect.String("group_admin_default_view", "SUNSTONE.GROUP_ADMIN_DEFAULT_VIEW").Of(object.Text, "The view that an administrator starts in."),
				dialect.String("group_admin_views", "SUNSTONE.GROUP_ADMIN_VIEWS").Of(object.Text, "The views of administrators, separated by commas."),
			),
			dialect.Block{Name: "opennebula", Doc: "The daemon's defaults for members.", Shape: dialect.BlockSet}.With(
				dialect.String("default_image_persistent", "OPENNEBULA.DEFAULT_IMAGE_PERSISTENT").Of(object.YesNo, "Whether cloned and saved images are persistent."),
				dialect.String("default_image_persistent_new", "OPENNEBULA.DEFAULT_IMAGE_PERSISTENT_NEW").Of(object.YesNo, "Whether new images are persistent."),
				dialect.String("api_list_order", "OPENNEBULA.API_LIST_ORDER").Of(model.OneOf("ASC", "DESC"), "The order of listings."),
			),
		},
		Review: func(p *converge.Plan) {
			if object.ReplaceIfEdited(p, "name"); p.Steps.Has(members) {
				p.Unknown(admins)
			}
		},
		Observe: func(r *object.Reading) error {
			r.Out.Set(members, object.ObservedSharedSet(r.Body.IDs("USERS"), object.Ours(r.Last.Get(members))))
			observeQuotas(r, "")
			return cmp.Or(observeAdmins(r), observeMembers(r))
		},
		Allocate: func(j *object.Job) error { return j.Allocate(j.Intent.Get("name")) },
		Adoption: accountAdoption(object.Groups), Census: object.NotBuiltIn,
		DestroyWarning: groupDestroyWarning, Update: updateGroup, Delete: deleteGroup,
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
	added, removed := object.SetChange(step.To, step.From)
	if changes {
		j.Next.Set(members, strings.Join(append(object.Members(step.To), removed...), ","))
	}
	add := func(j *object.Job) error { return object.EachID(added, membership(j, "addgroup")) }
	remove := func(j *object.Job) error { return object.EachID(removed, membership(j, "delgroup")) }
	return j.Run(add, changeAdmins, remove, storeQuotas)
}

func deleteGroup(j *object.Job) error {
	evict := func(id int) error {
		user, err := j.Info(j.Context, object.Users, id)
		if err == nil && user.Int("GID") == j.ID {
			if err = j.Write(j.Context, "user.chgrp", id, ordinaryUsers); err == nil {
				user, err = j.Info(j.Context, object.Users, id)
			}
		}
		if err != nil || !slices.Contains(user.IDs("GROUPS"), j.Observed.Get("id")) {
			return err
		}
		return membership(j, "delgroup")(id)
	}
	// The server refuses to delete a built-in group, so its members must stay.
	if j.ID >= object.FirstCustomID {
		if err := object.EachID(object.Members(j.Observed.Get(members)), evict); err != nil {
			return err
		}
		if moved := describeEviction(j.Observed); moved != nil {
			j.Warn(nil, "had members", strings.Join(moved, " "))
		}
	}
	return j.Do("delete")
}

func GroupAdmins() object.Type {
	return object.Type{
		Pool: object.Groups, Part: "administrators", Doc: "The complete set of a group's administrators.",
		Body: dialect.Members{
			dialect.IDFrom("id"),
			dialect.Number("group_id", "id").Of(object.ID, "The group.").ForceNew().Required(),
			object.NumberSet("users_ids", admins).Of(object.IDs, "The administrators, who must be members.").Required(),
		},
		Adoption: lifecycle.Adoption{Subject: object.Accounts, Prefix: "group"}, Census: withAdmins,
		Observe: observeAdmins, Allocate: adoptAdmins, Update: changeAdmins,
		Delete: func(j *object.Job) error {
			return object.EachID(model.Words(j.Observed.Get(admins)), j.Call("deladmin"))
		},
	}
}

func adoptAdmins(j *object.Job) error {
	return adopt(j, func(group *api.Node) error {
		if present := group.IDs("ADMINS"); len(present) > 0 {
			return lifecycle.Importable(errors.New("the group has administrators already, and they were left alone: users "+strings.Join(present, ", ")), j.Intent.Get("id"))
		} else if !j.Reserve(admins.Key()) {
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
		j.Next.Facts.Set(object.ReadFact, "1")
		// A limit that is stated at its default needs no step, and is ours all the same.
		j.Next.Facts.Set(owned, model.Join(statedQuotas(j), ","))
	}
	return err
}
