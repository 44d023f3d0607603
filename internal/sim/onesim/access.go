package onesim

import (
	"fmt"
	"slices"
	"strings"
)

// operation has the bits of an ACL rule's rights.
type operation uint64

const (
	opUse operation = 1 << iota
	opManage
	opAdmin
	opCreate
	despiteLock
	// opNone leaves the check to the method.
	opNone operation = 0
)

var operationNames = []string{"USE", "MANAGE", "ADMIN", "CREATE"}

func (op operation) String() string {
	var names []string
	for i, name := range operationNames {
		if op&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, "+")
}

// rank is 0 for use, 1 for manage and 2 for admin.
func (op operation) rank() int { return slices.Index(operationNames, op.String()) }

func (r *request) isAdmin() bool { return r.caller.id == 0 || r.caller.groups[0] }

func (r *request) denied(format string, args ...any) error {
	return failure(CodeAuthorization, "User [%d] : %s.", r.caller.id, fmt.Sprintf(format, args...))
}

func (r *request) authorize(op operation, o *object) error {
	if op == opNone {
		return nil
	}
	locked := op&despiteLock == 0 && o.lock.level > 0 && op.rank() >= o.lock.level-1
	switch {
	case locked && r.isAdmin():
		return r.denied("%s is locked. [%d]", o.kind.acl, o.id)
	case locked || !r.permitted(op&^despiteLock, o):
		return r.denied("Not authorized to perform %s %s [%d]", op, o.kind.acl, o.id)
	}
	return nil
}

func (r *request) authorizeCreate(k *kind) error { return r.authorizeKind(opCreate, k) }

func (r *request) authorizeKind(op operation, k *kind) error {
	if r.isAdmin() || r.ruleAllows(op, &object{kind: k, id: -1, gid: r.caller.gid}) {
		return nil
	}
	return r.denied("Not authorized to perform %s %s", op, k.acl)
}

func (r *request) permitted(op operation, o *object) bool {
	if r.isAdmin() {
		return true
	}
	switch rank := op.rank(); {
	case o.kind == userKind && o.id == r.caller.id && op != opAdmin,
		o.kind == groupKind && r.caller.groups[o.id] && op == opUse:
		return true
	case o.kind.owned:
		if o.uid == r.caller.id && o.perms[rank] == 1 || r.caller.groups[o.gid] && o.perms[3+rank] == 1 || o.perms[6+rank] == 1 {
			return true
		}
	}
	return r.ruleAllows(op, o)
}

// valuesAt lists what a template holds at a path such as NIC/MAC.
func valuesAt(t template, path string) (values []string) {
	name, key, nested := strings.Cut(path, "/")
	for _, a := range t[name] {
		if value, ok := a.fields[key]; ok && nested {
			values = append(values, value)
		} else if !nested && a.fields == nil {
			values = append(values, a.text)
		}
	}
	return values
}

// checkRestricted keeps ordinary users from creating something with a restricted key.
func (r *request) checkRestricted(k *kind, t template) error {
	if r.isAdmin() {
		return nil
	}
	for _, path := range k.restricted {
		if valuesAt(t, path) != nil {
			label := "Template"
			if k == vmKind || k == templateKind {
				label = "VM Template"
			}
			return r.denied("%s includes a restricted attribute %s", label, path[strings.Index(path, "/")+1:])
		}
	}
	return nil
}

// changedRestricted names the first restricted attribute that sent would change. Leaving one out of a vector
// that is sent counts, even in a merge.
func (r *request) changedRestricted(k *kind, current, sent template, merge bool) string {
	if r.isAdmin() {
		return ""
	}
	for _, path := range k.restricted {
		name, _, nested := strings.Cut(path, "/")
		values := valuesAt(sent, path)
		if (values != nil || nested && (!merge || len(sent[name]) > 0)) && !slices.Equal(values, valuesAt(current, path)) {
			return name
		}
	}
	return ""
}

// keepRestricted refuses an ordinary user's change to a restricted key, and carries over those left out.
func (r *request) keepRestricted(o *object, sent template, merge bool) error {
	switch name := r.changedRestricted(o.kind, o.attrs, sent, merge); {
	case name == "":
	case !merge:
		return invalid("Tried to change restricted attribute: %s", name)
	case o.kind == vmKind:
		return invalid("User Template includes a restricted attribute %s", name)
	default:
		return invalid("Template includes a restricted attribute %s", name)
	}
	for _, path := range o.kind.restricted {
		if text, ok := o.attrs.lookup(path); ok && !r.isAdmin() {
			sent.set(path, text)
		}
	}
	return nil
}
