package firewall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

// A firewall belongs to the guest whose id is set, else to the node that is set, else to the cluster.
const (
	keyNode      = "node"
	keyVM        = "vm"
	keyContainer = "container"
)

// factID keeps the id that bpg derives from the first API path. It stays when the guest moves.
const factID = "@id"

const guestNodeDoc = "The node of the guest, which is found by its id wherever it is, so that a migration changes nothing."

func nodeField(doc string) *object.Field {
	return object.String("node_name", keyNode, object.Node, doc).Local()
}

func guestFields() object.Members {
	field := func(name, key, noun string) *object.Field {
		return object.New(c.Number(name, key).Unset(0), object.GuestID, "The "+noun+" whose firewall is meant.").Fixed().Local()
	}
	return object.Members{field("vm_id", keyVM, "VM"), field("container_id", keyContainer, "container")}
}

func guestOf(s c.Settings) (kind, id string) {
	if id := s[keyContainer]; id != "" {
		return cluster.Container, id
	}
	return cluster.VM, s[keyVM]
}

func hasGuest(s c.Settings) bool { return s[keyVM]+s[keyContainer] != "" }

func describeOwner(s c.Settings) string {
	switch {
	case s[keyVM] != "":
		return "VM " + s[keyVM]
	case s[keyContainer] != "":
		return "container " + s[keyContainer]
	case s[keyNode] != "":
		return "node " + s[keyNode]
	}
	return "the cluster"
}

// ownerID is the part of an import id that names the owner.
func ownerID(s c.Settings) string {
	switch {
	case s[keyVM] != "":
		return "vm/" + s[keyNode] + "/" + s[keyVM]
	case s[keyContainer] != "":
		return "container/" + s[keyNode] + "/" + s[keyContainer]
	case s[keyNode] != "":
		return "node/" + s[keyNode]
	}
	return "cluster"
}

// parseOwner is the inverse of ownerID, for the given kinds of owner.
func parseOwner(id string, kinds ...string) (c.Settings, error) {
	parts := strings.Split(strings.Trim(id, "/"), "/")
	kind := strings.ToLower(parts[0])
	keys := map[string][]string{keyNode: {keyNode}, keyVM: {keyNode, keyVM}, keyContainer: {keyNode, keyContainer}}[kind]
	if !slices.Contains(kinds, kind) || len(parts) != len(keys)+1 {
		return nil, errors.New("does not say whose firewall is meant")
	}
	owner := c.Settings{}
	for i, key := range keys {
		part := []c.Kind{object.Node, object.GuestID}[i]
		value, err := part.Parse(parts[i+1])
		if err != nil || value == "" {
			return nil, fmt.Errorf("part %d must be %s", i+2, part.Takes)
		}
		owner[key] = value
	}
	return owner, nil
}

// parseNamed takes an owner followed by a name. State has the name alone, and the owner in other attributes.
func parseNamed(name c.Kind) func(string) (c.Settings, error) {
	return func(id string) (identity c.Settings, err error) {
		id, identity = strings.Trim(id, "/"), c.Settings{}
		slash := strings.LastIndex(id, "/")
		if slash >= 0 {
			if identity, err = parseOwner(id[:slash], "cluster", keyVM, keyContainer); err != nil {
				return nil, err
			}
		}
		if identity[keyName], err = name.Parse(id[slash+1:]); err != nil || identity[keyName] == "" {
			return nil, errors.New("the name must be " + name.Takes)
		}
		return identity, nil
	}
}

var namedImportIDs = []string{"cluster/NAME", "vm/NODE/ID/NAME", "container/NODE/ID/NAME"}

func namedImportID(s c.Settings) string { return ownerID(s) + "/" + s[keyName] }

// parseHashed takes an owner, or the id in state, which says nothing that the other attributes do not.
func parseHashed(part string, kinds ...string) func(string) (c.Settings, error) {
	return func(id string) (c.Settings, error) {
		if strings.HasPrefix(id, idPrefix(part)) {
			return c.Settings{factID: id}, nil
		}
		owner, err := parseOwner(id, kinds...)
		if err == nil {
			owner[factID] = hashedID(owner, part)
		}
		return owner, err
	}
}

