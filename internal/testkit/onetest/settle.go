package onetest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/network"
)

// patience is how long the server may take to finish what a call has begun.
const patience = 3 * time.Minute

// The values of a VM's STATE, and two of its LCM_STATE.
const (
	anyState   = -1
	pending    = 1
	hold       = 2
	active     = 3
	stopped    = 4
	suspended  = 5
	done       = 6
	poweredOff = 8
	undeployed = 9
	cloning    = 10

	running     = 3
	bootFailure = 36
)

// leadsTo has the state that an action ends in. The daemon begins it only after the call has returned.
var leadsTo = map[string]int{
	"terminate": done, "poweroff": poweredOff, "undeploy": undeployed, "suspend": suspended, "stop": stopped,
	"resume": active, "release": active, "hold": hold,
}

// reference names an object by the word for its pool in a method.
type reference struct {
	pool string
	id   int
}

// changes has the objects that drivers may be at work on. A VM has the state that it is heading for.
type changes map[reference]int

// made returns the pool whose new object has the id in a call's answer.
func (c call) made() (pool string, ok bool) {
	if c.method == "one.template.instantiate" {
		return "vm", true
	}
	return c.pool(), slices.Contains([]string{"allocate", "clone", "reserve", "addrule"}, c.verb())
}

func (all changes) note(c call, a answer) {
	switch pool, isNew := c.made(); {
	case strings.HasPrefix(c.verb(), "info"), c.pool() == "system":
	case c.pool() == "vrouter" && !isNew:
		// A call on a router can fail and still reach some of its VMs.
		all[reference{pool, c.number(0)}] = anyState
	case !a.ok:
	case isNew:
		all[reference{pool, api.Number(a.text)}] = anyState
	case c.method == "one.vm.action":
		state, known := leadsTo[strings.TrimSuffix(fmt.Sprint(c.args[0]), "-hard")]
		if !known {
			state = anyState
		}
		all[reference{pool, c.number(1)}] = state
	default:
		all[reference{pool, c.number(0)}] = anyState
	}
}

// await returns the objects once they are at rest, with the VMs of routers. It leaves out those that are gone.
func (all changes) await(d daemon) (map[reference]*api.Node, error) {
	bodies := map[reference]*api.Node{}
	for object, target := range all {
		if !slices.Contains([]string{"vm", "image", "vn", "secgroup", "vrouter"}, object.pool) {
			continue
		}
		body, err := d.awaitRest(object, target)
		if isMissing(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if bodies[object] = body; object.pool != "vrouter" {
			continue
		}
		for _, id := range body.IDs("VMS") {
			vm := reference{"vm", api.Number(id)}
			if bodies[vm], err = d.awaitRest(vm, anyState); err != nil {
				return nil, err
			}
		}
	}
	return bodies, nil
}

func (d daemon) awaitRest(object reference, target int) (*api.Node, error) {
	for began := time.Now(); time.Since(began) < patience; time.Sleep(10*time.Millisecond + time.Since(began)/10) {
		if body, err := d.read(object.pool+".info", object.id); err != nil || atRest(body, target) {
			return body, err
		}
	}
	return nil, fmt.Errorf("%s %d has not come to rest in %s", object.pool, object.id, patience)
}

// awaitRelease waits until a deleted reservation's addresses are back. The daemon frees those only afterwards.
func (d daemon) awaitRelease(deleted *api.Node) error {
	parent := deleted.Get("PARENT_NETWORK_ID")
	for began := time.Now(); parent != ""; time.Sleep(10 * time.Millisecond) {
		body, err := d.read("vn.info", api.Number(parent))
		if err != nil || !network.HasReserved(body, deleted.Get("ID")) {
			return err
		} else if time.Since(began) > patience {
			return fmt.Errorf("network %s has not got its addresses back in %s", parent, patience)
		}
	}
	return nil
}

func atRest(body *api.Node, target int) bool {
	const imageLocked, imageDeleting, networkCreating, networkDeleting, networkDone = 4, 7, 2, 3, 4
	if len(body.IDs("UPDATING_VMS"))+len(body.IDs("OUTDATED_VMS")) > 0 {
		return false
	}
	switch state := body.Int("STATE"); body.Name {
	case "IMAGE":
		return state != imageLocked && state != imageDeleting
	case "VNET":
		return state != networkCreating && state != networkDeleting && state != networkDone && body.Child("TEMPLATE", "VNET_UPDATE") == nil
	case "VM":
		return vmAtRest(body, target)
	}
	return true
}

func vmAtRest(vm *api.Node, target int) bool {
	records := vm.Child("HISTORY_RECORDS").Elements()
	switch state, stage := vm.Int("STATE"), vm.Int("LCM_STATE"); {
	case state == pending:
		// A host takes only so many VMs in one round, and the others wait for the next.
		message := vm.Get("USER_TEMPLATE", "SCHED_MESSAGE")
		return message != "" && !strings.Contains(message, "Dispatch limit reached")
	case state == cloning, state == active && stage != running:
		return stage == bootFailure
	case len(records) > 1 && migrating(records[len(records)-2], records[len(records)-1]):
		return state == done
	default:
		return target == anyState || target == state
	}
}

// migrating does not ask the state, which the daemon writes after the records and reads before them.
func migrating(origin, arrival *api.Node) bool {
	return origin.Int("ETIME") == 0 || arrival.Int("STIME") == 0 || arrival.Int("PSTIME") != 0 && arrival.Int("RSTIME")+arrival.Int("RETIME") == 0
}
