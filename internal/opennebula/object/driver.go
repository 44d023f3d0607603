package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/plugin"
)

const defaultMinutes = "20"

// The modes of an update call.
const (
	Replace = 0
	Merge   = 1
)

// Unchanged keeps the owner or the group in a chown call.
const Unchanged = -1

type driver struct {
	*Type
	cloud *Cloud
	model *converge.Model
}

// Reading is one read of an object.
type Reading struct {
	*Cloud
	Context  context.Context
	Type     *Type
	Model    *converge.Model
	Occasion lifecycle.Occasion
	// Last is the previous read, or what state says. Out is the result so far.
	Last, Out converge.Settings
	// ID and Body are those of the object, which for a part is its parent.
	ID   int
	Body *api.Node
}

// Importing reports whether nothing but the object's id is known.
func (r *Reading) Importing() bool { return r.Last["@read"] == "" && r.Last["name"] == "" }

// Carry keeps facts from the last read.
func (r *Reading) Carry(addresses ...string) {
	for _, address := range addresses {
		r.Out.Set(address, r.Last[address])
	}
}

func (d *driver) Read(ctx context.Context, last converge.Settings, occasion lifecycle.Occasion) (converge.Settings, error) {
	if err := d.cloud.Ready(ctx); err != nil {
		return nil, err
	}
	r := &Reading{
		Cloud: d.cloud, Context: ctx, Type: d.Type, Model: d.model, Occasion: occasion,
		Last: last, Out: converge.Settings{"id": last["id"], "@read": "1"}, ID: api.Number(last[cmp.Or(d.Parent, "id")]),
	}
	var err error
	switch {
	case d.Parent != "" && r.ID < 0:
		return nil, errors.New("the import id takes the form " + d.ImportID)
	case d.Fetch != nil:
		r.Body, err = d.Fetch(r)
	default:
		r.Body, err = d.cloud.Info(ctx, d.Pool, r.ID)
	}
	if api.IsMissing(err) {
		return nil, lifecycle.ErrGone
	} else if err != nil {
		return nil, err
	}
	if d.Part == "" {
		r.readCommon()
	}
	if d.Observe != nil {
		if err := d.Observe(r); err != nil {
			return nil, err
		}
	}
	r.restoreExpanded()
	return r.Out, r.hideSecrets()
}

var permissionBits = []string{"OWNER_U", "OWNER_M", "OWNER_A", "GROUP_U", "GROUP_M", "GROUP_A", "OTHER_U", "OTHER_M", "OTHER_A"}

func (r *Reading) readCommon() {
	body, out := r.Body, r.Out
	out.Set("name", body.Get("NAME"))
	if r.Type.Pool.Owned {
		for address, key := range map[string]string{"@uid": "UID", "@gid": "GID", "user": "UNAME", "group": "GNAME"} {
			out.Set(address, body.Get(key))
		}
		bits := 0
		for _, key := range permissionBits {
			bits = bits<<1 | max(body.Int("PERMISSIONS", key), 0)
		}
		out["permissions"] = fmt.Sprintf("%03o", bits)
	}
	if level := body.Int("LOCK", "LOCKED"); level > 0 && level < len(lockLevels) {
		out["lock"] = lockLevels[level]
	}
	// A user's TOKEN_PASSWORD signs login tokens.
	skip := append(r.observeNotes(), "TOKEN_PASSWORD")
	for _, list := range r.Type.Lists {
		skip = append(skip, list.Vector)
		r.readList(list, editable(body).All(list.Vector))
	}
	Flatten(out, editable(body), skip...)
}

// editable returns the template that an update call replaces.
func editable(body *api.Node) *api.Node { return body.Child(editableName(body.Name)) }

func editableName(element string) string {
	if element == VMs.Element {
		return "USER_TEMPLATE"
	}
	return "TEMPLATE"
}

