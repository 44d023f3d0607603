package onesim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func (s *service) deployNetworks() error {
	made := map[string]int{}
	err := s.eachNetwork(func(name string, values hash) error {
		if values["id"] != nil {
			return nil
		} else if values["reserve_from"] == nil {
			return invalid("The simulator has no network templates")
		}
		reply, err := s.do("vn.reserve", values.int("reserve_from"), values.text("extra")+s.networkName(name))
		made[name] = reply.ID
		return err
	})
	if err != nil {
		s.enter(serviceFailedDeploying)
		return err
	}
	_ = s.eachNetwork(func(name string, values hash) error {
		if id, ok := made[name]; ok {
			values["id"], values["extra"] = id, values.text("extra")+s.networkName(name)
		}
		return nil
	})
	s.enter(serviceDeployingNets)
	s.later(func(s *service) {
		if s.in(serviceDeployingNets) {
			s.deploy()
		}
	})
	return nil
}

func (s *service) networkName(name string) string {
	return fmt.Sprintf("\nNAME=\"%s-%d\"\n", name, s.doc.id)
}

func (s *service) deploy() {
	if s.release >= release70 {
		s.fillContents()
	}
	switch {
	case !s.deployRoles():
		s.enter(serviceFailedDeploying)
	case s.body.has("on_hold"):
		s.enter(serviceHold)
	default:
		s.enter(serviceDeploying)
	}
	s.later((*service).advance)
}

// fillContents gives the roles the ids of the service's networks, and the values of its inputs.
func (s *service) fillContents() {
	for _, role := range s.roles() {
		if role.hash("template_contents") == nil {
			role["template_contents"] = hash{}
		}
		contents := role.hash("template_contents")
		_ = s.eachNetwork(func(name string, values hash) error {
			for _, nic := range contents.hashes("NIC") {
				if nic.text("NETWORK_ID") == "$"+name {
					nic["NETWORK_ID"] = values["id"]
				}
			}
			return nil
		})
		for _, inputs := range []hash{s.body.hash("user_inputs_values"), role.hash("user_inputs_values")} {
			for key, value := range inputs {
				if contents.hash("CONTEXT") == nil {
					contents["CONTEXT"] = hash{}
				}
				contents[key], contents.hash("CONTEXT")[key] = value, "$"+key
			}
		}
	}
}

// waitsFor reports whether a role waits for another, which only the strategy "straight" makes it do.
func (s *service) waitsFor(child, parent hash) bool {
	return s.body.text("deployment") == "straight" && slices.Contains(child.list("parents"), parent["name"])
}

// deployRoles starts those whose turn it is, and reports whether that has worked.
func (s *service) deployRoles() bool {
	for _, role := range s.roles() {
		if role.int("state") != servicePending || slices.ContainsFunc(s.roles(), func(parent hash) bool {
			return s.waitsFor(role, parent) && parent.int("state") != serviceRunning && parent.int("state") != roleHold
		}) {
			continue
		}
		if role["state"] = serviceDeploying; s.body.has("on_hold") || role.has("on_hold") {
			role["state"], role["on_hold"] = roleHold, true
		}
		for range role.int("cardinality") {
			if err := s.addNode(role); err != nil {
				role["state"] = serviceFailedDeploying
				return false
			}
		}
	}
	return true
}

func (s *service) addNode(role hash) error {
	templateID, extra := role.int("vm_template"), role.text("vm_template_contents")
	if s.release >= release70 {
		templateID, extra = role.int("template_id"), asTemplateText(role.hash("template_contents"))
	} else {
		_ = s.eachNetwork(func(name string, values hash) error {
			extra = strings.ReplaceAll(extra, "$"+name, values.text("id"))
			return nil
		})
	}
	name := fmt.Sprintf("%s_%d_(service_%d)", role.text("name"), role.int("last_vmname"), s.doc.id)
	role["last_vmname"] = role.int("last_vmname") + 1
	extra += fmt.Sprintf("\nSERVICE_ID=%d\nROLE_NAME=%q", s.doc.id, role.text("name"))
	made, err := s.do("template.instantiate", templateID, name, role.has("on_hold"), extra)
	if err != nil {
		s.log("E", "Role %s : Instantiate failed for template %d; %s", role.text("name"), templateID, err)
		return err
	}
	v := s.vms.items[made.ID]
	v.watcher = func() { s.later((*service).advance) }
	info := hash{"ID": strconv.Itoa(v.id), "UID": strconv.Itoa(v.uid), "GID": strconv.Itoa(v.gid), "UNAME": v.uname, "GNAME": v.gname, "NAME": v.name}
	role["nodes"] = append(role.list("nodes"), hash{"deploy_id": v.id, "vm_info": hash{"VM": info}})
	return nil
}

func asTemplateText(contents hash) (text string) {
	for _, key := range sortedKeys(contents) {
		values := contents.list(key)
		if values == nil {
			values = []any{contents[key]}
		}
		for _, value := range values {
			if fields := hashOf(value); fields != nil {
				text += key + "=[" + strings.ReplaceAll(strings.TrimSpace(asTemplateText(fields)), "\"\n", "\",") + "]\n"
			} else {
				text += key + `="` + strings.ReplaceAll(fmt.Sprint(value), `"`, `\"`) + "\"\n"
			}
		}
	}
	return text
}

