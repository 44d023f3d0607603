package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
)

// find lists the objects of some subjects, and sets those aside that a state manages.
func (r *run) find(ctx context.Context, subjects []lifecycle.Subject, criteria []criterion) (err error) {
	if err := r.catalog.connect(ctx, r.Platform); err != nil {
		return err
	}
	// The guests come first in any case, so that a bad connection is one error and not one for each type.
	var found []*object
	for _, k := range r.catalog.guests() {
		if found = append(found, r.list(ctx, k)...); r.unlisted != nil {
			return fmt.Errorf("cannot list the guests: %w\nadopt takes the connection from the environment: %s", errors.Unwrap(r.unlisted[0]), r.Platform.Variables)
		}
	}
	if !r.whole() {
		if len(found) == 0 {
			return errors.New("this user sees no guest. If there are some, it needs " + r.Platform.Sight)
		}
		if found, err = choose(found, criteria); err != nil {
			return err
		}
	}
	for _, k := range r.catalog.kinds {
		if k.Subject != lifecycle.Guests && (slices.Contains(subjects, k.Subject) || slices.Contains(subjects, k.OwnedSubject)) {
			found = append(found, r.list(ctx, k)...)
		}
	}
	r.sortOut(slices.DeleteFunc(found, func(o *object) bool { return !slices.Contains(subjects, o.subject) }))
	return nil
}

func (r *run) list(ctx context.Context, k *kind) (objects []*object) {
	entries, failures := k.List(ctx)
	for _, err := range apart(failures) {
		if unseen, isUnseen := errors.AsType[lifecycle.Unseen](err); isUnseen {
			r.unseen = appendNew(r.unseen, unseen)
		} else if err = fmt.Errorf("%s: %w", k.typeName, err); r.Platform.isRefusal(err) {
			r.unseen = appendNew(r.unseen, err)
		} else {
			r.unlisted = appendNew(r.unlisted, err)
		}
	}
	for _, entry := range entries {
		identity, err := k.resource.Dialect.ParseID(entry.ImportID)
		o := &object{Entry: entry, kind: k, subject: k.Subject, key: k.typeName + " " + entry.ImportID}
		if err != nil {
			o.failure = fmt.Errorf("%s cannot be imported: %w", o.key, err)
		} else if o.key = k.Key(model.NewObject(identity)); k.OwnedSubject != "" && k.Owner(model.NewObject(identity)).Name != "" {
			o.subject = k.OwnedSubject
		}
		objects = append(objects, o)
	}
	return objects
}

// apart undoes errors.Join.
func apart(err error) (errs []error) {
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		return slices.DeleteFunc([]error{err}, func(err error) bool { return err == nil })
	}
	for _, part := range joined.Unwrap() {
		errs = append(errs, apart(part)...)
	}
	return errs
}

func appendNew(errs []error, err error) []error {
	if slices.ContainsFunc(errs, func(other error) bool { return other.Error() == err.Error() }) {
		return errs
	}
	return append(errs, err)
}

// sortOut puts the objects in an order that depends on nothing but them, and keeps those that are ours to write.
func (r *run) sortOut(found []*object) {
	slices.SortFunc(found, func(a, b *object) int {
		return cmp.Or(cmp.Compare(a.Found.ID, b.Found.ID), model.NaturalOrder(a.key, b.key), cmp.Compare(a.ImportID, b.ImportID), cmp.Compare(a.kind.typeName, b.kind.typeName))
	})
	accounted := map[string]bool{}
	for _, o := range found {
		accounted[o.key] = accounted[o.key] || o.OtherKind == ""
	}
	for _, o := range found {
		switch {
		case o.OtherKind != "" && !accounted[o.key]:
			r.typeless, accounted[o.key] = append(r.typeless, o.key+" ("+o.OtherKind+")"), true
		case o.OtherKind != "", r.List && o.kind.Order == lifecycle.Activating:
		case r.managed[o.key] != nil:
			r.skipped = append(r.skipped, o)
		default:
			r.objects = append(r.objects, o)
		}
	}
}
