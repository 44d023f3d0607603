package iso

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"

	"fixpoint/internal/converge"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/storage"
)

// seedFiles are those of cloud-init's NoCloud source, and whether it insists on each. They are addresses too.
var seedFiles = map[string]bool{"meta-data": true, "user-data": true, "vendor-data": false, "network-config": false}

// SeedModel declares a NoCloud image.
var SeedModel = func() *converge.Model {
	own := fields{"name": {Kind: nameKind(seedName, "one", "two"), Change: converge.Fixed, Doc: "The image is called tf-ci-NAME.iso."}}
	for name := range seedFiles {
		own[name] = &converge.Field{Kind: converge.Text, Role: converge.Stored, Secret: true, Doc: "The text of the file " + name + "."}
	}
	model := newModel(own, seedName)
	review := model.Review
	model.Review = func(p *converge.Proposal) {
		if !p.Creating && slices.ContainsFunc(p.Steps, func(step converge.Step) bool { return model.Field(step.Address).Role == converge.Stored }) {
			planUpload(p)
		}
		review(p)
	}
	return model
}()

func seedName(name string) string { return "tf-ci-" + name + ".iso" }

// ParseSeedID takes an import id. The id in state says nothing that the other attributes do not.
func ParseSeedID(id string) (converge.Settings, error) {
	identity, err := parseID(id)
	if identity["node"] == "" {
		return converge.Settings{}, nil
	}
	file := identity["name"]
	if identity["name"] = strings.TrimSuffix(strings.TrimPrefix(file, "tf-ci-"), ".iso"); err == nil && seedName(identity["name"]) != file {
		err = errors.New("must name a file of the form tf-ci-NAME.iso")
	}
	return identity, err
}

// NewSeedDriver returns the driver for SeedModel.
func NewSeedDriver(session *cluster.Session) Driver {
	return Driver{session: session, fileName: seedName, showsSum: true, produce: writeSeed}
}

func writeSeed(_ context.Context, intent converge.Settings, image *os.File) (none storage.Checksum, err error) {
	content, err := os.MkdirTemp(filepath.Dir(image.Name()), "content")
	if err != nil {
		return none, err
	}
	for name, required := range seedFiles {
		if text := intent[name]; text != "" || required {
			if err := os.WriteFile(filepath.Join(content, name), []byte(text), 0o600); err != nil {
				return none, err
			}
		}
	}
	system, err := iso9660.Create(file.New(image, false), 0, 0, 0, content)
	if err != nil {
		return none, err
	}
	// Plain ISO 9660 has no hyphens in names. Linux reads Rock Ridge, and Windows reads Joliet.
	return none, system.Finalize(iso9660.FinalizeOptions{RockRidge: true, Joliet: true, VolumeIdentifier: "cidata"})
}
