package onesim

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

var documentKind = &kind{method: "document", element: "DOCUMENT", noun: "document", acl: "DOCUMENT", bit: 1 << 46, owned: true, sharedNames: true}

// The types of OneFlow's documents.
const (
	serviceDocument  = 100
	templateDocument = 101
)

type document struct {
	object
	class int
}

func (d *document) write(w *writer, _ *cloud, as view) {
	w.raw("<DOCUMENT>")
	d.writeOwner(w)
	w.printf("<TYPE>%d</TYPE>", d.class)
	d.writePermissions(w)
	d.writeLock(w)
	d.writeTemplate(w, as)
	w.raw("</DOCUMENT>")
}

func (c *cloud) serveDocuments() {
	p := c.documents
	p.serveInfo(c)
	p.serveUpdate(c, nil)
	p.serveRename(c, opManage)
	p.serveOwnership(c)
	p.serveLocks(c)
	p.serveDelete(c, opManage, nil)
	c.read("documentpool.info", "iiii", func(r *request) (string, error) {
		items, err := p.filtered(r, func(d *document) bool { return d.class == r.int(3) })
		return p.listing(items, func(d *document, w *writer) { d.write(w, c, view{listed: true}) }), err
	})
	c.write("document.allocate", "si", func(r *request) (int, error) {
		attrs, err := r.template(0)
		if err == nil {
			err = r.authorizeCreate(documentKind)
		}
		if err != nil {
			return 0, err
		}
		name := attrs.take("NAME")
		if name == "" {
			name = "document-" + strconv.Itoa(p.next)
		}
		d := &document{r.newObject(documentKind, p.next, name, attrs), r.int(1)}
		p.put(d)
		return d.id, nil
	})
}

// hash is a JSON object, of any shape.
type hash map[string]any

func parseHash(text string) (hash, error) {
	var parsed hash
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return parsed, decoder.Decode(&parsed)
}

func (h hash) String() string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(h) // It has only what JSON has.
	return strings.TrimSpace(text.String())
}

func hashOf(value any) hash {
	if h, ok := value.(hash); ok {
		return h
	}
	h, _ := value.(map[string]any)
	return h
}

func (h hash) hash(key string) hash { return hashOf(h[key]) }

func (h hash) list(key string) []any {
	list, _ := h[key].([]any)
	return list
}

// hashes returns the objects in the list at a key.
func (h hash) hashes(key string) (found []hash) {
	for _, item := range h.list(key) {
		if each := hashOf(item); each != nil {
			found = append(found, each)
		}
	}
	return found
}

// text returns a string, a number or a boolean as text.
func (h hash) text(key string) string {
	if text, ok := h[key].(string); ok || h[key] == nil {
		return text
	}
	return string(must(json.Marshal(h[key])))
}

func (h hash) int(key string) int { return number(h.text(key)) }

// has is Ruby's truth.
func (h hash) has(key string) bool { return h[key] != nil && h[key] != false }

// body is empty for a document that is not OneFlow's.
func (d *document) body() hash {
	if body, err := parseHash(d.attrs.get("BODY")); err == nil && body != nil {
		return body
	}
	return hash{}
}

// asJSON is a document as OneFlow shows it.
func (d *document) asJSON() hash {
	permissions := hash{}
	for i, name := range permissionNames {
		permissions[name] = strconv.Itoa(d.perms[i])
	}
	return hash{
		"ID": strconv.Itoa(d.id), "UID": strconv.Itoa(d.uid), "GID": strconv.Itoa(d.gid), "UNAME": d.uname, "GNAME": d.gname, "NAME": d.name,
		"TYPE": strconv.Itoa(d.class), "PERMISSIONS": permissions, "TEMPLATE": hash{"BODY": d.body()},
	}
}
