package guest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"fixpoint/internal/converge"
)

var (
	flag     = converge.Flag
	count    = converge.Whole(1, converge.Unbounded)
	amount   = converge.Whole(0, converge.Unbounded)
	rate     = converge.Decimal(0, converge.Unbounded)
	guestID  = converge.Whole(100, 999999999)
	vlanTag  = converge.Whole(1, 4094)
	nodeName = converge.Matching(`[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`, "a node's name")
	dnsName  = converge.Matching(`([a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?\.)*[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`,
		"a DNS name: letters, digits and inner hyphens, in parts joined by dots", "one.example", "two.example")
	storageID  = converge.Matching(`[a-zA-Z][a-zA-Z0-9._-]*[a-zA-Z0-9]`, "a storage's id")
	volumeID   = converge.Matching(`[a-zA-Z][a-zA-Z0-9._-]*:[^,\x00-\x1f]+`, "a volume id such as local:snippets/user.yaml")
	bridgeName = converge.Matching(`[\w.-]+`, "an interface's name")
	mappingID  = converge.Matching(`[a-zA-Z][\w-]+`, "a resource mapping's id")
	// word is an option's value. A property string has no way to quote a comma.
	word = converge.Matching(`[^,\x00-\x1f]+`, "text without a comma or a line break", "one", "two")

	// PoolID is the kind of a pool's name.
	PoolID = converge.Matching(`[\w.-]+(/[\w.-]+){0,2}`, "letters, digits, dots, hyphens and underscores, in at most three parts joined by /")
)

// blankMeans lets an absent value equal another, while state still shows it as empty.
func blankMeans(value string, kind converge.Kind) converge.Kind {
	kind.Same = func(want, have string, _ converge.Settings) bool { return cmp.Or(want, value) == cmp.Or(have, value) }
	return kind
}

// duration is a number of seconds, or a time such as 15m.
var duration = converge.Kind{
	Parse: func(text string) (string, error) {
		if text = strings.TrimSpace(text); parseDuration(text) < 0 {
			return "", errors.New("must be a number of seconds, or a time such as 15m")
		}
		return text, nil
	},
	Same:    func(want, have string, _ converge.Settings) bool { return parseDuration(want) == parseDuration(have) },
	Samples: []string{"100", "200"},
}

func parseDuration(text string) time.Duration {
	for _, unit := range []string{"", "s"} {
		if parsed, err := time.ParseDuration(text + unit); err == nil {
			return parsed
		}
	}
	return -1
}

// tags are equal as the datacenter's tag-style says.
var tags = func() converge.Kind {
	kind := converge.ListOf(converge.Matching(`\w[\w+.-]*`, "a tag: letters, digits and _ + . -, not starting with + . or -"), ";", "web;db", "mail")
	kind.Same = func(want, have string, context converge.Settings) bool {
		style := context[factTagStyle]
		if !strings.Contains(style, "cased") {
			want, have = kind.Canonical(strings.ToLower(want)), kind.Canonical(strings.ToLower(have))
		}
		return want == have || !strings.Contains(style, "ordered") && converge.SameSet(converge.Words(want), converge.Words(have))
	}
	return kind
}()

const longestNote = 8192

// note is a description. The server trims its end, and takes "0" for none.
var note = converge.Kind{
	Parse: func(text string) (string, error) {
		text = strings.TrimRightFunc(strings.ReplaceAll(text, "\r\n", "\n"), unicode.IsSpace)
		if utf8.RuneCountInString(text) > longestNote {
			return "", fmt.Errorf("must have at most %d characters", longestNote)
		}
		return text, nil
	},
	Same:    blankMeans("0", converge.Text).Same,
	Samples: []string{"one\n100% é, a=b", "two"},
}

// sshKeys is one key a line. The server refuses comments.
var sshKeys = converge.Kind{
	Parse: func(text string) (string, error) {
		var keys []string
		// Each of several files that were joined may start with a byte order mark.
		for line := range strings.Lines(strings.NewReplacer("\ufeff", "\n", "\r", "\n").Replace(text)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				keys = append(keys, line)
			}
		}
		if strings.Contains(text, "PRIVATE KEY") {
			return "", errors.New("must hold public keys, and this is a private one")
		}
		return strings.Join(keys, "\n"), nil
	},
	Same: func(want, have string, _ converge.Settings) bool {
		return converge.SameSet(strings.Split(want, "\n"), strings.Split(have, "\n"))
	},
}

