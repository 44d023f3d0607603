package onesim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// vector is the inside of KEY=[...].
type vector map[string]string

// attribute is a text, or a vector when fields is not nil.
type attribute struct {
	text   string
	fields vector
}

// template maps an upper-case key to its repeats, in order.
type template map[string][]attribute

// parseTemplate reads the text syntax or, after a leading "<", the XML syntax.
func parseTemplate(source string) (template, error) {
	var t template
	if strings.HasPrefix(source, "<") {
		root, err := parseXML(source)
		if err != nil {
			return nil, invalid("Parse error: XML Template malformed.")
		}
		t = templateOf(root)
	} else {
		var err error
		if t, err = parseText(source); err != nil {
			return nil, err
		}
	}
	for _, repeats := range t {
		for i, a := range repeats {
			repeats[i].text = tidy(a.text)
			for key, value := range a.fields {
				a.fields[key] = tidy(value)
			}
		}
	}
	return t, nil
}

var unifyNewlines = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace

func tidy(value string) string { return unifyNewlines(strings.Trim(value, " \t\n\v\f\r")) }

// templateOf drops an empty element, and one that mixes text with CDATA.
func templateOf(root *node) template {
	t := template{}
	for _, element := range root.children {
		switch {
		case len(element.children) > 0:
			t.add(element.name, attribute{fields: vectorOf(element)})
		case len(element.runs) == 1:
			t.add(element.name, attribute{text: element.runs[0]})
		}
	}
	return t
}

func vectorOf(element *node) vector {
	fields := vector{}
	for _, field := range element.children {
		if field.startsText {
			fields[field.name] = field.runs[0]
		}
	}
	return fields
}

func (t template) add(name string, a attribute) {
	name = strings.ToUpper(name)
	if isDigit(name[0]) {
		name = "ONE_" + name
	}
	t[name] = append(t[name], a)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// lookup returns the first text of that name.
func (t template) lookup(name string) (string, bool) {
	for _, a := range t[name] {
		if a.fields == nil {
			return a.text, true
		}
	}
	return "", false
}

func (t template) get(name string) string {
	text, _ := t.lookup(name)
	return text
}

func (t template) int(name string) int { return number(t.get(name)) }

func (t template) take(name string) string {
	defer delete(t, name)
	return t.get(name)
}

func (t template) set(name, text string) { t[name] = []attribute{{text: text}} }

func (t template) setInt(name string, n int) { t.set(name, strconv.Itoa(n)) }

func (t template) setDefault(name, text string) {
	if t.get(name) == "" {
		t.set(name, text)
	}
}

func (t template) vectors(name string) []vector {
	var all []vector
	for _, a := range t[name] {
		if a.fields != nil {
			all = append(all, a.fields)
		}
	}
	return all
}

// vector returns the first vector of that name, or nil.
func (t template) vector(name string) vector {
	for _, a := range t[name] {
		if a.fields != nil {
			return a.fields
		}
	}
	return nil
}

// find returns the vector whose key holds an id, or nil.
func (t template) find(name, key string, id int) vector {
	for _, fields := range t.vectors(name) {
		if fields[key] == strconv.Itoa(id) {
			return fields
		}
	}
	return nil
}

func (t template) addVector(name string, fields vector) {
	t[name] = append(t[name], attribute{fields: fields})
}

func (t template) setVector(name string, fields vector) { t[name] = []attribute{{fields: fields}} }

func (t template) takeVectors(name string) []vector {
	defer delete(t, name)
	return t.vectors(name)
}

// remove drops the vectors whose key holds an id.
func (t template) remove(name, key string, id int) {
	t[name] = slices.DeleteFunc(t[name], func(a attribute) bool { return a.fields[key] == strconv.Itoa(id) })
	if len(t[name]) == 0 {
		delete(t, name)
	}
}

func (t template) moveTo(other template, names ...string) {
	for _, name := range names {
		if repeats, ok := t[name]; ok {
			other[name] = repeats
			delete(t, name)
		}
	}
}

func (t template) clone() template {
	copied := make(template, len(t))
	copied.merge(t)
	return copied
}

// merge swaps whole attributes. An empty vector only deletes.
func (t template) merge(from template) {
	for name, repeats := range from {
		delete(t, name)
		for _, a := range repeats {
			if a.fields == nil || len(a.fields) > 0 {
				t[name] = append(t[name], attribute{a.text, maps.Clone(a.fields)})
			}
		}
	}
}

// storable reports whether the daemon's database would take the template. It
// writes values into CDATA sections unescaped, and keys as element names.
func (t template) storable() bool {
	for _, repeats := range t {
		for _, a := range repeats {
			if strings.Contains(a.text, "]]>") {
				return false
			}
			for key, value := range a.fields {
				if key == "" || isDigit(key[0]) || strings.Contains(value, "]]>") {
					return false
				}
			}
		}
	}
	return true
}

func (v vector) int(key string) int { return number(v[key]) }

func (v vector) setInt(key string, n int) { v[key] = strconv.Itoa(n) }

// inherit fills a key that is absent or empty, unless the value is empty too.
func (v vector) inherit(key, value string) {
	if v[key] == "" && value != "" {
		v[key] = value
	}
}

// inheritAll fills keys from a template. A vector there passes on all of its fields.
func (v vector) inheritAll(from template, keys []string) {
	for _, key := range keys {
		v.inherit(key, from.get(key))
		for field, value := range from.vector(key) {
			v.inherit(field, value)
		}
	}
}

func (v vector) join(separator string) string {
	var pairs []string
	for _, key := range sortedKeys(v) {
		pairs = append(pairs, key+"="+v[key])
	}
	return strings.Join(pairs, separator)
}
