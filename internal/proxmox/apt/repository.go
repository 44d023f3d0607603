package apt

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/noun"
	"fixpoint/internal/proxmox/object"
)

const (
	factComment    model.Fact = "comment"
	factComponents model.Fact = "components"
	factFileType   model.Fact = "file-type"
	factTypes      model.Fact = "types"
	factSuites     model.Fact = "suites"
	factURIs       model.Fact = "uris"
	// factExchanged is set if another repository has the index than at the last read. It is transient.
	factExchanged model.Fact = "exchanged"
)

const repositoryPrefix = "apt_repository_"

var (
	filePath = dialect.String("file_path", "path").Of(
		model.Matching(`/[^,\x00-\x1f]+`, "an absolute path such as /etc/apt/sources.list", "/etc/apt/sources.list.d/ceph.sources", "/etc/apt/sources.list.d/debian.sources").After(path.Clean),
		"The .list or .sources file that has the repository.").With(object.Identity)
	index = dialect.Number("index", "index").Of(object.Amount.Sampled("0", "1"), "Its place among the file's repositories, from 0. Disabled ones count.").With(object.Identity)

	repositoryOutputs = dialect.Members{
		idAttr(func(v []string) string {
			return repositoryPrefix + v[0] + "_" + notInID.ReplaceAllString(strings.TrimPrefix(v[1], "/"), "_") + "_" + v[2]
		}, "node", "path", "index"),
		output("file_type", cty.String, factFileType, "The file's format: list, or sources for deb822."),
		output("package_types", cty.List(cty.String), factTypes, "deb, deb-src or both."),
		output("uris", cty.List(cty.String), factURIs, "Where the repository is."),
		output("suites", cty.List(cty.String), factSuites, "Its suites, such as trixie."),
		output("components", cty.List(cty.String), factComponents, "Its components, such as main."),
		output("comment", cty.String, factComment, "The comment above it."),
	}
)

var repository = &object.Type{
	Noun: "APT repository", Doc: "Switches one of a node's package repositories on or off. Destroying the resource leaves it as it is.",
	Path: sourcesPath, File: sourcesFile,
	ImportIDs: []string{"{node},{path},{index}"}, ParseID: importedBy(repositoryPrefix, nodeAttr(), filePath, index),
	Name: func(r model.Object) string { return object.Fill("{index} of {path} on {node}", r.Settings) },
	Members: dialect.Members{
		nodeAttr(), filePath, index, repositoryOutputs,
		dialect.Bool("enabled", "enabled").Of(model.Flag, "Whether APT uses the repository.").Computed().Default("1"),
	},
	Adoption: lifecycle.Adoption{Subject: noun.Nodes, Name: func(r model.Object) string {
		return r.Get("node") + " " + strings.TrimSuffix(path.Base(r.Get("path")), path.Ext(r.Get("path"))) + " " + r.Get("index")
	}, Scope: nodeOf, Refers: map[string][]lifecycle.Reference{"file_path": lifecycle.Naming(sourcesNoun)}},
	Census: object.Census{Find: disabledRepositories},
	OnRead: readRepository, OnUpdate: switchRepository,
}

// find returns the entry at a place, or says why there is none.
func (s sources) find(path string, index int) (entry, error) {
	for _, failure := range s.Errors {
		if strings.HasPrefix(path, failure.Path) && (failure.Path == path || strings.HasSuffix(failure.Path, "/")) {
			return entry{}, fmt.Errorf("the node cannot read %s: %s", failure.Path, failure.Error)
		}
	}
	var others []string
	for _, f := range s.Files {
		switch {
		case f.Path != path:
			others = append(others, f.Path)
		case index < len(f.Repositories):
			return f.Repositories[index], nil
		default:
			return entry{}, fmt.Errorf("%w: that file has %d, counted from 0", lifecycle.ErrGone, len(f.Repositories))
		}
	}
	return entry{}, fmt.Errorf("%w: the node's files are %s", lifecycle.ErrGone, strings.Join(others, ", "))
}

func readRepository(ctx context.Context, d object.Driver, last model.Object, occasion lifecycle.Occasion) (model.Object, error) {
	all, err := readSources(ctx, d, last.Get("node"), occasion)
	if err != nil {
		return model.Object{}, err
	}
	place, _ := strconv.Atoi(last.Get("index")) // Its kind has checked it.
	found, err := all.find(last.Get("path"), place)
	if err != nil {
		return model.Object{}, err
	}
	now := model.NewObject(d.Type.Identity(last))
	now.Set("enabled", string(found.Enabled))
	now.Facts.Set(factFileType, found.FileType)
	now.Facts.Set(factComment, strings.TrimSuffix(found.Comment, "\n"))
	for fact, items := range map[model.Fact][]string{factTypes: found.Types, factURIs: found.URIs, factSuites: found.Suites, factComponents: found.Components} {
		now.Facts.Set(fact, strings.Join(items, "\n"))
	}
	now.Transient.Set(object.FactDigest, all.Digest)
	if last.Facts[factURIs] != "" && slices.ContainsFunc([]model.Fact{factURIs, factSuites, factComponents}, func(fact model.Fact) bool { return last.Facts[fact] != now.Facts[fact] }) {
		now.Transient.Set(factExchanged, "1")
	}
	return now, nil
}

func switchRepository(ctx context.Context, d object.Driver, change *lifecycle.Change) error {
	// Others of the node's repositories may have been written while this one waited for its turn.
	now, err := readRepository(ctx, d, change.Observed, lifecycle.BeforeWrite)
	if err != nil {
		return err
	}
	if change.Observed.Transient[factExchanged] != "" || now.Transient[factExchanged] != "" {
		return errors.New("the file was edited, and another repository has that index than the plan saw. Nothing was written: make a new plan")
	}
	return d.Call(ctx, "POST "+sourcesPath, now.Settings, url.Values{
		"path": {now.Get("path")}, "index": {now.Get("index")}, "enabled": {change.After("enabled")}, "digest": {now.Transient[object.FactDigest]},
	}, nil)
}

var repositorySource = &object.Source{
	Doc:     "Reads one of a node's package repositories. If there is none at that place, all but the id is null.",
	Inputs:  dialect.Members{nodeAttr(), filePath, index},
	Outputs: dialect.Members{repositoryOutputs, dialect.Bool("enabled", "enabled").Of(model.Flag, "Whether APT uses the repository.")},
	Read: func(ctx context.Context, client *api.Client, inputs model.Object) (model.Object, error) {
		now, err := readRepository(ctx, object.Driver{Type: repository, Client: client}, inputs, lifecycle.Refresh)
		if errors.Is(err, lifecycle.ErrGone) {
			return inputs, nil
		}
		return now, err
	},
}