// advance is what OneFlow does when one of the service's VMs has changed its state.
func (s *service) advance() {
	all := func(role hash, states ...vmState) bool {
		return !slices.ContainsFunc(s.vmsOf(role), func(v *vm) bool { return !v.in(states...) })
	}
	changed := false
	for _, role := range s.roles() {
		switch state := role.int("state"); {
		case state == serviceDeploying && slices.ContainsFunc(s.vmsOf(role), func(v *vm) bool { return v.in(bootFailures...) }):
			role["state"] = serviceFailedDeploying
			s.enter(serviceFailedDeploying)
		case state == serviceDeploying && all(role, stateRunning):
			role["state"], changed = serviceRunning, true
		case state == serviceUndeploying && all(role, stateDone):
			role["state"], role["nodes"], changed = serviceDone, []any{}, true
		case state == serviceRunning && s.in(serviceRunning):
			s.forgetDoneNodes(role)
		}
	}
	switch {
	case !changed:
	case s.in(serviceDeploying) && s.rolesAre(serviceRunning):
		s.enter(serviceRunning)
	case s.in(serviceDeploying) && s.deployRoles():
		s.later((*service).advance)
	case s.in(serviceDeploying):
		s.enter(serviceFailedDeploying)
	case s.rolesAre(serviceDone):
		s.undeployNetworks()
	case s.in(serviceUndeploying, serviceFailedUndeploying):
		_ = s.undeployRoles() // Its state and its log show a failure.
	}
}

func (s *service) rolesAre(state int) bool {
	return !slices.ContainsFunc(s.roles(), func(role hash) bool { return role.int("state") != state })
}

func (s *service) forgetDoneNodes(role hash) {
	for _, v := range s.vmsOf(role) {
		if count := role.int("cardinality"); v.in(stateDone) {
			s.log("I", "Role %s scaling down from %d to %d nodes", role.text("name"), count, count-1)
			role["cardinality"] = count - 1
			role["nodes"] = slices.DeleteFunc(role.list("nodes"), func(node any) bool { return hashOf(node).int("deploy_id") == v.id })
		}
	}
}

// undeployable returns the roles whose turn it is to end.
func (s *service) undeployable() []hash {
	return slices.DeleteFunc(s.roles(), func(role hash) bool {
		return slices.Contains([]int{serviceUndeploying, serviceDone, serviceFailedUndeploying}, role.int("state")) ||
			slices.ContainsFunc(s.roles(), func(child hash) bool { return s.waitsFor(child, role) && child.int("state") != serviceDone })
	})
}

func (s *service) undeploy(force bool) error {
	if !force && !s.atRest() && !s.in(serviceUndeploying) {
		return invalid("Service cannot be undeployed in state: %s", s.stateName())
	}
	// Whatever VMs and networks it still has are forgotten.
	if len(s.undeployable()) == 0 {
		s.documents.drop(s.cloud, s.doc.id)
		return nil
	}
	if err := s.undeployRoles(); err != nil {
		return err
	}
	s.enter(serviceUndeploying)
	return nil
}

func (s *service) undeployRoles() error {
	for _, role := range s.undeployable() {
		if err := s.shutDownRole(role); err != nil {
			s.enter(serviceFailedUndeploying)
			return invalid("Error undeploying role %s: %s", role.text("name"), err)
		}
	}
	return nil
}

// retryUndeploy leaves the service in its failed state until it is gone.
func (s *service) retryUndeploy() error {
	for _, role := range s.roles() {
		if role.int("state") == serviceFailedUndeploying {
			if err := s.shutDownRole(role); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *service) shutDownRole(role hash) (failure error) {
	name := role.text("name")
	role["state"] = serviceUndeploying
	for _, v := range s.vmsOf(role) {
		_, err := s.do("vm.action", "terminate", v.id)
		if err != nil {
			s.log("E", "Role %s : Terminate failed for VM %d, will perform a Delete; %s", name, v.id, err)
			_, err = s.do("vm.recover", v.id, recoverDelete)
		}
		if err != nil {
			s.log("E", "Role %s : Delete failed for VM %d; %s", name, v.id, err)
			role["state"], failure = serviceFailedUndeploying, invalid("Error undeploying nodes for role `%s`", name)
		}
	}
	s.later((*service).advance)
	return failure
}

func (s *service) undeployNetworks() {
	stuck := false
	_ = s.eachNetwork(func(_ string, values hash) error {
		if values["id"] == nil {
			// OneFlow reads the missing id as 0, and waits for that network to go.
			_, stuck = s.networks.items[0]
		} else if values["reserve_from"] != nil {
			_, _ = s.do("vn.delete", values.int("id")) // OneFlow only logs a failure.
		}
		return nil
	})
	if s.enter(serviceUndeployingNets); !stuck {
		s.later(func(s *service) { s.documents.drop(s.cloud, s.doc.id) })
	}
}
