package onesim

import (
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// holder is who has an address: a VM (-1 for a hold), a reservation or a router.
type holder struct {
	kind *kind
	id   int
}

var onHold = holder{vmKind, -1}

// addressRange numbers its addresses from zero. Each index has a MAC and the IPs of the range's type.
type addressRange struct {
	// listsLeases is set from the first lease or update on. The range then has ALLOCATED, even if that is empty.
	listsLeases bool
	attrs       vector
	release     release
	size, next  uint64
	mac         uint64
	ip4, ip6    netip.Addr
	// global and local are the prefixes of a range that derives IPv6 addresses from the MAC.
	derived       bool
	global, local netip.Addr
	leases        map[uint64]holder
}

var rangeTypes = []string{"ETHER", "IP4", "IP6", "IP4_6", "IP6_STATIC", "IP4_6_STATIC"}

const macPrefix = 0x0200 << 32

func formatMAC(mac uint64) string {
	return net.HardwareAddr(binary.BigEndian.AppendUint64(nil, mac)[2:]).String()
}

func parseMAC(text string) (uint64, bool) {
	mac, err := net.ParseMAC(text)
	if err != nil || len(mac) != 6 || !strings.Contains(text, ":") {
		return 0, false
	}
	return binary.BigEndian.Uint64(append([]byte{0, 0}, mac...)), true
}

func halves(ip netip.Addr) (high, low uint64) {
	b := ip.As16()
	return binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])
}

func fromHalves(high, low uint64) netip.Addr {
	return netip.AddrFrom16([16]byte(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, high), low)))
}

func offsetIP(ip netip.Addr, index uint64) string {
	high, low := halves(ip)
	if ip.Is4() {
		return fromHalves(high, low&^math.MaxUint32|uint64(uint32(low+index))).Unmap().String()
	}
	low, carry := bits.Add64(low, index, 0)
	return fromHalves(high+carry, low).String()
}

// interfaceID is the lower half of an IPv6 address made from a MAC.
func interfaceID(mac uint64) uint64 { return (mac>>24^0x020000)<<40 | 0xfffe<<24 | mac&0xffffff }

func (a *addressRange) derive(prefix netip.Addr, index uint64) string {
	high, _ := halves(prefix)
	return fromHalves(high, interfaceID(a.mac+index)).String()
}

func (c *cloud) newAddressRange(sent vector, id int) (*addressRange, error) {
	a := &addressRange{attrs: maps.Clone(sent), release: c.release, leases: map[uint64]holder{}}
	for _, key := range []string{"ALLOCATED", "USED_LEASES", "LEASES", "PARENT_NETWORK_AR_ID", "PARENT_NETWORK"} {
		delete(a.attrs, key)
	}
	if c.release >= release72 {
		if isYes(a.attrs["SHARED"]) {
			return nil, invalid("The simulator has no shared address ranges.")
		}
		a.attrs["SHARED"] = "NO"
	}
	a.attrs.setInt("AR_ID", id)
	if err := a.readAddresses(); err != nil {
		return nil, err
	}
	var ok bool
	switch text := a.attrs["MAC"]; {
	case text != "":
		if a.mac, ok = parseMAC(text); !ok {
			return nil, invalid("Wrong format for MAC attribute: %s", text)
		}
	case a.ip4.IsValid():
		_, low := halves(a.ip4)
		a.mac = macPrefix | low&math.MaxUint32
	default:
		a.mac = c.macForRange(id)
	}
	if c.release >= release72 || a.attrs["MAC"] == "" {
		a.attrs["MAC"] = formatMAC(a.mac)
	}
	size, err := strconv.ParseUint(a.attrs["SIZE"], 10, 64)
	if err != nil {
		return nil, invalid("Wrong SIZE for address range")
	}
	a.size = size
	return a, nil
}

