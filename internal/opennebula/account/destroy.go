package account

import (
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// Facts that let a plan say what goes with an account.
const (
	usage          model.Fact = "possessions"
	primaryMembers model.Fact = "primary_members"
	otherMembers   model.Fact = "other_members"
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
	r.Out.Facts.Set(usage, describeUsage(r.Body))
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
	r.Out.Facts.Set(primaryMembers, strings.Join(primary, ", "))
	r.Out.Facts.Set(otherMembers, strings.Join(others, ", "))
	return nil
}

func describeEviction(group model.Object) (sentences []string) {
	if names := group.Facts[primaryMembers]; names != "" {
		sentences = append(sentences, "It is the primary group of "+names+", who move to group 1, users, and get that group's rights.")
	}
	if names := group.Facts[otherMembers]; names != "" {
		sentences = append(sentences, "It is a group of "+names+", who leave it.")
	}
	if ids := group.Get(members); ids != "" && sentences == nil {
		sentences = append(sentences, "The users "+strings.Join(object.Members(ids), ", ")+" leave it, and move to group 1 if it is their primary group.")
	}
	return sentences
}

func groupDestroyWarning(group model.Object, replaced bool) string {
	return describeLoss(describeEviction(group), group, replaced, "members, administrators, quotas, ACL rules and places in VDCs")
}

func userDestroyWarning(user model.Object, replaced bool) string {
	return describeLoss(nil, user, replaced, "groups, roles as an administrator, quotas, ACL rules and login tokens")
}

func describeLoss(sentences []string, account model.Object, replaced bool, lost string) string {
	if owned := account.Facts[usage]; owned != "" {
		sentences = append(sentences, "What belongs to it ("+owned+") stays under an id that no longer exists.")
	}
	if replaced {
		sentences = append(sentences, "The new one has another id, and only the "+lost+" that a configuration gives it.")
	}
	return strings.Join(sentences, " ")
}
