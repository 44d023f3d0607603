package datacenter

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/api"
	o "fixpoint/internal/proxmox/object"
)

var deviceID = c.Kind{Takes: "a vendor and a device in hexadecimal, such as 10de:1eb8", Parse: func(text string) (string, error) {
	return hexPair.Parse(strings.ReplaceAll(strings.ToLower(text), "0x", ""))
}}

var (
	hexPair    = c.Matching(`[0-9a-f]{4}:[0-9a-f]{4}`, "a vendor and a device in hexadecimal, such as 10de:1eb8")
	pciAddress = c.Matching(`([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-7])?`, "a PCI address such as 0000:01:00.0")
)

// pciAddresses may leave out domain 0000, as lspci does.
var pciAddresses = c.ListOf(c.Kind{Parse: func(text string) (string, error) {
	if text = strings.ToLower(text); strings.Count(text, ":") == 1 {
		text = "0000:" + text
	}
	return pciAddress.Parse(text)
}}, ";")

var sharedDirectory = c.Kind{Parse: func(text string) (string, error) {
	if _, err := o.Word.Parse(text); err != nil {
		return "", err
	}
	return absolutePath.Parse(text)
}}

func entryComment() *o.Field { return o.String("comment", "description", o.Word, "A comment.") }

var mappings = map[string]*o.Type{
	"dir": mapping("dir", "directory", nil, []string{"node=px01,path=/mnt/shared\nnode=px02,path=/mnt/two", "node=px02,path=/mnt/shared"},
		o.String("path", "path", sharedDirectory, "The directory on that node.").Required(),
	),
	"usb": mapping("usb", "USB", nil, []string{"description=a key,id=046d:c52b,node=px01,path=1-2.3\nid=046d:c52b,node=px02", "id=046d:c52c,node=px01"},
		o.String("id", "id", deviceID, "The device's vendor and product.").Required(), entryComment(),
		o.String("path", "path", c.Matching(`\d+-\d+(\.\d+)*`, "a USB port such as 1-2.3"), "The port, to map whatever is plugged in there."),
	),
	"pci": mapping("pci", "PCI",
		o.Members{o.Bool("mediated_devices", "mdev", "Hands out mediated devices, not the whole card.").Computed().Absent("0")},
		[]string{"description=a card,id=10de:1eb8,iommugroup=0,node=px01,path=0000:01:00.0;0000:02:00,subsystem-id=10de:12a2", "id=10de:1eb8,node=px02,path=0000:01:00.0"},
		o.String("id", "id", deviceID, "The card's vendor and device.").Required(), entryComment(),
		o.String("path", "path", pciAddresses, "The card's address, or several joined by semicolons.").Required(),
		o.Number("iommu_group", "iommugroup", o.Amount, "The IOMMU group that the card is expected in."),
		o.String("subsystem_id", "subsystem-id", deviceID, "The subsystem that the card is expected to have."),
	),
}

// mapping declares a kind of mapping, whose entries have a node and the parts.
func mapping(kind, noun string, more o.Members, samples []string, parts ...*o.Field) *o.Type {
	path := "/cluster/mapping/" + kind
	parts = append(parts, o.String("node", "node", o.Node, "The node.").Required())
	return &o.Type{
		Noun: noun + " mapping", Doc: "A " + noun + " mapping: one name for what each node has, so that guests can use it on any of them.",
		ID: "{id}", Path: path + "/{id}", Create: "POST " + path,
		Gone: []string{"not found"}, Digest: true, File: path,
		Members: o.Members{
			o.String("name", "id", o.Name, "The mapping's name.").Identity(),
			o.String("comment", "description", o.Line, "A comment."),
			o.Records(c.Block{Name: "map", Doc: "What the name stands for on each node.", Shape: c.NestedSet, Min: 1}, "map", parts...).Resent().Samples(samples...),
			more,
		},
	}
}

func mappingsSource() *o.Source {
	return &o.Source{
		Doc: "Lists the mappings of one kind.", ID: "hardware_mappings",
		Inputs: o.Members{
			o.String("type", "type", c.OneOf("pci", "usb", "dir"), "The kind of mapping.").Required(),
			o.String("check_node", "node", o.Node, "A node to check the mappings against."),
		},
		List: listMappings,
		Columns: []o.Column{
			o.SetColumn("ids", o.String("id", "id", c.Text, "The mapping's name.")),
			o.NestedRows("checks", "What is wrong with the mappings on check_node.",
				o.String("mapping_id", "id", c.Text, "The mapping's name."),
				o.String("severity", "severity", c.Text, "Either warning or error."),
				o.String("message", "message", c.Text, "The server's words."),
			).Having("severity"),
		},
	}
}

// listMappings returns each mapping, followed by its findings.
func listMappings(ctx context.Context, client *api.Client, inputs c.Settings) ([]c.Settings, error) {
	type finding struct{ Severity, Message string }
	type listed struct {
		ID             string
		Checks, Errors []finding
	}
	params := url.Values{}
	if inputs["node"] != "" {
		params.Set("check-node", inputs["node"])
	}
	var all []listed
	err := client.Get(ctx, api.Path("cluster", "mapping", inputs["type"]), params, &all)
	slices.SortFunc(all, func(a, b listed) int { return cmp.Compare(a.ID, b.ID) })
	var rows []c.Settings
	for _, m := range all {
		rows = append(rows, c.Settings{"id": m.ID})
		for _, f := range slices.Concat(m.Checks, m.Errors) {
			rows = append(rows, c.Settings{"id": m.ID, "severity": f.Severity, "message": strings.TrimSpace(f.Message)})
		}
	}
	return rows, err
}
