package datacenter_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"fixpoint/internal/testkit/objecttest"
	"fixpoint/internal/testkit/plantest"
)

const directoryType = "proxmox_storage_directory"

func TestStorageSpellingsAreQuiet(t *testing.T) {
	c := start(t)
	directory := c.New(t, directoryType)
	const base = "id = \"walk\"\npath = \"/mnt/walk/\"\n"
	if directory.Apply(base + "disable = false\nshared = false\nnodes = [\"px02\", \"px01\"]"); directory.Get("content") != `["images", "rootdir"]` {
		t.Errorf("content is %s", directory.Get("content"))
	}
	directory.Apply(base + "content = []")
	objecttest.Has(t, c, "/storage/walk", values{"content": "none", "nodes": ""})

	zfs := c.New(t, "proxmox_storage_zfspool")
	zfs.Apply(disabled + "id = \"tank\"\nzfs_pool = \"tank\"\nblocksize = \"16K\"\nthin_provision = false")
	zfs.Expect(plantest.Nothing, disabled+"id = \"tank\"\nzfs_pool = \"tank\"\nblocksize = \"16384\"")

	objecttest.Refuses(t, c, "proxmox_storage_pbs", pbsBase+`content = ["iso"]`, "one of backup")
	objecttest.Refuses(t, c, directoryType, base+"backups {\nkeep_all = true\nkeep_last = 1\n}", "keep_all excludes")
	if problems := c.New(t, "proxmox_storage_nfs").TryImport("walk"); !plantest.Says(problems, `its type is "dir"`) {
		t.Errorf("importing another type: %v", problems)
	}
}

func TestABlankDoesNotReplace(t *testing.T) {
	c := start(t)
	for _, blank := range []string{`""`, `" "`, `"\n"`} {
		objecttest.Refuses(t, c, directoryType, "id = \"walk\"\npath = "+blank, "must not be empty")
		objecttest.Refuses(t, c, directoryType, "path = \"/mnt\"\nid = "+blank, "must not be empty")
		objecttest.Refuses(t, c, "proxmox_acl", "role_id = \"PVEAuditor\"\nuser_id = \"one@pve\"\npath = "+blank, "must not be empty")
	}
	if problems := c.New(t, "proxmox_acl").TryImport("?one@pve?PVEAuditor"); !plantest.Says(problems, "must name a path") {
		t.Errorf("importing a permission without a path: %v", problems)
	}
}

func TestRetentionIsOnePolicy(t *testing.T) {
	c := start(t)
	c.Do("POST /storage", "storage", "walk", "type", "dir", "path", "/mnt/walk", "prune-backups", "keep-weekly=2,keep-last=3", "bwlimit", "move=5")
	directory := c.New(t, directoryType).Import("walk")
	if outcome := directory.Expect(plantest.Nothing, directoryBase); !outcome.Says("keep_weekly", "does not describe") {
		t.Errorf("the policy that is left alone is not named: %s", outcome)
	}
	if outcome := directory.Expect(plantest.Update, directoryBase+"backups { keep_last = 3 }"); outcome.Says("does not describe") {
		t.Errorf("what the plan resets is said to be left alone: %s", outcome)
	}
	directory.Apply(directoryBase + "backups { keep_all = true }")
	objecttest.Has(t, c, "/storage/walk", values{"prune-backups": "keep-all=1", "bwlimit": "move=5"})
	directory.Apply(directoryBase + "backups { keep_daily = 7 }")
	directory.Apply(directoryBase)
	objecttest.Has(t, c, "/storage/walk", values{"prune-backups": ""})
}

