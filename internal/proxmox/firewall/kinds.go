package firewall

import (
	"errors"
	"net/netip"
	"regexp"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
)

const namePattern = `[A-Za-z][A-Za-z0-9_-]+`

var (
	policy   = model.OneOf("ACCEPT", "DROP", "REJECT")
	logLevel = model.OneOf("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog")

	aliasName = name("63").SameIf(strings.EqualFold)
	// The server lower-cases these two, and then does not find them in the spelling that it was sent.
	setName   = name("63").Before(strings.ToLower)
	groupName = name("17").Before(strings.ToLower)

	aliasReference = regexp.MustCompile(`^(dc/|guest/)?` + namePattern + `$`)
)

func name(most string) model.Kind {
	return model.Matching(`[A-Za-z][A-Za-z0-9_-]{1,`+most+`}`, "a letter followed by 1 to "+most+" letters, digits, hyphens or underscores", "one", "two")
}

// comment is one line, since the server writes it into its file as it is and reads back only the first. It drops a 0.
var comment = model.Text.Sampled("one, two = é # 3", "four").After(func(text string) string {
	text = strings.TrimSpace(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }), " "))
	if text == "0" {
		return ""
	}
	return text
})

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

var network = model.Parsing("an IP address or a network such as 192.0.2.0/24", func(text string) (string, bool) {
	prefix, err := parseNetwork(text)
	return spellNetwork(prefix), err == nil
}, "192.0.2.0/24", "fd00::1")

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
func ruleList(item func(string) string, samples ...string) model.Kind {
	return model.SetOf(model.Text.After(item), ",", samples...).Before(func(text string) string {
		// The server takes a dash for no value.
		if strings.TrimSpace(text) == "-" {
			return ""
		}
		return dashInBlanks.ReplaceAllString(text, "-")
	})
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
