// Package files has bpg's types for files on a storage: those that the provider uploads, and those that a node
// downloads.
package files

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/storage"
)

// Catalog returns the types by name.
func Catalog(session *cluster.Session) (map[string]*lifecycle.Resource, map[string]plugin.DataSource) {
	catalog, shared := object.NewCatalog(session), &keeper{session: session}
	catalog.Add(&lifecycle.Resource{Dialect: shared.uploadDialect(), Driver: uploader{shared}}, object.Long("file"))
	catalog.Add(&lifecycle.Resource{Dialect: shared.downloadDialect(), Driver: downloader{shared}}, object.Both("download_file"))
	return catalog.Resources, catalog.DataSources
}

// The facts that both types keep.
const (
	factVolume = "@volume"
	// factSize and factChanged are from the listing, which has nothing else to tell one content from another by.
	factSize    = "@size"
	factChanged = "@changed"
	// factAltered is set from when somebody else has written the file until we write it again.
	factAltered = "@altered"
	// factUnreachable says why this refresh could not ask about the source.
	factUnreachable = "@unreachable"
)

// The values of factAltered. A file of the same size may have been written with the same bytes.
const (
	surely  = "surely"
	perhaps = "perhaps"
)

var (
	importIDs = []string{"NODE/STORAGE:CONTENT_TYPE/FILE_NAME"}
	seconds   = c.Whole(1, 1e9).Sampled("300", "400")
)

// parseID also takes the id in state, which has no node.
func parseID(id string) (c.Settings, error) {
	node, volume, _ := strings.Cut(id, "/")
	if strings.Contains(node, ":") {
		node, volume = "", id
	}
	file, err := storage.ParseVolume(node, volume)
	if err != nil {
		return nil, errors.New("must name a node and a file, as in pve/local:iso/debian.iso")
	}
	return identityOf(file), nil
}

func identityOf(file storage.File) c.Settings {
	identity := c.Settings{"storage": file.Storage, "content": file.Content, "name": file.Name, factVolume: file.VolumeID()}
	identity.Set("node", file.Node)
	return identity
}

func fileOf(s c.Settings) storage.File {
	return storage.File{Node: s["node"], Storage: s["storage"], Content: s["content"], Name: s["name"]}
}

func describe(s c.Settings) string {
	name := "File " + cmp.Or(s[factVolume], s["name"], s["raw.name"], s["source.name"], nameIn(s["source.path"]), nameIn(s["url"]))
	if s["node"] == "" {
		return strings.TrimSpace(name)
	}
	return strings.TrimSpace(name) + " on " + s["node"]
}

func placeFields(fields map[string]*c.Field) map[string]*c.Field {
	fields["node"] = &c.Field{Kind: object.Node, Change: c.Fixed, Doc: "The node through which the storage is reached."}
	fields["storage"] = &c.Field{Kind: object.Storage, Change: c.Fixed, Doc: "The storage that holds the file."}
	return fields
}

func placeMembers() c.Members {
	return c.Members{c.String("node_name", "node").Required(), c.String("datastore_id", "storage").Required()}
}

const idDoc = "The volume id, such as local:iso/debian.iso. It is known at plan time wherever the file's name is."

// undecided reports whether the value of one of the addresses is not known yet.
func undecided(p *c.Proposal, addresses ...string) bool {
	for _, address := range addresses {
		if step, _ := p.Steps.Find(address); step.Unknown {
			return true
		}
	}
	return false
}

// foreseeIdentity puts a new file's id into the plan, so that what uses the file does not depend on the apply.
func foreseeIdentity(p *c.Proposal, file storage.File) {
	if err := storage.CheckName(file.Content, file.Name); err != nil {
		p.Refuse(nil, "cannot be stored under that name", fmt.Sprintf("Set file_name: %s.", err))
		return
	}
	p.Foresee("name", file.Name)
	if !undecided(p, "storage") {
		p.Foresee(factVolume, file.VolumeID())
	}
}

// replaceAt replaces the file. The CLI does so only if the attribute differs from that of the new file.
func replaceAt(p *c.Proposal, attribute string) {
	p.Replace(c.Step{Path: cty.GetAttrPath(attribute)}, "")
}

func warnOfUnreachableSource(p *c.Proposal) {
	if reason := p.Observed[factUnreachable]; reason != "" {
		p.Warn(nil, "could not be compared with its source", reason+". The file is left as it is.")
	}
}
