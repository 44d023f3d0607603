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

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

const (
	classEntry  model.Class  = "entry"
	entryFamily model.Family = "entry:"
	// optionStored has an entry's spellings on the server, which finds it by no other. A file edited by hand may have several.
	optionStored = "stored"
)

// entrySlot names an entry by what it means. A slot cannot hold a dot, and an address never has an underscore.
func entrySlot(member string) model.Key {
	return model.Key(string(entryFamily) + strings.ReplaceAll(member, ".", "_"))
}

func entryMember(slot model.Key) string {
	member := slot.Suffix()
	if aliasReference.MatchString(member) {
		return member
	}
	return strings.ReplaceAll(member, "_", ".")
}

var ipSet = namedList{contents: setEntries{}, collection: "ipset", nameParameter: "name", importID: namedImportID}.drive(&object.Type{
	Noun: "IP set", Name: nameAndOwner,
	Doc: "A set of addresses of a guest or of the cluster, which rules refer to as +name.",
	SDK: true, ID: "{name}", ParseID: parseNamed(setName), ImportIDs: namedImportIDs,
	Check: checkNoNode("IP sets"), Review: reviewNode, Guest: guestID, AllStatedInState: true,
	Adoption: adoption("IP set", noun.IPSet), Census: named("ipset"),
	Members: dialect.Members{
		dialect.String("name", keyName).Of(setName, "The set's name, which the server keeps in lower case and changes in place.").Required(),
		commentField(), nodeField(guestNodeDoc), guestFields(), entryMembers(),
	},
})

func entryMembers() dialect.Member {
	slots := dialect.KeyedBy("name", func(slot model.Key) bool { return slot.Family() == entryFamily }, func(value cty.Value) (model.Key, error) {
		member, err := parseMember(value.AsString())
		// State may hold what only an edit of the server's file can put there. It still has to be removable.
		return entrySlot(cmp.Or(member, value.AsString())), err
	}, func(slot model.Key) cty.Value { return cty.StringVal(entryMember(slot)) }, entrySlot("192.0.2.0/24"))
	return dialect.Device(entryFamily.All(), dialect.Block{Name: "cidr", Doc: "The entries, in any order.", Class: classEntry, Slots: slots}.With(
		dialect.SlotName("name", cty.String).Required().Doc("An address, an alias, or a network, of which the server keeps the network address."),
		dialect.String("comment", "%.comment").Of(comment, commentDoc),
		dialect.Bool("nomatch", "%.nomatch").Of(model.Flag, "Makes the entry an exception from the others.").Absent("0"),
	))
}

type setEntries struct{}

func (setEntries) load(ctx context.Context, client *api.Client, path string, into model.Object) error {
	var entries []struct{ CIDR, Comment, NoMatch api.Scalar }
	err := client.Get(ctx, path, nil, &entries)
	for _, entry := range entries {
		member, _ := parseMember(string(entry.CIDR)) // What we would refuse keeps the server's spelling.
		slot := entrySlot(cmp.Or(member, string(entry.CIDR)))
		into.Devices[slot], into.Settings[slot.At(optionStored)] = classEntry, into.Get(slot.At(optionStored))+" "+string(entry.CIDR)
		if into.Set(slot.At("comment"), string(entry.Comment)); entry.NoMatch.True() {
			into.Settings[slot.At("nomatch")] = "1"
		}
	}
	return err
}

func (setEntries) same(a, b model.Object) bool { return len(entryWrites(a, b)) == 0 }

func (setEntries) change(ctx context.Context, client *api.Client, path string, from, to model.Object) error {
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

func (setEntries) remove(ctx context.Context, client *api.Client, path string, _ model.Object) error {
	return client.Do(ctx, http.MethodDelete, path, url.Values{"force": {"1"}}, nil)
}

type entryWrite struct {
	method, member string
	params         url.Values
}

// entryWrites adds before it removes, so that an address which both sets have never drops out on the way. Exceptions
// come first and go last, so that no network is there without them.
func entryWrites(from, to model.Object) []entryWrite {
	var newExceptions, edits, removals, oldExceptions []entryWrite
	isException := func(s model.Object, slot model.Key) bool { return s.Get(slot.At("nomatch")) == "1" }
	for _, slot := range to.Devices.Of(classEntry) {
		params := url.Values{keyComment: {to.Get(slot.At("comment"))}, "nomatch": {cmp.Or(to.Get(slot.At("nomatch")), "0")}}
		phase := &edits
		if isException(to, slot) {
			phase = &newExceptions
		}
		if from.Devices[slot] == "" {
			*phase = append(*phase, entryWrite{http.MethodPost, entryMember(slot), params})
		} else if isException(from, slot) != isException(to, slot) || from.Get(slot.At("comment")) != to.Get(slot.At("comment")) {
			for stored := range strings.FieldsSeq(from.Get(slot.At(optionStored))) {
				*phase = append(*phase, entryWrite{http.MethodPut, stored, params})
			}
		}
	}
	for _, slot := range slices.DeleteFunc(from.Devices.Of(classEntry), func(slot model.Key) bool { return to.Devices[slot] != "" }) {
		phase := &removals
		if isException(from, slot) {
			phase = &oldExceptions
		}
		for stored := range strings.FieldsSeq(from.Get(slot.At(optionStored))) {
			*phase = append(*phase, entryWrite{method: http.MethodDelete, member: stored})
		}
	}
	return slices.Concat(newExceptions, edits, removals, oldExceptions)
}
