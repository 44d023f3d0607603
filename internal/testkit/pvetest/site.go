package pvetest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"fixpoint/internal/testkit/acceptance"
)

const (
	// seats is how many tests of guests run at once. Each has a thousand ids, from firstID on.
	seats   = 8
	firstID = 980000
)

// site rewrites the simulator's names, in which tests are written, to those that one test has on a real server.
type site struct {
	// ids is what the test's ids start with.
	ids   string
	names map[string]string
	// isRecorded is set for a cluster with the simulator's own nodes, bridges, storages and files.
	isRecorded bool
}

// siteSettings has, by the end of a variable's name, the names that it replaces.
var siteSettings = map[string][]string{
	"NODES": {"px01", "px02"}, "BRIDGES": {"vmbr0", "vmbr1"}, "SPARE_CARDS": {"eno1", "eno2", "eno3", "eno4"},
	"SHARED_STORAGE": {"shared"}, "LOCAL_STORAGE": {"local-vm"},
	"ISO": {"tiny.iso"}, "DISK_IMAGE": {"tiny.qcow2"}, "CONTAINER_TEMPLATE": {"tiny-debian.tar.gz"},
}

func newSite(seat int) (site, error) {
	s := site{ids: strconv.Itoa(firstID/1000 + seat), names: map[string]string{}, isRecorded: true}
	for _, setting := range slices.Sorted(maps.Keys(siteSettings)) {
		own := siteSettings[setting]
		given := strings.FieldsFunc(acceptance.Proxmox.Setting(setting), func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
		if len(given) == 0 {
			given = own
		} else if len(given) != len(own) {
			return s, fmt.Errorf("FIXPOINT_PROXMOX_%s must have %d names, such as %s", setting, len(own), strings.Join(own, ","))
		}
		for i, name := range own {
			s.names[name], s.isRecorded = given[i], s.isRecorded && name == given[i]
		}
	}
	s.names["local"], s.names["local-lvm"] = s.name(), s.names["local-vm"]
	return s, nil
}

// name is that of what the test makes for itself: its storage for files, its user and its role.
func (s site) name() string { return "fixpoint" + s.ids }

func (s site) owns(id string) bool { return len(id) == len(s.ids)+3 && strings.HasPrefix(id, s.ids) }

var guestInPath = regexp.MustCompile(`(?:/qemu/|/lxc/|:(?:qm|vz)[a-z]+:)(\d{6})\b`)

// isAnothers reports whether a path is that of another test's guest, or of a task on one.
func (s site) isAnothers(path string) bool {
	found := guestInPath.FindStringSubmatch(path)
	return found != nil && !s.owns(found[1])
}

// isOwnBridge reports whether a path is that of a bridge which the server had before the tests.
func (s site) isOwnBridge(path string) bool {
	return strings.HasSuffix(path, "/network/"+s.names["vmbr0"]) || strings.HasSuffix(path, "/network/"+s.names["vmbr1"])
}

// hasNamed reports whether a name has the test's own name or one of its ids in it, and not as a part of a longer number.
func (s site) hasNamed(name string) bool {
	return regexp.MustCompile(`(` + s.name() + `|-` + s.ids + `\d{3})(\D|$)`).MatchString(name)
}

var (
	// word takes in what would make a name part of something else, such as an address or a percentage.
	word      = regexp.MustCompile(`local-l?vm|tiny[\w.-]+|(\d+\.){3}\d+|/mnt/\w+|\w+(%| +=)?`)
	fixtureID = regexp.MustCompile(`^(10[0-3]|20[01]|9[01][01]|999)$`)
)

func (s site) localize(text string) string {
	return word.ReplaceAllStringFunc(text, func(found string) string {
		if name, ok := s.names[found]; ok {
			return name
		} else if fixtureID.MatchString(found) {
			return s.ids + found
		}
		return found
	})
}

// generalizer returns the inverse of localize, so that a test can compare what it reads with what it wrote.
func (s site) generalizer() func(string) string {
	simulated, patterns := map[string]string{}, []string{s.ids + `\d{3}`}
	for own, name := range s.names {
		if own != "local-lvm" {
			simulated[name], patterns = own, append(patterns, regexp.QuoteMeta(name))
		}
	}
	anyName := regexp.MustCompile(`\b(` + strings.Join(patterns, "|") + `)\b`)
	anyName.Longest()
	return func(text string) string {
		return anyName.ReplaceAllStringFunc(text, func(found string) string {
			if s.owns(found) {
				return strings.TrimPrefix(found, s.ids)
			}
			return simulated[found]
		})
	}
}