// readAddresses parses the addresses that the range's type has and drops the others.
func (a *addressRange) readAddresses() error {
	name := strings.ToUpper(a.attrs["TYPE"])
	if !slices.Contains(rangeTypes, name) {
		return invalid("Unknown or missing address range TYPE.")
	}
	if !strings.HasPrefix(name, "IP4") {
		delete(a.attrs, "IP")
	} else if a.ip4, _ = netip.ParseAddr(a.attrs["IP"]); !a.ip4.Is4() {
		return invalid("Wrong or empty IP attribute")
	}
	if a.derived = strings.HasSuffix(name, "6"); !a.derived {
		delete(a.attrs, "GLOBAL_PREFIX")
		delete(a.attrs, "ULA_PREFIX")
	}
	if a.global, _ = netip.ParseAddr(a.attrs["GLOBAL_PREFIX"]); a.attrs["GLOBAL_PREFIX"] != "" && !a.global.Is6() {
		return invalid("Wrong format for IP6 global address prefix")
	}
	if a.local, _ = netip.ParseAddr(a.attrs["ULA_PREFIX"]); a.attrs["ULA_PREFIX"] != "" && !a.local.Is6() {
		return invalid("Wrong format for IP6 unique local address prefix")
	}
	if !strings.HasSuffix(name, "STATIC") {
		delete(a.attrs, "IP6")
		return nil
	}
	if a.ip6, _ = netip.ParseAddr(a.attrs["IP6"]); !a.ip6.Is6() {
		return invalid("Wrong or empty IP6 attribute")
	}
	length, err := strconv.Atoi(a.attrs["PREFIX_LENGTH"])
	if err != nil {
		return invalid("Wrong or empty PREFIX_LENGTH")
	}
	if a.attrs["SIZE"] == "" {
		mask := uint64(math.MaxUint64) >> max(0, length-64)
		_, low := halves(a.ip6)
		a.attrs["SIZE"] = strconv.FormatUint(mask-low&mask+uint64(bit(length > 64)), 10)
	}
	return nil
}

func (a *addressRange) id() int { return a.attrs.int("AR_ID") }

func (a *addressRange) reserved() bool { return a.attrs["PARENT_NETWORK_AR_ID"] != "" }

// updated returns the range with its optional keys replaced. Its type and first addresses stay.
func (a *addressRange) updated(sent vector) (*addressRange, error) {
	next := *a
	next.listsLeases = true
	next.attrs = maps.Clone(sent)
	for _, key := range strings.Fields(`TYPE SHARED MAC IP IP6 AR_ID PARENT_NETWORK_AR_ID ALLOCATED USED_LEASES LEASES
		MAC_END IP_END IP6_END IP6_ULA IP6_ULA_END IP6_GLOBAL IP6_GLOBAL_END`) {
		delete(next.attrs, key)
		next.attrs.inherit(key, a.attrs[key])
	}
	next.attrs.inherit("SIZE", a.attrs["SIZE"])
	if next.attrs.inherit("PREFIX_LENGTH", a.attrs["PREFIX_LENGTH"]); !a.ip6.IsValid() {
		delete(next.attrs, "PREFIX_LENGTH")
	}
	next.attrs["GLOBAL_PREFIX"], next.attrs["ULA_PREFIX"] = sent["GLOBAL_PREFIX"], sent["ULA_PREFIX"]
	err := next.readAddresses()
	if err != nil {
		return nil, err
	}
	if next.size, err = strconv.ParseUint(next.attrs["SIZE"], 10, 64); err != nil {
		return nil, invalid("Unable to read the SIZE attribute, it must be number >= 0")
	}
	if a.reserved() && next.size != a.size {
		return nil, invalid("The SIZE of a reservation cannot be changed.")
	}
	for index := range a.leases {
		if index >= next.size {
			return nil, invalid("New SIZE cannot be applied. There are used leases that would fall outside the range.")
		}
	}
	if next.next >= next.size {
		next.next = 0
	}
	next.attrs["SIZE"] = strconv.FormatUint(next.size, 10)
	return &next, nil
}

