package telmate

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/guest"
	"fixpoint/internal/proxmox/iso"
)

func imageMembers() d.Members {
	return d.Members{d.Fact("id", cty.String, iso.FactID).ID(), d.String("pve_node", "node").Required(), d.String("storage", "storage").Required()}
}

func cloudInitDiskDialect() *d.Dialect {
	return &d.Dialect{
		Model: iso.SeedModel, Doc: "An ISO image for cloud-init's NoCloud source. New content is written in place.",
		ParseID: iso.ParseSeedID, ImportIDs: []string{"NODE/STORAGE:iso/tf-ci-NAME.iso"},
		Root: d.Body(
			imageMembers(),
			d.String("name", "name").Required(),
			d.String("meta_data", "meta-data"),
			d.String("user_data", "user-data"),
			d.String("vendor_data", "vendor-data"),
			d.String("network_config", "network-config"),
			d.Fact("sha256", cty.String, iso.FactSHA256).Doc("The checksum of the image that was uploaded."),
			d.DerivedFact("size", cty.String, iso.FactSize, roundedSize).Doc("The size of the image, such as 46K."),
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

func storageISODialect(session *cluster.Session) *d.Dialect {
	return &d.Dialect{
		Model: iso.DownloadModel(session), Doc: "An ISO image that is fetched from a URL and uploaded. Any change replaces it.",
		ParseID: iso.ParseDownloadID, ImportIDs: []string{"NODE/STORAGE:iso/FILE"},
		Root: d.Body(
			imageMembers(),
			d.String("filename", "name").Required(),
			d.String("url", "url").Required(),
			d.String("checksum", "checksum"),
			d.String("checksum_algorithm", "algorithm"),
			timeouts("Only creation takes long.", d.String("create", "timeout")),
		),
	}
}
