package flow

import (
	"net/http"
	"slices"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

func deleteService(j *object.Job) error {
	document, err := j.Fresh()
	if err != nil {
		return err
	}
	s, err := statusOf(document)
	if err != nil {
		return err
	}
	// A delete of a service whose roles are all undeploying, or have failed to, would only make OneFlow forget its VMs.
	retries := s.State.in(stateFailedUndeploying, stateFailedUndeployingNets)
	switch {
	case s.State.in(stateUndeploying, stateUndeployingNets):
	case retries:
		err = write(j, http.MethodPost, "/action", action("recover", tree{}))
	case s.atRest():
		err = write(j, http.MethodDelete, "", nil)
	default:
		err = write(j, http.MethodPost, "/action", action("recover", tree{"delete": true}))
	}
	if err != nil {
		return err
	}
	parts, logged := s.parts(), len(s.Log)
	err = j.Until(func(document *api.Node) (string, error) {
		now, err := statusOf(document)
		if err != nil || now.State == stateDone {
			return "", err
		}
		parts = append(parts, object.Without(now.parts(), parts)...)
		// A retry keeps the failed state until it ends, so only the log shows that it has failed anew.
		if now.State.in(stateFailedUndeploying, stateFailedUndeployingNets) && (!retries || len(now.Log) > logged) {
			return "", now.failure()
		}
		return "the service to leave the state " + now.State.String(), nil
	})
	if err != nil && !api.IsMissing(err) {
		return err
	}
	warnOfLeftovers(j, parts)
	return nil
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