var mac = converge.Kind{
	Parse: func(text string) (string, error) {
		address, err := net.ParseMAC(strings.TrimSpace(text))
		if err != nil || len(address) != 6 || address[0]&1 == 1 {
			return "", errors.New("must be a unicast MAC address such as BC:24:11:00:00:01")
		}
		return strings.ToUpper(address.String()), nil
	},
	Samples: []string{"BC:24:11:00:00:01", "BC:24:11:00:00:02"},
}

var ipAddress = converge.Kind{Parse: func(text string) (string, error) {
	address, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || address.Zone() != "" {
		return "", errors.New("must be an IP address")
	}
	return address.String(), nil
}}

func gateway(version int, samples ...string) converge.Kind {
	return converge.Kind{Samples: samples, Parse: func(text string) (string, error) {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil || address.Is4() != (version == 4) || address.Zone() != "" {
			return "", fmt.Errorf("must be an IPv%d address", version)
		}
		return address.String(), nil
	}}
}

// interfaceAddress is an address with its prefix length, or a method.
func interfaceAddress(version int, methods []string, samples ...string) converge.Kind {
	takes := fmt.Sprintf("an IPv%d address with its prefix length, such as %s, or %s", version, samples[0], strings.Join(methods, " or "))
	return converge.Kind{Takes: takes, Samples: samples, Parse: func(text string) (string, error) {
		if text = strings.ToLower(strings.TrimSpace(text)); slices.Contains(methods, text) {
			return text, nil
		}
		prefix, err := netip.ParsePrefix(text)
		if err != nil || prefix.Addr().Is4() != (version == 4) {
			return "", errors.New("must be " + takes)
		}
		return prefix.String(), nil
	}}
}

// ranges is a set of numbers, such as 0-3 and 8.
func ranges(separator string, samples ...string) converge.Kind {
	kind := converge.ListOf(converge.Matching(`\d{1,6}(-\d{1,6})?`, "a number or a range such as 0-3"), separator, samples...)
	kind.Same = func(want, have string, _ converge.Settings) bool { return slices.Equal(spans(want), spans(have)) }
	return kind
}

// spans returns the first and last number of each run in a set.
func spans(set string) [][2]int {
	var all, runs [][2]int
	for _, item := range converge.Words(set) {
		from, to, _ := strings.Cut(item, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(cmp.Or(to, from))
		all = append(all, [2]int{first, last})
	}
	slices.SortFunc(all, func(a, b [2]int) int { return a[0] - b[0] })
	for _, span := range all {
		if end := len(runs) - 1; end >= 0 && span[0] <= runs[end][1]+1 {
			runs[end][1] = max(runs[end][1], span[1])
		} else {
			runs = append(runs, span)
		}
	}
	return runs
}

// GiB is the unit in which the server allocates volumes.
const GiB = 1 << 30

// extent is the most by which a storage rounds a size up.
const extent = 4 << 20

var sizeForm = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(?:([KMGT])(?:i?B)?)?$`)

// Size is a number of bytes, which may be written with a unit.
var Size = converge.Kind{
	Parse: func(text string) (string, error) {
		if parts := sizeForm.FindStringSubmatch(strings.TrimSpace(text)); parts != nil {
			number, _ := strconv.ParseFloat(parts[1], 64)
			bytes := math.Ceil(math.Ldexp(number, 10*(strings.Index(" KMGT", cmp.Or(strings.ToUpper(parts[2]), " ")))))
			if bytes <= converge.Unbounded {
				return strconv.FormatFloat(bytes, 'f', 0, 64), nil
			}
		}
		return "", errors.New("must be a size such as 8G or 512M")
	},
	Same: func(want, have string, _ converge.Settings) bool {
		excess := Bytes(have) - Bytes(want)
		return want != "" && (have != "" || want == "0") && excess >= 0 && excess < extent
	},
	Show:    ShowSize,
	Takes:   "a size such as 8G or 512M",
	Samples: []string{"2G", "3G"},
}

// Bytes returns a parsed Size as a number.
func Bytes(size string) int64 {
	bytes, _ := strconv.ParseInt(size, 10, 64)
	return bytes
}

// ShowSize writes a parsed Size in its largest exact unit, as the server does.
func ShowSize(size string) string {
	bytes, unit := Bytes(size), ""
	for _, next := range []string{"K", "M", "G", "T"} {
		if bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, next
	}
	return strconv.FormatInt(bytes, 10) + unit
}

// nodes is where a guest may be. It is met by any one of them.
var nodes = func() converge.Kind {
	kind := converge.ListOf(nodeName, ",")
	kind.Takes = ""
	kind.Same = func(want, have string, _ converge.Settings) bool { return slices.Contains(converge.Words(want), have) }
	return kind
}()
