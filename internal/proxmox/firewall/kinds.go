package firewall

import (
	"errors"
	"net/netip"
	"regexp"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/object"
)

const namePattern = `[A-Za-z][A-Za-z0-9_-]+`

var (
	policy   = c.OneOf("ACCEPT", "DROP", "REJECT")
	logLevel = c.OneOf("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog")

	aliasName = caseless(name("63"))
	// The server lower-cases these two, and then does not find them in the spelling that it was sent.
	setName   = lowered(name("63"))
	groupName = lowered(name("17"))

	aliasReference = regexp.MustCompile(`^(dc/|guest/)?` + namePattern + `$`)
)

func name(most string) c.Kind {
	return c.Matching(`[A-Za-z][A-Za-z0-9_-]{1,`+most+`}`, "a letter followed by 1 to "+most+" letters, digits, hyphens or underscores", "one", "two")
}

func lowered(kind c.Kind) c.Kind {
	parse := kind.Parse
	kind.Parse = func(text string) (string, error) { return parse(strings.ToLower(text)) }
	return kind
}

func caseless(kind c.Kind) c.Kind {
	kind.Same = func(want, have string, _ c.Settings) bool { return strings.EqualFold(want, have) }
	return kind
}

// comment is one line, since the server writes it into its file as it is and reads back only the first. It drops a 0.
var comment = c.Kind{
	Parse: func(text string) (string, error) {
		lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
		if text = strings.TrimSpace(strings.Join(lines, " ")); text == "0" {
			return "", nil
		}
		return text, nil
	},
	Samples: []string{"one, two = é # 3", "four"},
}

// parseNetwork takes an address with or without a prefix length.
func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	return netip.ParsePrefix(text)
}

// spellNetwork leaves out the length of a single address, as the server does.
func spellNetwork(prefix netip.Prefix) string {
	if prefix.IsSingleIP() {
		return prefix.Addr().String()
	}
	return prefix.String()
}

var network = c.Kind{
	Parse: func(text string) (string, error) {
		prefix, err := parseNetwork(strings.TrimSpace(text))
		if err != nil {
			return "", errors.New("must be an IP address or a network such as 192.0.2.0/24")
		}
		return spellNetwork(prefix), nil
	},
	Samples: []string{"192.0.2.0/24", "fd00::1"},
}

// parseMember returns an IP set's entry as the server keeps it: masked to the network address.
func parseMember(text string) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	switch prefix, err := parseNetwork(text); {
	case err == nil && prefix.Bits() == 0:
		return "", errors.New("cannot have the prefix length 0 in an IP set: write the two halves, such as 0.0.0.0/1 and 128.0.0.0/1")
	case err == nil:
		return spellNetwork(prefix.Masked()), nil
	case !aliasReference.MatchString(text):
		return "", errors.New("must be an IP address, a network or the name of an alias")
	}
	return text, nil
}

// ruleList is a rule's list of addresses or ports. A blank in one would break the line in the server's file.
func ruleList(item func(string) string, samples ...string) c.Kind {
	kind := c.SetOf(c.Kind{Parse: func(word string) (string, error) { return item(word), nil }}, ",", samples...)
	parse := kind.Parse
	kind.Parse = func(text string) (string, error) {
		// The server takes a dash for no value.
		if strings.TrimSpace(text) == "-" {
			return "", nil
		}
		return parse(dashInBlanks.ReplaceAllString(text, "-"))
	}
	return kind
}

var (
	dashInBlanks = regexp.MustCompile(`\s*-\s*`)
	dashedPorts  = regexp.MustCompile(`^(\d+)-(\d+)$`)

	ports     = ruleList(func(word string) string { return dashedPorts.ReplaceAllString(word, "$1:$2") }, "22", "80,8000:8080")
	addresses = ruleList(func(word string) string {
		if prefix, err := parseNetwork(word); err == nil {
			return spellNetwork(prefix)
		}
		// The rest are ranges, IP sets and aliases, all of which the server looks up in lower case.
		return strings.ToLower(word)
	}, "192.0.2.0/24", "198.51.100.7,198.51.100.9")
)

// ruleLog is a level for which no value and nolog are the same.
var ruleLog = object.Synonyms(logLevel, "", "nolog")
