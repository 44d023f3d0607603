// Package apt has the nodes' package repositories. The API can add Proxmox's own and switch any on or off, but it
// cannot remove one, so destroying a resource only forgets it.
package apt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/object"
)

func Register(catalog *object.Catalog) {
	catalog.Resource(repository, object.Both("apt_repository"))
	catalog.Source(repositorySource, object.Both("apt_repository"))
	catalog.Resource(standard, object.Both("apt_standard_repository"))
	catalog.Source(standardSource, object.Both("apt_standard_repository"))
}

const (
	sourcesPath = "/nodes/{node}/apt/repositories"
	// sourcesFile makes the writes to a node take turns, since one digest covers all its files.
	sourcesFile = "apt sources of {node}"
)

// sources is all that a node says of its repositories.
type sources struct {
	Files    []file
	Errors   []struct{ Path, Error string }
	Digest   string
	Standard []offer `json:"standard-repos"`
}

type file struct {
	Path         string
	Repositories []entry
}

type entry struct {
	Types, URIs, Suites, Components []string
	Comment, FileType               string
	Enabled                         api.Scalar
}

// offer is a standard repository. It has no status unless it is in one of the files.
type offer struct {
	Handle, Name, Description string
	Status                    api.Scalar
}

// readSources shares one call among the refreshes of a node's resources. The result must not be changed.
func readSources(ctx context.Context, d object.Driver, node string, occasion lifecycle.Occasion) (s sources, err error) {
	if node == "" {
		return s, errors.New("an import takes the node and what follows it separated by commas, not the id that state has")
	}
	s, err = cluster.Get[sources](ctx, d.Session.IndexFor(d.Client, occasion), api.Path("nodes", node, "apt", "repositories"), nil)
	s.Files = slices.SortedFunc(slices.Values(s.Files), func(a, b file) int { return cmp.Compare(a.Path, b.Path) })
	return s, err
}

func nodeAttr() *dialect.Attr {
	return dialect.String("node", "node").Of(object.Node, "The node.").With(object.Identity)
}

// notInID is what bpg replaces in an id, the digit 0 included.
var notInID = regexp.MustCompile(`[^a-zA-Z1-9_]`)

// idAttr has bpg's id, from which the object cannot be found again.
func idAttr(join func(values []string) string, addresses ...model.Address) *dialect.Attr {
	codec := dialect.Codec{Encode: func(values []string) cty.Value { return cty.StringVal(strings.ToLower(join(values))) }}
	return dialect.Bound("id", cty.String, codec, addresses...).Output().Doc("The id of the resource. An import takes another form.")
}

// importedBy returns a ParseID for values that are separated by commas. The id in state says nothing.
func importedBy(statePrefix string, parts ...*dialect.Attr) func(string) (model.Settings, error) {
	return func(id string) (model.Settings, error) {
		identity, values := model.Settings{}, strings.Split(id, ",")
		if len(values) == 1 && strings.HasPrefix(id, statePrefix) {
			return identity, nil
		} else if len(values) != len(parts) {
			return nil, errors.New("it has another form")
		}
		for i, part := range parts {
			value, err := part.Field.Kind.Parsed(values[i])
			if err != nil {
				return nil, fmt.Errorf("its %s %w", part.Name, err)
			} else if value == "" {
				return nil, fmt.Errorf("its %s must not be empty", part.Name)
			}
			identity[part.Address()] = value
		}
		return identity, nil
	}
}

// output shows a fact, and is null without it. A list has one item a line.
func output(name string, t cty.Type, fact model.Fact, doc string) *dialect.Attr {
	plain := dialect.Plain(t, "\n")
	return dialect.FactWith(name, t, fact, dialect.Codec{Decode: plain.Decode, Encode: func(values []string) cty.Value {
		if values[0] == "" {
			return cty.NullVal(t)
		}
		return plain.Encode(values)
	}}).Doc(doc)
}
