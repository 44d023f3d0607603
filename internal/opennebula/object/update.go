package object

import (
	"errors"
	"slices"
	"strconv"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
)

// unlocked lifts a lock that the configuration owns for the time of the work. Somebody else's lock stays in the way.
func (j *Job) unlocked(work func() error) error {
	before, after := j.Observed.Get("lock"), j.After("lock")
	if _, stated := j.Intent.Settings["lock"]; !stated && !j.Steps.Has("lock") {
		return work()
	}
	if before != "" {
		if err := j.Do("unlock"); err != nil {
			return err
		}
	}
	err := work()
	if err != nil {
		after = before
	}
	if after == "" {
		return err
	}
	return errors.Join(err, j.WithGracePeriod(func() error { return j.Do("lock", slices.Index(lockLevels, after)) }))
}

// update leaves ownership for last, since it may cost us the right to do the rest.
func (j *Job) update() error {
	return j.Run(rename, j.Type.Prepare, storeTemplate, j.Type.Update, removeNotes, chmod, chown)
}

func rename(j *Job) error {
	if step, ok := j.Steps.Find("name"); ok {
		return j.Do("rename", step.To)
	}
	return nil
}

// updates reports whether the update call writes an address.
func (t *Type) updates(address model.Address) bool {
	return InTemplate(address) && (t.OutsideUpdate == nil || !t.OutsideUpdate(address))
}

// storeTemplate merges where it can, so that what others write at the same moment survives. A merge cannot delete.
func storeTemplate(j *Job) error {
	updated := func(step converge.Step) bool { return j.Type.updates(step.Address) }
	if j.Type.Amend == nil && !j.Steps.Any(updated) && !slices.ContainsFunc(j.Type.Lists, j.touches) {
		return nil
	}
	body, err := j.Fresh()
	if err != nil {
		return err
	}
	before := editable(body).Clone()
	after := before.Clone()
	if err := j.edit(after); err != nil {
		return err
	}
	if j.Type.Amend != nil {
		if err := j.Type.Amend(j, after); err != nil {
			return err
		}
	}
	switch changed, deletes := difference(before, after); {
	case deletes:
		err = j.Do("update", after, Replace)
	case len(changed.Children) > 0:
		err = j.Do("update", changed, Merge)
	}
	if err == nil {
		j.RememberSent(j.Type.updates)
	}
	return err
}

// difference returns the attributes that a merge must send, and whether some are to go.
func difference(before, after *api.Node) (changed *api.Node, deletes bool) {
	changed = api.Template()
	for _, attribute := range after.Children {
		if !slices.EqualFunc(before.All(attribute.Name), after.All(attribute.Name), equal) {
			changed.Add(attribute)
		}
	}
	return changed, slices.ContainsFunc(before.Children, func(attribute *api.Node) bool { return after.Child(attribute.Name) == nil })
}

func equal(a, b *api.Node) bool {
	return a.Name == b.Name && a.Text == b.Text && slices.EqualFunc(a.Children, b.Children, equal)
}

func chmod(j *Job) error {
	step, ok := j.Steps.Find("permissions")
	if !ok {
		return nil
	}
	mode, _ := strconv.ParseInt(step.To, 8, 0) // The kind has checked it.
	bits := make([]any, len(permissionBits))
	for i := range bits {
		bits[i] = int(mode>>(len(bits)-1-i)) & 1
	}
	if j.Type.Chmod != nil {
		return j.Type.Chmod(j, func() error { return j.Do("chmod", bits...) })
	}
	return j.Do("chmod", bits...)
}

func chown(j *Job) error {
	if j.Type.Chown != nil {
		return j.Type.Chown(j)
	} else if !j.Steps.Has("user", "group") {
		return nil
	}
	const unchanged = -1
	ids := []any{unchanged, unchanged}
	for i, address := range []model.Address{"user", "group"} {
		if step, ok := j.Steps.Find(address); ok {
			var err error
			if ids[i], err = j.Named(j.Context, []Pool{Users, Groups}[i], step.To); err != nil {
				return err
			}
		}
	}
	return j.Do("chown", ids...)
}
