// Package adopt writes a configuration for what a cluster already has. It only reads from the server, and knows the
// types only by their lifecycle.Adoption.
package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// Options says what to adopt, and where to.
type Options struct {
	Platform Platform
	// All takes every subject, and Subjects some, as they were typed. Without either the Selection of guests is taken.
	All       bool
	Subjects  []string
	Selection Selection
	// List only names what no state manages.
	List bool
	// Dir gets the configuration, and may be a project. Save, if it is set, is the file for the cluster's description.
	Dir, Save string
	// States are further projects and state files whose objects are skipped. CLI is the program that reads a project's.
	States []string
	CLI    string
	// Provider is the project's provider configuration to use, as NAME or NAME.ALIAS.
	Provider string
	// Out gets the report, and Progress the bar.
	Out, Progress io.Writer
}

// ErrUnmanaged ends a listing that has found something.
var ErrUnmanaged = errors.New("no state manages some objects")

// whole reports whether the configuration is to rebuild what it describes, and not only to manage some guests.
func (o Options) whole() bool { return o.All || len(o.Subjects) > 0 }

// run is one adoption. Its stages fill it in turn.
type run struct {
	Options
	project *project
	catalog *catalog
	// managed has what the states manage, by key.
	managed map[string]*managed
	// taken has, by an object's key, the attributes and blocks for which a state has resources of their own.
	taken map[string][]string

	// objects are those to write. skipped are those that a state has, and failed those that could not be read.
	objects, skipped, failed []*object
	// unseen has what the login's rights hide, and unlisted the listings that failed for another reason.
	unseen, unlisted, undescribed []error
	// typeless names the objects for which there is no type.
	typeless []string

	variables variables
	written   []string
}

// Run writes the configuration. If some objects cannot be adopted it writes the others, and returns an error too.
func Run(ctx context.Context, o Options) (err error) {
	r := &run{Options: o, catalog: newCatalog(o.Platform)}
	criteria, err := o.Selection.parse(o.Platform.blanksInNames)
	if err != nil {
		return err
	} else if len(criteria) > 0 && o.whole() {
		return fmt.Errorf("--%s selects guests, and does not go with --all or --subject", criteria[0].facet)
	}
	subjects, err := r.catalog.subjects(o)
	if err != nil {
		return err
	}
	if r.project, err = openProject(o); err != nil {
		return err
	}
	if o.Save != "" && (o.whole() || r.project.exists || o.States != nil) {
		return errors.New("the copy that --save describes has only the guests that are adopted: run it without --all, --subject and --state, into a new directory")
	}
	if err := cmp.Or(checkFree(o.Dir, o.Save), r.readStates(ctx)); err != nil {
		return err
	}
	if err := r.find(ctx, subjects, criteria); err != nil {
		return err
	}
	source := o.Platform.open(r.catalog.guests()[0].resource)
	r.read(ctx, source)
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted: nothing was written")
	case o.List:
		return r.reportUnmanaged()
	case len(r.objects) == 0 && len(r.failed) > 0:
		return fmt.Errorf("no %s could be read, so nothing was written: %w", r.noun(), r.failed[0].failure)
	case len(r.objects) > 0:
		if err := r.write(ctx, source); err != nil {
			return err
		}
	}
	return r.report()
}

func (r *run) write(ctx context.Context, source server) error {
	files := r.configuration()
	if r.Save != "" {
		cluster, unread, err := source.describe(ctx, r.objects)
		saved := file{path: r.Save}
		if r.undescribed = unread; err == nil {
			saved.content, err = cluster.Encode()
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return fmt.Errorf("cannot describe the cluster, so nothing was written: %w", err)
		}
		files = append(files, saved)
	}
	for _, f := range files {
		r.written = append(r.written, strings.TrimPrefix(f.path, filepath.Clean(r.Dir)+string(filepath.Separator)))
	}
	return writeNew(files)
}
