package account

import (
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// Facts that let a plan say what goes with an account.
const (
	possessions    = "@possessions"
	primaryMembers = "@primary_members"
	otherMembers   = "@other_members"
)

// describeUsage says what counts against an account's quotas.
func describeUsage(account *api.Node) string {
	var parts []string
	images := 0
	for _, entry := range account.Child("DATASTORE_QUOTA").Elements() {
		images += max(entry.Int("IMAGES_USED"), 0)
	}
	if vms := entryOf(account, "vm0").Int("VMS_USED"); vms > 0 {
		parts = append(parts, fmt.Sprintf("VMs: %d", vms))
	}
	if images > 0 {
		parts = append(parts, fmt.Sprintf("images: %d", images))
	}
	return strings.Join(parts, ", ")
}

// observeMembers names a group's members. One that the caller may not see has only its id.
func observeMembers(r *object.Reading) error {
	r.Out.Set(possessions, describeUsage(r.Body))
	ids := r.Body.IDs("USERS")
	if len(ids) == 0 {
		return nil
	}
	if r.Occasion != lifecycle.Refresh {
		r.Unshare()
	}
	users, err := r.List(r.Context, object.Users)
	if err != nil && !api.IsDenied(err) {
		return err
	}
	var primary, others []string
	for _, user := range users {
		if name := fmt.Sprintf("%s (%s)", user.Get("NAME"), user.Get("ID")); user.Int("GID") == r.ID {
			primary = append(primary, name)
		} else if slices.Contains(ids, user.Get("ID")) {
			others = append(others, name)
		}
		ids = object.Without(ids, []string{user.Get("ID")})
	}
	for _, id := range ids {
		others = append(others, "user "+id)
	}
	r.Out.Set(primaryMembers, strings.Join(primary, ", "))
	r.Out.Set(otherMembers, strings.Join(others, ", "))
	return nil
}

func describeEviction(group converge.Settings) (sentences []string) {
	if names := group[primaryMembers]; names != "" {
		sentences = append(sentences, "It is the primary group of "+names+", who move to group 1, users, and get that group's rights.")
	}
	if names := group[otherMembers]; names != "" {
		sentences = append(sentences, "It is a group of "+names+", who leave it.")
	}
	if ids := group[members]; ids != "" && sentences == nil {
		sentences = append(sentences, "The users "+strings.Join(object.Members(ids), ", ")+" leave it, and move to group 1 if it is their primary group.")
	}
	return sentences
}

func groupBystanders(group converge.Settings, replaced bool) string {
	return describeLoss(describeEviction(group), group, replaced, "members, administrators, quotas, ACL rules and places in VDCs")
}

func userBystanders(user converge.Settings, replaced bool) string {
	return describeLoss(nil, user, replaced, "groups, roles as an administrator, quotas, ACL rules and login tokens")
}

func describeLoss(sentences []string, account converge.Settings, replaced bool, lost string) string {
	if owned := account[possessions]; owned != "" {
		sentences = append(sentences, "What belongs to it ("+owned+") stays under an id that no longer exists.")
	}
	if replaced {
		sentences = append(sentences, "The new one has another id, and only the "+lost+" that a configuration gives it.")
	}
	return strings.Join(sentences, " ")
}
