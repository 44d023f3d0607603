package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
)

// A creation locks its id before its task starts, and only the task lifts that lock. The API lets nobody past it but
// root@pam with a password, and that only on a VM: even a write that deletes the lock checks it first.

// errStub is an id that a call which could not start its task has left locked.
var errStub = errors.New("the server has left an empty, locked guest")

// afterFailedWorker undoes what a creation has done before it failed to start its task.
func (j *job) afterFailedWorker(ctx context.Context, source *cluster.Place) error {
	switch {
	case source == nil:
		if err := j.removeStub(ctx, j.place); err != nil {
			return fmt.Errorf("%w %s, which was not removed (%w): %s", errStub, j.place.ID, err, j.cleanupAdvice(j.place))
		}
	case !j.isVM(): // A VM's clone does everything in the task.
		stub := j.beside(source)
		if err := j.unlock(ctx, *source); err != nil {
			return fmt.Errorf("the server has left the source and an unfinished container %s locked (%w): %s && pct unlock %s", stub.ID, err, j.cleanupAdvice(stub), source.ID)
		}
		if err := j.removeStub(ctx, stub); err != nil {
			return fmt.Errorf("the server has left an unfinished container %s (%w): %s", stub.ID, err, j.cleanupAdvice(stub))
		}
	}
	return nil
}

// afterDeath deals with what a task has left that ended without a verdict. It may have done all of its work.
func (j *job) afterDeath(ctx context.Context, source *cluster.Place, death error) error {
	if config, err := j.rawConfig(ctx, j.place); err == nil && config["lock"] == "" && j.hasClaim(config) {
		return j.record(death)
	}
	switch stub := j.beside(source); {
	case source == nil:
		if err := j.removeStub(ctx, stub); err != nil {
			// Not errStub: another id would be tried, and its task might die as well.
			return fmt.Errorf("%w\nThe server has left an unfinished guest %s, which was not removed (%w): %s", death, stub.ID, err, j.cleanupAdvice(stub))
		}
		return death
	case j.isVM():
		// The task itself takes the id, so a locked guest there may be another client's.
		return fmt.Errorf("%w\nIf it has left an unfinished VM %s locked: %s", death, stub.ID, j.cleanupAdvice(stub))
	default:
		// The task may have let go of the source, and another may hold it by now.
		return fmt.Errorf("%w\nIf it has left the source and an unfinished container %s locked: %s && pct unlock %s", death, stub.ID, j.cleanupAdvice(stub), source.ID)
	}
}

// beside returns where the guest is while it is made. A copy starts on the node of its source.
func (j *job) beside(source *cluster.Place) cluster.Place {
	place := j.place
	if source != nil {
		place.Node = source.Node
	}
	return place
}

func (j *job) rawConfig(ctx context.Context, place cluster.Place) (config map[string]api.Scalar, err error) {
	err = j.client.Get(ctx, place.Path("config"), nil, &config)
	delete(config, "digest")
	return config, err
}

func (j *job) hasClaim(config map[string]api.Scalar) bool {
	_, mark := cutMark(string(config["description"]))
	return j.claim != "" && mark == j.claim
}

// removeStub destroys what our call has locked, provided that it is nothing but the lock, or bears our claim.
func (j *job) removeStub(ctx context.Context, stub cluster.Place) error {
	config, err := j.rawConfig(ctx, stub)
	switch {
	case errors.Is(err, api.ErrNotFound):
		return nil
	case err != nil:
		return err
	case config["lock"] != "create" || len(config) > 1 && !j.hasClaim(config):
		return errors.New("it may be somebody else's by now")
	case j.isVM() && j.client.User() == "root@pam":
		return j.client.Run(ctx, http.MethodDelete, stub.Path(), single("skiplock", "1"))
	}
	if err := j.unlock(ctx, stub); err != nil {
		return err
	}
	return j.client.Run(ctx, http.MethodDelete, stub.Path(), nil)
}

func (j *job) unlock(ctx context.Context, place cluster.Place) error {
	if !j.session.SSH.Stated {
		return errors.New("this login can lift a lock only over SSH, and the provider has no ssh block")
	}
	conn, err := j.session.DialNode(ctx, place.Node)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Run(ctx, j.session.SSH.AsRoot("/usr/sbin/"+j.tool(), "unlock", string(place.ID))...)
	return err
}

func (j *job) cleanupAdvice(place cluster.Place) string {
	return fmt.Sprintf("as root on node %[1]s, run: %[2]s unlock %[3]s && %[2]s destroy %[3]s", place.Node, j.tool(), place.ID)
}

func (j *job) tool() string {
	if j.isVM() {
		return "qm"
	}
	return "pct"
}
