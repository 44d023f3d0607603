package pvesim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// masker takes out of an answer what differs from run to run on the real server.
//
// Generated MACs and UUIDs, and the digests of guests, are numbered in the order they appear, so that the replay still
// checks when they change and when they stay.
type masker struct {
	recording  string
	sent       string // every request so far: a value that was sent is not a generated one
	lastDigest string
	numbers    map[string]int
}

func newMasker(recording string) *masker {
	return &masker{recording: recording, numbers: map[string]int{}}
}

func (m *masker) noteSent(params []byte) { m.sent += string(params) }

var (
	generated = regexp.MustCompile(`([0-9A-F]{2}:){5}[0-9A-F]{2}|` + uuidPattern)
	// The process and time in a task id, a creation time, the names of temporary files, and a salted hash.
	passing      = regexp.MustCompile(`(:[0-9A-F]{8}){3}|ctime=\d+|pveupload-\w+|\.tmp\.\d+|\$5\$[\w./]{8}\$[\w./]{43}`)
	macPrefixes  = regexp.MustCompile(`^(BC:24:11|02:00):`)
	volumeNumber = regexp.MustCompile(`-disk-\d`)
)

const (
	redacted     = "<redacted>"
	variableKeys = "pid pstart starttime ctime snaptime uptime ip ssl_fingerprint time localtime endtime next-run ticket CSRFPreventionToken " +
		"cpu mem disk used pressurecpufull pressurecpusome pressureiofull pressureiosome pressurememoryfull pressurememorysome"
	statusDaemonKeys = "name status template maxcpu maxmem maxdisk uptime cpu mem disk diskread diskwrite netin netout"
	// Only these recordings wait for the status daemon.
	awaitsStatus = "cluster-resources node-offline ha-recovery"
)

func (m *masker) reply(path string, answer reply) reply {
	answer.Reason = m.text(answer.Reason)
	answer.Body = m.value(path, answer.Body)
	if oneOf(path, "/nodes/px01/status /cluster/sdn/lock") {
		answer.Body = shape(answer.Body)
	}
	return answer
}

// shape keeps the keys and types of an answer that describes the host's hardware and load, or is a lock token.
func shape(value any) any {
	fields, ok := value.(object)
	if !ok {
		return fmt.Sprintf("%T", value)
	}
	for key := range fields {
		fields[key] = shape(fields[key])
	}
	return fields
}

// changedLines is a diff of interfaces files without its times, its context and the comment at the top.
func changedLines(diff string) (lines []string) {
	for line := range strings.Lines(diff) {
		if changedLine.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

var changedLine = regexp.MustCompile(`^[+-][\ta-z]`)

func (m *masker) numbered(label, value string) string {
	if m.numbers[value] == 0 {
		m.numbers[value] = len(m.numbers) + 1
	}
	return fmt.Sprintf("<%s %d>", label, m.numbers[value])
}

func (m *masker) digest(value string) string {
	if m.recording != "qemu-cloudinit" {
		return m.numbered("digest", value)
	}
	// The server derives a password's salt from the time and its process id. Here it drew the same one twice, and so
	// came back to an earlier digest by chance.
	changed := value != m.lastDigest
	m.lastDigest = value
	return fmt.Sprint("<digest, changed: ", changed, ">")
}

func (m *masker) text(text string) string {
	if m.recording == "qemu-tags-before-9-1-17" {
		// Replayed against release 8, which has an older QEMU.
		text = strings.Replace(text, "qemu=9.2.0", "qemu=10.1.2", 1)
	}
	return generated.ReplaceAllStringFunc(passing.ReplaceAllString(text, "<varies>"), func(value string) string {
		if strings.Contains(m.sent, value) || value == noMAC {
			return value
		}
		return m.numbered("generated "+macPrefixes.FindString(value), value)
	})
}

func (m *masker) value(path string, value any) any {
	switch value := value.(type) {
	case string:
		return m.text(value)
	case object:
		return m.object(path, value)
	case []any:
		// The recorded cluster has no LVM storage.
		value = slices.DeleteFunc(slices.Clone(value), func(item any) bool { return strings.Contains(identity(item), "local-lvm") })
		slices.SortStableFunc(value, func(a, b any) int { return strings.Compare(identity(a), identity(b)) })
		for i := range value {
			value[i] = m.value(path, value[i])
		}
		return value
	}
	return value
}

// identity orders the entries of the lists that come in no fixed order. It is empty for all others.
func identity(item any) (id string) {
	entry, _ := item.(object)
	for key := range strings.FieldsSeq("id key storage userid groupid path roleid ugid sid volid drivename poolid realm iface") {
		if entry[key] != nil {
			id += fmt.Sprint(entry[key], " ")
		}
	}
	return generated.ReplaceAllString(id, "")
}

func (m *masker) object(path string, original object) object {
	isConfig := strings.HasSuffix(path, "/config")
	isGuestResource := original["vmid"] != nil && original["id"] != nil
	isHost := original["type"] == "node" || original["type"] == "storage"
	masked := object{}
	for _, key := range sortedKeys(original) {
		value := original[key]
		switch {
		case isGuestResource && (key == "memhost" || oneOf(key, statusDaemonKeys) && !oneOf(m.recording, awaitsStatus)):
		case key == "digest" && isConfig && value != nil, key == "value" && original["key"] == "digest":
			masked[key] = m.digest(value.(string))
		case key == "message" && strings.Contains(value.(string), "400 Parameter"):
			// Its lines are in the order of an object's keys.
			masked[key] = slices.Sorted(strings.Lines(m.text(value.(string))))
		case key == "changes":
			masked[key] = changedLines(value.(string))
		case key == "digest" && value != nil, key == "value" && original["full-tokenid"] != nil,
			oneOf(key, variableKeys) && (!isConfig || key == "snaptime"),
			isHost && oneOf(key, "maxmem maxdisk"),
			// The size of a running container's root is that of the host's file system in the recordings.
			key == "maxdisk" && original["type"] == "lxc" && original["pid"] != nil:
			masked[key] = "<varies>"
		case oneOf(key, "total avail used_fraction") && original["active"] == 1.0:
			masked[key] = "<varies>"
		case oneOf(key, "content nodes") && original["type"] != nil && (original["storage"] != nil || original["active"] != nil):
			masked[key] = sortedSet(splitList(value.(string)))
		case oneOf(key, "rootfs mp0") && m.recording == "lxc-template-clone" && !strings.Contains(path, "/100/"):
			// A container clone allocates its volumes in the order of a Perl hash.
			masked[key] = volumeNumber.ReplaceAllString(value.(string), "-disk-N")
		default:
			masked[key] = m.value(path, value)
		}
	}
	return masked
}