// Job is one create, update or delete.
type Job struct {
	*Cloud
	*lifecycle.Change
	Context context.Context
	Type    *Type
	// ID is that of the object, which for a part is its parent.
	ID int

	// caller is the context without the time limit.
	caller context.Context
	claim  *claim
	equals func(*api.Node) bool
	// made is the id of what has been created.
	made string
}

func (d *driver) run(ctx context.Context, change *lifecycle.Change, operation string, work func(*Job) error) error {
	if err := d.cloud.Ready(ctx); err != nil {
		return err
	}
	limit, _ := time.ParseDuration(cmp.Or(change.Intent["timeouts."+operation], defaultMinutes+"m"))
	if minutes := change.Intent["timeout"]; minutes != defaultMinutes && api.Number(minutes) > 0 {
		limit = time.Duration(api.Number(minutes)) * time.Minute
	}
	limited, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the time limit of %s for %s has passed", limit, operation))
	defer cancel()
	defer d.cloud.Unshare()
	own := cmp.Or(d.Parent, "id")
	return work(&Job{Cloud: d.cloud, Change: change, Context: limited, caller: ctx, Type: d.Type, ID: api.Number(cmp.Or(change.Observed[own], change.Intent[own]))})
}

func (d *driver) Create(ctx context.Context, change *lifecycle.Change) error {
	return d.run(ctx, change, "create", func(j *Job) error {
		allocate := d.Allocate
		if allocate == nil {
			allocate = func(j *Job) error { return j.AllocateDraft() }
		}
		err := allocate(j)
		return cmp.Or(err, j.settleClaim(err == nil))
	})
}

func (d *driver) Update(ctx context.Context, change *lifecycle.Change) error {
	operation := "update"
	if change.Completing {
		operation = "create"
	}
	err := d.run(ctx, change, operation, func(j *Job) error {
		if d.Part != "" {
			return InTurn(j.particular(d.Type.Update), j.erasePartClaim)
		}
		return j.unlocked(j.update)
	})
	if err != nil && d.Part == "" && change.Completing && Claim.In(change.Observed) && !plugin.Abandoned(ctx) {
		// State has it as tainted, and its successor must not take it for a leftover.
		lingering, cancel := api.Linger(ctx)
		defer cancel()
		_ = d.run(lingering, change, operation, func(j *Job) error { return j.Erase(Claim) })
	}
	return err
}

func (d *driver) Delete(ctx context.Context, change *lifecycle.Change) error {
	return d.run(ctx, change, "delete", func(j *Job) error {
		if lock := j.Observed["lock"]; lock == "USE" || lock == "MANAGE" {
			return fmt.Errorf(`it is locked at level %s. Apply lock = "UNLOCK" first`, lock)
		}
		remove := d.Type.Delete
		if remove == nil {
			remove = func(j *Job) error { return j.Do("delete") }
		}
		if d.Part != "" {
			if err := j.erasePartClaim(); err != nil {
				return err
			}
		}
		err := remove(j)
		if err == nil {
			return nil
		}
		// Deleting one object can take another with it, such as the ACL rules that name it.
		if _, readErr := d.Read(ctx, j.Observed, lifecycle.BeforeWrite); errors.Is(readErr, lifecycle.ErrGone) {
			return nil
		}
		return err
	})
}

// Allocate makes the object with the pool's allocate call.
func (j *Job) Allocate(args ...any) error { return j.MakeWith(j.Type.Pool.Method+".allocate", args...) }

// AllocateDraft is AllocateTemplate with the template that the configuration asks for, and any further arguments.
func (j *Job) AllocateDraft(args ...any) error {
	j.RememberSent(InTemplate)
	return j.AllocateTemplate(j.Draft(), args...)
}

// Made records the id of what has been created.
func (j *Job) Made(id int) {
	j.made = strconv.Itoa(id)
	identity := converge.Settings{"id": j.made}
	if j.Type.Parent == "" {
		j.ID = id
	} else {
		identity[j.Type.Parent] = strconv.Itoa(j.ID)
	}
	j.Created(identity)
}