func (a *addressRange) addresses(index uint64) vector {
	fields := vector{"MAC": formatMAC(a.mac + index)}
	if a.ip4.IsValid() {
		fields["IP"] = offsetIP(a.ip4, index)
	}
	if a.ip6.IsValid() {
		fields["IP6"] = offsetIP(a.ip6, index)
	}
	if a.derived {
		fields["IP6_LINK"] = a.derive(netip.MustParseAddr("fe80::"), index)
	}
	if a.global.IsValid() {
		fields["IP6_GLOBAL"] = a.derive(a.global, index)
	}
	if a.local.IsValid() {
		fields["IP6_ULA"] = a.derive(a.local, index)
	}
	return fields
}

func namesAddress(fields vector) bool { return fields["IP"]+fields["IP6"]+fields["MAC"] != "" }

// indexOf finds the IP, IP6 or MAC that a vector names.
func (a *addressRange) indexOf(fields vector) (index uint64, ok bool) {
	first, text := a.ip4, fields["IP"]
	if text == "" {
		first, text = a.ip6, fields["IP6"]
	}
	if text == "" {
		mac, ok := parseMAC(fields["MAC"])
		return mac - a.mac, ok && mac >= a.mac && mac-a.mac < a.size
	}
	ip, err := netip.ParseAddr(text)
	if err != nil || !first.IsValid() || ip.Is4() != first.Is4() {
		return 0, false
	}
	high, low := halves(ip)
	firstHigh, firstLow := halves(first)
	return low - firstLow, high == firstHigh && low >= firstLow && low-firstLow < a.size
}

func (a *addressRange) free(start, count uint64) bool {
	if count > a.size || start > a.size-count {
		return false
	}
	for index := start; index < start+count; index++ {
		if _, used := a.leases[index]; used {
			return false
		}
	}
	return true
}

// claim leases a run of addresses: from the one that wanted names, or else
// the next free run after the last one handed out. Before 7.4 it is the first free run.
func (a *addressRange) claim(wanted vector, count uint64, by holder) (start uint64, ok bool) {
	if count > a.size-uint64(len(a.leases)) {
		return 0, false
	}
	if namesAddress(wanted) {
		start, ok = a.indexOf(wanted)
		ok = ok && a.free(start, count)
	} else {
		for i := uint64(0); i < a.size && !ok; i++ {
			start = (a.next + i) % a.size
			if ok = a.free(start, count); ok && a.release >= release74 {
				a.next = (start + count) % a.size
			}
		}
	}
	for index := start; ok && index < start+count; index++ {
		a.leases[index], a.listsLeases = by, true
	}
	return start, ok
}

func (a *addressRange) write(w *writer, as view) {
	fields := maps.Clone(a.attrs)
	if a.release >= release74 {
		fields["NEXT_INDEX"] = strconv.FormatUint(a.next, 10)
	}
	if as.listed {
		var allocated writer
		for _, index := range sortedKeys(a.leases) {
			allocated.printf(" %d %d", index, a.leases[index].kind.bit|uint64(uint32(a.leases[index].id)))
		}
		if a.listsLeases || len(a.leases) > 0 {
			fields["ALLOCATED"] = allocated.String()
		}
		w.vector("AR", fields)
		return
	}
	w.raw("<AR>")
	w.fields(fields)
	first, last := a.addresses(0), a.addresses(a.size-1)
	for _, key := range []string{"MAC", "IP", "IP6_ULA", "IP6_GLOBAL", "IP6"} {
		if last[key] == "" {
			continue
		}
		if strings.HasPrefix(key, "IP6_") {
			w.cdata(key, first[key])
		}
		w.cdata(key+"_END", last[key])
	}
	w.printf("<USED_LEASES>%d</USED_LEASES>", len(a.leases))
	if len(a.leases) == 0 {
		w.raw("<LEASES/></AR>")
		return
	}
	w.raw("<LEASES>")
	for _, index := range sortedKeys(a.leases) {
		lease, by := a.addresses(index), a.leases[index]
		lease.setInt(by.kind.element, by.id)
		w.vector("LEASE", lease)
	}
	w.raw("</LEASES></AR>")
}
