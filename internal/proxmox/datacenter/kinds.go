package datacenter

import (
	"errors"
	"net/netip"
	"path"
	"strconv"
	"strings"

	c "fixpoint/internal/converge"
	o "fixpoint/internal/proxmox/object"
)

var (
	positive = c.Whole(1, c.Unbounded)
	// schedule is a calendar event, which only the server can judge.
	schedule = o.Line.Sampled("mon..fri 02:30", "*/30")
)

// absolutePath loses a trailing slash, as on the server.
var absolutePath = c.Kind{
	Parse: func(text string) (string, error) {
		text, err := o.Line.Parse(text)
		if err != nil || !path.IsAbs(text) {
			return "", errors.New("must be an absolute path")
		}
		return "/" + strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '/' }), "/"), nil
	},
	Takes:   "an absolute path",
	Samples: []string{"/mnt/one", "/mnt/two"},
}

var ipAddress = c.Kind{
	Parse: func(text string) (string, error) {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return "", errors.New("must be an IP address")
		}
		return address.String(), nil
	},
	Takes:   "an IP address",
	Samples: []string{"192.0.2.1", "2001:db8::53"},
}

// meaning returns a kind whose values are equal when they come to the same thing.
func meaning(kind c.Kind, reduce func(string) string) c.Kind {
	kind.Same = func(want, have string, _ c.Settings) bool { return reduce(want) == reduce(have) }
	return kind
}

// blockSize is bytes, or KiB or MiB with a letter.
var blockSize = meaning(c.Matching(`\d{1,9}[kKmM]?`, "a size such as 16k", "16k", "65536"), func(size string) string {
	digits := strings.TrimRight(size, "kKmM")
	number, _ := strconv.Atoi(digits)
	return strconv.Itoa(number << map[string]int{"k": 10, "m": 20}[strings.ToLower(size[len(digits):])])
})
