package object

import (
	"crypto/rand"
	"fmt"

	"fixpoint/internal/opennebula/api"
)

// claimTag marks a new object until its id is known.
const claimTag = "FIXPOINT_CLAIM"

// claim is a random value in a new object. When the answer to the call that makes it is lost, that is the only proof
// that an object is ours: another client may share our login and use the same name.
type claim struct {
	path   []string
	value  string
	tagged bool
}

// ClaimBy takes a random value that the new object needs anyway as its claim. path leads to it in the object's body.
func (j *Job) ClaimBy(value string, path ...string) { j.claim = &claim{path: path, value: value} }

// ClaimByTag adds a claim to the template of a new object. Unclaim takes it out again.
func (j *Job) ClaimByTag(template *api.Node) {
	j.claim = &claim{[]string{editableName(j.Type.Pool.Element), claimTag}, rand.Text(), true}
	template.Set(claimTag, j.claim.value)
}

// Claimed reports whether an object is the one that this job has asked for.
func (j *Job) Claimed(body *api.Node) bool { return body.Get(j.claim.path...) == j.claim.value }

// Unclaim takes the tag out of the object that was made, if it has one.
func (j *Job) Unclaim() error {
	if j.claim == nil || !j.claim.tagged || j.ID < 0 {
		return nil
	}
	j.claim.tagged = false
	remove := func() error {
		body, err := j.Fresh()
		if err != nil || !j.Claimed(body) {
			return err
		}
		editable(body).Remove(claimTag)
		return j.Do("update", editable(body), Replace)
	}
	return j.Lingering(func() error {
		if err := remove(); !api.Unanswered(err) {
			return err
		}
		return remove()
	})
}

// AllocateTemplate is Allocate for a call that takes a template first.
func (j *Job) AllocateTemplate(template *api.Node, args ...any) error {
	if j.Type.Pool.Owned {
		j.ClaimByTag(template)
	}
	return j.Allocate(append([]any{template}, args...)...)
}

// MakeWith makes the object with a call that returns its id.
func (j *Job) MakeWith(method string, args ...any) error {
	id, err := j.Make(j.Context, method, args...)
	switch {
	case err == nil:
		j.Made(id)
	case api.Unanswered(err) && j.claim == nil:
		return fmt.Errorf("%w. The server may have made the %s all the same, and allows no second one like it: if the next apply says so, import it", err, j.Type.Pool.Noun)
	case api.Unanswered(err):
		return j.FindClaimed(err)
	}
	return err
}

// FindClaimed records the object that has the claim, after a call whose answer was lost.
func (j *Job) FindClaimed(callErr error) error {
	next := 0
	err := j.Confirm(callErr, func() (bool, error) {
		method, filter := j.Type.Pool.listing(next)
		listing, err := j.Read(j.Context, method, filter...)
		for _, body := range listing.All(j.Type.Pool.Element) {
			if next = max(next, body.Int("ID")+1); j.Claimed(body) {
				j.Made(body.Int("ID"))
				return true, nil
			}
		}
		return false, err
	})
	if api.Unanswered(err) {
		key := j.claim.path[len(j.claim.path)-1]
		return fmt.Errorf("%w. If a %s with %s = %s turns up, this apply made it: import or delete it", err, j.Type.Pool.Noun, key, j.claim.value)
	}
	return err
}
