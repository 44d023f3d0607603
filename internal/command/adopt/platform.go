package adopt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/command/adopt/description"
	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/providers"
)

// Platform is what differs between Proxmox VE and OpenNebula.
type Platform struct {
	// Name is that of the provider.
	Name, Title string
	// Variables names what the environment must have, and Sight what the user needs in order to see a guest.
	Variables, Sight string

	blanksInNames bool
	// isRefusal reports whether more rights would remove an error.
	isRefusal func(error) bool
	// open gets a configured resource for guests.
	open func(*lifecycle.Resource) server
}

// server reads what the provider's types do not.
type server interface {
	// inspect returns the names of a guest's settings that its configuration has no word for, given those of its model.
	inspect(ctx context.Context, guest *object, unexpressed []string) ([]string, error)
	// describe returns the cluster with guests that were inspected, and what it could not read.
	describe(ctx context.Context, guests []*object) (description.Cluster, []error, error)
}

// Facets describes the filters of the platform, by name.
func (p Platform) Facets() map[string]string {
	return newCatalog(p).guests()[0].resource.Listing().Facets
}

// Subjects returns the names of the platform's subjects, in order.
func (p Platform) Subjects() []lifecycle.Subject { return newCatalog(p).allSubjects() }

// kind is a type that adopt writes.
type kind struct {
	*lifecycle.Adoption
	typeName string
	resource *lifecycle.Resource
}

// catalog has a provider's kinds, in the order of their names.
type catalog struct {
	provider *plugin.Provider
	kinds    []*kind
	// byModel also serves the other names and dialects of a kind.
	byModel map[*converge.Model]*kind
}

func newCatalog(p Platform) *catalog {
	c := &catalog{provider: providers.ByName[p.Name](), byModel: map[*converge.Model]*kind{}}
	for _, name := range slices.Sorted(maps.Keys(c.provider.Resources)) {
		if resource := c.resource(name); resource.Adoption != nil && resource.Adoption.Subject != "" && !resource.Deprecated {
			c.kinds = append(c.kinds, &kind{resource.Adoption, name, resource})
			c.byModel[resource.Dialect.Model] = c.kinds[len(c.kinds)-1]
		}
	}
	return c
}

// resource returns nil for a type that is not the provider's.
func (c *catalog) resource(typeName string) *lifecycle.Resource {
	resource, _ := c.provider.Resources[typeName].(*lifecycle.Resource)
	return resource
}

func (c *catalog) guests() []*kind {
	return slices.DeleteFunc(slices.Clone(c.kinds), func(k *kind) bool { return k.Subject != lifecycle.Guests })
}

func (c *catalog) allSubjects() []lifecycle.Subject {
	all := map[lifecycle.Subject]bool{}
	for _, k := range c.kinds {
		all[k.Subject], all[k.OwnedSubject] = true, true
	}
	delete(all, "")
	return model.Sorted(all)
}

// subjects returns those that the options ask for.
func (c *catalog) subjects(o Options) (chosen []lifecycle.Subject, err error) {
	all := c.allSubjects()
	for _, word := range model.Words(strings.Join(o.Subjects, ",")) {
		subject := lifecycle.Subject(strings.ReplaceAll(strings.TrimSuffix(strings.ToLower(word), ".tf"), "-", "_"))
		if chosen = append(chosen, subject); !slices.Contains(all, subject) {
			return nil, fmt.Errorf("there is no subject %s. There are: %s", word, model.Join(all, ", "))
		}
	}
	switch {
	case chosen != nil && o.All:
		return nil, errors.New("--all takes every subject, and --subject only some: give one of the two")
	case chosen != nil:
		return chosen, nil
	case len(o.Subjects) > 0:
		return nil, fmt.Errorf("--subject is empty: give it some of %s", model.Join(all, ", "))
	case o.All:
		return all, nil
	}
	return []lifecycle.Subject{lifecycle.Guests}, nil
}

// connect configures the provider with a block that leaves everything to the environment.
func (c *catalog) connect(ctx context.Context, p Platform) error {
	members := map[string]cty.Value{}
	for name, t := range c.provider.Config.Type().AttributeTypes() {
		members[name] = cty.NullVal(t)
	}
	for _, block := range c.provider.Config.Blocks {
		members[block.Name] = dialect.Zero(members[block.Name].Type())
	}
	if problems := c.provider.Configure(ctx, cty.ObjectVal(members)).Errors(); len(problems) > 0 {
		return fmt.Errorf("%s\nadopt takes the connection from the environment: set %s", problems[0].Detail, p.Variables)
	}
	return nil
}
