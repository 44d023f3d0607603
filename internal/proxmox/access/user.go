package access

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	o "fixpoint/internal/proxmox/object"
)

var (
	userGrants  = holder{kind: "user", key: "userid"}
	groupGrants = holder{kind: "group", key: "groupid"}
)

// factTokens has the names of a user's tokens, and factHolders those who are granted a role.
const (
	factTokens  = "@tokens"
	factHolders = "@holders"
)

// naming completes a sentence with a list, unless that is empty.
func naming(sentence, list string) string {
	if list == "" {
		return ""
	}
	return sentence + ": " + strings.ReplaceAll(list, ",", ", ") + "."
}

var user = &o.Type{
	Noun: "User", Doc: "A user.", SDK: true,
	ID: "{userid}", Path: "/access/users/{userid}", Create: "POST /access/users",
	Gone: []string{"no such user"}, Unset: o.ByBlank, File: userFile,
	Login: o.Login{
		Keys:  []string{"enable", "expire", "groups", grants},
		Needs: func(login string, have c.Settings) bool { return have["userid"] == userOf(login) },
	},
	Members: o.Members{
		o.String("user_id", "userid", userID, "The user's name with its realm.").Identity(),
		o.String("comment", "comment", o.Comment, "A comment."),
		o.String("email", "email", o.Line.Sampled("one@example.com", "Two@Example.com"), "The user's email address."),
		o.String("first_name", "firstname", o.Comment, "The user's first name."),
		o.String("last_name", "lastname", o.Comment, "The user's last name."),
		o.Bool("enabled", "enable", "Whether the user may log in.").Absent("1"),
		expiry("expiration_date", "When the account expires, in RFC 3339 form. The start of 1970 means never."),
		o.Set("groups", "groups", plainName, "All groups that the user is in. If it was never given, membership is left to others.").Loose().Verbatim(),
		o.String("keys", "keys", o.Line, "The keys for the realm's second factor."),
		o.String("password", "password", o.Password.Sampled("password one", "password two"),
			"The password, in the pve realm. It cannot be read, so it is set once after an import, and taking it out leaves it in force.").Secret(),
		userGrants.blocks(),
	},
	Review: userGrants.review,
	Observe: func(reply o.Reply, now c.Settings) {
		now.Set(factTokens, strings.Join(slices.Sorted(maps.Keys(reply.Options("tokens", ""))), ","))
	},
	Losses: func(have c.Settings) string { return naming("These tokens of the user are deleted", have[factTokens]) },
	Prepare: func(change *lifecycle.Change, params url.Values) {
		if !change.Creating {
			params.Del("password")
		}
	},
	OnRead: userGrants.read,
	OnUpdate: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
		if step, ok := change.Steps.Find("password"); ok {
			if step.To != "" {
				if err := d.Client.ChangePassword(ctx, change.Observed["userid"], step.To); err != nil {
					return err
				}
			}
			o.RememberSecret(change, step)
		}
		return userGrants.update(ctx, d, change)
	},
}

// userOf returns the user behind a login, which may be a token.
func userOf(login string) string {
	name, _, _ := strings.Cut(login, "!")
	return name
}

func groupList() *o.Field {
	return o.List("groups", "groups", plainName, "The groups that the user is in.")
}

func userSource() *o.Source {
	source := user.Lookup("Reads a user.", "acl", "comment", "email", "enabled", "expiration_date", "first_name", "keys", "last_name")
	source.Outputs = append(source.Outputs, groupList())
	return source
}

func usersSource() *o.Source {
	return &o.Source{
		Doc: "Lists the users. The lists share one order.", SDK: true, ID: "users", List: user.ListAt("/access/users?full=1"),
		Columns: []o.Column{
			o.ListColumn("user_ids", user.Field("user_id")), o.ListColumn("comments", user.Field("comment")),
			o.ListColumn("emails", user.Field("email")), o.ListColumn("enabled", user.Field("enabled")),
			o.ListColumn("expiration_dates", user.Field("expiration_date")), o.ListColumn("first_names", user.Field("first_name")),
			o.ListColumn("last_names", user.Field("last_name")), o.ListColumn("keys", user.Field("keys")), o.ListColumn("groups", groupList()),
		},
	}
}

var group = &o.Type{
	Noun: "Group", Doc: "A group of users.", SDK: true,
	ID: "{groupid}", Path: "/access/groups/{groupid}", Create: "POST /access/groups",
	Gone: []string{"does not exist"}, Unset: o.ByBlank, File: userFile,
	Login: o.Login{Keys: []string{grants}, Needs: func(login string, have c.Settings) bool {
		return have[grants] != "" && userOf(login) != root && slices.Contains(c.Words(have["members"]), userOf(login))
	}},
	Members: o.Members{
		o.String("group_id", "groupid", plainName, "The group's name.").Identity(),
		o.String("comment", "comment", o.Comment, "A comment."),
		o.Set("members", "members", userID, "The users in the group.").Output(),
		groupGrants.blocks(),
	},
	Review: groupGrants.review, OnRead: groupGrants.read, OnUpdate: groupGrants.update,
	Losses: func(have c.Settings) string {
		return naming("These members lose the group and its permissions", have["members"])
	},
}

