package telmate

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/iso"
)

func imageMembers() c.Members {
	return c.Members{c.IDFrom(iso.FactID), c.String("pve_node", "node").Required(), c.String("storage", "storage").Required()}
}

func cloudInitDiskDialect() *c.Dialect {
	return &c.Dialect{
		Model: iso.SeedModel, Doc: "An ISO image for cloud-init's NoCloud source. New content is written in place.",
		ParseID: iso.ParseSeedID, ImportIDs: []string{"NODE/STORAGE:iso/tf-ci-NAME.iso"},
		Root: c.Body(
			imageMembers(),
			c.String("name", "name").Required(),
			c.String("meta_data", "meta-data"),
			c.String("user_data", "user-data"),
			c.String("vendor_data", "vendor-data"),
			c.String("network_config", "network-config"),
			c.String("sha256", iso.FactSHA256).Output().Doc("The checksum of the image that was uploaded."),
			c.Derived("size", cty.String, iso.FactSize, roundedSize).Doc("The size of the image, such as 46K."),
		),
	}
}

func roundedSize(bytes string) cty.Value {
	amount, units := float64(guest.Bytes(bytes)), "BKMGT"
	for amount >= 1024 && len(units) > 1 {
		amount, units = amount/1024, units[1:]
	}
	return cty.StringVal(fmt.Sprintf("%.0f%c", amount, units[0]))
}

func storageISODialect(session *cluster.Session) *c.Dialect {
	return &c.Dialect{
		Model: iso.DownloadModel(session), Doc: "An ISO image that is fetched from a URL and uploaded. Any change replaces it.",
		ParseID: iso.ParseDownloadID, ImportIDs: []string{"NODE/STORAGE:iso/FILE"},
		Root: c.Body(
			imageMembers(),
			c.String("filename", "name").Required(),
			c.String("url", "url").Required(),
			c.String("checksum", "checksum"),
			c.String("checksum_algorithm", "algorithm"),
			timeouts("Only creation takes long.", c.String("create", "timeout")),
		),
	}
}
