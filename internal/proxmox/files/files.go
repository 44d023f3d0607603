// Package files has bpg's types for files on a storage: those that the provider uploads, and those that a node
// downloads or pulls from a registry.
package files

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/storage"
)

func Register(catalog *object.Catalog) {
	shared := &baseDriver{catalog.Session}
	catalog.Add(&lifecycle.Resource{Dialect: shared.uploadDialect(), Driver: uploader{shared}, Foresight: uploadForesight}, object.Long("file"))
	catalog.Add(&lifecycle.Resource{Dialect: shared.downloadDialect(), Driver: downloader{shared}, Foresight: downloadForesight}, object.Both("download_file"))
	catalog.Add(shared.ociImage(), object.Both("oci_image"))
}

// The facts that every type keeps.
const (
	factVolume model.Fact = "volume"
	// factSize and factChanged are from the listing, which has nothing else to tell one content from another by.
	factSize    model.Fact = "size"
	factChanged model.Fact = "changed"
	// factAltered is set from when somebody else has written the file until we write it again.
	factAltered model.Fact = "altered"
	// factUnreachable says why this refresh could not ask about the source.
	factUnreachable model.Fact = "unreachable"
)

// The values of factAltered. A file of the same size may have been written with the same bytes.
const (
	surely  = "surely"
	perhaps = "perhaps"
)

var seconds = model.Whole(1, 1e9).Sampled("300", "400")

// parseID also takes the id in state, which has no node.
func parseID(id string) (model.Settings, error) {
	file, err := storage.ParseID(id)
	if err != nil {
		return nil, errors.New("must name a node and a file, as in pve/local:iso/debian.iso")
	}
	return identityOf(file), nil
}

func identityOf(file storage.File) model.Settings {
	identity := model.Settings{"storage": file.Storage, "content": file.Content, "name": file.Name}
	identity.Set("node", file.Node)
	return identity
}

func fileOf(s model.Object) storage.File {
	return storage.File{Node: s.Get("node"), Storage: s.Get("storage"), Content: s.Get("content"), Name: s.Get("name")}
}

func describe(s model.Object) string {
	name := "File " + cmp.Or(s.Facts[factVolume], s.Get("name"), s.Get("raw.name"), s.Get("source.name"), nameIn(s.Get("source.path")), nameIn(s.Get("url")))
	if s.Get("node") == "" {
		return strings.TrimSpace(name)
	}
	return strings.TrimSpace(name) + " on " + s.Get("node")
}

func placeMembers() dialect.Members {
	return dialect.Members{
		dialect.String("node_name", "node").Of(object.Node, "The node through which the storage is reached.").Required().ForceNew(),
		dialect.String("datastore_id", "storage").Of(object.Storage, "The storage that holds the file.").Required().ForceNew(),
	}
}

func idAttr() *dialect.Attr {
	return dialect.Fact("id", cty.String, factVolume).Doc("The volume id, such as local:iso/debian.iso. It is known at plan time wherever the file's name is.")
}

// option is an attribute that the server does not keep, and that has a default.
func option(a *dialect.Attr, role model.Role, byDefault string) *dialect.Attr {
	return a.Role(role).Default(byDefault).Absent(byDefault)
}

func newDialect(doc string, root *dialect.Block, check func(*converge.Desired) diag.List, review func(*converge.Plan)) *dialect.Dialect {
	return &dialect.Dialect{
		Model: &converge.Model{Schema: root.Schema(), Describe: describe, Check: check, Review: review},
		Doc:   doc, Root: root, ParseID: parseID, ImportIDs: []string{"NODE/STORAGE:CONTENT_TYPE/FILE_NAME"},
	}
}

// anyUnknown reports whether the value of one of the addresses is not known yet.
func anyUnknown(p *converge.Plan, addresses ...model.Address) bool {
	return p.Steps.Any(func(step converge.Step) bool { return step.Unknown && slices.Contains(addresses, step.Address) })
}

// planNameAndID puts a new file's id into the plan, so that what uses the file does not depend on the apply.
func planNameAndID(p *converge.Plan, file storage.File) {
	if err := storage.CheckName(file.Content, file.Name); err != nil {
		p.Refuse(nil, "cannot be stored under that name", fmt.Sprintf("Set file_name: %s.", err))
		return
	}
	p.Know("name", file.Name)
	if !anyUnknown(p, "storage") {
		p.KnowFact(factVolume, file.VolumeID())
	}
}

// replaceAt replaces the file. The CLI does so only if the attribute differs from that of the new file.
func replaceAt(p *converge.Plan, attribute string) {
	p.ForceNew(cty.GetAttrPath(attribute), "")
}

func warnOfUnreachableSource(p *converge.Plan) {
	if reason := p.Observed.Facts[factUnreachable]; reason != "" {
		p.Warn(nil, "could not be compared with its source", reason+". The file is left as it is.")
	}
}
