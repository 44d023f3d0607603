package pvesim

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	dnsLabelPattern  = `[a-zA-Z0-9]([a-zA-Z0-9\-]*[a-zA-Z0-9])?`
	storageIDPattern = `(?i:[a-z][a-z0-9\-_.]*[a-z0-9])`
	tagPattern       = `(?i:[a-z0-9_][a-z0-9_\-+.]*)`
	uuidPattern      = `[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}`
	rangesPattern    = `\d+(-\d+)?(;\d+(-\d+)?)*`
)

// The named formats that several endpoint families share.
var (
	guestID   = field{kind: "integer", minimum: 100, maximum: 999999999, verify: like(`[1-9][0-9]{2,8}`, "value does not look like a valid VM ID")}
	nodeName  = shaped(dnsLabelPattern, "value does not look like a valid node name")
	dnsName   = shaped(`(`+dnsLabelPattern+`\.)*`+dnsLabelPattern, "value does not look like a valid DNS name")
	configID  = shaped(`(?i)[a-z][a-z0-9_-]+`, "invalid configuration ID '%s'")
	storageID = shaped(storageIDPattern, "storage ID '%s' contains illegal characters")
	volumeID  = shaped(storageIDPattern+`:.+`, "unable to parse volume ID '%s'")
	poolID    = shaped(`[A-Za-z0-9.\-_]+(/[A-Za-z0-9.\-_]+){0,2}`, "pool name '%s' contains invalid characters")
	tagList   = shaped(tagPattern, "invalid characters in tag").list()
	diskSize  = shaped(`\d+(\.\d+)?[KMGT]?`, "value does not look like a valid disk size")
	newSize   = matching(`\+?\d+(\.\d+)?[KMGT]?`)
	digest    = text.upTo(40)

	urlEncoded   = shaped(`[-%a-zA-Z0-9_.!~*'()]*`, "invalid urlencoded string: %s")
	macAddress   = shaped(`(?i)[a-f0-9][02468ace](:[a-f0-9]{2}){5}`, "value does not look like a valid unicast MAC address")
	startupOrder = shaped(`(\s*((order=)?\d+|up=\d+|down=\d+)?\s*(,|$))*`, "unable to parse startup options")
	storageMap   = shaped(`1|`+storageIDPattern+`(:`+storageIDPattern+`)?`, "invalid storage mapping '%s'").list()

	ipv4Address = accepting(func(v string) bool { return isAddress(v, 32) }, "value does not look like a valid IPv4 address")
	ipv6Address = accepting(func(v string) bool { return isAddress(v, 128) }, "value does not look like a valid IPv6 address")
	ipAddress   = accepting(func(v string) bool { return isAddress(v, 32) || isAddress(v, 128) }, "value does not look like a valid IP address")
	network     = accepting(func(v string) bool { return isPrefix(v, 32) || isPrefix(v, 128) }, "value does not look like a valid CIDR network")
	hostAddress = accepting(func(v string) bool { return ipAddress.verify(v) == nil || dnsName.verify(v) == nil }, "value does not look like a valid address")
	ipv4Config  = accepting(func(v string) bool { return oneOf(v, "dhcp manual") || isPrefix(v, 32) }, "value does not look like a valid ipv4 network configuration")
	ipv6Config  = accepting(func(v string) bool { return oneOf(v, "auto dhcp manual") || isPrefix(v, 128) }, "value does not look like a valid ipv6 network configuration")
)

// accepting is a format that refuses with message, in which %s stands for the value.
func accepting(accepts func(string) bool, message string) field {
	return format(func(value string) error {
		if accepts(value) {
			return nil
		}
		return errors.New(strings.Replace(message, "%s", value, 1))
	})
}

func shaped(pattern, message string) field { return accepting(anchored(pattern).MatchString, message) }

func like(pattern, message string) func(string) error { return shaped(pattern, message).verify }

func isAddress(value string, bits int) bool {
	address, err := netip.ParseAddr(value)
	return err == nil && address.BitLen() == bits
}

func isPrefix(value string, bits int) bool {
	prefix, err := netip.ParsePrefix(value)
	return err == nil && prefix.Addr().BitLen() == bits && prefix.Bits() > 7
}

func checkSSHKeys(keys string) {
	for line := range strings.Lines(keys) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil {
			die("SSH public key validation error")
		}
	}
}

func checkDigest(sent, current string) {
	if sent != "" && sent != current {
		die("detected modified configuration - file changed by other user? Try again.")
	}
}

func idText(id int) string { return fmt.Sprint(id) }
