package onesim

import (
	"net/http"

	"fixpoint/internal/sim/fault"
)

// FaultKinds are the ways in which Server.Faults can make a call fail.
var FaultKinds = []fault.Kind{
	fault.LostReply, fault.Reset, fault.ServerError, fault.FailedTask, fault.ExpiredTicket, fault.LostQuorum, fault.HalfWrite,
}

const injected = "injected failure"

// describe returns what a fault's Call is looked for in, such as "write one.vm.allocate".
func (s *Server) describe(method string) string {
	if s.cloud.methods[method].writes {
		return "write " + method
	}
	return method
}

// misbehave carries out the faults that keep a call from reaching the daemon, and reports whether there was one.
func misbehave(kind fault.Kind, w http.ResponseWriter, r *http.Request) bool {
	switch kind {
	case fault.Reset:
		fault.HangUp(w, r)
	case fault.ServerError:
		http.Error(w, injected, http.StatusInternalServerError)
	case fault.Unheard:
		http.Error(w, injected, http.StatusBadRequest)
	default:
		return false
	}
	return true
}

// refusal returns the daemon's answer to a call that a fault turns away.
func refusal(kind fault.Kind) *Error {
	switch kind {
	case fault.ExpiredTicket:
		return unauthenticated()
	case fault.LostQuorum:
		return failure(CodeInternal, "Cannot process request, oned cluster in election mode")
	}
	return nil
}

func unauthenticated() *Error {
	return failure(CodeAuthentication, "User couldn't be authenticated, aborting call.")
}
