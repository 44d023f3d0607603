package pvesim

import (
	"fmt"
	"strings"
)

// text is a container's config file as pve-container writes it.
func (conf *config) text() string {
	text := sectionText(conf.values, conf.raw)
	if conf.hasPending() {
		pending := conf.pending.clone()
		var deletes []string
		for _, key := range sortedKeys(conf.deletes) {
			deletes = append(deletes, strings.Repeat("!", bit(conf.deletes[key]))+key)
			pending["delete"] = strings.Join(deletes, ",")
		}
		text += "\n[pve:pending]\n" + sectionText(pending, nil)
	}
	for _, name := range sortedKeys(conf.snapshots) {
		text += "\n[" + name + "]\n" + sectionText(conf.snapshots[name], conf.snapshotRaw[name])
	}
	return text
}

func sectionText(section props, raw [][2]string) string {
	var text strings.Builder
	if section.on("description") {
		for line := range strings.Lines(strings.TrimRight(section["description"], "\n")) {
			text.WriteString("#" + encodeComment(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	for _, key := range section.keys() {
		if !oneOf(key, "description env") {
			fmt.Fprintf(&text, "%s: %s\n", key, section[key])
		}
	}
	for variable := range strings.FieldsFuncSeq(section["env"], func(r rune) bool { return r == 0 }) {
		fmt.Fprintf(&text, "%s: %s\n", environmentKey, variable)
	}
	for _, entry := range raw {
		fmt.Fprintf(&text, "%s: %s\n", entry[0], entry[1])
	}
	return text.String()
}

func encodeComment(text string) string {
	var encoded strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == ':' || b == '%' {
			fmt.Fprintf(&encoded, "%%%02X", b)
		} else {
			encoded.WriteByte(b)
		}
	}
	return encoded.String()
}

const environmentKey = "lxc.environment.runtime"

var (
	sectionLine = anchored(`(?i)\[(pve:pending|[a-z][a-z0-9_-]+)\]\s*`)
	rawLine     = anchored(`(lxc\.[a-z0-9_.-]+)(?::|\s*=)\s*(.*?)\s*`)
	settingLine = anchored(`([a-z][a-z_]*\d*):\s*(.+?)\s*`)
)

// parseContainerFile skips the lines it cannot read, as the server does. Unlike it, it takes any lxc.* key.
func parseContainerFile(text string) *config {
	conf := newConfig(lxc, props{})
	conf.file, conf.digest = text, sha1Hex(text)
	name, section := "", conf.values
	for line := range strings.SplitSeq(text, "\n") {
		header, raw, setting := sectionLine.FindStringSubmatch(line), rawLine.FindStringSubmatch(line), settingLine.FindStringSubmatch(line)
		switch {
		case header != nil && strings.EqualFold(header[1], "pve:pending"):
			name, section = header[1], conf.pending
		case header != nil:
			name, section = header[1], props{}
			conf.snapshots[name] = section
		case strings.HasPrefix(line, "#"):
			section["description"] += percentDecode(line[1:]) + "\n"
		case raw != nil && raw[1] == environmentKey:
			section["env"] = strings.TrimPrefix(section["env"]+"\x00"+raw[2], "\x00")
		case raw != nil && name == "":
			conf.raw = append(conf.raw, [2]string{raw[1], raw[2]})
		case raw != nil:
			conf.snapshotRaw[name] = append(conf.snapshotRaw[name], [2]string{raw[1], raw[2]})
		case setting != nil && setting[1] == "description":
			section["description"] += percentDecode(setting[2])
		case setting != nil:
			section[setting[1]] = setting[2]
		}
	}
	delete(conf.values, "delete")
	for _, key := range splitList(conf.pending.take("delete")["delete"]) {
		conf.deletes[strings.TrimPrefix(key, "!")] = key[0] == '!'
	}
	return conf
}
