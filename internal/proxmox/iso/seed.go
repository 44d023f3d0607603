package iso

import (
	"context"
	"errors"
	"os"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/nocloud"
	"fixpoint/internal/proxmox/storage"
)

var SeedModel = func() *converge.Model {
	own := dialect.Members{dialect.Field("name", nameKind(seedName, "one", "two"), "The image is called tf-ci-NAME.iso.").ForceNew()}
	var texts []model.Address
	for _, name := range nocloud.Files {
		texts = append(texts, model.Address(name))
		own = append(own, dialect.Field(model.Address(name), model.Text, "The text of the file "+string(name)+".").Role(model.StateOnly).Secret())
	}
	return &converge.Model{Schema: schemaWith(own), Describe: describe, Review: func(p *converge.Plan) {
		if !p.Creating && p.Steps.Has(texts...) {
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

func writeSeed(_ context.Context, intent model.Object, image *os.File) (storage.Checksum, error) {
	texts := nocloud.Texts{}
	for _, file := range nocloud.Files {
		texts[file] = intent.Get(model.Address(file))
	}
	return storage.Checksum{}, texts.Write(image)
}
