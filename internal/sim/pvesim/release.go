package pvesim

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

type release struct {
	Release string `json:"release"`
	Version string `json:"version"`
	RepoID  string `json:"repoid"`

	qemu         string
	major, minor int
}

func chooseRelease(options Options) (release, error) {
	eight := release{"8.4", "8.4.1", "2a5fa54a", "9.2.0", 8, 4}
	name := cmp.Or(options.Release, "9")
	if options.Version != 0 {
		name = strconv.Itoa(options.Version)
	}
	switch name {
	case "9", "9.2":
		return release{"9.2", "9.2.11", "14a22df3", "10.1.2", 9, 2}, nil
	case "8", "8.4":
		return eight, nil
	case "7.4", "8.0", "8.1", "8.2", "8.3":
		return release{name, name + ".1", eight.RepoID, eight.qemu, int(name[0] - '0'), int(name[2] - '0')}, nil
	default:
		return release{}, fmt.Errorf("the version must be 8 or 9, or one of 7.4, 8.0 to 8.4 and 9.2, not %s", name)
	}
}

func (r release) before(major, minor int) bool {
	return r.major < major || r.major == major && r.minor < minor
}

// machineVersion is the QEMU version as machine types spell it.
func (r release) machineVersion() string { return r.qemu[:strings.LastIndex(r.qemu, ".")] }

func readVersion(c *call) any { return c.release }
