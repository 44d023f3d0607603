package firewall

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

const (
	classEntry  = "entry"
	entryFamily = "entry:"
	// optionStored has an entry's spellings on the server, which finds it by no other. A file edited by hand may have several.
	optionStored = ".stored"
)

// entrySlot names an entry by what it means. A slot cannot hold a dot, and an address never has an underscore.
func entrySlot(member string) string { return entryFamily + strings.ReplaceAll(member, ".", "_") }

func entryMember(slot string) string {
	member := strings.TrimPrefix(slot, entryFamily)
	if aliasReference.MatchString(member) {
		return member
	}
	return strings.ReplaceAll(member, "_", ".")
}

func ipSetResource(session *cluster.Session) *lifecycle.Resource {
	t := &object.Type{
		Noun: "IP set", Name: nameAndOwner,
		Doc: "A set of addresses of a guest or of the cluster, which rules refer to as +name.",
		SDK: true, ID: "{name}", ParseID: parseNamed(setName), ImportIDs: namedImportIDs,
		Check: checkNoNode("IP sets"), Review: followGuest,
		Members: object.Members{
			object.String("name", keyName, setName, "The set's name, which the server keeps in lower case and changes in place.").Required(),
			commentField(), nodeField(guestNodeDoc), guestFields(), entryMembers(),
		},
	}
	return &lifecycle.Resource{Dialect: t.Dialect(), Verbatim: everything, Driver: namedListDriver{
		session: session, contents: setEntries{}, collection: "ipset", nameParameter: "name", importID: namedImportID,
	}}
}

func entryMembers() object.Member {
	slots := c.KeyedBy("name", func(slot string) bool { return strings.HasPrefix(slot, entryFamily) }, func(value cty.Value) (string, error) {
		member, err := parseMember(value.AsString())
		// State may hold what only an edit of the server's file can put there. It still has to be removable.
		return entrySlot(cmp.Or(member, value.AsString())), err
	}, func(slot string) cty.Value { return cty.StringVal(entryMember(slot)) }, entrySlot("192.0.2.0/24"))
	return object.Plain(c.Block{Name: "cidr", Doc: "The entries, in any order.", Class: classEntry, Slots: slots}.With(
		c.SlotName("name", cty.String).Required().Doc("An address, an alias, or a network, of which the server keeps the network address."),
		c.String("comment", "%.comment"), c.Bool("nomatch", "%.nomatch"),
	), map[string]*c.Field{
		"entry:#":         {Role: c.Device},
		"entry:#.comment": ruleOptions[keyComment],
		"entry:#.nomatch": {Kind: c.Flag, Default: "0", Doc: "Makes the entry an exception from the others."},
	})
}

type setEntries struct{}

func (setEntries) load(ctx context.Context, client *api.Client, path string, into c.Settings) error {
	var entries []struct{ CIDR, Comment, NoMatch api.Scalar }
	err := client.Get(ctx, path, nil, &entries)
	for _, entry := range entries {
		member, _ := parseMember(string(entry.CIDR)) // What we would refuse keeps the server's spelling.
		slot := entrySlot(cmp.Or(member, string(entry.CIDR)))
		into[slot], into[slot+optionStored] = classEntry, into[slot+optionStored]+" "+string(entry.CIDR)
		if into.Set(slot+".comment", string(entry.Comment)); entry.NoMatch.True() {
			into[slot+".nomatch"] = "1"
		}
	}
	return err
}

func (setEntries) same(a, b c.Settings) bool { return len(entryWrites(a, b)) == 0 }

func (setEntries) change(ctx context.Context, client *api.Client, path string, from, to c.Settings) error {
	for _, write := range entryWrites(from, to) {
		target := path
		if write.method == http.MethodPost {
			write.params.Set("cidr", write.member)
		} else {
			target += api.Path(write.member)
		}
		if err := client.Do(ctx, write.method, target, write.params, nil); err != nil {
			return fmt.Errorf("the entry %s: %w", write.member, err)
		}
	}
	return nil
}

func (setEntries) remove(ctx context.Context, client *api.Client, path string, _ c.Settings) error {
	return client.Do(ctx, http.MethodDelete, path, url.Values{"force": {"1"}}, nil)
}

type entryWrite struct {
	method, member string
	params         url.Values
}

// entryWrites adds before it removes, so that an address which both sets have never drops out on the way. Exceptions
// come first and go last, so that no network is there without them.
func entryWrites(from, to c.Settings) []entryWrite {
	var newExceptions, edits, removals, oldExceptions []entryWrite
	isException := func(s c.Settings, slot string) bool { return s[slot+".nomatch"] == "1" }
	for _, slot := range to.Devices(classEntry) {
		params := url.Values{keyComment: {to[slot+".comment"]}, "nomatch": {cmp.Or(to[slot+".nomatch"], "0")}}
		phase := &edits
		if isException(to, slot) {
			phase = &newExceptions
		}
		if from[slot] == "" {
			*phase = append(*phase, entryWrite{http.MethodPost, entryMember(slot), params})
		} else if isException(from, slot) != isException(to, slot) || from[slot+".comment"] != to[slot+".comment"] {
			for stored := range strings.FieldsSeq(from[slot+optionStored]) {
				*phase = append(*phase, entryWrite{http.MethodPut, stored, params})
			}
		}
	}
	for _, slot := range slices.DeleteFunc(from.Devices(classEntry), func(slot string) bool { return to[slot] != "" }) {
		phase := &removals
		if isException(from, slot) {
			phase = &oldExceptions
		}
		for stored := range strings.FieldsSeq(from[slot+optionStored]) {
			*phase = append(*phase, entryWrite{method: http.MethodDelete, member: stored})
		}
	}
	return slices.Concat(newExceptions, edits, removals, oldExceptions)
}
