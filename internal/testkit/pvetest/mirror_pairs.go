package pvetest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// pairs compares replies up to what differs between two runs of the real server. A generated value, such as a MAC, is
// paired with the simulator's when it first appears, and from then on the two must appear together.
type pairs struct {
	site            site
	simulated, real map[string]string
}

func newPairs(s site) *pairs { return &pairs{s, map[string]string{}, map[string]string{}} }

var (
	// generated matches MACs, UUIDs, the process and time in a task's id, and digests.
	generated = regexp.MustCompile(`(?i)\b(BC:24:11(:[0-9A-F]{2}){3}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9A-F]{8}:[0-9A-F]{8,9}:[0-9A-F]{8}|[0-9a-f]{40})\b`)
	// varying matches a creation time and a salted hash.
	varying = regexp.MustCompile(`ctime=\d+|\$5\$[\w./]+\$[\w./]{43}`)
)

const digestLength = 40

var macroConflict = []byte("already define in macro")

func (p *pairs) toSimulated(text string) string {
	return generated.ReplaceAllStringFunc(text, func(found string) string {
		paired := p.simulated[strings.ToUpper(found)]
		if found == strings.ToLower(found) {
			paired = strings.ToLower(paired)
		}
		return cmp.Or(paired, found)
	})
}

func (p *pairs) formToSimulated(form string) string {
	params, _ := url.ParseQuery(form)
	for _, values := range params {
		for i := range values {
			values[i] = p.toSimulated(values[i])
		}
	}
	return params.Encode()
}

func (p *pairs) sameText(real, simulated string) bool {
	real, simulated = varying.ReplaceAllString(real, ""), varying.ReplaceAllString(simulated, "")
	theirs, ours := generated.FindAllString(strings.ToUpper(real), -1), generated.FindAllString(strings.ToUpper(simulated), -1)
	for i := range min(len(theirs), len(ours)) {
		// A digest is of the file's text, in which the simulator's generated values are others.
		if len(theirs[i]) == digestLength || p.simulated[theirs[i]] == "" && p.real[ours[i]] == "" {
			p.simulated[theirs[i]], p.real[ours[i]] = ours[i], theirs[i]
		}
	}
	return p.toSimulated(real) == simulated
}

// difference has a line for each place where the simulator's reply is not the real one.
func (p *pairs) difference(e exchange, simulated reply) string {
	var found []string
	if e.reply.code != simulated.code || !p.sameText(e.reply.status, simulated.status) {
		return fmt.Sprintf("  real: %s %s\n  simulated: %s %s", e.reply.status, e.reply.body, simulated.status, simulated.body)
	}
	// The log of a task is the output of the programs that it ran. Of a rule's conflicts, the server names a random one.
	if !strings.HasSuffix(e.path(), "/log") && (!bytes.Contains(e.reply.body, macroConflict) || !bytes.Contains(simulated.body, macroConflict)) {
		var theirs, ours any
		_, _ = json.Unmarshal(e.reply.body, &theirs), json.Unmarshal(simulated.body, &ours)
		p.compare("", p.normalized(e.path(), theirs), p.normalized(e.path(), ours), &found)
	}
	return strings.Join(found, "\n")
}

// compare walks two JSON values.
func (p *pairs) compare(at string, real, simulated any, found *[]string) {
	switch theirs := real.(type) {
	case map[string]any:
		if ours, ok := simulated.(map[string]any); ok {
			keys := maps.Clone(theirs)
			maps.Copy(keys, ours)
			for _, key := range slices.Sorted(maps.Keys(keys)) {
				p.compare(at+"."+key, theirs[key], ours[key], found)
			}
			return
		}
	case []any:
		ours, ok := simulated.([]any)
		if named, others := byIdentity(theirs), byIdentity(ours); ok && named != nil && others != nil {
			p.compare(at, named, others, found)
			return
		} else if ok && len(ours) == len(theirs) {
			for i := range theirs {
				p.compare(fmt.Sprintf("%s[%d]", at, i), theirs[i], ours[i], found)
			}
			return
		}
	case string:
		if ours, ok := simulated.(string); ok && p.sameText(theirs, ours) {
			return
		}
	default:
		if real == simulated {
			return
		}
	}
	*found = append(*found, fmt.Sprintf("  %s: real %s, simulated %s", at, asText(real), asText(simulated)))
}

