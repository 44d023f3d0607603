package onesim

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

// node is an XML element. It keeps text and CDATA apart because the daemon's
// template reader does.
type node struct {
	name     string
	children []*node
	// runs are the stretches of text and of CDATA, in order.
	runs       []string
	startsText bool
}

func parseXML(source string) (*node, error) {
	decoder := xml.NewDecoder(strings.NewReader(source))
	stack := []*node{{}}
	afterCDATA := false
	for {
		offset := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		parent, isCDATA := stack[len(stack)-1], false
		switch token := token.(type) {
		case xml.StartElement:
			if len(stack) > 256 {
				return nil, errors.New("elements are nested too deeply")
			}
			element := &node{name: token.Name.Local}
			parent.children = append(parent.children, element)
			stack = append(stack, element)
		case xml.EndElement:
			stack = stack[:len(stack)-1]
		case xml.CharData:
			isCDATA = strings.HasPrefix(source[offset:], "<![CDATA[")
			parent.startsText = parent.startsText || len(parent.children) == 0
			if isCDATA && afterCDATA {
				parent.runs[len(parent.runs)-1] += string(token)
			} else {
				parent.runs = append(parent.runs, string(token))
			}
		}
		afterCDATA = isCDATA
	}
	if len(stack[0].children) != 1 || strings.TrimSpace(stack[0].content()) != "" {
		return nil, errors.New("expected one root element")
	}
	return stack[0].children[0], nil
}

func (n *node) content() string { return strings.Join(n.runs, "") }

// child returns the first element of that name, or an empty one.
func (n *node) child(name string) *node {
	for _, child := range n.children {
		if child.name == name {
			return child
		}
	}
	return &node{}
}

func (n *node) text(name string) string { return n.child(name).content() }

func (n *node) int(name string) int { return number(n.text(name)) }

func (n *node) ids(name string) idSet {
	ids := idSet{}
	for _, id := range n.child(name).children {
		ids[number(id.content())] = true
	}
	return ids
}

// writer builds bodies byte for byte as the daemon does, since clients match on them.
type writer struct{ strings.Builder }

func (w *writer) printf(format string, args ...any) { fmt.Fprintf(w, format, args...) }

func (w *writer) raw(parts ...string) {
	for _, part := range parts {
		w.WriteString(part)
	}
}

func (w *writer) cdata(name, value string) {
	w.raw("<", name, "><![CDATA[", value, "]]></", name, ">")
}

func (w *writer) cdataOrEmpty(name, value string) {
	if value == "" {
		w.raw("<", name, "/>")
	} else {
		w.cdata(name, value)
	}
}

func (w *writer) ids(name string, ids idSet) {
	w.raw("<", name, ">")
	for _, id := range ids.sorted() {
		w.printf("<ID>%d</ID>", id)
	}
	w.raw("</", name, ">")
}

func (w *writer) fields(fields vector) {
	for _, key := range sortedKeys(fields) {
		w.cdata(key, fields[key])
	}
}

func (w *writer) vector(name string, fields vector) {
	w.raw("<", name, ">")
	w.fields(fields)
	w.raw("</", name, ">")
}

func (w *writer) attributes(t template) {
	for _, name := range sortedKeys(t) {
		for _, a := range t[name] {
			if a.fields == nil {
				w.cdata(name, a.text)
			} else if len(a.fields) > 0 {
				w.vector(name, a.fields)
			}
		}
	}
}

func (w *writer) template(name string, t template) {
	w.raw("<", name, ">")
	w.attributes(t)
	w.raw("</", name, ">")
}
