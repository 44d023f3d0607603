package datacenter

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	o "fixpoint/internal/proxmox/object"
)

const hostsText = "data"

// hostEntries returns the address and the names on each line of a hosts file.
func hostEntries(text string) [][]string {
	var entries [][]string
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			entries = append(entries, words)
		}
	}
	return entries
}

// hostsFile means its entries, in their order.
var hostsFile = model.Text.Sampled("127.0.0.1 localhost\n192.0.2.1 px01.example px01\n", "192.0.2.1 px01\n").After(func(text string) string {
	var lines strings.Builder
	for _, entry := range hostEntries(text) {
		lines.WriteString(strings.Join(entry, " ") + "\n")
	}
	return lines.String()
})

var hostEntry = dialect.Block{Name: "entry", Doc: "A line of the file. Together they replace all its entries, so include the node's own.", Min: 1}.With(
	dialect.String("address", "").Required().Doc("The IP address."),
	dialect.Strings("hostnames", "", " ").Required().Doc("Its names, the canonical one first."),
)

func decodeHostEntries(value cty.Value) (string, error) {
	var lines strings.Builder
	for i, entry := range value.AsValueSlice() {
		address, names := entry.GetAttr("address"), entry.GetAttr("hostnames")
		if address.IsNull() || names.IsNull() {
			return "", fmt.Errorf("entry %d needs an address and hostnames", i+1)
		}
		if _, err := ipAddress.Parse(address.AsString()); err != nil {
			return "", fmt.Errorf("the address of entry %d %w", i+1, err)
		}
		joined, _ := hostEntry.Attr("hostnames").Codec().Decode(names) // Strings always decode.
		line := strings.Join(strings.Fields(address.AsString()+" "+joined[0]), " ")
		if strings.Contains(line, "#") {
			return "", fmt.Errorf("entry %d must not hold a #, which would start a comment", i+1)
		} else if len(hostEntries(line)[0]) < 2 {
			return "", fmt.Errorf("entry %d needs a name", i+1)
		}
		lines.WriteString(line + "\n")
	}
	if lines.Len() == 0 {
		return "", errors.New("must be given at least once")
	}
	return lines.String(), nil
}

// eachHost encodes a list that has an element for each entry.
func eachHost(t cty.Type, element func(entry []string) cty.Value) func(string) cty.Value {
	return func(text string) cty.Value {
		var elements []cty.Value
		for _, entry := range hostEntries(text) {
			elements = append(elements, element(entry))
		}
		return dialect.Collect(cty.List(t), elements)
	}
}

func hostObject(entry []string) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"address": cty.StringVal(entry[0]), "hostnames": dialect.StringList(entry[1:])})
}

func hostsOutput(name, doc string, t cty.Type, element func([]string) cty.Value) *dialect.Attr {
	return dialect.Derived(name, cty.List(t), hostsText, eachHost(t, element)).Of(hostsFile, doc)
}

var hosts = ofNode("hosts", "The hosts file", &o.Type{
	Doc: "A node's /etc/hosts. Its comments are kept, and destroying it leaves the file as it is.", SDK: true,
	Update: "POST /nodes/{node}/hosts", Digest: true,
	Members: dialect.Members{
		dialect.Converted("entry", hostEntry.Type(), hostsText, decodeHostEntries, eachHost(hostEntry.ObjectType(), hostObject)).Of(hostsFile, hostEntry.Doc).
			Required().With(func(a *dialect.Attr) { a.Form = hostEntry }),
		hostsOutput("entries", "The entries of the file.", hostEntry.ObjectType(), hostObject),
		hostsOutput("addresses", "The address of each entry.", cty.String, func(entry []string) cty.Value { return cty.StringVal(entry[0]) }),
		hostsOutput("hostnames", "The names of each entry.", cty.List(cty.String), func(entry []string) cty.Value { return dialect.StringList(entry[1:]) }),
		dialect.Fact("digest", cty.String, o.FactDigest).Doc("A checksum of the file."),
	},
	Review: func(p *converge.Plan) { p.UnknownFact(o.FactDigest) },
	Prepare: func(change *lifecycle.Change, params url.Values) {
		params.Set(hostsText, rewriteHosts(change.Observed.Get(hostsText), hostEntries(change.After(hostsText))))
	},
})

// rewriteHosts puts the entries in the places of a file's own. Comment lines, and entries that stay, keep their text.
func rewriteHosts(file string, entries [][]string) string {
	var lines, entryLines []string
	for line := range strings.Lines(file) {
		if lines = append(lines, strings.TrimSuffix(line, "\n")); hostEntries(line) != nil {
			entryLines = append(entryLines, lines[len(lines)-1])
		}
	}
	var result strings.Builder
	writeNext := func() {
		text := strings.Join(entries[0], " ")
		if i := slices.IndexFunc(entryLines, func(line string) bool { return slices.Equal(hostEntries(line)[0], entries[0]) }); i >= 0 {
			// The server refuses a comment behind an entry, and white space in front of one.
			entry, comment, commented := strings.Cut(entryLines[i], "#")
			if text = strings.TrimLeft(entry, " \t"); commented {
				text = "#" + comment + "\n" + strings.TrimRight(text, " \t")
			}
		}
		result.WriteString(text + "\n")
		entries = entries[1:]
	}
	for _, line := range lines {
		if hostEntries(line) == nil {
			result.WriteString(line + "\n")
		} else if len(entries) > 0 {
			writeNext()
		}
	}
	for len(entries) > 0 {
		writeNext()
	}
	return result.String()
}
