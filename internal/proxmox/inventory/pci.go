package inventory

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/object"
)

// pciTexts are the texts of a device, which have the same names in the API.
var pciTexts = []plugin.Attribute{
	computed("id", cty.String, "Its address, such as 0000:01:00.0."),
	computed("class", cty.String, "Its class, such as 0x030000."),
	computed("vendor", cty.String, "The vendor's id, such as 0x8086."),
	computed("vendor_name", cty.String, "The vendor's name, if the node knows it."),
	computed("device", cty.String, "The device's id."),
	computed("device_name", cty.String, "The device's name, if the node knows it."),
	computed("subsystem_vendor", cty.String, "The id of the card's vendor."),
	computed("subsystem_vendor_name", cty.String, "The name of the card's vendor, if the node knows it."),
	computed("subsystem_device", cty.String, "The card's id."),
	computed("subsystem_device_name", cty.String, "The card's name, if the node knows it."),
}

// pciFilters has the key that each filter looks at.
var pciFilters = map[string]string{"id": "id", "class": "class", "vendor_id": "vendor", "device_id": "device"}

func pciDevices() *query {
	devices := nested(computed("devices", cty.NilType, "The devices, in the order of their addresses."), plugin.List, append(slices.Clone(pciTexts),
		computed("iommu_group", cty.Number, "Its IOMMU group, or -1 if it has none."),
		computed("mdev", cty.Bool, "Whether it can make mediated devices."))...)
	return &query{
		schema: &plugin.Schema{Doc: "Lists a node's PCI devices.", Attributes: []plugin.Attribute{
			required("node_name", cty.String, "The node."),
			optional("pci_class_blacklist", cty.List(cty.String), "The starts of the classes to leave out. By default they are 05, 06 and 0b: "+
				"memory controllers, bridges and processors. An empty list leaves out none."),
			nested(optional("filters", cty.NilType, "What a device must start with to be listed. Letter case and 0x do not count."), plugin.Single,
				optional("id", cty.String, "The start of its address, such as 0000:01."),
				optional("class", cty.String, "The start of its class, such as 03."),
				optional("vendor_id", cty.String, "The start of its vendor's id."),
				optional("device_id", cty.String, "The start of its own id.")),
			devices,
		}},
		check: checkPCIQuery,
		read: func(ctx context.Context, r *reading) (values, error) {
			found, err := scanPCI(ctx, r)
			return values{"devices": dialect.Collect(cty.List(devices.Nested.Type()), found)}, err
		},
	}
}

func bareDigits(text string) string { return strings.TrimPrefix(strings.ToLower(text), "0x") }

var classStart = regexp.MustCompile(`^[0-9a-f]{1,6}$`)

func checkPCIQuery(config cty.Value) diag.List {
	if node := config.GetAttr("node_name"); given(node) {
		if name, err := object.Node.Parsed(text(node)); err != nil || name == "" {
			return object.Invalid("node_name", "node_name: must be a node's name.")
		}
	}
	// The server makes a regular expression of them.
	if slices.ContainsFunc(words(config.GetAttr("pci_class_blacklist")), func(class string) bool { return !classStart.MatchString(bareDigits(class)) }) {
		return object.Invalid("pci_class_blacklist", "pci_class_blacklist: each item must be the start of a class in hexadecimal, such as 06.")
	}
	return nil
}

func scanPCI(ctx context.Context, r *reading) (found []cty.Value, err error) {
	params := url.Values{}
	if blacklist := r.config.GetAttr("pci_class_blacklist"); given(blacklist) {
		classes := words(blacklist)
		for i, class := range classes {
			classes[i] = bareDigits(class)
		}
		params.Set("pci-class-blacklist", strings.Join(classes, ";"))
	}
	var devices []object.Reply
	err = r.client.Get(ctx, api.Path("nodes", text(r.config.GetAttr("node_name")), "hardware", "pci"), params, &devices)
	for _, device := range devices {
		if !passesFilters(device, r.config.GetAttr("filters")) {
			continue
		}
		members := values{"iommu_group": dialect.NumberValue(device.Text("iommugroup")), "mdev": cty.BoolVal(device["mdev"].True())}
		for _, a := range pciTexts {
			members[a.Name] = cty.StringVal(device.Text(a.Name))
		}
		found = append(found, cty.ObjectVal(members))
	}
	return found, err
}

func passesFilters(device object.Reply, filters cty.Value) bool {
	for name, key := range pciFilters {
		if given(filters) && !strings.HasPrefix(bareDigits(device.Text(key)), bareDigits(text(filters.GetAttr(name)))) {
			return false
		}
	}
	return true
}
