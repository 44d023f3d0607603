package guest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"fixpoint/internal/model"
)

var (
	flag     = model.Flag
	count    = model.Whole(1, model.Unbounded)
	amount   = model.Whole(0, model.Unbounded)
	rate     = model.Decimal(0, model.Unbounded)
	guestID  = model.Whole(100, 999999999)
	vlanTag  = model.Whole(1, 4094)
	nodeName = model.Matching(`[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`, "a node's name")
	dnsName  = model.Matching(`([a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?\.)*[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`,
		"a DNS name: letters, digits and inner hyphens, in parts joined by dots", "one.example", "two.example")
	storageID  = model.Matching(`[a-zA-Z][a-zA-Z0-9._-]*[a-zA-Z0-9]`, "a storage's id")
	volumeID   = model.Matching(`[a-zA-Z][a-zA-Z0-9._-]*:[^,\x00-\x1f]+`, "a volume id such as local:snippets/user.yaml")
	bridgeName = model.Matching(`[\w.-]+`, "an interface's name")
	mappingID  = model.Matching(`[a-zA-Z][\w-]+`, "a resource mapping's id")
	// word is an option's value. A property string has no way to quote a comma.
	word = model.Matching(`[^,\x00-\x1f]+`, "text without a comma or a line break", "one", "two")

	// PoolID is the kind of a pool's name.
	PoolID = model.Matching(`[\w.-]+(/[\w.-]+){0,2}`, "letters, digits, dots, hyphens and underscores, in at most three parts joined by /")
)

// blankMeans lets an absent value equal another, while state still shows it as empty.
func blankMeans(value string, kind model.Kind) model.Kind {
	return kind.SameIf(func(want, have string) bool { return cmp.Or(want, value) == cmp.Or(have, value) })
}

// duration is a number of seconds, or a time such as 15m.
var duration = model.Parsing("a number of seconds, or a time such as 15m", func(text string) (string, bool) { return text, parseDuration(text) >= 0 }, "100", "200").
	SameIf(func(want, have string) bool { return parseDuration(want) == parseDuration(have) })

func parseDuration(text string) time.Duration {
	for _, unit := range []string{"", "s"} {
		if parsed, err := time.ParseDuration(text + unit); err == nil {
			return parsed
		}
	}
	return -1
}

// tags are equal as the datacenter's tag-style says.
var tags = func() model.Kind {
	kind := model.ListOf(model.Matching(`\w[\w+.-]*`, "a tag: letters, digits and _ + . -, not starting with + . or -"), ";", "web;db", "mail")
	kind.Same = func(want, have string, context model.Object) bool {
		style := context.Facts[factTagStyle]
		if !strings.Contains(style, "cased") {
			want, have = kind.Canonical(strings.ToLower(want)), kind.Canonical(strings.ToLower(have))
		}
		return want == have || !strings.Contains(style, "ordered") && model.SameWords(want, have)
	}
	return kind
}()

const longestNote = 8192

// note is a description. The server trims its end, and takes "0" for none.
var note = blankMeans("0", model.Text).Sampled("one\n100% é, a=b", "two").
	After(func(text string) string {
		return strings.TrimRightFunc(strings.ReplaceAll(text, "\r\n", "\n"), unicode.IsSpace)
	}).
	Refusing(func(text string) bool { return utf8.RuneCountInString(text) > longestNote }, fmt.Sprintf("must have at most %d characters", longestNote))

// sshKeys is one key a line. The server refuses comments.
var sshKeys = model.Kind{}.SameIf(model.SameLines).
	Refusing(func(text string) bool { return strings.Contains(text, "PRIVATE KEY") }, "must hold public keys, and this is a private one").
	After(func(text string) string {
		// Each of several files that were joined may start with a byte order mark.
		lines := model.Lines(strings.NewReplacer("\ufeff", "\n", "\r", "\n").Replace(text))
		return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line[0] == '#' }), "\n")
	})

var mac = model.Parsing("a unicast MAC address such as BC:24:11:00:00:01", func(text string) (string, bool) {
	address, _ := net.ParseMAC(text)
	return strings.ToUpper(address.String()), len(address) == 6 && address[0]&1 == 0
}, "BC:24:11:00:00:01", "BC:24:11:00:00:02")

// ranges is a set of numbers, such as 0-3 and 8.
func ranges(separator string, samples ...string) model.Kind {
	return model.ListOf(model.Matching(`\d{1,6}(-\d{1,6})?`, "a number or a range such as 0-3"), separator, samples...).
		SameIf(model.SameRanges)
}

// GiB is the unit in which the server allocates volumes.
const GiB = 1 << 30

// extent is the most by which a storage rounds a size up.
const extent = 4 << 20

var sizeForm = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(?:([KMGT])(?:i?B)?)?$`)

// Size is a number of bytes, which may be written with a unit.
var Size = model.Kind{
	Parse: func(text string) (string, error) {
		if parts := sizeForm.FindStringSubmatch(strings.TrimSpace(text)); parts != nil {
			number, _ := strconv.ParseFloat(parts[1], 64)
			bytes := math.Ceil(math.Ldexp(number, 10*(strings.Index(" KMGT", cmp.Or(strings.ToUpper(parts[2]), " ")))))
			if bytes <= model.Unbounded {
				return strconv.FormatFloat(bytes, 'f', 0, 64), nil
			}
		}
		return "", errors.New("must be a size such as 8G or 512M")
	},
	Same: func(want, have string, _ model.Object) bool {
		excess := Bytes(have) - Bytes(want)
		return want != "" && (have != "" || want == "0") && excess >= 0 && excess < extent
	},
	Show:    ShowSize,
	Takes:   "a size such as 8G or 512M",
	Samples: []string{"2G", "3G"},
}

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
var nodes = model.ListOf(nodeName, ",").SameIf(func(want, have string) bool { return slices.Contains(model.Words(want), have) })
