package iso

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/storage"
)

// seedFiles are those of cloud-init's NoCloud source, and whether it insists on each. They are addresses too.
var seedFiles = map[model.Address]bool{"meta-data": true, "user-data": true, "vendor-data": false, "network-config": false}

var SeedModel = func() *converge.Model {
	own := dialect.Members{dialect.Field("name", nameKind(seedName, "one", "two"), "The image is called tf-ci-NAME.iso.").ForceNew()}
	for name := range seedFiles {
		own = append(own, dialect.Field(name, model.Text, "The text of the file "+string(name)+".").Role(model.StateOnly).Secret())
	}
	return &converge.Model{Schema: schemaWith(own), Describe: describe, Review: func(p *converge.Plan) {
		if !p.Creating && p.Steps.Has(slices.Collect(maps.Keys(seedFiles))...) {
			planUpload(p)
		}
		review(p, seedName)
	}}
}()

func seedName(name string) string { return "tf-ci-" + name + ".iso" }

// ParseSeedID takes an import id. The id in state says nothing that the other attributes do not.
func ParseSeedID(id string) (model.Settings, error) {
	identity, err := ParseDownloadID(id)
	if identity.Get("node") == "" {
		return model.Settings{}, nil
	}
	file := identity.Get("name")
	if identity["name"] = strings.TrimSuffix(strings.TrimPrefix(file, "tf-ci-"), ".iso"); err == nil && seedName(identity.Get("name")) != file {
		err = errors.New("must name a file of the form tf-ci-NAME.iso")
	}
	return identity, err
}

func NewSeedDriver(session *cluster.Session) Driver {
	return Driver{session: session, fileName: seedName, produce: writeSeed}
}

func writeSeed(_ context.Context, intent model.Object, image *os.File) (none storage.Checksum, err error) {
	content, err := os.MkdirTemp(filepath.Dir(image.Name()), "content")
	if err != nil {
		return none, err
	}
	for name, required := range seedFiles {
		if text := intent.Get(name); text != "" || required {
			if err := os.WriteFile(filepath.Join(content, string(name)), []byte(text), 0o600); err != nil {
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