var (
	// measured are times, process ids and usage figures.
	measured = strings.Fields("pid pstart starttime endtime ctime uptime cpu mem memhost disk swap used netin netout diskread diskwrite " +
		"pressurecpufull pressurecpusome pressureiofull pressureiosome pressurememoryfull pressurememorysome")
	// reported are what /cluster/resources has from the status daemon, up to 14 s late.
	reported = strings.Fields("name status template maxcpu maxmem maxdisk")
	// ofMachine are what the machine under a node has.
	ofMachine = strings.Fields("maxcpu maxmem maxdisk ssl_fingerprint total avail used_fraction")
	// ofNodeNetwork are whether an interface is up, and its place among the machine's cards in the node's file.
	ofNodeNetwork = strings.Fields("active priority")
	// ofQEMU are what the QEMU process says of itself.
	ofQEMU = strings.Fields("proxmox-support running-machine running-qemu blockstat ballooninfo balloon freemem nics")
	// ofGuestSystem are the addresses that the system inside a guest has taken.
	ofGuestSystem = strings.Fields("ip-addresses inet inet6")
	// orderedBy identify the entries of lists that come in no fixed order.
	orderedBy = strings.Fields("id key volid vmid poolid storage iface node")
)

func varies(path string, entry map[string]any, key string) bool {
	switch {
	case strings.HasSuffix(path, "/config"):
		return false
	case path == "/version" && key == "repoid",
		key == "allowed-tags", // It has those of other tests' guests.
		(path == "/nodes" || strings.HasSuffix(path, "/storage")) && slices.Contains(ofMachine, key),
		path == "/cluster/resources" && slices.Contains(reported, key),
		entry["families"] != nil && slices.Contains(ofNodeNetwork, key),
		key == "maxdisk" && entry["type"] == "lxc" && entry["status"] == "running", // Its file system is smaller than the volume.
		strings.HasSuffix(path, "/status/current") && slices.Contains(ofQEMU, key),
		strings.HasSuffix(path, "interfaces") && slices.Contains(ofGuestSystem, key),
		strings.HasSuffix(path, "/agent/network-get-interfaces") && key == "name":
		return true
	}
	return slices.Contains(measured, key)
}

func (p *pairs) normalized(path string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			switch {
			case varies(path, value, key):
				delete(value, key)
			case key == "content" && value["storage"] != nil:
				value[key] = strings.Join(slices.Sorted(strings.SplitSeq(fmt.Sprint(member), ",")), ",")
			case key == "changes":
				value[key] = changedLines(fmt.Sprint(member))
			default:
				value[key] = p.normalized(path, member)
			}
		}
	case []any:
		value = slices.DeleteFunc(value, p.isAnotherTests)
		for i := range value {
			value[i] = p.normalized(path, value[i])
		}
		return value
	}
	return value
}

// isAnotherTests holds for the guests, volumes, pools and storages that only one of the servers has.
func (p *pairs) isAnotherTests(item any) bool {
	entry, _ := item.(map[string]any)
	for _, key := range []string{"vmid", "volid", "poolid"} {
		if entry[key] != nil {
			return !strings.Contains(asText(entry[key]), p.site.ids)
		}
	}
	name, isStorage := entry["storage"].(string)
	return isStorage && !slices.Contains([]string{p.site.name(), "shared", "local-vm"}, name)
}

func asText(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// byIdentity returns nil for a list whose order matters.
func byIdentity(list []any) map[string]any {
	named := map[string]any{}
	for _, item := range list {
		entry, _ := item.(map[string]any)
		id := ""
		for _, key := range orderedBy {
			if entry[key] != nil {
				id += asText(entry[key])
			}
		}
		if id == "" || named[id] != nil {
			return nil
		}
		named[id] = item
	}
	return named
}

var changedLine = regexp.MustCompile(`(?m)^[+-][\ta-z].*`)

// changedLines is a diff of interfaces files without its times, its context and the comment at the top.
func changedLines(diff string) string { return strings.Join(changedLine.FindAllString(diff, -1), "\n") }
