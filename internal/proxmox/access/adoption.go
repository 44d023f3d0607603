package access

import (
	"encoding/json"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/pool"
)

// adoption leaves a holder's permissions to resources of their own, unless a state has them in its blocks.
func (h holder) adoption(is lifecycle.Noun, refers map[string][]lifecycle.Reference) lifecycle.Adoption {
	return lifecycle.Adoption{
		Subject: noun.Access, Offers: []lifecycle.Offer{{Noun: is, Attr: h.kind + "_id"}}, Refers: refers, LeftToOthers: []string{grants}, Secrets: []string{"keys"},
		Covers: func(s model.Object) (keys []string) {
			for _, grant := range o.SplitRecords(s.Get(grants)) {
				keys = append(keys, permissionKey(grant["roles"], s.Get(h.key), grant["path"]))
			}
			return keys
		},
	}
}

func permissionKey(role, holder, path string) string {
	return "Permission " + role + " of " + holder + " on " + aclPath.Canonical(path)
}

var accountSight = cluster.Sight{Objects: "Users, groups, tokens and permissions", Privilege: "Sys.Audit", Path: "/access"}

var aclAdoption = lifecycle.Adoption{
	Subject: noun.Access,
	Key: func(s model.Object) string {
		return permissionKey(s.Get("roles"), o.Fill("{users}{groups}{tokens}", s.Settings), s.Get("path"))
	},
	Name: func(s model.Object) string { return o.Fill("{users}{groups}{tokens} {roles} {path}", s.Settings) },
	Refers: map[string][]lifecycle.Reference{
		"role_id": lifecycle.Naming(noun.Role), "user_id": lifecycle.Naming(noun.User), "group_id": lifecycle.Naming(noun.Group), "token_id": lifecycle.Naming(noun.Token),
		"path": {
			{Noun: noun.Guest, Pattern: `^/vms/(\d+)$`}, {Noun: noun.Pool, Pattern: `^/pool/(.+)`}, {Noun: noun.Storage, Pattern: `^/storage/(.+)`},
			{Noun: noun.Group, Pattern: `^/access/groups/(.+)`}, {Noun: noun.Realm, Pattern: `^/access/realm/(.+)`}, {Noun: noun.Zone, Pattern: `^/sdn/zones/([^/]+)`},
			{Noun: noun.Mapping("pci"), Pattern: `^/mapping/pci/(.+)`}, {Noun: noun.Mapping("usb"), Pattern: `^/mapping/usb/(.+)`}, {Noun: noun.Mapping("dir"), Pattern: `^/mapping/dir/(.+)`},
		},
	},
}

var aclCensus = o.Census{Path: aclList, Sight: accountSight, Objects: func(entry o.Reply) []model.Object {
	return []model.Object{model.NewObject(model.Settings{"path": entry.Text("path"), "roles": entry.Text("roleid"), model.Address(entry.Text("type") + "s"): entry.Text("ugid")})}
}}

var tokenCensus = o.Census{Path: "/access/users?full=1", Objects: func(user o.Reply) (tokens []model.Object) {
	var listed []o.Reply
	_ = json.Unmarshal([]byte(user["tokens"]), &listed) // A user without tokens has no list.
	for _, token := range listed {
		tokens = append(tokens, model.NewObject(model.Settings{"userid": user.Text("userid"), "tokenid": token.Text("tokenid")}))
	}
	return tokens
}}

// membershipCensus has only the storages, since a guest names its own pool.
var membershipCensus = o.Census{Path: "/pools?poolid={poolid}", Within: o.EachOf("/pools", "poolid"), Objects: func(found o.Reply) (members []model.Object) {
	// A storage is listed once for each node.
	var storages []string
	for _, member := range pool.Members(found.Text("members")) {
		if member.Storage != "" && !slices.Contains(storages, member.Storage) {
			storages, members = append(storages, member.Storage), append(members, model.NewObject(withType(model.Settings{"storage": member.Storage})))
		}
	}
	return members
}}

func isBuiltInRealm(realm o.Reply) bool {
	return slices.Contains(strings.Fields("pam pve"), realm.Text("type"))
}
