package onesim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The states of a service. A role has the same, up to serviceFailedDeploying.
const (
	servicePending = iota
	serviceDeploying
	serviceRunning
	serviceUndeploying
	serviceWarning
	serviceDone
	serviceFailedUndeploying
	serviceFailedDeploying
	serviceDeployingNets   = 11
	serviceUndeployingNets = 12
	serviceHold            = 15
	roleHold               = 11
)

var serviceStates = strings.Fields(`PENDING DEPLOYING RUNNING UNDEPLOYING WARNING DONE FAILED_UNDEPLOYING FAILED_DEPLOYING SCALING FAILED_SCALING
	COOLDOWN DEPLOYING_NETS UNDEPLOYING_NETS FAILED_DEPLOYING_NETS FAILED_UNDEPLOYING_NETS HOLD`)

// service is a document that OneFlow has open.
type service struct {
	*flowCall
	doc  *document
	body hash
}

func (f *flowCall) open(d *document) *service {
	s := &service{f, d, d.body()}
	for _, role := range s.roles() {
		for key, value := range (hash{"nodes": []any{}, "on_hold": false, "cooldown": 300}) {
			if role[key] == nil {
				role[key] = value
			}
		}
	}
	return s
}

// save drops all of the document's template but its body.
func (s *service) save() { s.doc.attrs = template{"BODY": {{text: s.body.String()}}} }

func onService(run func(*service) error) func(*flowCall) (hash, error) {
	return func(f *flowCall) (hash, error) {
		d, err := f.document()
		if err != nil {
			return nil, err
		}
		s := f.open(d)
		if err := (&request{cloud: f.cloud, caller: f.caller}).authorize(opManage, &d.object); err != nil {
			return nil, asError(err).in("one.document.update")
		}
		defer s.save()
		return nil, run(s)
	}
}

func (s *service) roles() []hash { return s.body.hashes("roles") }

func (s *service) state() int { return s.body.int("state") }

func (s *service) stateName() string { return serviceStates[min(max(s.state(), 0), serviceHold)] }

func (s *service) in(states ...int) bool { return slices.Contains(states, s.state()) }

func (s *service) atRest() bool {
	return s.in(servicePending, serviceRunning, serviceWarning, serviceHold)
}

func (s *service) log(severity, format string, args ...any) {
	s.body["log"] = append(s.body.list("log"), hash{"timestamp": now(), "severity": severity, "message": fmt.Sprintf(format, args...)})
}

func (s *service) enter(state int) {
	s.body["state"] = state
	s.log("I", "New state: %s", s.stateName())
}

// later reads the service again after a step, unless it has gone.
func (s *service) later(run func(*service)) {
	s.clock.later(func() {
		if d, exists := s.documents.items[s.doc.id]; exists {
			again := s.open(d)
			run(again)
			again.save()
		}
	})
}

func appendToService(s *service) error {
	added, err := parseHash(s.sent.text("template"))
	if err != nil || !s.sent.has("append") {
		return badRequest("The simulator only appends to a service")
	} else if !s.atRest() {
		return invalid("Service cannot be updated in state: %s", s.stateName())
	}
	for _, key := range strings.Fields("user_inputs user_inputs_values deployment log name networks networks_values ready_status_gate state start_time") {
		if added[key] != nil {
			return invalid("Immutable value: `service/%s` can not be changed", key)
		}
	}
	maps.Copy(s.body, added)
	return nil
}

func actOnService(s *service) error {
	perform, params := s.sent.hash("action").text("perform"), s.sent.hash("action").hash("params")
	switch known, err := s.manage(perform, params); {
	case known:
		return err
	case perform == "chgrp", perform == "chown":
		return s.chown(idOrNone(params, "owner_id"), idOrNone(params, "group_id"))
	case perform != "recover":
		return invalid("The simulator lacks the action %s", perform)
	case params.has("delete"):
		return s.undeploy(true)
	case !s.in(serviceFailedUndeploying):
		return invalid("Service cannot be recovered in state: %s", s.stateName())
	}
	return s.retryUndeploy()
}

func idOrNone(params hash, key string) int {
	if params[key] == nil {
		return -1
	}
	return params.int(key)
}

func (s *service) chown(uid, gid int) error {
	if _, err := s.do("document.chown", s.doc.id, uid, gid); err != nil {
		return err
	}
	for _, role := range s.roles() {
		for _, v := range s.vmsOf(role) {
			if _, err := s.do("vm.chown", v.id, uid, gid); err != nil {
				return invalid("%s", err)
			}
		}
	}
	return nil
}

func (s *service) vmsOf(role hash) (found []*vm) {
	for _, node := range role.hashes("nodes") {
		if v, ok := s.vms.items[node.int("deploy_id")]; ok {
			found = append(found, v)
		}
	}
	return found
}

// eachNetwork visits the values of the service's networks.
func (s *service) eachNetwork(visit func(name string, values hash) error) error {
	for _, networks := range s.body.hashes("networks_values") {
		for _, name := range sortedKeys(networks) {
			if err := visit(name, networks.hash(name)); err != nil {
				return err
			}
		}
	}
	return nil
}
