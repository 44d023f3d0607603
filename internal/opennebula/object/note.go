package object

import (
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
)

// Note is a key in an object's template that says that work on it has begun and not ended. A killed provider writes
// no state, so only the server can tell the next run. A note that a read finds is a step: the work is completed, and
// then the note is taken out.
type Note string

// NotePrefix starts the key of every note.
const NotePrefix = "FIXPOINT_"

// The notes.
const (
	// Claim is on a new object until its creation is complete.
	Claim Note = NotePrefix + "CLAIM"
	// Restart is on a VM that is off for a resize.
	Restart Note = NotePrefix + "RESTART"
	// Replug is on a VM whose devices are detached in order to be attached again.
	Replug Note = NotePrefix + "REPLUG"
	// Rules is on a VDC that withdraws grants, and has the ACL rules that other VDCs must keep.
	Rules Note = NotePrefix + "RULES"
)

// indelible is the fact that the caller may make the object, but not update it, so that its claim stays.
const indelible = "@indelible"

var notes = []Note{Claim, Restart, Replug, Rules}

func (n Note) address() string { return strings.ToLower(string(n)) }

// Text returns what a read has found in the note.
func (n Note) Text(observed converge.Settings) string { return observed[n.address()] }

// In reports whether a read has found the note.
func (n Note) In(observed converge.Settings) bool { return n.Text(observed) != "" }

// observeNotes returns the keys that are notes, those about the object's parts included.
func (r *Reading) observeNotes() (keys []string) {
	for _, attribute := range editable(r.Body).Elements() {
		if strings.HasPrefix(attribute.Name, string(Claim)) {
			keys = append(keys, attribute.Name)
		}
	}
	r.Carry(indelible)
	for _, note := range notes {
		if text := editable(r.Body).Get(string(note)); note != Claim || parseClaim(text).run != "" && r.Out[indelible] == "" {
			r.Out.Set(note.address(), text)
		}
		keys = append(keys, string(note))
	}
	return keys
}

// reviewNotes makes an output unknown, because the CLI applies only what changes state.
func reviewNotes(p *converge.Proposal, output string) {
	for _, note := range notes {
		if !note.In(p.Observed) || p.Replaces() {
			continue
		}
		if p.Unknown(output); !p.Steps.Has(note.address()) {
			p.Steps = append(p.Steps, converge.Step{Address: note.address(), From: p.Observed[note.address()]})
		}
		p.Warn(nil, "has the mark of an apply that did not finish", "This apply completes it, and removes "+string(note)+".")
	}
}

// Leave writes a note. A site may reserve updates for administrators, and the work then goes on without one.
func (j *Job) Leave(note Note, text string) error {
	if err := j.Do("update", api.Vector("TEMPLATE", string(note), text), Merge); !api.IsDenied(err) {
		return err
	}
	return nil
}

// Erase takes a note out, also just after Ctrl-C. It tries twice, since nothing else may be left to try again for.
func (j *Job) Erase(note Note) error {
	erase := func() error {
		body, err := j.Fresh()
		if err != nil || editable(body).Child(string(note)) == nil {
			return err
		}
		editable(body).Remove(string(note))
		return j.Do("update", editable(body), Replace)
	}
	return j.Lingering(func() error {
		if erase() == nil {
			return nil
		}
		return erase()
	})
}

func (j *Job) eraseNotes() error {
	for _, note := range notes {
		if !j.Steps.Has(note.address()) {
			continue
		}
		if err := j.Erase(note); api.IsDenied(err) && j.Completing {
			j.Remember(indelible, "1")
			j.Warn(nil, "keeps the tag "+string(note), "Until that is removed, another one like it is taken for a repeat of this creation. "+err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}
