package flow

import (
	"fmt"
	"net/http"
	"slices"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

func deleteService(j *object.Job) error {
	var parts []part
	// await polls while a test holds, and notes all that the service has had meanwhile.
	await := func(busy func(status) bool) (s status, err error) {
		err = j.Until(func(document *api.Node) (string, error) {
			if s, err = statusOf(document); err != nil || s.State == stateDone {
				return "", err
			}
			if parts = append(parts, object.Without(s.parts(), parts)...); busy(s) {
				return "the service to leave the state " + s.State.String(), nil
			}
			return "", nil
		})
		return s, err
	}
	// A delete of a service whose roles are all undeploying would only make OneFlow forget its VMs.
	before, err := await(func(s status) bool { return s.State.in(stateUndeploying, stateUndeployingNets) && !s.stillborn() })
	if err == nil && before.stillborn() {
		return deleteStillborn(j, before)
	}
	if err == nil && before.State != stateDone {
		if err = undeploy(j, before); err != nil {
			return err
		}
		var after status
		// A retry keeps the failed state until it ends, so only the log shows that it has failed anew.
		after, err = await(func(s status) bool {
			return !s.undeployFailed() || before.undeployFailed() && slices.Equal(s.Log, before.Log)
		})
		if err == nil && after.State != stateDone {
			return after.failure()
		}
	}
	if err != nil && !api.IsMissing(err) {
		return err
	}
	warnOfLeftovers(j, parts)
	return nil
}

// deleteStillborn goes past OneFlow, which would take a network without an id for network 0, and wait for that to go.
func deleteStillborn(j *object.Job, s status) error {
	if err := j.Do("delete"); err != nil {
		return err
	}
	// OneFlow records none of the networks unless it has made them all.
	var made []part
	for _, name := range s.unmadeNetworks() {
		name = fmt.Sprintf("%s-%d", name, j.ID)
		if id, err := j.Named(j.Context, object.Networks, name); err == nil {
			made = append(made, part{object.Networks, id, name})
		}
	}
	warnOfLeftovers(j, made)
	return nil
}

func undeploy(j *object.Job, s status) error {
	switch {
	case s.atRest():
		return write(j, http.MethodDelete, "", nil)
	case s.undeployFailed():
		// With delete, OneFlow would forget the VMs that it has failed to terminate.
		return write(j, http.MethodPost, "/action", action("recover", tree{}))
	}
	return write(j, http.MethodPost, "/action", action("recover", tree{"delete": true}))
}

// warnOfLeftovers names what OneFlow has forgotten, as it does the VMs of a role that was only half deployed.
func warnOfLeftovers(j *object.Job, parts []part) {
	left := slices.DeleteFunc(parts, func(p part) bool {
		const vmDone = 6
		body, err := j.Info(j.Context, p.pool, p.id)
		return err != nil || p.pool == object.VMs && body.Int("STATE") == vmDone
	})
	if len(left) > 0 {
		j.Warn(nil, "is gone, but not all of its parts", "OneFlow has left "+joinParts(left)+". Delete what you do not need.")
	}
}
