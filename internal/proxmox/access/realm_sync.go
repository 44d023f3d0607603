package access

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	o "fixpoint/internal/proxmox/object"
)

const syncing converge.Work = "sync"

// factRemoves is the realm's own default for remove-vanished.
const factRemoves model.Fact = "removes"

const (
	keyRemoves = "remove-vanished"
	// shownChanges is how many lines of a synchronisation's log a message quotes.
	shownChanges = 50
)

var vanished = model.SetOf(model.OneOf("acl", "properties", "entry", "none"), ";", "entry;acl", "none").
	Refusing(func(list string) bool { return list != "none" && strings.Contains(list, "none") }, "must not have none beside another word")

var syncOptions = dialect.Attrs{
	dialect.String("scope", "scope").Of(model.OneOf("users", "groups", "both"), "What to synchronise. It is needed unless the realm has a default."),
	dialect.String("remove_vanished", keyRemoves).Of(vanished, "What to remove of that which the directory lacks, joined by semicolons. Without it the realm's default holds."),
	dialect.Bool("enable_new", "enable-new").Of(model.Flag, "Whether new users are enabled."),
	dialect.Bool("full", "full").Of(model.Flag, "The older way to remove entry and properties. The server takes it, and goes by remove_vanished alone.").Absent("0").Deprecated(),
	dialect.Bool("purge", "purge").Of(model.Flag, "The older way to remove acl. The server takes it, and goes by remove_vanished alone.").Absent("0").Deprecated(),
	dialect.Bool("dry_run", "dry-run").Of(model.Flag, "Changes nothing, and has the apply say what would change.").Absent("0"),
}

func realmSync(session *cluster.Session) *lifecycle.Resource {
	t := &o.Type{
		Noun: "Synchronisation of realm", ID: "{realm}", Path: "/access/domains/{realm}", Gone: []string{"does not exist"}, File: userFile,
		Doc:     "Copies users and groups from an LDAP or Active Directory realm, when it is created and when one of its attributes changes. Destroying it undoes nothing.",
		Members: dialect.Members{dialect.String("realm", "realm").Of(longName, "The realm.").With(o.Identity)},
		Observe: func(reply o.Reply, now model.Object) {
			now.Facts.Set(factRemoves, reply.Options("sync-defaults-options", "")[keyRemoves])
		},
		Check: checkSync, Review: reviewSync, OnUpdate: synchronise,
		OnCreate: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
			err := synchronise(ctx, d, change)
			if err == nil {
				change.Created(d.Type.Identity(change.Intent))
			}
			return err
		},
	}
	for _, option := range syncOptions {
		t.Members = append(t.Members, option.Named(option.Name).Role(model.StateOnly))
	}
	resource := t.Resource(session)
	// A new resource has had no read, and the realm's own default may remove users too.
	resource.Foresight.Needs = func(ctx context.Context, outlook *lifecycle.Outlook) []preflight.Need {
		if outlook.Creating && !outlook.Applying && outlook.Intent.Get(keyRemoves) == "" && !outlook.Steps.Has(keyRemoves) {
			if realm, err := resource.Driver.Read(ctx, outlook.Intent, lifecycle.Refresh); err == nil {
				announceRemovals(outlook.Plan, realm.Facts[factRemoves])
			}
		}
		return nil
	}
	return resource
}

func checkSync(desired *converge.Desired) (problems diag.List) {
	for address, modern := range map[model.Address]string{"full": "entry;properties", "purge": "acl"} {
		if desired.Get(address) == "1" && !desired.Gives(keyRemoves) {
			problems.Warn(desired.Wants[address].Path, string(address)+" has no effect", `The server does not look at it. To remove what it once did, put "`+modern+`" in remove_vanished.`)
		}
	}
	return problems
}

func reviewSync(p *converge.Plan) {
	if !p.Creating && p.Steps.Empty() {
		return
	}
	if !p.Creating {
		p.Steps.AddWork(syncing)
	}
	if step, _ := p.Steps.Find(keyRemoves); step.Unknown {
		announceRemovals(p, "entry;acl;properties")
	} else {
		announceRemovals(p, cmp.Or(p.Intent.Get(keyRemoves), p.Observed.Facts[factRemoves]))
	}
}

func announceRemovals(p *converge.Plan, list string) {
	var losses []string
	for _, loss := range [][2]string{
		{"entry", "the realm's users and groups that the directory lacks, with their tokens"},
		{"acl", "the permissions of users and groups that the directory lacks"},
		{"properties", "what was set by hand on those that it has, such as a comment or an expiry"},
	} {
		if slices.Contains(model.Words(list), loss[0]) {
			losses = append(losses, loss[1])
		}
	}
	if losses != nil && p.Intent.Get("dry-run") != "1" {
		p.Announce(converge.Effect{Name: "removing what the directory lacks"}, nil, "may remove what the directory lacks",
			"It removes "+strings.Join(losses, "; ")+". With dry_run = true the apply only names them.")
	}
}

var (
	removalLine = regexp.MustCompile(`^(remove|purge) `)
	changeLine  = regexp.MustCompile(`^(remove|purge|adding|overwriting) `)
)

func synchronise(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
	params := url.Values{}
	for _, option := range syncOptions {
		if value := change.Intent.Get(option.Address()); value != "" {
			params.Set(string(option.Address()), value)
		}
	}
	task, err := d.Client.Start(ctx, http.MethodPost, api.Path("access", "domains", change.Intent.Get("realm"), "sync"), params)
	if err == nil {
		err = task.Wait(ctx)
	}
	if err != nil {
		return err
	}
	log, err := task.Log(ctx)
	switch {
	case params.Get("dry-run") == "1":
		change.Warn(nil, "was a dry run", cmp.Or(quoted(log, changeLine), "It would add and remove nothing."))
		return err // The log is all that a dry run is for.
	case quoted(log, removalLine) != "":
		change.Warn(nil, "has removed what the directory lacks", quoted(log, removalLine))
	}
	return nil
}

// quoted indents the lines that match, so that the CLI does not wrap them.
func quoted(log []string, pattern *regexp.Regexp) string {
	lines := slices.DeleteFunc(slices.Clone(log), func(line string) bool { return !pattern.MatchString(line) })
	if len(lines) == 0 {
		return ""
	} else if len(lines) > shownChanges {
		lines = append(lines[:shownChanges], "and more, which the task's log has")
	}
	return "The server says:\n  " + strings.Join(lines, "\n  ")
}
