package object

import (
	"crypto/rand"
	"fmt"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
)

// claim is the text of a Claim. When the answer to the call that makes an object is lost, it proves that the object is
// ours, although another client may share our login and use the same name.
type claim struct {
	// run tells this provider's claims from those of one that was killed. purpose says what was being made.
	run, nonce, purpose string
}

func (c claim) String() string { return strings.TrimSpace(c.run + " " + c.nonce + " " + c.purpose) }

func parseClaim(text string) claim {
	run, rest, ok := strings.Cut(text, " ")
	if !ok {
		return claim{}
	}
	nonce, purpose, _ := strings.Cut(rest, " ")
	return claim{run, nonce, purpose}
}

func claimOn(body *api.Node) claim { return parseClaim(editable(body).Get(string(Claim))) }

// Claim adds a claim to the template of a new object. source is what it is made from, if that matters.
func (j *Job) Claim(template *api.Node, source string) {
	j.claim = &claim{j.current().id, rand.Text(), strings.TrimSpace(source + " " + j.Intent["name"])}
	template.Set(string(Claim), j.claim.String())
}

// Claimed reports whether an object is the one that this job has asked for.
func (j *Job) Claimed(body *api.Node) bool { return claimOn(body) == *j.claim }

// Recognise says what else than its name an object must have to equal what is sent, where it can carry no claim.
func (j *Job) Recognise(equals func(body *api.Node) bool) { j.equals = equals }

// AllocateTemplate is Allocate for a call that takes a template first.
func (j *Job) AllocateTemplate(template *api.Node, args ...any) error {
	if j.Type.Pool.Owned {
		j.Claim(template, "")
	}
	j.Recognise(func(body *api.Node) bool {
		for _, sent := range template.Children {
			if stored := editable(body).Get(sent.Name); stored != "" && !strings.EqualFold(stored, sent.Text) && !j.Type.encrypts(TagAddress(sent.Name)) {
				return false
			}
		}
		return true
	})
	return j.Allocate(append([]any{template}, args...)...)
}

// MakeWith makes the object with a call that returns its id.
func (j *Job) MakeWith(method string, args ...any) error {
	send := func() error {
		id, err := j.Make(j.Context, method, args...)
		if err == nil {
			j.Made(id)
		} else if j.claim != nil {
			return j.FindClaimed(err)
		}
		return err
	}
	if j.Type.Twins != nil {
		return j.AmongTwins(send)
	}
	return j.makeUnique(send)
}

// makeUnique makes an object of which the server allows only one. Without a claim, one that was absent just before
// the call and equals what was sent is ours.
func (j *Job) makeUnique(send func() error) error {
	absent := false
	// A name is unique for each owner, so the server would not refuse that of an object which was given away.
	if j.claim == nil || j.Intent["user"] != "" {
		rival, err := j.rival()
		if rival != nil {
			return j.inTheWay(rival, "")
		} else if err != nil && !api.IsDenied(err) {
			return err
		}
		absent = err == nil
	}
	err := send()
	if api.Unanswered(err) && absent && j.claim == nil {
		err = j.Confirm(err, func() (bool, error) {
			found, err := j.rival()
			if found == nil || j.equals != nil && !j.equals(found) {
				return false, err
			}
			j.Made(found.Int("ID"))
			return true, nil
		})
	}
	if err != nil && j.Context.Err() == nil {
		if rival, _ := j.rival(); rival != nil {
			return j.inTheWay(rival, err.Error()+"\n\n")
		}
	}
	return err
}

func (j *Job) inTheWay(rival *api.Node, preface string) error {
	err := fmt.Errorf("%sThe server has such %s already, with the id %s, and allows no second one", preface, j.Type.Pool.indefinite(), rival.Get("ID"))
	return lifecycle.Importable(err, rival.Get("ID"))
}

// rival returns the object that the new one cannot exist beside, or nil.
func (j *Job) rival() (*api.Node, error) {
	for _, owner := range []string{"", j.Intent["user"]} {
		whose := Mine
		if owner != "" {
			whose = AllVisible
		}
		method, filter := j.Type.Pool.listing(whose, AnyID)
		listing, err := j.Read(j.Context, method, filter...)
		for _, body := range listing.All(j.Type.Pool.Element) {
			if j.Type.Rivals != nil && j.Type.Rivals(j, body) ||
				j.Type.Rivals == nil && body.Get("NAME") == j.Intent["name"] && (owner == "" || body.Get("UNAME") == owner) {
				return body, nil
			}
		}
		if err != nil || j.Intent["user"] == "" {
			return nil, err
		}
	}
	return nil, nil
}

// FindClaimed records the object that has the claim, after a call whose answer was lost.
func (j *Job) FindClaimed(callErr error) error {
	next := 0
	err := j.Confirm(callErr, func() (bool, error) {
		method, filter := j.Type.Pool.listing(Mine, next)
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
		return fmt.Errorf("%w. If the %s turns up, the next apply names it and gives its import block", err, j.Type.Pool.Noun)
	}
	return err
}
