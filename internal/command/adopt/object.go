package adopt

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/errgroup"

	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/plugin"
	"fixpoint/internal/proxmox/api"
)

// object is one thing on the server, on its way to a resource. It keeps little of its read, since there may be many.
type object struct {
	lifecycle.Entry
	kind    *kind
	subject lifecycle.Subject
	key     string

	// blank is set if there is nothing to manage. failure says why it could not be read.
	blank   bool
	failure error
	// title is its name in messages. observed is kept for a guest.
	title    string
	observed model.Object

	body *body
	// name is for its label, scope is where its local names hold, and values has the attributes that others may refer to.
	name, scope string
	owner       lifecycle.Handle
	values      map[string]string
	// These are attributes, as a configuration writes them.
	ignored, unexpressed, differences []string
	omitted                           []dialect.Omission

	label string
	// needs has the objects that it refers to, and awaits those of its depends_on.
	needs, awaits []*object
	// circular has the addresses that it cannot refer to, because they refer to it.
	circular []string
}

func (o *object) address() string { return o.kind.typeName + "." + o.label }

func (r *run) read(ctx context.Context, source server) {
	bar := progressbar.NewOptions(len(r.objects), progressbar.OptionSetWriter(r.Progress), progressbar.OptionSetDescription("Reading "+r.noun()+"s"),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
	each(r.objects, func(_ int, o *object) {
		if ctx.Err() == nil && o.failure == nil {
			o.failure = r.readObject(ctx, o, source)
			_ = bar.Add(1) // A bar that cannot be drawn is no reason to stop.
		}
	})
	for _, o := range r.objects {
		if o.failure != nil && o.subject != lifecycle.Guests && r.Platform.isRefusal(o.failure) {
			r.unseen = append(r.unseen, o.failure)
		} else if o.failure != nil {
			r.failed = append(r.failed, o)
		}
	}
	r.objects = slices.DeleteFunc(r.objects, func(o *object) bool { return o.failure != nil || o.blank })
	// What only puts others into effect is of no use without them.
	substantial := map[lifecycle.Subject]bool{}
	for _, o := range r.objects {
		substantial[o.subject] = substantial[o.subject] || o.kind.Order != lifecycle.Activating
	}
	r.objects = slices.DeleteFunc(r.objects, func(o *object) bool { return !substantial[o.subject] })
}

func (r *run) readObject(ctx context.Context, o *object, source server) (err error) {
	k := o.kind
	imported, problems := k.resource.Fetch(ctx, o.ImportID)
	if problems.Failed() {
		return problems.Err()
	} else if imported.Value.IsNull() {
		return fmt.Errorf("%s was destroyed while adopt ran", o.key)
	}
	observed := imported.Observed
	if o.title, o.blank = k.resource.Dialect.Model.Describe(observed), k.Blank != nil && k.Blank(observed); o.blank || r.List {
		return nil
	}
	style := dialect.Style{Secret: looksSecret, Rebuilds: r.whole(), Harmless: k.MadeUp, Secrets: k.Secrets, LeftToOthers: r.taken[o.key]}
	if k.Inputs != nil && r.whole() {
		style.Inputs = k.Inputs(ctx, observed)
	}
	config := k.resource.Generate(imported, style)
	if config.Problems.Failed() {
		return fmt.Errorf("%s has no valid configuration: %w", o.title, config.Problems.Err())
	}
	o.keep(imported, config)
	if o.subject == lifecycle.Guests {
		o.observed = observed
		if o.unexpressed, err = source.inspect(ctx, o, o.unexpressed); err != nil {
			return fmt.Errorf("cannot read %s: %w", o.title, err)
		}
	}
	if r.whole() && k.Covers != nil {
		// What stands for another object is that one's to express.
		o.unexpressed = slices.DeleteFunc(o.unexpressed, func(name string) bool {
			return k.Covers(model.NewObject(model.Settings{model.Address(name): observed.Get(model.Address(name))})) != nil
		})
	}
	return nil
}

func (o *object) keep(imported lifecycle.Imported, config *dialect.Generated) {
	k, observed := o.kind, imported.Observed
	o.body, o.omitted = bodyOf(config.Draft), config.Omitted
	o.describe(observed, imported.Value)
	if k.Name != nil {
		o.name = k.Name(observed)
	}
	if k.Owner != nil {
		o.owner = k.Owner(observed)
	}
	for _, path := range config.Ignored {
		o.ignored = append(o.ignored, traversal(path))
	}
	for _, step := range config.Differs.All() {
		o.differences = append(o.differences, step.Name())
	}
	if k.Staged != nil && k.Staged(observed) {
		o.differences = append(o.differences, "an edit that is staged, and not in effect yet")
	}
	o.unexpressed = slices.Clone(o.Unexpressed)
	addresses := slices.Collect(maps.Keys(config.Unexpressed.Settings))
	for slot := range config.Unexpressed.Devices {
		addresses = append(addresses, slot.Own())
	}
	for _, address := range addresses {
		if k.Subject == lifecycle.Guests || k.MadeUp == nil || !k.MadeUp(address, observed) {
			o.unexpressed = append(o.unexpressed, string(address))
		}
	}
	slices.SortFunc(o.unexpressed, model.NaturalOrder)
}

// describe keeps what a reference to the object needs.
func (o *object) describe(settings model.Object, state cty.Value) {
	o.values = map[string]string{}
	for _, offer := range o.kind.Offers {
		o.values[offer.Attr] = plugin.Text(state.GetAttr(offer.Attr))
	}
	for _, name := range o.kind.Shares {
		o.values[name] = plugin.Text(state.GetAttr(name))
	}
	if o.kind.Scope != nil {
		o.scope = o.kind.Scope(settings)
	}
}

func each(objects []*object, work func(int, *object)) {
	var group errgroup.Group
	group.SetLimit(api.MaxConnections)
	for i, o := range objects {
		group.Go(func() error { work(i, o); return nil })
	}
	_ = group.Wait() // Work has no error.
}
