package datacenter

import (
	"context"
	"errors"
	"fmt"
	"time"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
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
	Members: o.Members{
		o.String("id", "id", c.Matching(`[1-9]\d{2,8}-(0|[1-9]\d{0,8})`, "a guest's id and a number, such as 100-0", "100-0", "100-1"), "The job's id.").Identity(),
		o.String("type", "type", c.OneOf("local"), "The kind of job, which is always local.").Required().Fixed(),
		o.String("target", "target", o.Node, "The node that gets the copies. The server reverses the job when the guest moves there.").Required().
			With(func(_ *c.Attr, f *c.Field) { f.Overridden = reversed }),
		o.String("schedule", "schedule", schedule, "When the job runs, as a calendar event.").Computed().Absent("*/15").Adoptable(),
		o.Number("rate", "rate", c.Decimal(1, c.Unbounded), "The bandwidth limit in MB/s.").Samples("10.5", "20"),
		o.Bool("disable", "disable", "Suspends the job.").Computed().Absent("0"),
		o.String("comment", "comment", o.Line, "A comment."),
		o.String("source", "source", c.Text, "The node that the copies come from.").Output(),
		o.Number("guest", "guest", o.GuestID, "The guest's id.").Output(),
		o.Number("jobnum", "jobnum", o.Amount, "The job's number among those of its guest.").Output(),
	},
	Review: func(p *c.Proposal) {
		// It is not declared Fixed, so that a reversal is ruled out first.
		if step, ok := p.Steps.Find("target"); ok && !p.Creating {
			p.Replace(step, "The server cannot change it.")
		}
	},
	Observe: func(reply o.Reply, now c.Settings) { now.Set(removing, reply.Text(removing)) },
	OnRead: func(ctx context.Context, d o.Driver, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
		now, err := d.Read(ctx, last, occasion)
		if now[removing] != "" && occasion == lifecycle.Refresh {
			return nil, lifecycle.ErrGone
		}
		return now, err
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
func reversed(want, have string, job c.Settings) string {
	if want != have && want == job["source"] {
		return "the guest is on " + want + ", so the job copies from there."
	}
	return ""
}

// awaitRemoval returns when no job of that id is marked for removal. Until then the id stays taken.
func awaitRemoval(ctx context.Context, d o.Driver, job c.Settings) error {
	ctx, cancel := context.WithTimeout(ctx, removalTime)
	defer cancel()
	err := wait.Poll(ctx, func() (bool, error) {
		now, err := d.Read(ctx, job, lifecycle.BeforeWrite)
		return now[removing] == "", err
	})
	switch {
	case errors.Is(err, lifecycle.ErrGone):
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the job is marked for removal, and the server has not removed it in %s. See its log on the guest's node", removalTime)
	}
	return err
}

func replicationsSource() *o.Source {
	return &o.Source{
		Doc: "Lists the replication jobs.", List: replication.ListAt("/cluster/replication"),
		Columns: []o.Column{o.Rows("replications", "The jobs, in the order of their ids.",
			replication.Fields("id", "type", "target", "schedule", "rate", "disable", "comment", "source", "guest", "jobnum"),
			o.String("remove_job", removing, c.Text, "Set while the job is being removed."),
		)},
	}
}
