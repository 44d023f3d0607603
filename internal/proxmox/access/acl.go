package access

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	o "fixpoint/internal/proxmox/object"
)

const (
	aclList = "/access/acl"
	// The server accepts a permission for root and stores nothing.
	root       = "root@pam"
	rootHasAll = "root@pam has every privilege everywhere, so the server stores no permission for it."
)

var subjects = []string{"users", "groups", "tokens"}

func aclPathField() *o.Field {
	return o.String("path", "path", aclPath, "The path of the objects that the role applies to.")
}

func propagateField() *o.Field {
	return o.Bool("propagate", "propagate", "Whether the role also applies below the path.")
}

var acl = &o.Type{
	Noun: "Permission", Doc: "Grants a role on a path to a user, a group or a token.",
	ID: "{path}?{users}{groups}{tokens}?{roles}", ImportIDs: []string{"PATH?USER?ROLE", "PATH?GROUP?ROLE", "PATH?USER!TOKEN?ROLE"}, ParseID: parseACLID,
	Name:   func(s c.Settings) string { return o.Fill("{roles} of {users}{groups}{tokens} on {path}", s) },
	Create: "PUT " + aclList, Update: "PUT " + aclList, File: userFile,
	Login: o.Login{Keys: []string{"propagate"}, Needs: func(login string, grant c.Settings) bool {
		return grant["tokens"] == login || grant["users"] == userOf(login) && grant["users"] != root
	}},
	Members: o.Members{
		aclPathField().Identity().Resent(),
		o.String("role_id", "roles", roleID, "The role to grant.").Identity().Resent(),
		o.String("user_id", "users", userID, "The user who gets the role.").Fixed().Resent(),
		o.String("group_id", "groups", plainName, "The group that gets the role.").Fixed().Resent(),
		o.String("token_id", "tokens", tokenID, "The token that gets the role.").Fixed().Resent(),
		propagateField().Computed().Absent("1").Resent(),
	},
	Check: func(desired *c.Desired) diag.List {
		if name, _ := desired.Stated("users"); name == root {
			return diag.List{{Warning: true, Summary: "A permission for root@pam has no effect", Detail: rootHasAll}}
		}
		return o.ExactlyOne(desired, "user_id, group_id and token_id", subjects...)
	},
	OnRead: readACL,
	OnCreate: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
		if change.Intent["users"] == root {
			change.Created(d.Type.Identity(change.Intent))
			return nil
		}
		return d.Create(ctx, change)
	},
	OnUpdate: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
		change.Remember("propagate", change.After("propagate"))
		return d.Update(ctx, change)
	},
	OnDelete: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
		params := d.Type.Params(change)
		params.Set("delete", "1")
		return d.Call(ctx, d.Type.Update, nil, params, nil)
	},
}

func parseACLID(id string) (c.Settings, error) {
	parts := strings.Split(id, "?")
	if len(parts) != 3 {
		return nil, errors.New("it must have three parts")
	}
	subject := "groups"
	if strings.Contains(parts[1], "!") {
		subject = "tokens"
	} else if strings.Contains(parts[1], "@") {
		subject = "users"
	}
	path, err := aclPath.Parse(parts[0])
	if err != nil || parts[1] == "" || parts[2] == "" {
		return nil, errors.New("it must name a path, a holder and a role")
	}
	return c.Settings{"path": path, subject: parts[1], "roles": parts[2]}, nil
}

func readACL(ctx context.Context, d o.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	now := d.Type.Identity(last)
	now["path"] = aclPath.Canonical(now["path"])
	if now["users"] == root {
		now.Set("propagate", last["propagate"])
		return now, nil
	}
	entries, err := d.Listing(ctx, aclList, occasion)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Text("path") == now["path"] && entry.Text("roleid") == now["roles"] && entry.Text("ugid") == now[entry.Text("type")+"s"] {
			now.Set("propagate", entry.Text("propagate"))
			return now, nil
		}
	}
	if err := seesGrantsOn(ctx, d, now["path"]); err != nil {
		return nil, err
	}
	return nil, lifecycle.ErrGone
}

