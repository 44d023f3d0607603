package onesim

import (
	"cmp"
	"slices"
	"strings"
)

// pool holds the objects of one kind.
type pool[T entity] struct {
	kind  *kind
	items map[int]T
	ids   []int // ascending
	next  int
}

func newPool[T entity](k *kind, firstID int) *pool[T] {
	return &pool[T]{kind: k, items: map[int]T{}, next: firstID}
}

func (p *pool[T]) put(item T) {
	o := item.base()
	if at, present := slices.BinarySearch(p.ids, o.id); !present {
		p.ids = slices.Insert(p.ids, at, o.id)
	}
	p.items[o.id] = item
	p.next = max(p.next, o.id+1)
}

// insertFailed gives a draft's id back, unless it is 0: the daemon's counter cannot return to "none yet".
func (p *pool[T]) insertFailed(err error) error {
	if asError(err).Code != CodeAuthorization {
		p.next = max(p.next, 1)
	}
	return err
}

// drop removes an object with the ACL rules and VDC entries that name it.
func (p *pool[T]) drop(c *cloud, id int) {
	if at, present := slices.BinarySearch(p.ids, id); present {
		p.ids = slices.Delete(p.ids, at, at+1)
	}
	delete(p.items, id)
	for _, v := range c.vdcs.items {
		delete(v.members[p.kind], id)
	}
	c.dropRulesNaming(p.kind, id)
}

func (p *pool[T]) get(id int) (T, error) {
	item, ok := p.items[id]
	switch {
	case ok:
		return item, nil
	case id == -1:
		return item, failure(CodeNoSuchObject, "Error getting %s Pool.", p.kind.noun)
	}
	missing := failure(CodeNoSuchObject, "Error getting %s [%d].", p.kind.noun, id)
	missing.ID = id
	return item, missing
}

// fetch gets an object on which the caller may perform an operation.
func (p *pool[T]) fetch(r *request, id int, op operation) (T, error) {
	item, err := p.get(id)
	if err != nil {
		return item, err
	}
	return item, r.authorize(op, item.base())
}

func (p *pool[T]) all() []T {
	all := make([]T, len(p.ids))
	for i, id := range p.ids {
		all[i] = p.items[id]
	}
	return all
}

func (p *pool[T]) named(name string, uid int) (found T, ok bool) {
	for _, item := range p.items {
		if o := item.base(); o.name == name && (p.kind.globalNames || o.uid == uid) {
			return item, true
		}
	}
	return found, false
}

// rival is the object that keeps another from having this name.
func (p *pool[T]) rival(name string, uid int) (id int, ok bool) {
	if p.kind.sharedNames {
		return 0, false
	}
	other, ok := p.named(name, uid)
	if !ok {
		return 0, false
	}
	return other.base().id, true
}

func (p *pool[T]) checkNameFree(name string, uid int) error {
	id, taken := p.rival(name, uid)
	if !taken {
		return nil
	}
	label := p.kind.acl
	if p.kind == vdcKind {
		label = "Vdc"
	}
	return invalid("NAME is already taken by %s %d.", label, id)
}

// draft authorises a creation and returns the object that would be next, not yet in the pool.
func (p *pool[T]) draft(r *request, name string, attrs template) (object, error) {
	o := r.newObject(p.kind, p.next, name, attrs)
	if err := r.authorizeCreate(p.kind); err != nil {
		return o, err
	}
	if err := checkName(name, ""); err != nil {
		return o, err
	}
	if !attrs.storable() {
		return o, invalid("Error transforming the %s to XML.", p.kind.noun)
	}
	o.attrs.convertSecrets(p.kind.secrets, encrypt)
	return o, p.checkNameFree(name, o.uid)
}

// draftFrom is draft for a method whose first argument is a template with a NAME.
func (p *pool[T]) draftFrom(r *request) (object, error) {
	attrs, err := r.template(0)
	if err != nil {
		return object{}, err
	}
	if err := r.checkRestricted(p.kind, attrs); err != nil {
		return object{}, err
	}
	name := attrs.take("NAME")
	return p.draft(r, name, attrs)
}

func (r *request) newObject(k *kind, id int, name string, attrs template) object {
	o := systemObject(k, id, name)
	o.attrs = attrs.clone()
	if k.owned {
		o.uid, o.uname, o.gid, o.gname = r.caller.id, r.caller.name, r.caller.gid, r.caller.gname
	}
	return o
}

// The owner filters of a listing. Zero and above is a user's id.
const (
	filterPrimaryGroup = -4
	filterMine         = -3
	filterAll          = -2
	filterMyGroups     = -1
)

// visible lists, in the caller's order, the objects it may use among ascending ids.
func (p *pool[T]) visible(r *request, ids []int, keep func(T) bool) []T {
	var found []T
	for _, id := range ids {
		if item, ok := p.items[id]; ok && keep(item) && r.permitted(opUse, item.base()) {
			found = append(found, item)
		}
	}
	order := r.caller.attrs.vector("OPENNEBULA")["API_LIST_ORDER"]
	if g, ok := r.groups.items[r.caller.gid]; ok {
		order = cmp.Or(order, g.attrs.vector("OPENNEBULA")["API_LIST_ORDER"])
	}
	if !strings.EqualFold(order, "ASC") {
		slices.Reverse(found)
	}
	return found
}

// filtered applies the owner filter and the range or page in the first three arguments.
func (p *pool[T]) filtered(r *request, keep func(T) bool) ([]T, error) {
	filter, start, end := r.int(0), r.int(1), r.int(2)
	if filter < filterPrimaryGroup {
		return nil, failure(CodeAPI, "Incorrect filter_flag")
	}
	ids, paged := p.ids, end < -1
	if !paged && start != -1 {
		if end != -1 {
			last, _ := slices.BinarySearch(ids, end+1)
			ids = ids[:last]
		}
		first, _ := slices.BinarySearch(ids, start)
		ids = ids[first:]
	}
	found := p.visible(r, ids, func(item T) bool { return r.matchesOwner(filter, item.base()) && keep(item) })
	if paged {
		found = found[min(max(start, 0), len(found)):]
		found = found[:min(-end, len(found))]
	}
	return found, nil
}

func (r *request) matchesOwner(filter int, o *object) bool {
	switch filter {
	case filterPrimaryGroup:
		return o.gid == r.caller.gid
	case filterMine:
		return o.uid == r.caller.id
	case filterAll:
		return true
	case filterMyGroups:
		return o.uid == r.caller.id || r.caller.groups[o.gid]
	}
	return o.uid == filter
}

func everything[T any](T) bool { return true }

func (p *pool[T]) listing(items []T, write func(T, *writer)) string {
	var w writer
	w.raw("<", p.kind.element, "_POOL>")
	for _, item := range items {
		write(item, &w)
	}
	w.raw("</", p.kind.element, "_POOL>")
	return w.String()
}
