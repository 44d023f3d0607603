package pvesim

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// sectionFile is a config file made of named sections. Each has its kind under "type".
type sectionFile map[string]props

func (f sectionFile) digest() string { return fileDigest(f) }

func (f sectionFile) clone() sectionFile {
	copied := sectionFile{}
	for id, section := range f {
		copied[id] = section.clone()
	}
	return copied
}

// sectionKind names the keys that one type of section may have, each list separated by blanks.
type sectionKind struct {
	required, optional string
	fixed              string // those of the above that only a create may carry
}

var revision = anyDigest.with(schema{"delete": configID.list().upTo(4096)})

// settings are those of the call's parameters that are declared.
func (c *call) settings(declared schema) props {
	settings := c.p.clone()
	maps.DeleteFunc(settings, func(key, _ string) bool { return !declared.knows(key, c.version()) })
	return settings
}

func (k sectionKind) allows(key string) bool { return oneOf(key, k.required) || oneOf(key, k.optional) }

func (k sectionKind) checkNew(settings props) {
	k.checkKeys(settings)
	k.checkComplete(settings)
}

func (k sectionKind) checkKeys(settings props) {
	for _, key := range settings.keys() {
		if !k.allows(key) {
			die("unexpected property '%s'", key)
		}
	}
}

func (k sectionKind) checkComplete(section props) {
	for key := range strings.FieldsSeq(k.required) {
		if !section.has(key) {
			die("missing value for required option '%s'", key)
		}
	}
}

func (k sectionKind) checkChanges(settings props) {
	k.checkKeys(settings)
	for _, key := range settings.pick(k.fixed).keys() {
		die("can't change value of fixed parameter '%s'", key)
	}
}

// changed is a section after an update that refuses every doubtful deletion.
func (k sectionKind) changed(section, settings props, deletions string) props {
	k.checkChanges(settings)
	for _, key := range splitList(deletions) {
		switch {
		case !k.allows(key):
			die("no such option '%s'", key)
		case oneOf(key, k.required):
			die("unable to delete required option '%s'", key)
		case oneOf(key, k.fixed):
			die("unable to delete fixed option '%s'", key)
		case settings.has(key):
			die("cannot set and delete property '%s' at the same time!", key)
		}
	}
	return section.without(deletions).with(settings)
}

func (p props) with(changes props) props {
	merged := p.clone()
	maps.Copy(merged, changes)
	return merged
}

func (p props) without(list string) props {
	rest := p.clone()
	rest.take(strings.Join(splitList(list), " "))
	return rest
}

// reread is a section as it comes back from its file.
func (sc schema) reread(section props) props {
	again := props{}
	for key, value := range section {
		if strings.ContainsAny(value, "\n\r") {
			die("property contains a line feed")
		}
		if n, err := strconv.Atoi(value); err == nil && sc[key].kind == "integer" {
			value = strconv.Itoa(n)
		}
		if value = strings.TrimSpace(value); value != "" && (key != "disable" || value != "0") {
			again[key] = value
		}
	}
	return again
}

// underFlatLock is underClusterLock for the handlers that pass every error on as text, which makes a 400 a 500.
func (c *call) underFlatLock(name, prefix string, change func()) {
	c.underClusterLock(name, prefix, func() {
		if failure := try(change); failure != nil {
			die("%s", failure.text())
		}
	})
}

func sortedList(list string) string { return strings.Join(sortedSet(splitList(list)), ",") }

// partsObject is a property string as the API returns it where it takes one apart: only booleans become numbers.
func (f field) partsObject(value string) object {
	answer := object{}
	for key, part := range f.parts.parse(value) {
		if answer[key] = part; f.parts[key].kind == "boolean" {
			answer[key] = f.parts.typed(key, part)
		}
	}
	return answer
}

// commentLines is a description after a trip through the comment lines at the top of a file.
func commentLines(text string) string {
	if text = strings.TrimRight(text, "\n"); text == "" || text == "0" {
		return ""
	}
	return text + "\n"
}

// refusedConnection is the error of reaching a server that a definition names, or empty if it answers. The simulator
// contacts nobody: it takes every server to answer, except one on the node's own loopback, as in the recordings.
func refusedConnection(server string, port int) string {
	if address, err := netip.ParseAddr(server); server == "localhost" || err == nil && address.IsLoopback() {
		return fmt.Sprintf("500 Can't connect to %s:%d (Connection refused)", server, port)
	}
	return ""
}

// omit is the schema without the blank-separated keys.
func (sc schema) omit(keys string) schema {
	rest := maps.Clone(sc)
	maps.DeleteFunc(rest, func(key string, _ field) bool { return slices.Contains(strings.Fields(keys), key) })
	return rest
}
