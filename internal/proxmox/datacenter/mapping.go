package datacenter

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
)

var deviceID = model.Matching(`[0-9a-f]{4}:[0-9a-f]{4}`, "a vendor and a device in hexadecimal, such as 10de:1eb8").Before(func(text string) string {
	return strings.ReplaceAll(strings.ToLower(text), "0x", "")
})

var pciAddress = model.Matching(`([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-7])?`, "a PCI address such as 0000:01:00.0")

// pciAddresses may leave out domain 0000, as lspci does.
var pciAddresses = model.ListOf(pciAddress.Before(strings.ToLower).After(func(address string) string {
	return strings.Repeat("0000:", 2-strings.Count(address, ":")) + address
}), ";")

var sharedDirectory = absolutePath.Refusing(func(path string) bool { return strings.Contains(path, ",") }, "must be a path without a comma")

var mappings = map[string]*o.Type{
	"dir": mapping("dir", "directory", nil, []string{"node=px01,path=/mnt/shared\nnode=px02,path=/mnt/two", "node=px02,path=/mnt/shared"},
		dialect.String("path", "path").Of(sharedDirectory, "The directory on that node.").Required(),
	),
	"usb": mapping("usb", "USB", nil, []string{"description=a key,id=046d:c52b,node=px01,path=1-2.3\nid=046d:c52b,node=px02", "id=046d:c52c,node=px01"},
		dialect.String("id", "id").Of(deviceID, "The device's vendor and product.").Required(), entryComment(),
		dialect.String("path", "path").Of(model.Matching(`\d+-\d+(\.\d+)*`, "a USB port such as 1-2.3"), "The port, to map whatever is plugged in there."),
	),
	"pci": mapping("pci", "PCI",
		dialect.Members{dialect.Bool("mediated_devices", "mdev").Of(model.Flag, "Hands out mediated devices, not the whole card.").Computed().Absent("0")},
		[]string{"description=a card,id=10de:1eb8,iommugroup=0,node=px01,path=0000:01:00.0;0000:02:00,subsystem-id=10de:12a2", "id=10de:1eb8,node=px02,path=0000:01:00.0"},
		dialect.String("id", "id").Of(deviceID, "The card's vendor and device.").Required(), entryComment(),
		dialect.String("path", "path").Of(pciAddresses, "The card's address, or several joined by semicolons.").Required(),
		dialect.Number("iommu_group", "iommugroup").Of(o.Amount, "The IOMMU group that the card is expected in."),
		dialect.String("subsystem_id", "subsystem-id").Of(deviceID, "The subsystem that the card is expected to have."),
	),
}

// mapping declares a kind of mapping, whose entries have a node and the parts.
func mapping(kind, word string, more dialect.Members, samples []string, parts ...*dialect.Attr) *o.Type {
	path := "/cluster/mapping/" + kind
	parts = append(parts, dialect.String("node", "node").Of(o.Node, "The node.").Required())
	return &o.Type{
		Noun: word + " mapping", Doc: "A " + word + " mapping: one name for what each node has, so that guests can use it on any of them.",
		ID: "{id}", Path: path + "/{id}", Create: "POST " + path,
		Gone: []string{"not found"}, Digest: true, File: path,
		Provides: func(s model.Object) preflight.Thing { return needs.Mapping("", kind, s.Get("id")).Thing },
		Adoption: lifecycle.Adoption{Subject: noun.Mappings, Offers: []lifecycle.Offer{{Noun: noun.Mapping(kind), Attr: "name"}}},
		Census:   o.Census{Sight: cluster.Sight{Objects: "Mappings", Privilege: "Mapping.Audit", Path: "/mapping"}},
		Members: dialect.Members{
			dialect.String("name", "id").Of(o.Name, "The mapping's name.").With(o.Identity),
			mappingComment(""),
			o.Records(dialect.Block{Name: "map", Doc: "What the name stands for on each node.", Shape: dialect.NestedSet, Min: 1}, "map", parts...).With(o.Resent).Samples(samples...),
			more,
		},
	}
}

var mappingsSource = &o.Source{
	Doc: "Lists the mappings of one kind.", ID: "hardware_mappings",
	Inputs: dialect.Members{
		dialect.String("type", "type").Of(model.OneOf("pci", "usb", "dir"), "The kind of mapping.").Required(),
		dialect.String("check_node", "node").Of(o.Node, "A node to check the mappings against."),
	},
	List: listMappings,
	Columns: []o.Column{
		o.SetColumn("ids", dialect.String("id", "id").Of(model.Text, "The mapping's name.")),
		o.NestedRows("checks", "What is wrong with the mappings on check_node.",
			dialect.String("mapping_id", "id").Of(model.Text, "The mapping's name."),
			dialect.String("severity", "severity").Of(model.Text, "Either warning or error."),
			dialect.String("message", "message").Of(model.Text, "The server's words."),
		).Having("severity"),
	},
}

// listMappings returns each mapping, followed by its findings.
func listMappings(ctx context.Context, client *api.Client, inputs model.Object) ([]model.Object, error) {
	type finding struct{ Severity, Message string }
	type listed struct {
		ID             string
		Checks, Errors []finding
	}
	params := url.Values{}
	if inputs.Get("node") != "" {
		params.Set("check-node", inputs.Get("node"))
	}
	var all []listed
	err := client.Get(ctx, api.Path("cluster", "mapping", inputs.Get("type")), params, &all)
	slices.SortFunc(all, func(a, b listed) int { return cmp.Compare(a.ID, b.ID) })
	var rows []model.Object
	for _, m := range all {
		rows = append(rows, model.NewObject(model.Settings{"id": m.ID}))
		for _, f := range slices.Concat(m.Checks, m.Errors) {
			rows = append(rows, model.NewObject(model.Settings{"id": m.ID, "severity": f.Severity, "message": strings.TrimSpace(f.Message)}))
		}
	}
	return rows, err
}

// mappingComment is a comment that the server has percent-encoded, as bpg writes it: the API gives back only printable
// ASCII as it was sent. The separators are encoded too.
func mappingComment(separators string) *dialect.Attr {
	encode := func(text string) string {
		return percentEncode(strings.TrimSpace(strings.TrimPrefix(cty.NormalizeString(text), "\ufeff")), separators)
	}
	kind := model.Text.Sampled(encode("one, 100% = é"), "two").After(percentDecode).After(encode)
	return dialect.Converted("comment", cty.String, "description",
		func(value cty.Value) (string, error) { return encode(value.AsString()), nil },
		func(stored string) cty.Value { return cty.StringVal(percentDecode(stored)) },
	).Of(kind, "A comment.")
}

// entryComment is part of a property string, which ends at a comma. bpg cannot read one with an equals sign in a value.
func entryComment() *dialect.Attr { return mappingComment(",=") }

func percentEncode(text, separators string) string {
	var encoded []byte
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || strings.IndexByte("%"+separators, c) >= 0 {
			encoded = fmt.Appendf(encoded, "%%%02X", c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}

// percentDecode keeps a text that was not encoded, such as "100% ours" from the web interface.
func percentDecode(stored string) string {
	if text, err := url.PathUnescape(stored); err == nil && utf8.ValidString(text) {
		return text
	}
	return stored
}
