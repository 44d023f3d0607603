package object

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
)

// NewPart is a range or a router's NIC that is about to be added. The server takes any number of equal ones, so the
// parent carries the claim, which lists those that it had before.
type NewPart struct {
	// Class is what it has in common with every part that it could be mistaken for.
	Class string
	// Alike returns the ids of the parent's parts that could be the result of the job.
	Alike func(parent *api.Node) []string
	// Addressed is set if it states an address, so that one that is alike is in its way.
	Addressed bool
	Add       func() error
}

func partClaim(class string) Note {
	return Note(fmt.Sprintf("%s_%08X", Claim, crc32.ChecksumIEEE([]byte(class))))
}

// ObserveClaim finds the claim of the apply that added this part.
func (r *Reading) ObserveClaim(class string) {
	note := partClaim(class)
	if found := parseClaim(editable(r.Body).Get(string(note))); found.run != "" && !slices.Contains(strings.Fields(found.purpose), r.Last["id"]) {
		r.Out[Claim.address()] = string(note)
	}
}

func (j *Job) erasePartClaim() error {
	if !Claim.In(j.Observed) {
		return nil
	}
	return j.Alone(j.Context, j.claimsTurn(), func() error { return j.Erase(Note(j.Observed[Claim.address()])) })
}

func (j *Job) claimsTurn() string { return "the parts of " + j.Type.Pool.Name(j.ID) }

func (j *Job) partName(id string) (name, importID string) {
	return j.Type.Part + " " + id + " of " + j.Type.Pool.Name(j.ID), strconv.Itoa(j.ID) + ":" + id
}

// AddPart adds a part, unless it is there already.
func (j *Job) AddPart(part NewPart) error {
	return j.Alone(j.Context, j.claimsTurn(), func() error {
		parent, err := j.Fresh()
		if err != nil {
			return err
		}
		alike := part.Alike(parent)
		if !part.Addressed {
			return j.addClaimed(part, parent, alike)
		} else if len(alike) == 0 {
			return part.Add()
		}
		name, importID := j.partName(alike[0])
		return lifecycle.Importable(fmt.Errorf("%s has that address already", name), importID)
	})
}

func (j *Job) addClaimed(part NewPart, parent *api.Node, alike []string) error {
	note, this := partClaim(part.Class), j.current()
	found := parseClaim(editable(parent).Get(string(note)))
	if left := Without(alike, strings.Fields(found.purpose)); found.run != "" && found.run != this.id && len(left) > 0 {
		if stays, err := j.staysClaimed(j.ID, note, nil); err != nil {
			return err
		} else if stays {
			return leftBehind(j.partName(left[0]))
		}
	}
	err := j.Leave(note, claim{this.id, "after", strings.Join(alike, " ")}.String())
	if err == nil {
		err = part.Add()
	}
	if j.made == "" || j.caller.Err() == nil {
		err = cmp.Or(err, j.Erase(note))
	}
	if j.made == "" {
		return err
	}
	own, _ := j.partName(j.made)
	this.taken.Store(own, true)
	for _, id := range alike {
		name, importID := j.partName(id)
		if _, ours := this.taken.Load(name); !ours && err == nil {
			return j.nameTwin(nil, name, importID)
		}
	}
	return err
}