// All storages share one digest, so each update but the first finds it stale.
func TestParallelUpdatesShareADigest(t *testing.T) {
	c := start(t)
	resource := c.Provider.Resources[directoryType]
	var applies []func()
	for i := range 10 {
		body := fmt.Sprintf("id = \"store%d\"\npath = \"/mnt/%d\"\n", i, i)
		instance := c.New(t, directoryType)
		instance.Apply(body)
		planned := instance.Expect(plantest.Update, body+"disable = true").Planned
		config := plantest.Decode(t, resource.Schema(), body+"disable = true")
		applies = append(applies, func() {
			if _, problems := resource.Apply(t.Context(), instance.Value, planned, config); problems.Failed() {
				t.Error(problems.Err())
			}
		})
	}
	var running sync.WaitGroup
	for _, apply := range applies {
		running.Go(apply)
	}
	running.Wait()
	if disabled := strings.Count(string(c.Do("GET /storage")), `"disable"`); disabled != len(applies) {
		t.Errorf("%d storages are disabled", disabled)
	}
}

func TestEncryptionKey(t *testing.T) {
	c := start(t)
	const (
		pbsBase       = pbsBase + disabled
		generated     = pbsBase + "generate_encryption_key = true\n"
		given         = pbsBase + `encryption_key = "{\"data\":\"b25l\",\"fingerprint\":\"aa:aa\"}"`
		noFingerprint = pbsBase + `encryption_key = "{\"data\":\"dHdv\"}"`
		loss          = "will lose its encryption key"
	)
	pbs := c.New(t, "proxmox_storage_pbs")
	pbs.Apply(generated)
	key, fingerprint := pbs.Get("generated_encryption_key"), c.Object("/storage/walk")["encryption-key"]
	if !strings.Contains(key, fingerprint) || pbs.Get("encryption_key_fingerprint") != `"`+fingerprint+`"` || strings.Contains(string(pbs.Private), "data\\") {
		t.Errorf("the key is %s, its fingerprint %s, and private state %s", key, fingerprint, pbs.Private)
	}
	if pbs.Apply(generated + `namespace = "a"`); pbs.Get("generated_encryption_key") != key {
		t.Error("an unrelated update changed the key")
	}

	// A key that the configuration never asked for survives.
	c.New(t, "proxmox_storage_pbs").Import("walk").Apply(pbsBase)
	objecttest.Has(t, c, "/storage/walk", values{"encryption-key": fingerprint})

	for _, next := range []struct{ body, reads string }{{given, "aa:aa"}, {noFingerprint, "1"}, {pbsBase, ""}} {
		if outcome := pbs.Apply(next.body); outcome.Action != plantest.Update || !outcome.Says(loss) || pbs.Get("generated_encryption_key") != key {
			t.Errorf("towards %q: %s", next.reads, outcome)
		}
		objecttest.Has(t, c, "/storage/walk", values{"encryption-key": next.reads})
	}
	if outcome := pbs.Apply(generated); outcome.Says(loss) || pbs.Get("generated_encryption_key") == key {
		t.Errorf("a new key: %s", outcome)
	}
	if outcome := pbs.Apply(pbsBase + "generate_encryption_key = false"); !outcome.Says(loss) {
		t.Errorf("no more key: %s", outcome)
	}
	objecttest.Has(t, c, "/storage/walk", values{"encryption-key": ""})
}

func TestStorageStateOfTheIncumbent(t *testing.T) {
	c := start(t)
	const pbsBase = pbsBase + disabled
	c.Do("POST /storage", "storage", "walk", "type", "pbs", "disable", "1", "server", "pbs.example", "datastore", "main", "username", "pve@pbs", "password", "secret one",
		"prune-backups", "keep-last=3")
	pbs := c.New(t, "proxmox_virtual_environment_storage_pbs").LoadJSON(`{"id": "walk", "server": "pbs.example", "datastore": "main", "username": "pve@pbs",
		"password": "secret one", "content": ["backup"], "nodes": [], "disable": true, "shared": true, "backups": {"keep_all": false, "keep_last": 3}}`)
	pbs.Expect(plantest.Nothing, pbsBase+"backups { keep_last = 3 }")
	pbs.Expect(plantest.Update, pbsBase)
	c.ResetRequests()
	if pbs.Apply(strings.Replace(pbsBase, "secret one", "secret two", 1) + "backups { keep_last = 3 }"); objecttest.Sent(c, "password") != "secret two" {
		t.Errorf("the password was sent as %q", objecttest.Sent(c, "password"))
	}
}
