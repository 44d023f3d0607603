package datacenter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/noun"
	o "fixpoint/internal/proxmox/object"
	"fixpoint/internal/wait"
)

const (
	// removing is set on a job that the server will remove in its next run.
	removing = "remove_job"
	// removalTime covers a run that is under way, and the minute until the next.
	removalTime = 10 * time.Minute
)

var replication = &o.Type{
	Noun: "Replication job", Doc: "Copies a guest's ZFS volumes to another node. Destroying it waits until the server has removed the copies.",
	ID: "{id}", Path: "/cluster/replication/{id}", Create: "POST /cluster/replication",
	Gone: []string{"no such replication job", "no such job"}, Digest: true,
	Guest: func(s model.Object) string { return s.Get("guest") },
	Adoption: lifecycle.Adoption{
		Subject: noun.Jobs, Prefix: "guest", Name: func(s model.Object) string { return "to " + s.Get("target") },
		Owner:  func(s model.Object) lifecycle.Handle { return lifecycle.Handle{Noun: noun.Guest, Name: s.Get("guest")} },
		Refers: map[string][]lifecycle.Reference{"id": {{Noun: noun.Guest, Pattern: `^(\d+)-`}}},
	},
	Census: o.Census{Skips: func(job o.Reply) bool { return job[removing] != "" }},
	Members: dialect.Members{
		dialect.String("id", "id").Of(model.Matching(`[1-9]\d{2,8}-(0|[1-9]\d{0,8})`, "a guest's id and a number, such as 100-0", "100-0", "100-1"), "The job's id.").With(o.Identity),
		dialect.String("type", "type").Of(model.OneOf("local"), "The kind of job, which is always local.").Required().ForceNew(),
		dialect.String("target", "target").Of(o.Node, "The node that gets the copies. The server reverses the job when the guest moves there.").Required().Overridden(reversed),
		dialect.String("schedule", "schedule").Of(schedule, "When the job runs, as a calendar event.").Computed().Absent("*/15").IfOmitted(model.DefaultUnlessAdopted),
		dialect.Number("rate", "rate").Of(model.Decimal(1, model.Unbounded), "The bandwidth limit in MB/s.").Samples("10.5", "20"),
		dialect.Bool("disable", "disable").Of(model.Flag, "Suspends the job.").Computed().Absent("0"),
		dialect.String("comment", "comment").Of(o.Line, "A comment."),
		dialect.String("source", "source").Of(model.Text, "The node that the copies come from.").Output(),
		dialect.Number("guest", "guest").Of(o.GuestID, "The guest's id.").Output(),
		dialect.Number("jobnum", "jobnum").Of(o.Amount, "The job's number among those of its guest.").Output(),
	},
	Review: func(p *converge.Plan) {
		// It is not declared ForceNew, so that a reversal is ruled out first.
		if step, ok := p.Steps.Find("target"); ok && !p.Creating {
			p.Replace(step, "The server cannot change it.")
		}
	},
	Observe: func(reply o.Reply, now model.Object) { now.Set(removing, reply.Text(removing)) },
	AfterRead: func(_ context.Context, _ o.Driver, _, now model.Object, occasion lifecycle.Occasion) error {
		if now.Get(removing) != "" && occasion == lifecycle.Refresh {
			return lifecycle.ErrGone
		}
		return nil
	},
	OnCreate: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
		if err := awaitRemoval(ctx, d, change.Intent); err != nil {
			return err
		}
		return d.Create(ctx, change)
	},
	OnDelete: func(ctx context.Context, d o.Driver, change *lifecycle.Change) error {
		// With force the job would go at once, and leave its copies and snapshots behind.
		if err := d.Delete(ctx, change); err != nil {
			return err
		}
		return awaitRemoval(ctx, d, change.Observed)
	},
}

// reversed spares a job whose guest has migrated to its target: a job to that node could not be created.
func reversed(want, have string, job model.Object) string {
	if want != have && want == job.Get("source") {
		return "the guest is on " + want + ", so the job copies from there."
	}
	return ""
}

// awaitRemoval returns when no job of that id is marked for removal. Until then the id stays taken.
func awaitRemoval(ctx context.Context, d o.Driver, job model.Object) error {
	ctx, cancel := context.WithTimeout(ctx, removalTime)
	defer cancel()
	err := wait.Poll(ctx, func() (bool, error) {
		now, err := d.Read(ctx, job, lifecycle.BeforeWrite)
		return now.Get(removing) == "", err
	})
	switch {
	case errors.Is(err, lifecycle.ErrGone):
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the job is marked for removal, and the server has not removed it in %s. See its log on the guest's node", removalTime)
	}
	return err
}

var replicationsSource = &o.Source{
	Doc: "Lists the replication jobs.", List: replication.ListAt("/cluster/replication"),
	Columns: []o.Column{o.Rows("replications", "The jobs, in the order of their ids.",
		replication.Fields("id", "type", "target", "schedule", "rate", "disable", "comment", "source", "guest", "jobnum"),
		dialect.String("remove_job", removing).Of(model.Text, "Set while the job is being removed."),
	)},
}
