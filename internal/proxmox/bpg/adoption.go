package bpg

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/noun"
)

func guestAdoption(driver *guest.Driver, word, prefix string) *lifecycle.Adoption {
	refers := map[string][]lifecycle.Reference{
		"pool_id": lifecycle.Naming(noun.Pool), "bridge": lifecycle.Naming(noun.Interface), "path_in_datastore": lifecycle.Naming(noun.Volume),
		"hostpci.mapping": lifecycle.Naming(noun.Mapping("pci")), "usb.mapping": lifecycle.Naming(noun.Mapping("usb")), "virtiofs.mapping": lifecycle.Naming(noun.Mapping("dir")),
	}
	for name := range strings.FieldsSeq("datastore_id volume file_id hook_script_file_id meta_data_file_id network_data_file_id user_data_file_id vendor_data_file_id") {
		refers[name] = noun.StorageOf
	}
	return &lifecycle.Adoption{
		Subject: lifecycle.Guests, Prefix: prefix, Refers: refers, Shares: []string{"node_name"}, Offers: []lifecycle.Offer{{Noun: noun.Guest, Attr: "vm_id"}},
		List: func(ctx context.Context) ([]lifecycle.Entry, error) {
			entries, err := driver.Listing().Entries(ctx)
			return entries, cmp.Or(err, sharedIndex(driver).Sees(ctx, cluster.GuestSight))
		},
		Key:    func(s model.Object) string { return word + " " + s.Get("vmid") },
		Name:   func(s model.Object) string { return cmp.Or(s.Get("name"), s.Get("hostname")) },
		MadeUp: func(address model.Address, _ model.Object) bool { return address == "keyboard" },
		Scope:  func(s model.Object) string { return s.Get("node") },
		Covers: func(s model.Object) []string {
			if s.Get("ha.state") == "" {
				return nil
			}
			return []string{noun.HAKey(s.Get("vmid"))}
		},
	}
}

func sharedIndex(driver *guest.Driver) *cluster.Index {
	return driver.Session().IndexFor(driver.Session().Client(), lifecycle.Refresh)
}

func containerAdoption(driver *guest.Driver) *lifecycle.Adoption {
	a := guestAdoption(driver, "Container", "ct")
	a.Inputs = func(ctx context.Context, container model.Object) []d.Input {
		system := cmp.Or(container.Get("ostype"), "unmanaged")
		return []d.Input{{
			Address: "ostemplate", Variable: system + "_template", Value: guessTemplate(ctx, sharedIndex(driver), container.Get("node"), system),
			Doc: "What new containers of the type " + system + " are made from. The server does not say what it was, so the default is a guess.",
		}}
	}
	return a
}

// guessTemplate returns the node's last template that is named after a system, or nothing.
func guessTemplate(ctx context.Context, index *cluster.Index, node, system string) (best string) {
	storages, _ := index.StoragesOn(ctx, node) // Only a new container needs the answer.
	for _, id := range slices.Sorted(maps.Keys(storages)) {
		if !storages[id].Holds("vztmpl") {
			continue
		}
		files, _ := cluster.Get[[]struct{ VolID string }](ctx, index, api.Path("nodes", node, "storage", id, "content"), url.Values{"content": {"vztmpl"}})
		for _, file := range files {
			if name := path.Base(file.VolID); (system == "unmanaged" || strings.Contains(name, system)) && name > path.Base(best) {
				best = file.VolID
			}
		}
	}
	return best
}
