package onesim

import (
	"cmp"
	"fmt"
)

type vmTemplate struct {
	object
	registered int
}

func (t *vmTemplate) write(w *writer, _ *cloud, as view) {
	w.raw("<VMTEMPLATE>")
	t.writeOwner(w)
	t.writeLock(w)
	t.writePermissions(w)
	w.printf("<REGTIME>%d</REGTIME>", t.registered)
	t.writeTemplate(w, as)
	w.raw("</VMTEMPLATE>")
}

func (c *cloud) serveTemplates() {
	p := c.templates
	p.serveListing(c)
	p.serveUpdate(c, func(_ *vmTemplate, next template) error { return checkRaw(next.vector("RAW")) })
	p.serveRename(c, opManage)
	p.serveLocks(c)
	p.serve(c, "chown", "iii", opNone, p.chown)
	c.read("template.info", "i|bb", templateInfo)
	c.write("template.allocate", "s", func(r *request) (int, error) {
		o, err := p.draftFrom(r)
		if err != nil {
			return 0, err
		}
		if err := checkRaw(o.attrs.vector("RAW")); err != nil {
			return 0, p.insertFailed(err)
		}
		p.put(&vmTemplate{o, now()})
		return o.id, nil
	})
	c.write("template.clone", "is|b", func(r *request) (int, error) {
		original, err := p.fetch(r, r.int(0), opUse)
		if err != nil {
			return 0, err
		}
		return r.cloneTemplate(original.attrs, r.text(1), r.flag(2))
	})
	c.write("template.instantiate", "is|bsb", instantiate)
	p.serve(c, "chmod", chmodSignature+"|b", opNone, func(r *request, t *vmTemplate) error {
		if err := r.chmod(&t.object); err != nil || !r.flag(10) {
			return err
		}
		return r.eachImage(t, func(i *image) error { return r.chmod(&i.object) })
	})
	p.serve(c, "delete", "i|b", opManage, func(r *request, t *vmTemplate) error {
		if p.drop(c, t.id); !r.flag(1) {
			return nil
		}
		return r.eachImage(t, func(i *image) error {
			if err := r.authorize(opManage, &i.object); err != nil {
				return err
			}
			return c.deleteImage(i, false)
		})
	})
}

// eachImage tries every image of a template and reports the first failure.
func (r *request) eachImage(t *vmTemplate, act func(*image) error) (first error) {
	for _, disk := range t.attrs.vectors("DISK") {
		if i, _ := r.imageOf(disk, t.uid); i != nil {
			first = cmp.Or(first, act(i))
		}
	}
	return first
}

func templateInfo(r *request) (string, error) {
	t, err := r.templates.fetch(r, r.int(0), opUse|despiteLock)
	if err != nil {
		return "", err
	}
	shown := *t
	if r.flag(1) {
		shown.attrs = t.attrs.clone()
		for id, disk := range shown.attrs.vectors("DISK") {
			disk.setInt("DISK_ID", id)
			if i, _ := r.imageOf(disk, r.caller.id); i != nil {
				r.describeImage(disk, i)
			}
		}
	}
	return r.body(&shown, r.flag(2)), nil
}

// cloneTemplate with images gives the copy a persistent clone of each.
func (r *request) cloneTemplate(attrs template, name string, withImages bool) (int, error) {
	o, err := r.templates.draft(r, name, attrs)
	if err != nil {
		return 0, recode(err, CodeAllocate, "Error allocating a new virtual machine template. ")
	}
	for position, disk := range o.attrs.vectors("DISK") {
		if !withImages || isVolatile(disk) {
			continue
		}
		original, err := r.imageOf(disk, r.caller.id)
		if err != nil {
			return 0, err
		}
		copied, err := r.cloneImage(original.id, fmt.Sprintf("%s-disk-%d", name, position), -1)
		if err != nil {
			return 0, err
		}
		copied.persistent = true
		for _, key := range []string{"IMAGE", "IMAGE_UNAME", "IMAGE_UID"} {
			delete(disk, key)
		}
		disk.setInt("IMAGE_ID", copied.id)
	}
	r.templates.put(&vmTemplate{o, now()})
	return o.id, nil
}

// overridden is a copy of a template's attributes with the caller's own on top.
func (r *request) overridden(t *vmTemplate, position int) (template, error) {
	overrides, err := r.template(position)
	if err != nil {
		return nil, err
	}
	if name := r.changedRestricted(vmKind, t.attrs, overrides, true); name != "" {
		return nil, r.denied("User Template includes a restricted attribute %s", name)
	}
	attrs := t.attrs.clone()
	attrs.merge(overrides)
	return attrs, nil
}

// instanceOf marks attributes as those of a VM made from a template.
func instanceOf(t *vmTemplate, attrs template, name string) template {
	attrs = attrs.clone()
	attrs.set("NAME", name)
	attrs.set("TEMPLATE_NAME", t.name)
	attrs.setInt("TEMPLATE_ID", t.id)
	return attrs
}

func instantiate(r *request) (int, error) {
	t, err := r.templates.fetch(r, r.int(0), opUse)
	if err != nil {
		return 0, err
	}
	if isYes(t.attrs.get("VROUTER")) {
		return 0, refused("Virtual router templates cannot be instantiated")
	}
	attrs, err := r.overridden(t, 3)
	if err != nil {
		return 0, err
	}
	if r.flag(4) {
		id, err := r.cloneTemplate(attrs, cmp.Or(r.text(1), t.name+"-copy"), true)
		if err != nil {
			return 0, err
		}
		attrs = r.templates.items[id].attrs.clone()
		attrs.setInt("CLONING_TEMPLATE_ID", t.id)
		t = r.templates.items[id]
	}
	id, err := r.createVM(instanceOf(t, attrs, r.text(1)), r.flag(2))
	return id, recode(err, CodeAllocate, "Error allocating a new virtual machine template. ")
}
