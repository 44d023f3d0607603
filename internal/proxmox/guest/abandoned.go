package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/wait"
)

// silence is how long a guest that another machine has claimed must keep its claim unaltered to count as abandoned.
const silence = 4 * pulse

// neighbour is a guest that existed before this run created any.
type neighbour struct {
	cluster.Place
	Lock string `json:"lock"`
	// mark is read once, by the first creation that asks.
	mark func() (string, error)
}

// survey is what the creations of one run share.
type survey struct {
	guests []neighbour
	index  *cluster.Index
}

type surveyKey struct{}

// lookForAbandoned keeps a creation without an id from doubling a guest that a killed apply has made for the same
// purpose. Each such guest stops one creation, so the other twins of a count are made.
func (j *job) lookForAbandoned(ctx context.Context) error {
	shared, _ := j.session.Notes.LoadOrStore(surveyKey{}, sync.OnceValues(func() (survey, error) { return j.takeSurvey(ctx) }))
	found, err := shared.(func() (survey, error))()
	if err != nil {
		return err
	}
	name := j.Intent[j.nameKey]
	var namesakes []string
	for _, other := range found.guests {
		// A copy may not have left the node of its source yet.
		onOurNode := slices.Contains(converge.Words(j.Intent["node"]), other.Node)
		if other.Kind != j.path || !onOurNode && !j.Inherits || j.isOfThisRun(other) {
			continue
		}
		// A node that does not answer is no reason to create nothing on the others.
		statuses, err := found.index.Statuses(ctx, other.Node, j.path)
		if err != nil && other.Node == j.place.Node {
			return err
		}
		status, listed := statuses[string(other.ID)]
		if !listed || name != "" && string(status.Name) != name {
			continue
		}
		mark, err := other.mark()
		if errors.Is(err, lifecycle.ErrGone) {
			continue
		} else if err != nil {
			return err
		}
		purpose, _ := parseClaim(mark)
		if purpose != j.purpose() {
			if onOurNode && (name != "" || j.looksUnnamed(ctx, found.index, status)) {
				namesakes = append(namesakes, string(other.ID))
			}
			continue
		}
		abandoned, err := j.isAbandoned(ctx, other.Place, mark)
		if err != nil {
			return err
		}
		if abandoned && j.reserve(string(other.ID)) {
			return lifecycle.Importable(fmt.Errorf("an apply that was cut off has left %s %s on node %s, which was made for a resource like this one. "+
				"It was left alone, and no second one was made. Unless a state has it, import it or delete it", j.noun, other.ID, other.Node), string(other.ID))
		}
	}
	const advice = ". If an apply of this resource was killed just before it saved state, it has left such a guest. Delete only that one."
	if namesakes != nil && name != "" {
		j.Warn(nil, "is not the first with its name", "Guest "+strings.Join(namesakes, ", ")+" has it too"+advice)
	} else if namesakes != nil {
		j.Warn(nil, "is not the first without a name", "Guest "+strings.Join(namesakes, ", ")+" was given none either"+advice)
	}
	return nil
}

// looksUnnamed reports whether a guest has the name that the server would give ours.
func (j *job) looksUnnamed(ctx context.Context, index *cluster.Index, other cluster.Status) bool {
	name, id := string(other.Name), string(other.ID)
	if !j.Inherits {
		return name == "VM "+id || name == "CT"+id
	}
	if j.isVM() {
		return strings.HasPrefix(name, "Copy-of-VM-")
	}
	source, err := j.findSource(ctx)
	if err != nil {
		return false // The creation is about to say so.
	}
	statuses, _ := index.Statuses(ctx, source.Node, j.path)
	return source.ID != other.ID && statuses[string(source.ID)].Name == other.Name
}

func (j *job) isOfThisRun(other neighbour) bool {
	number, _ := strconv.Atoi(string(other.ID))
	return j.session.Claimed(number)
}

// takeSurvey waits for the creations that our login has under way, since a guest shows its claim only once it is made.
func (j *job) takeSurvey(ctx context.Context) (survey, error) {
	found := survey{index: cluster.NewIndex(j.client)}
	list := func() error {
		found.guests = nil
		return j.client.Get(ctx, "/cluster/resources", url.Values{"type": {"vm"}}, &found.guests)
	}
	if err := list(); err != nil {
		return found, err
	}
	var busy []string
	for _, other := range found.guests {
		if beingMade(converge.Settings{"lock": other.Lock}) && !j.isOfThisRun(other) && !slices.Contains(busy, other.Node) {
			busy = append(busy, other.Node)
		}
	}
	for _, node := range busy {
		j.awaitCreations(ctx, node)
	}
	if busy != nil {
		if err := list(); err != nil {
			return found, err
		}
	}
	for i, other := range found.guests {
		found.guests[i].mark = sync.OnceValues(func() (string, error) { return j.markOf(ctx, other.Place) })
	}
	return found, nil
}

// awaitCreations waits for those that run now, and not for later ones. How they end is their makers' business.
func (j *job) awaitCreations(ctx context.Context, node string) {
	var tasks []struct{ UPID, Type string }
	filter := url.Values{"source": {"active"}, "userfilter": {strings.Split(j.client.User(), "!")[0]}}
	_ = j.client.Get(ctx, api.Path("nodes", node, "tasks"), filter, &tasks)
	ctx, cancel := j.within(ctx, "timeout.clone")
	defer cancel()
	for _, task := range tasks {
		if slices.Contains([]string{"qmcreate", "qmclone", "vzcreate", "vzclone", "vzrestore"}, task.Type) {
			_ = wait.Poll(ctx, func() (bool, error) {
				var state struct{ Status string }
				err := j.client.Get(ctx, api.Path("nodes", node, "tasks", task.UPID, "status"), nil, &state)
				return state.Status == "stopped", err
			})
		}
	}
}

// markOf returns lifecycle.ErrGone for a guest that has gone, or that we may not see.
func (j *job) markOf(ctx context.Context, place cluster.Place) (string, error) {
	var config struct{ Description api.Scalar }
	err := j.client.Get(ctx, place.Path("config"), nil, &config)
	if api.Says(err, "does not exist") || api.HasStatus(err, http.StatusForbidden) {
		return "", lifecycle.ErrGone
	}
	_, mark := cutMark(string(config.Description))
	return mark, err
}

// isAbandoned asks the system about a maker on this machine. Of another it can only watch for signs of life.
func (j *job) isAbandoned(ctx context.Context, place cluster.Place, mark string) (bool, error) {
	_, m := parseClaim(mark)
	local := m.machine == thisMaker().machine
	if local && m.runs() {
		return false, nil
	}
	watching, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	abandoned := true
	err := wait.Poll(watching, func() (bool, error) {
		now, err := j.markOf(ctx, place)
		if err == nil || errors.Is(err, lifecycle.ErrGone) {
			abandoned = now == mark
		}
		return local || !abandoned, err
	})
	if errors.Is(err, lifecycle.ErrGone) || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = nil
	}
	return abandoned, err
}
