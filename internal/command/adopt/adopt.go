// Package adopt writes a configuration for the guests that a cluster already has. It only reads from the server.
package adopt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/errgroup"

	"fixpoint/internal/command/adopt/description"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/providers"
)

// readers is as many as the Proxmox client has connections.
const readers = 8

// Options says what to adopt, and where to.
type Options struct {
	Platform  Platform
	Selection Selection
	// Dir gets the configuration. Save, if it is set, is the file for the cluster's description.
	Dir, Save string
	// Out gets the report, and Progress the bar.
	Out, Progress io.Writer
}

// Platform is what differs between Proxmox VE and OpenNebula.
type Platform struct {
	// Name is that of the provider.
	Name, Title string
	// Variables names what the environment must have, and Sight what the user needs in order to see a guest.
	Variables, Sight string

	kinds         []kind
	blanksInNames bool
	// open gets a configured resource of the platform.
	open func(*lifecycle.Resource) (server, error)
}

// kind is a resource type for guests.
type kind struct {
	typeName string
	// prefix starts the label of a guest whose name cannot.
	prefix   string
	resource *lifecycle.Resource
}

// server reads what the provider's types do not.
type server interface {
	// inspect returns the names of the guest's settings that its configuration has no word for.
	inspect(ctx context.Context, g *guest) ([]string, error)
	// describe returns the cluster with guests that were inspected, and what it could not read.
	describe(ctx context.Context, guests []*guest) (description.Cluster, []error, error)
}

type guest struct {
	lifecycle.Found
	kind kind

	observed    model.Object
	config      *dialect.Generated
	unexpressed []string
	label       string
	// failure says why the guest could not be read.
	failure error
}

func (g *guest) name() string    { return cmp.Or(g.observed.Get("name"), g.observed.Get("hostname")) }
func (g *guest) address() string { return g.kind.typeName + "." + g.label }

// Facets describes the filters of the platform, by name.
func (p Platform) Facets() map[string]string {
	return providers.ByName[p.Name]().Resources[p.kinds[0].typeName].(*lifecycle.Resource).Listing().Facets
}

// Run writes the configuration. If some guests cannot be adopted it writes the others, and returns an error too.
func Run(ctx context.Context, o Options) error {
	criteria, err := o.Selection.parse(o.Platform.blanksInNames)
	if err == nil {
		err = cmp.Or(checkFree(o.targets()), checkNoProject(o.Dir))
	}
	if err != nil {
		return err
	}
	all, source, err := o.Platform.find(ctx)
	if err != nil {
		return err
	}
	chosen, err := choose(all, criteria)
	if err != nil {
		return err
	}
	result := outcome{Options: o}
	if result.guests, result.failed = read(ctx, source, chosen, o.Progress); ctx.Err() != nil {
		return errors.New("interrupted: nothing was written")
	} else if len(result.guests) == 0 {
		return fmt.Errorf("no guest could be read, so nothing was written: %w", result.failed[0].failure)
	}
	label(result.guests)
	contents := [][]byte{providersText(o.Platform.Name), joined(result.guests, (*guest).resourceText), joined(result.guests, (*guest).importText), nil}
	if o.Save != "" {
		var cluster description.Cluster
		if cluster, result.undescribed, err = source.describe(ctx, result.guests); err == nil {
			contents[3], err = cluster.Encode()
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return fmt.Errorf("cannot describe the cluster, so nothing was written: %w", err)
		}
	}
	if err := writeNew(o.targets(), contents); err != nil {
		return err
	}
	return result.report()
}

// find configures the provider from the environment, and lists the guests in the order of their ids.
func (p Platform) find(ctx context.Context) (all []*guest, source server, err error) {
	provider := providers.ByName[p.Name]()
	if problems := provider.Configure(ctx, emptyBlock(provider.Config)).Errors(); len(problems) > 0 {
		return nil, nil, fmt.Errorf("%s\nadopt takes the connection from the environment: set %s", problems[0].Detail, p.Variables)
	}
	for _, k := range p.kinds {
		k.resource = provider.Resources[k.typeName].(*lifecycle.Resource)
		found, err := k.resource.Listing().Find(ctx)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot list the guests: %w\nadopt takes the connection from the environment: %s", err, p.Variables)
		}
		for _, each := range found {
			all = append(all, &guest{Found: each, kind: k})
		}
	}
	if len(all) == 0 {
		return nil, nil, errors.New("this user sees no guest. If there are some, it needs " + p.Sight)
	}
	slices.SortFunc(all, func(a, b *guest) int { return a.ID - b.ID })
	source, err = p.open(all[0].kind.resource)
	return all, source, err
}

// emptyBlock is a provider block that leaves everything to the environment.
func emptyBlock(schema *plugin.Schema) cty.Value {
	members := map[string]cty.Value{}
	for name, t := range schema.Type().AttributeTypes() {
		members[name] = cty.NullVal(t)
	}
	for _, block := range schema.Blocks {
		members[block.Name] = dialect.Zero(members[block.Name].Type())
	}
	return cty.ObjectVal(members)
}

func read(ctx context.Context, source server, chosen []*guest, progress io.Writer) (guests, failed []*guest) {
	bar := progressbar.NewOptions(len(chosen), progressbar.OptionSetWriter(progress), progressbar.OptionSetDescription("Reading guests"),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
	each(chosen, func(_ int, g *guest) {
		if ctx.Err() == nil {
			g.failure = g.read(ctx, source)
			_ = bar.Add(1) // A bar that cannot be drawn is no reason to stop.
		}
	})
	for _, g := range chosen {
		if g.failure == nil {
			guests = append(guests, g)
		} else {
			failed = append(failed, g)
		}
	}
	return guests, failed
}

func (g *guest) read(ctx context.Context, source server) (err error) {
	imported, problems := g.kind.resource.Fetch(ctx, g.ID)
	switch {
	case problems.Failed():
		return problems.Err()
	case imported.Value.IsNull():
		return fmt.Errorf("guest %d was destroyed while adopt ran", g.ID)
	}
	g.observed, g.config = imported.Observed, g.kind.resource.Generate(imported, looksSecret)
	name := g.kind.resource.Dialect.Model.Describe(g.observed)
	if g.config.Problems.Failed() {
		return fmt.Errorf("%s has no valid configuration: %w", name, g.config.Problems.Err())
	}
	if g.unexpressed, err = source.inspect(ctx, g); err != nil {
		return fmt.Errorf("cannot read %s: %w", name, err)
	}
	return nil
}

func each(guests []*guest, work func(int, *guest)) {
	var group errgroup.Group
	group.SetLimit(readers)
	for i, g := range guests {
		group.Go(func() error { work(i, g); return nil })
	}
	_ = group.Wait() // Work has no error.
}

func joined(guests []*guest, text func(*guest) []byte) []byte {
	texts := make([][]byte, len(guests))
	each(guests, func(i int, g *guest) { texts[i] = text(g) })
	return bytes.Join(texts, []byte("\n"))
}
