package flow

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

type serviceState int

const (
	statePending serviceState = iota
	stateDeploying
	stateRunning
	stateUndeploying
	stateWarning
	stateDone
	stateFailedUndeploying
	stateFailedDeploying
	stateScaling
	stateFailedScaling
	stateCooldown
	stateDeployingNets
	stateUndeployingNets
	stateFailedDeployingNets
	stateFailedUndeployingNets
	stateHold
)

var stateNames = strings.Fields(`PENDING DEPLOYING RUNNING UNDEPLOYING WARNING DONE FAILED_UNDEPLOYING FAILED_DEPLOYING SCALING FAILED_SCALING
	COOLDOWN DEPLOYING_NETS UNDEPLOYING_NETS FAILED_DEPLOYING_NETS FAILED_UNDEPLOYING_NETS HOLD`)

func (s serviceState) String() string {
	if s < 0 || int(s) >= len(stateNames) {
		return fmt.Sprint(int(s))
	}
	return stateNames[s]
}

func (s serviceState) in(states ...serviceState) bool { return slices.Contains(states, s) }

func (s serviceState) failed() bool { return strings.HasPrefix(s.String(), "FAILED") }

// The states of a role whose VMs are all there.
const (
	roleRunning = 2
	roleHold    = 11
)

// number is one that OneFlow may have as text, since it keeps what users have written. What is neither reads as -1.
type number int

func (n *number) UnmarshalJSON(text []byte) error {
	*n = number(api.Number(strings.Trim(string(text), `"`)))
	return nil
}

// status is what a service's body says about its present condition.
type status struct {
	Name       string
	Registered number `json:"registration_time"`
	State      serviceState
	Roles      []role
	Networks   []map[string]network `json:"networks_values"`
	Log        []logEntry
}

type logEntry struct {
	Timestamp         number
	Severity, Message string
}

type role struct {
	Name               string
	Cardinality, State number
	Nodes              []node
	Router             *number `json:"vrouter_id"`
}

type node struct {
	ID   number                             `json:"deploy_id"`
	Info struct{ VM struct{ Name string } } `json:"vm_info"`
}

type network struct {
	ID       *number
	Template *number `json:"template_id"`
	Parent   *number `json:"reserve_from"`
}

func statusOf(document *api.Node) (s status, err error) {
	if err := json.Unmarshal(object.DocumentBody(document), &s); err != nil {
		return s, fmt.Errorf("the BODY of document %s is not OneFlow's: %w", document.Get("ID"), err)
	}
	return s, nil
}

// heldInPart reports whether some roles are on hold and the others run. OneFlow calls that DEPLOYING until they are released.
func (s status) heldInPart() bool {
	return s.State == stateDeploying && slices.ContainsFunc(s.Roles, func(r role) bool { return r.State == roleHold }) &&
		!slices.ContainsFunc(s.Roles, func(r role) bool { return r.State != roleHold && r.State != roleRunning })
}

// atRest reports whether OneFlow takes an update or a plain delete.
func (s status) atRest() bool { return s.State.in(stateRunning, stateWarning, stateHold) }

func (s status) deploying() bool {
	return s.State.in(statePending, stateDeployingNets, stateDeploying) && !s.heldInPart()
}

func (s status) undeployFailed() bool {
	return s.State.in(stateFailedUndeploying, stateFailedUndeployingNets)
}

// failure describes a failed state, with the last error in the service's log.
func (s status) failure() error {
	for _, entry := range slices.Backward(s.Log) {
		if entry.Severity == "E" {
			// The daemon quotes the whole text that it could not expand, which may hold passwords.
			message, _, _ := strings.Cut(entry.Message, "Error parsing: ")
			return fmt.Errorf("it is in the state %s. OneFlow's last error is: %s", s.State, message)
		}
	}
	return fmt.Errorf("it is in the state %s. Look for the reason in its VMs, or in oneflow.log", s.State)
}

// part is an object that is destroyed with its service.
type part struct {
	pool object.Pool
	id   int
	name string
}

func (p part) String() string {
	if p.name == "" {
		return p.pool.Name(p.id)
	}
	return fmt.Sprintf("%s (%s)", p.pool.Name(p.id), p.name)
}

func (s status) parts() (parts []part) {
	for _, r := range s.Roles {
		for _, n := range r.Nodes {
			parts = append(parts, part{object.VMs, int(n.ID), n.Info.VM.Name})
		}
		if r.Router != nil {
			parts = append(parts, part{object.Routers, int(*r.Router), r.Name})
		}
	}
	for _, networks := range s.Networks {
		for _, name := range model.Sorted(networks) {
			if n := networks[name]; n.ID != nil && *n.ID >= 0 && (n.Template != nil || n.Parent != nil) {
				parts = append(parts, part{object.Networks, int(*n.ID), name})
			}
		}
	}
	return parts
}

// unmadeNetworks returns the names of the networks that OneFlow has no id for.
func (s status) unmadeNetworks() (names []string) {
	for _, networks := range s.Networks {
		for _, name := range model.Sorted(networks) {
			if networks[name].ID == nil {
				names = append(names, name)
			}
		}
	}
	return names
}

// stillborn reports whether the service has failed at its networks, before it had anything.
func (s status) stillborn() bool {
	return s.State.in(stateFailedDeploying, stateUndeployingNets) && s.unmadeNetworks() != nil && s.parts() == nil
}

func joinParts(parts []part) string {
	names := make([]string, len(parts))
	for i, p := range parts {
		names[i] = p.String()
	}
	return strings.Join(names, ", ")
}
