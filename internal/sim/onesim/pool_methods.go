package onesim

// This file holds the methods that work alike for many kinds.

// serve adds a method that acts on the object in its first argument and answers with that id.
func (p *pool[T]) serve(c *cloud, verb, signature string, op operation, run func(*request, T) error) {
	c.write(p.kind.method+"."+verb, signature, func(r *request) (int, error) {
		item, err := p.fetch(r, r.int(0), op)
		if err != nil {
			return 0, err
		}
		return r.int(0), run(r, item)
	})
}

func (r *request) body(e entity, decrypt bool) string {
	var w writer
	e.write(&w, r.cloud, view{decrypted: decrypt && r.isAdmin()})
	return w.String()
}

func (p *pool[T]) serveInfo(c *cloud) {
	c.read(p.kind.method+".info", "i|b", func(r *request) (string, error) {
		id := r.int(0)
		if id == -1 && p.kind == userKind {
			id = r.caller.id
		} else if id == -1 && p.kind == groupKind {
			id = r.caller.gid
		}
		item, err := p.fetch(r, id, opUse|despiteLock)
		if err != nil {
			return "", err
		}
		return r.body(item, r.flag(1)), nil
	})
}

func (p *pool[T]) serveListing(c *cloud) {
	name := p.kind.method + "pool.info"
	write := func(item T, w *writer) { item.write(w, c, view{listed: true}) }
	if p.kind.globalNames {
		c.read(name, "", func(r *request) (string, error) {
			return p.listing(p.visible(r, p.ids, everything), write), nil
		})
		return
	}
	c.read(name, "iii", func(r *request) (string, error) {
		items, err := p.filtered(r, everything)
		return p.listing(items, write), err
	})
}

// serveUpdate adds update. accept, if not nil, checks and completes the new template before it is stored.
func (p *pool[T]) serveUpdate(c *cloud, accept func(item T, next template) error) {
	p.serve(c, "update", "is|i", opManage, func(r *request, item T) error {
		o := item.base()
		merge, err := r.merges(2)
		if err != nil {
			return err
		}
		sent, err := r.template(1)
		if err != nil {
			return recode(err, CodeAction, "")
		}
		if err := r.keepRestricted(o, sent, merge); err != nil {
			return recode(err, CodeInternal, "Cannot update template. ")
		}
		next := template{}
		if merge {
			next = o.attrs.clone()
		}
		next.merge(sent)
		if !next.storable() {
			return nil // The daemon does not look at the result of its database write.
		}
		if accept != nil {
			if err := accept(item, next); err != nil {
				return recode(err, CodeInternal, "Cannot update template. ")
			}
		}
		next.convertSecrets(p.kind.secrets, encrypt)
		o.attrs = next
		return nil
	})
}

func (p *pool[T]) serveRename(c *cloud, op operation) {
	p.serve(c, "rename", "is", op, func(r *request, item T) error {
		o, name := item.base(), r.text(1)
		if name == o.name {
			return nil
		}
		if other, taken := p.rival(name, o.uid); taken {
			return refused("%s cannot be renamed to %s because it collides with %s %d", p.kind.noun, name, p.kind.noun, other)
		}
		if err := checkName(name, ""); err != nil {
			return recode(err, CodeAction, "")
		}
		o.name = name
		return nil
	})
}

const chmodSignature = "iiiiiiiiii"

func (p *pool[T]) serveOwnership(c *cloud) {
	p.serve(c, "chmod", chmodSignature, opNone, func(r *request, item T) error { return r.chmod(item.base()) })
	p.serve(c, "chown", "iii", opNone, p.chown)
}

func (r *request) chmod(o *object) error {
	next, op := o.perms, opManage
	for i := range next {
		value := r.int(i + 1)
		if value == -1 {
			continue
		}
		if value != 0 && value != 1 {
			return invalid("New permission values must be -1, 0 or 1")
		}
		if isAdminBit := i%3 == 2; isAdminBit && value != next[i] {
			op = opAdmin
		}
		next[i] = value
	}
	if err := r.authorize(op, o); err != nil {
		return err
	}
	o.perms = next
	return nil
}

func (p *pool[T]) chown(r *request, item T) error {
	o := item.base()
	uid, uname, gid, gname := o.uid, o.uname, o.gid, o.gname
	denied := r.authorize(opManage, o)
	if id := r.int(1); id >= 0 {
		owner, err := r.users.get(id)
		if err != nil {
			return err
		}
		if denied == nil && id != o.uid {
			denied = r.authorize(opManage, &owner.object)
		}
		uid, uname = id, owner.name
	}
	if id := r.int(2); id >= 0 {
		g, err := r.groups.get(id)
		if err != nil {
			return err
		}
		if denied == nil && id != o.gid {
			denied = r.authorize(opUse, &g.object)
		}
		gid, gname = id, g.name
	}
	if denied != nil {
		return denied
	}
	if other, taken := p.rival(o.name, uid); taken && other != o.id {
		return invalid("user [%d] already owns %s [%d] with NAME %s", uid, p.kind.noun, other, o.name)
	}
	if err := r.admit(o, charge{uid, gid, usageOf(item)}); err != nil {
		return err
	}
	o.uid, o.uname, o.gid, o.gname = uid, uname, gid, gname
	r.recharge(o, usageOf(item))
	return nil
}

func (p *pool[T]) serveLocks(c *cloud) {
	p.serve(c, "lock", "ii|b", opManage|despiteLock, func(r *request, item T) error {
		o, level := item.base(), r.int(1)
		switch {
		case level < 1 || level > 4:
			return refused("Wrong lock level specified")
		case o.lock.level > 0 && r.flag(2):
			return refused("%d", o.lock.time)
		case o.lock.level > 0 && o.lock.owner != r.caller.id && !r.isAdmin():
			return refused("Error trying to lock the resource.")
		case level == 4:
			level = 1
		}
		o.lock = lock{level, r.caller.id, now(), r.serial}
		return nil
	})
	p.serve(c, "unlock", "i", opManage|despiteLock, func(r *request, item T) error {
		o := item.base()
		if !r.isAdmin() && (o.lock.level == 0 || o.lock.owner != r.caller.id) {
			return refused("Cannot unlock: Lock is owned by another user")
		}
		o.lock = lock{}
		return nil
	})
}

// serveDelete adds delete. release refuses, or lets go of what the object holds.
func (p *pool[T]) serveDelete(c *cloud, op operation, release func(*request, T) error) {
	p.serve(c, "delete", "i", op, func(r *request, item T) error {
		if release != nil {
			if err := release(r, item); err != nil {
				return recode(err, CodeAction, "Cannot delete "+p.kind.noun+". ")
			}
		}
		p.drop(c, item.base().id)
		return nil
	})
}
