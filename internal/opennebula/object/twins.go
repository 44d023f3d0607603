package object

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/plugin"
)

// Twins describes a type of which the server makes any number of equal objects. Only its claim tells one that a killed
// apply has left from one that another resource manages, so the claim stays until the creation is complete.
type Twins struct {
	// Alike reports whether an object could be the result of the job.
	Alike func(j *Job, body *api.Node) bool
	// Starting reports whether a new object waits for its turn, or a driver is at work on it. It may be nil.
	Starting func(body *api.Node) (queued, busy bool)
}

// run is what one configured provider knows of its own creations.
type run struct {
	id string
	// before has, by pool, the caller's objects before the run's first creation.
	before sync.Map
	// taken has the objects that the run has made, or offered for an import, by name.
	taken sync.Map
}

// Begin starts a run: what was claimed until now is another's.
func (c *Cloud) Begin() {
	c.Unshare()
	c.run.Store(&run{id: rand.Text()})
}

func (c *Cloud) current() *run { return c.run.Load() }

// Reserve reports whether this is the first resource of the run to take a part of the job's object.
func (j *Job) Reserve(part string) bool {
	_, taken := j.current().taken.LoadOrStore(j.Type.Pool.Name(j.ID)+" "+part, true)
	return !taken
}

func (j *Job) earlierObjects() (all []*api.Node, err error) {
	pool, known := j.Type.Pool, &j.current().before
	err = j.Alone(j.Context, "the listing of "+pool.Noun+"s", func() error {
		if listed, ok := known.Load(pool); ok {
			all = listed.([]*api.Node)
			return nil
		}
		method, filter := pool.listing(Mine, AnyID)
		listing, err := j.Read(j.Context, method, filter...)
		if all = listing.All(pool.Element); err == nil {
			slices.SortFunc(all, func(a, b *api.Node) int { return b.Int("ID") - a.Int("ID") })
			known.Store(pool, all)
		}
		return err
	})
	return all, err
}

// AmongTwins makes the object, unless an apply that did not finish has left one for the same purpose.
func (j *Job) AmongTwins(send func() error) error {
	pool := j.Type.Pool
	earlier, err := j.earlierObjects()
	if api.IsFault(err) {
		// One stored emoji breaks the listing, which is no reason to make no more VMs.
		j.Warn(nil, "may exist already", "Nothing shows whether a killed apply has left one: "+err.Error())
	} else if err != nil {
		return fmt.Errorf("looking for one that a killed apply has left: %w", err)
	}
	var twin *api.Node
	for _, body := range earlier {
		found := claimOn(body)
		if found.run == "" && twin == nil && j.Type.Twins.Alike(j, body) {
			twin = body
		}
		if found.run == "" || found.run == j.claim.run || found.purpose != j.claim.purpose {
			continue
		}
		if _, offered := j.current().taken.LoadOrStore(pool.Name(body.Int("ID")), true); offered {
			continue
		}
		if stays, err := j.staysClaimed(body.Int("ID"), Claim, j.Type.Twins.Starting); err != nil {
			return err
		} else if stays {
			return leftBehind(fmt.Sprintf("%s (%s)", pool.Name(body.Int("ID")), body.Get("NAME")), body.Get("ID"))
		}
	}
	if err = send(); twin == nil || api.Unanswered(err) {
		return err
	}
	// A replacement has destroyed its predecessor since the listing.
	if now, readErr := j.Info(j.Context, pool, twin.Int("ID")); readErr != nil || isDone(now) {
		return err
	}
	return j.nameTwin(err, pool.Name(twin.Int("ID")), twin.Get("ID"))
}

func leftBehind(name, importID string) error {
	return lifecycle.Importable(fmt.Errorf("%s was left by an apply that did not finish making it, so no second one was made. "+
		"To start afresh, delete it. If that apply is still running, wait for its end", name), importID)
}

// nameTwin tells of a complete object that is like the new one. It may be another resource's, or one whose state was
// lost after its creation, and the server cannot say which.
func (j *Job) nameTwin(makeErr error, twin, importID string) error {
	if makeErr != nil {
		return lifecycle.Importable(fmt.Errorf("%w\n\n%s is like this one, and may hold what it needs", makeErr, twin), importID)
	}
	j.Warn(nil, "has a twin", twin+" is like this one. Unless this apply replaces it or a state has it, a killed apply has left it: delete it.")
	return nil
}

func isDone(body *api.Node) bool {
	const done = 6
	return body.Name == VMs.Element && body.Int("STATE") == done
}

// staysClaimed gives an apply that is still running the time to take its claim back.
func (j *Job) staysClaimed(id int, note Note, starting func(*api.Node) (queued, busy bool)) (stays bool, err error) {
	const queueFactor = 3
	began := time.Now()
	idle := began
	err = api.Await(j.Context, func() (string, error) {
		body, err := j.Info(j.Context, j.Type.Pool, id)
		if stays = err == nil && !isDone(body) && editable(body).Get(string(note)) != ""; !stays {
			return "", err
		}
		if starting != nil {
			if queued, busy := starting(body); busy || queued && time.Since(began) < (queueFactor-1)*j.Patience {
				idle = time.Now()
			}
		}
		if time.Since(idle) < j.Patience {
			return "another apply to finish with " + j.Type.Pool.Name(id), nil
		}
		return "", nil
	})
	if api.IsMissing(err) {
		return false, nil
	}
	return stays, err
}

// settleClaim ends a creation's claim, unless it is still needed: by a type with twins until the update that follows,
// and if the CLI has gone, so that no state will have the object.
func (j *Job) settleClaim(succeeded bool) error {
	if needed := j.Type.Twins != nil && (succeeded || plugin.Abandoned(j.Context)); j.claim != nil && j.ID >= 0 && !needed {
		return j.Erase(Claim)
	}
	return nil
}
