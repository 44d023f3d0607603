package pvesim

import (
	"encoding/json"
	"net/http"
	"strings"

	"fixpoint/internal/sim/fault"
)

// FaultKinds are the faults that Server.Faults takes. A request is described as "METHOD /path".
var FaultKinds = []fault.Kind{
	fault.LostReply, fault.Reset, fault.ServerError, fault.Unreachable, fault.LockTimeout,
	fault.FailedTask, fault.ExpiredTicket, fault.LostQuorum, fault.HalfWrite,
}

const injected = "injected fault"

// refusalBy returns the answer of a fault that keeps a request from being acted on, or nil.
func refusalBy(kind fault.Kind, method string) *apiError {
	switch {
	case kind == fault.Reset, kind == fault.ServerError:
		return &apiError{status: http.StatusInternalServerError, message: injected}
	case kind == fault.Unheard:
		return &apiError{status: http.StatusBadRequest, message: injected}
	case kind == fault.Unreachable:
		return &apiError{status: 595, message: "Connection refused", bare: true}
	case kind == fault.LockTimeout && method != http.MethodGet:
		return &apiError{status: http.StatusInternalServerError, message: "can't lock file '/var/lock/injected.lck' - got timeout\n"}
	}
	return nil
}

// dispatchUnder makes a call under a fault that strikes while it is acted on.
func (c *call) dispatchUnder(kind fault.Kind, method, path string, given arguments) (json.RawMessage, *apiError) {
	switch {
	case kind == fault.LostQuorum && !c.noQuorum:
		c.noQuorum = true
		defer func() { c.noQuorum = false }()
	case kind == fault.HalfWrite && method != http.MethodGet && strings.HasSuffix(path, "/config"):
		half := arguments{}
		for i, key := range sortedKeys(given) {
			if i%2 == 0 {
				half[key] = given[key]
			}
		}
		_, _ = c.dispatch(method, path, half)
		return nil, refusalBy(fault.ServerError, method)
	}
	c.doomsTask = kind == fault.FailedTask
	return c.dispatch(method, path, given)
}
