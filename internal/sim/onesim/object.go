package onesim

import "strings"

// object is the part that every type shares.
type object struct {
	kind         *kind
	id, uid, gid int
	name         string
	uname, gname string
	// perms are use, manage and admin for the owner, the group and others.
	perms    [9]int
	lock     lock
	attrs    template
	clusters idSet
	charged  charge
}

type lock struct{ level, owner, time, request int }

// view says how a body is wanted.
type view struct{ listed, decrypted bool }

type entity interface {
	base() *object
	write(w *writer, c *cloud, as view)
}

func (o *object) base() *object { return o }

// systemObject belongs to oneadmin.
func systemObject(k *kind, id int, name string) object {
	return object{kind: k, id: id, name: name, uname: "oneadmin", gname: "oneadmin",
		perms: [9]int{1, 1}, attrs: template{}, clusters: idSet{}}
}

func (o *object) writeOwner(w *writer) {
	w.printf("<ID>%d</ID><UID>%d</UID><GID>%d</GID><UNAME>%s</UNAME><GNAME>%s</GNAME><NAME>%s</NAME>",
		o.id, o.uid, o.gid, o.uname, o.gname, o.name)
}

var permissionNames = strings.Fields("OWNER_U OWNER_M OWNER_A GROUP_U GROUP_M GROUP_A OTHER_U OTHER_M OTHER_A")

func (o *object) writePermissions(w *writer) {
	w.raw("<PERMISSIONS>")
	for i, name := range permissionNames {
		w.printf("<%s>%d</%s>", name, o.perms[i], name)
	}
	w.raw("</PERMISSIONS>")
}

func (o *object) writeLock(w *writer) {
	if l := o.lock; l.level > 0 {
		w.printf("<LOCK><LOCKED>%d</LOCKED><OWNER>%d</OWNER><TIME>%d</TIME><REQ_ID>%d</REQ_ID></LOCK>",
			l.level, l.owner, l.time, l.request)
	}
}

func (o *object) shown(t template, as view) template {
	if as.decrypted {
		t = t.clone()
		t.convertSecrets(o.kind.secrets, decrypt)
	}
	return t
}

func (o *object) writeTemplate(w *writer, as view) { w.template("TEMPLATE", o.shown(o.attrs, as)) }

func checkName(name, alsoForbidden string) error {
	if name == "" {
		return invalid("Invalid NAME, it cannot be empty")
	}
	if i := strings.IndexAny(name, "&|:\\\";/'#{}$<>\t\n\v\f\r"+alsoForbidden); i >= 0 {
		return invalid("Invalid NAME, char '%c' is not allowed", name[i])
	}
	if len(name) > 128 {
		return invalid("Invalid NAME, max length is 128 chars")
	}
	return nil
}