// Do calls a method of the pool on the object.
func (j *Job) Do(verb string, args ...any) error {
	return j.Write(j.Context, j.Type.Pool.Method+"."+verb, append([]any{j.ID}, args...)...)
}

// Fresh reads the object.
func (j *Job) Fresh() (*api.Node, error) { return j.Info(j.Context, j.Type.Pool, j.ID) }

// Until polls the object until check has nothing left to wait for.
func (j *Job) Until(check func(body *api.Node) (awaited string, err error)) error {
	return api.Await(j.Context, func() (string, error) {
		body, err := j.Fresh()
		if err != nil {
			return "", err
		}
		return check(body)
	})
}

// UntilGone waits for the end of a delete that a driver carries out. failed is the state that shows its failure.
func (j *Job) UntilGone(failed int) error {
	err := j.Until(func(body *api.Node) (string, error) {
		if body.Int("STATE") == failed {
			return "", Failure(body, "the driver could not delete it")
		}
		return "the " + j.Type.Pool.Noun + " to go", nil
	})
	if api.IsMissing(err) {
		return nil
	}
	return err
}

// Failure is an error with the driver's last message, if the object has one.
func Failure(body *api.Node, problem string) error {
	if message := editable(body).Get("ERROR"); message != "" {
		return fmt.Errorf("%s. The server's last error is: %s", problem, message)
	}
	return errors.New(problem)
}

// Wanted returns the stated values together with those of the steps.
func (j *Job) Wanted() converge.Settings {
	wanted := j.Intent.Clone()
	maps.Copy(wanted, j.Target())
	return wanted
}

// Added returns the slots of a family that the steps fill.
func (j *Job) Added(family string) []string { return Added(j.Proposal, family) }

// Removed returns the slots of a family that the steps empty.
func (j *Job) Removed(family string) []string { return Removed(j.Proposal, family) }

// Added returns the slots of a family that the steps fill.
func Added(p *converge.Proposal, family string) []string {
	return slotsWhere(p, family, func(step converge.Step) bool { return step.To == family && !InOption(step) })
}

// Removed returns the slots of a family that the steps empty.
func Removed(p *converge.Proposal, family string) []string {
	return slotsWhere(p, family, func(step converge.Step) bool { return step.To == "" && !InOption(step) })
}

// Altered returns the slots of a family whose device stays and has steps.
func Altered(p *converge.Proposal, family string) []string {
	return slotsWhere(p, family, func(step converge.Step) bool { return !p.Steps.Has(converge.Key(step.Address)) })
}

// InOption reports whether a step changes an option rather than a key or a device as a whole.
func InOption(step converge.Step) bool { return converge.Key(step.Address) != step.Address }

func slotsWhere(p *converge.Proposal, family string, holds func(converge.Step) bool) (slots []string) {
	for _, step := range p.Steps {
		if slot := converge.Key(step.Address); slot != family && converge.Family(slot) == family && holds(step) {
			slots = append(slots, slot)
		}
	}
	return slices.Compact(slots)
}

// Adjust takes the step for a set of ids, if there is one, by adding and then removing members.
func (j *Job) Adjust(address string, add, remove func(id int) error) error {
	step, ok := j.Steps.Find(address)
	if !ok {
		return nil
	}
	added, removed := PortionChange(j.Model.Effective(address, step.To, nil), j.Model.Effective(address, step.From, nil))
	return errors.Join(EachID(added, add), EachID(removed, remove))
}

// EachID stops at the first error.
func EachID(ids []string, visit func(id int) error) error {
	for _, id := range ids {
		if err := visit(api.Number(id)); err != nil {
			return err
		}
	}
	return nil
}

// Call returns a function that calls a method of the pool on the object and one more id.
func (j *Job) Call(verb string, before ...any) func(id int) error {
	return func(id int) error { return j.Do(verb, append(slices.Clone(before), id)...) }
}

// InTurn stops at the first error.
func InTurn(stages ...func() error) error {
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}