// keptID returns the id for an owner. It refuses one from a state that was given to an import, which names no owner
// and would otherwise mean the cluster.
func keptID(last, owner c.Settings, part string) (string, error) {
	id := cmp.Or(last[factID], hashedID(owner, part))
	if owner[keyNode] == "" && id != hashedID(owner, part) {
		return "", fmt.Errorf("the id %s does not say whose firewall is meant: import with an id such as vm/NODE/ID", id)
	}
	return id, nil
}

func idPrefix(part string) string {
	return map[string]string{"rules": "rule-", "options": "options-"}[part]
}

func hashedID(owner c.Settings, part string) string {
	return fmt.Sprint(idPrefix(part), crc32.ChecksumIEEE([]byte(firewallPath(owner, part)[1:])))
}

func firewallPath(owner c.Settings, below ...string) string {
	path := "/cluster"
	if kind, id := guestOf(owner); id != "" {
		path = api.Path("nodes", owner[keyNode], kind, id)
	} else if owner[keyNode] != "" {
		path = api.Path("nodes", owner[keyNode])
	}
	return path + "/firewall" + api.Path(below...)
}

// locate returns the owner that s names, with the node that a guest is on now. The server answers for the firewall
// of any id, so only the guest's own existence tells whether there is one.
func locate(ctx context.Context, session *cluster.Session, s c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	owner := c.Settings{}
	for _, key := range []string{keyNode, keyVM, keyContainer} {
		owner.Set(key, s[key])
	}
	kind, id := guestOf(s)
	if id == "" {
		return owner, nil
	}
	client, err := session.Client()
	if err != nil {
		return nil, err
	}
	index := cluster.NewIndex(client)
	if occasion == lifecycle.Refresh {
		if index, err = session.Index(); err != nil {
			return nil, err
		}
	}
	place, err := index.Locate(ctx, id)
	if err == nil && place.Kind != kind {
		// Its id has been used again, and its firewall went with it.
		err = lifecycle.ErrGone
	}
	owner[keyNode] = place.Node
	return owner, err
}

// locateNew is locate for something that is about to be made.
func locateNew(ctx context.Context, session *cluster.Session, s c.Settings) (c.Settings, error) {
	owner, err := locate(ctx, session, s, lifecycle.BeforeWrite)
	if errors.Is(err, lifecycle.ErrGone) {
		err = errNoGuest(s)
	}
	return owner, err
}

func errNoGuest(s c.Settings) error { return errors.New("there is no " + describeOwner(s)) }

// followGuest makes the node matter only where it is the owner.
func followGuest(p *c.Proposal) {
	switch step, ok := p.Steps.Find(keyNode); {
	case !ok || p.Creating:
	case hasGuest(p.Observed):
		p.Drop(keyNode)
	case step.Unknown:
		// A replacement would leave the node without its rules for a while, most likely for nothing.
		p.Drop(keyNode)
		p.Warn(step.Path, "stays where it is", "The value of node_name is not known yet. If it turns out to differ, the next plan shows the replacement.")
	default:
		p.Replace(step, "Each node has a firewall of its own.")
	}
}

func checkOwner(d *c.Desired) (problems diag.List) {
	if vm, container := d.Wants[keyVM], d.Wants[keyContainer]; vm.Value != "" && container.Value != "" {
		problems.Fail(container.Path, "Invalid value for container_id", "Give vm_id or container_id, not both.")
	}
	return problems
}

// checkNoNode is checkOwner for what a node's firewall cannot hold.
func checkNoNode(plural string) func(*c.Desired) diag.List {
	return func(d *c.Desired) diag.List {
		if d.Wants[keyNode].Value != "" && !d.Gives(keyVM) && !d.Gives(keyContainer) {
			return object.Invalid("node_name", "A node has no "+plural+". Add vm_id or container_id for a guest's, or leave node_name out for the cluster's.")
		}
		return checkOwner(d)
	}
}

func nameAndOwner(s c.Settings) string {
	return strings.TrimSpace(s[keyName] + " of " + describeOwner(s))
}