// seesGrantsOn fails unless the list of permissions is complete for a path. It shows only what the caller may change.
func seesGrantsOn(ctx context.Context, d o.Driver, path string) error {
	area, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	delegated := map[string]string{"vms": "VM.Allocate", "storage": "Datastore.Allocate", "pool": "Pool.Allocate"}[area]
	for _, need := range [][]string{{"/access", "Sys.Audit"}, {path, "Permissions.Modify", delegated}} {
		var held map[string]o.Reply
		if err := d.Client.Get(ctx, "/access/permissions", url.Values{"path": {need[0]}}, &held); err != nil {
			return err
		}
		if slices.ContainsFunc(need[1:], func(name string) bool { return held[need[0]][name] != "" }) {
			return nil
		}
	}
	return fmt.Errorf("cannot tell whether the permission on %s is gone: %s needs Permissions.Modify there, or Sys.Audit on /access, to see it", path, d.Client.User())
}

// holder gives a user or a group its inline acl blocks. A grant is a record with path, roles and propagate.
type holder struct{ kind, key string }

const grants = "acl"

func (h holder) blocks() *o.Field {
	field := o.Records(c.Block{
		Name: grants, Shape: c.BlockSet, Deprecated: true,
		Doc: "All permissions of the " + h.kind + ". Without any block they are left to proxmox_acl.",
	}, grants, aclPathField().Required(), o.String("role_id", "roles", roleID, "The role to grant.").Required(), propagateField().Default("0"))
	field.Setting.Overridden = func(_, _ string, context c.Settings) string {
		if context["userid"] == root {
			return rootHasAll
		}
		return ""
	}
	return field.Local().Loose().Samples("path=/vms,propagate=1,roles=PVEAuditor\npath=/,propagate=0,roles=PVEVMUser", "path=/vms,propagate=0,roles=PVEAuditor")
}

func (h holder) read(ctx context.Context, d o.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	now, err := d.Read(ctx, last, occasion)
	if err != nil {
		return nil, err
	}
	entries, err := d.Listing(ctx, aclList, occasion)
	var held []map[string]string
	for _, entry := range entries {
		if entry.Text("type") == h.kind && entry.Text("ugid") == now[h.key] {
			held = append(held, map[string]string{"path": entry.Text("path"), "roles": entry.Text("roleid"), "propagate": entry.Text("propagate")})
		}
	}
	now.Set(grants, o.JoinRecords(held))
	return now, err
}

// without returns the grants whose path and role are not among the others.
func without(all, others string) []map[string]string {
	kept := o.SplitRecords(others)
	return slices.DeleteFunc(o.SplitRecords(all), func(grant map[string]string) bool {
		return slices.ContainsFunc(kept, func(other map[string]string) bool {
			return other["path"] == grant["path"] && other["roles"] == grant["roles"]
		})
	})
}

func (h holder) review(p *c.Proposal) {
	i := slices.IndexFunc(p.Steps, func(step c.Step) bool { return step.Address == grants })
	if i < 0 || p.Steps[i].Unknown {
		return
	}
	step := &p.Steps[i]
	if !step.Stated {
		// The last block is gone, which takes away only what the blocks granted.
		if step.To = o.JoinRecords(without(step.From, p.Earlier[grants])); step.To == step.From {
			p.Drop(grants)
		}
		return
	}
	// While there was no block, state did not follow the server, so the plan's own lines may not show these.
	for _, grant := range without(o.JoinRecords(without(step.From, step.To)), p.Earlier[grants]) {
		p.Warn(step.Path, "loses "+grant["roles"]+" on "+grant["path"], "The acl blocks list all its permissions, and this one is not among them.")
	}
}

// update grants before it revokes, so that nothing that stays is ever missing.
func (h holder) update(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
	if err := d.Update(ctx, change); err != nil {
		return err
	}
	step, _ := change.Steps.Find(grants)
	had := strings.Split(step.From, "\n")
	calls := slices.DeleteFunc(o.SplitRecords(step.To), func(grant map[string]string) bool { return slices.Contains(had, o.FormatProperties(grant)) })
	for _, grant := range without(step.From, step.To) {
		grant["delete"] = "1"
		calls = append(calls, grant)
	}
	for _, grant := range calls {
		params := url.Values{h.kind + "s": {change.Observed[h.key]}}
		for name, value := range grant {
			params.Set(name, value)
		}
		if err := d.Call(ctx, "PUT "+aclList, nil, params, nil); err != nil {
			return err
		}
	}
	return nil
}
