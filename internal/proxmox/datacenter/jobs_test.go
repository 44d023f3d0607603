package datacenter_test

import (
	"strings"
	"testing"
	"time"

	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
)

const (
	jobType = "proxmox_backup_job"
	jobPath = "/cluster/backup/walk"
)

func TestBackupSelection(t *testing.T) {
	c := start(t)
	c.Do("POST /pools", "poolid", "one")
	c.Do("POST /nodes/px01/qemu", "vmid", "100")
	job := c.New(t, jobType)
	selections := []struct {
		body string
		want values
	}{
		{"all = true", values{"all": "1", "vmid": "", "pool": ""}},
		{"all = false\nvmid = [\"101\", \"100\"]", values{"all": "", "vmid": "101,100", "pool": ""}},
		{`pool = "one"`, values{"all": "", "vmid": "", "pool": "one"}},
	}
	for _, i := range []int{0, 1, 2, 0, 2, 1, 0, 1} {
		job.Apply(jobBase + selections[i].body)
		objecttest.Has(t, c, jobPath, selections[i].want)
	}
	c.Do("PUT "+jobPath, "vmid", "100;101 100")
	job.Expect(plantest.Nothing, jobBase+selections[1].body)
	c.Do("DELETE /nodes/px01/qemu/100", "purge", "1")
	job.Expect(plantest.Update, jobBase+selections[1].body)
	objecttest.Refuses(t, c, jobType, jobBase+"all = true\nstarttime = \"02:00\"", "Put the time in the schedule")
	objecttest.Refuses(t, c, jobType, jobBase+"all = false", "exactly one")
	objecttest.Refuses(t, c, jobType, jobBase+"all = true\npool = \"one\"", "exactly one")
}

func TestBackupOptions(t *testing.T) {
	c := start(t)
	const base = jobBase + "all = true\n"
	job := c.New(t, jobType)
	job.Apply(base + "prune_backups = { keep-last = \"0\" }\ncompress = \"1\"\nexclude_path = [\"/b,c\", \"/a\"]\nscript = \"/usr/local/bin/hook\"")
	objecttest.Has(t, c, jobPath, values{"prune-backups": `{"keep-all":1}`, "exclude-path": `["/b,c","/a"]`})
	objecttest.Refuses(t, c, jobType, base+`prune_backups = { last = "1" }`, "takes the keys")
	objecttest.Refuses(t, c, jobType, base+`prune_backups = { keep-last = "1,keep-daily=2" }`, "must not hold a comma")
	objecttest.Refuses(t, c, jobType, base+`prune_backups = { "keep-last=1,keep-daily" = "2" }`, "must not hold a comma")
	objecttest.Refuses(t, c, jobType, base+`exclude_path = ["/a\n", "/b\n/c"]`, "item 2 must not hold a line break")
	objecttest.Refuses(t, c, jobType, base+"fleecing = { enabled = true }", "needs a storage")

	// A token may change a job whose script only root could have set.
	byToken := c.WithDocumentedToken().New(t, jobType)
	byToken.State = job.State
	byToken.Apply(base + "compress = \"lzo\"\nprotected = true\nscript = \"/usr/local/bin/hook\"")
	if outcome := byToken.TryApply(base, nil); !outcome.Says("only to root@pam") {
		t.Errorf("removing the script with a token: %s", outcome)
	}
	objecttest.Reads(t, c, "proxmox_backup_jobs", "", values{"jobs[0].id": `"walk"`, "jobs[0].all": "true", "jobs[0].protected": "true", "jobs[0].vmid": "null"})
}

func TestReplicationRemoval(t *testing.T) {
	c := replicating(t, pvesim.Options{StatusLag: 100 * time.Millisecond})
	job := c.New(t, "proxmox_replication")
	job.Apply(replicaBase + "rate = 10.50\nschedule = \"*/15\"")
	objecttest.Reads(t, c, "proxmox_replication", `id = "100-0"`, values{"rate": "10.5", "guest": "100", "jobnum": "0", "source": `"px01"`})
	objecttest.Reads(t, c, "proxmox_replications", "", values{"replications[0].target": `"px02"`, "replications[0].remove_job": "null"})

	// A job that is marked for removal counts as gone, and its successor waits for the id.
	c.Do("DELETE /cluster/replication/100-0")
	if outcome := job.Apply(replicaBase); outcome.Action != plantest.Create {
		t.Errorf("after a removal outside: %s", outcome)
	}
	c.ResetRequests()
	if job.Destroy(); string(c.Do("GET /cluster/replication")) != "[]" || objecttest.Sent(c, "force") != "" {
		t.Error("the job was forced out, or is still there")
	}
}

func TestReplicationFollowsItsGuest(t *testing.T) {
	c := replicating(t, pvesim.Options{})
	// This is what a migration to px01 leaves of a job that went there.
	c.MoveGuest(100, "px02")
	c.Do("POST /cluster/replication", "id", "100-0", "type", "local", "target", "px01")
	job := c.New(t, "proxmox_replication").LoadJSON(`{"id": "100-0", "type": "local", "target": "px02", "source": "px01", "disable": false, "guest": 100, "jobnum": 0}`)
	if outcome := job.Expect(plantest.Nothing, replicaBase); !outcome.Says("the guest is on px02") {
		t.Errorf("a reversed job: %s", outcome)
	}
	if outcome := job.Apply(strings.Replace(replicaBase, "px02", "px03", 1)); outcome.Action != plantest.Replace {
		t.Errorf("another target: %s", outcome)
	}
}