func groupsSource() *o.Source {
	return &o.Source{
		Doc: "Lists the groups. The lists share one order.", SDK: true, ID: "groups", List: group.ListAt("/access/groups"),
		Columns: []o.Column{o.ListColumn("group_ids", group.Field("group_id")), o.ListColumn("comments", group.Field("comment"))},
	}
}

var role = &o.Type{
	Noun: "Role", Doc: "A named set of privileges.", SDK: true,
	ID: "{roleid}", Path: "/access/roles/{roleid}", Create: "POST /access/roles",
	Gone: []string{"does not exist"}, Unset: o.ByBlank, File: userFile,
	Members: o.Members{
		o.String("role_id", "roleid", plainName, "The role's name. Names that start with PVE are reserved.").Identity(),
		o.Set("privileges", "privs", privilege, "The privileges that the role grants.").Required(),
	},
	OnRead: readRole,
	Losses: func(have c.Settings) string {
		return naming("These lose the permissions that grant it", have[factHolders])
	},
	Login: o.Login{Keys: []string{"privs"}, Needs: func(login string, have c.Settings) bool {
		return slices.ContainsFunc(c.Words(have[factHolders]), func(holder string) bool { return holder == login || holder == userOf(login) })
	}},
	Observe: func(reply o.Reply, now c.Settings) {
		if reply["roleid"] != "" {
			now.Set("special", reply.Text("special"))
		} else {
			// Outside a list, a role is a map from its privileges.
			now.Set("privs", strings.Join(slices.Sorted(maps.Keys(reply)), ","))
		}
	},
}

func readRole(ctx context.Context, d o.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	now, err := d.Read(ctx, last, occasion)
	if err != nil {
		return nil, err
	}
	entries, err := d.Listing(ctx, aclList, occasion)
	holders := map[string]bool{}
	for _, entry := range entries {
		if entry.Text("roleid") == now["roleid"] {
			holders[entry.Text("ugid")] = true
		}
	}
	now.Set(factHolders, strings.Join(slices.Sorted(maps.Keys(holders)), ","))
	return now, err
}

func rolesSource() *o.Source {
	return &o.Source{
		Doc: "Lists the roles. The lists share one order.", SDK: true, ID: "roles", List: role.ListAt("/access/roles"),
		Columns: []o.Column{
			o.ListColumn("role_ids", role.Field("role_id")), o.ListColumn("privileges", role.Field("privileges")),
			o.ListColumn("special", o.Bool("special", "special", "Whether the role is built in.")),
		},
	}
}

const tokenPath = "/access/users/{userid}/token/{tokenid}"

var token = &o.Type{
	Noun: "Token", Doc: "An API token.",
	ID: "{userid}!{tokenid}", Path: tokenPath, Create: "POST " + tokenPath,
	Gone: []string{"no such token", "no such user"}, Unset: o.ByBlank, File: userFile, OnRead: readToken,
	Login: o.Login{
		Keys:  []string{"expire", "privsep"},
		Needs: func(login string, have c.Settings) bool { return o.Fill("{userid}!{tokenid}", have) == login },
	},
	Members: o.Members{
		o.String("user_id", "userid", userID, "The user whom the token belongs to.").Identity(),
		o.String("token_name", "tokenid", longName, "The token's name.").Identity(),
		o.String("comment", "comment", o.Comment, "A comment."),
		expiry("expiration_date", "When the token expires, in RFC 3339 form."),
		o.Bool("privileges_separation", "privsep", "Limits the token to the permissions that are granted to the token itself.").Computed().Absent("1"),
		o.New(c.Bound("value", cty.String, c.Binding{
			Addresses: []string{"value", "userid", "tokenid"},
			Encode:    func(parts []string) cty.Value { return cty.StringVal(parts[1] + "!" + parts[2] + "=" + parts[0]) },
		}), c.Text, "The whole token, as USER!NAME=SECRET. The server shows it only once, so it is empty after an import.").Once(),
	},
}

// readToken falls back on the user's entry, which an auditor may read and which lists all its tokens.
func readToken(ctx context.Context, d o.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	now, err := d.Read(ctx, last, occasion)
	if !api.HasStatus(err, http.StatusForbidden) {
		return now, err
	}
	var owner struct{ Tokens map[string]o.Reply }
	if err := d.Call(ctx, "GET /access/users/{userid}", last, nil, &owner); err != nil {
		return nil, d.Proven(err)
	}
	reply, found := owner.Tokens[last["tokenid"]]
	if !found {
		return nil, lifecycle.ErrGone
	}
	return d.Settings(reply, last, occasion)
}
