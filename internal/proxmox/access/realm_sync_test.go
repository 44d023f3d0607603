package access_test

import (
	"encoding/json"
	"net"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	syncType = "proxmox_realm_sync"
	syncBase = "realm = \"corp\"\nscope = \"both\"\n"
)

// withDirectory returns a cluster with the realms corp and branch, whose directory has ann, bob and the group staff.
func withDirectory(t *testing.T) *pvetest.Cluster {
	t.Parallel()
	c, host, port := pvetest.Open(t), "ldap.example", "389"
	if c.IsReal() {
		var err error
		if host, port, err = net.SplitHostPort(acceptance.Proxmox.Setting("LDAP")); err != nil {
			t.Skip("FIXPOINT_PROXMOX_LDAP is not the HOST:PORT of a directory dc=example,dc=com with the users ann and bob, and ann's group staff")
		}
	}
	for _, realm := range []string{"corp", "branch"} {
		c.Do("POST /access/domains", "realm", realm, "type", "ldap", "server1", host, "port", port, "base_dn", "dc=example,dc=com", "user_attr", "uid")
		t.Cleanup(func() {
			for _, name := range synced(t, c, realm) {
				if strings.Contains(name, "@") {
					c.Do("DELETE /access/users/" + name)
				} else {
					c.Do("DELETE /access/groups/" + name)
				}
			}
		})
	}
	return c
}

// synced returns a realm's users and groups.
func synced(t *testing.T, c *pvetest.Cluster, realm string) (names []string) {
	for _, list := range []string{"users", "groups"} {
		var entries []struct{ UserID, GroupID string }
		if err := json.Unmarshal(c.Do("GET /access/"+list), &entries); err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			if name := entry.UserID + entry.GroupID; strings.HasSuffix(name, realm) {
				names = append(names, name)
			}
		}
	}
	return slices.Sorted(slices.Values(names))
}

func expectSynced(t *testing.T, c *pvetest.Cluster, want string) {
	t.Helper()
	if have := strings.Join(synced(t, c, "corp"), " "); have != want {
		t.Errorf("the realm has %q, want %q", have, want)
	}
}

func TestWalkRealmSync(t *testing.T) {
	c := withDirectory(t)
	for _, realm := range []string{"corp", "branch"} {
		c.Do("PUT /access/domains/"+realm, "sync-defaults-options", "scope=both")
	}
	walk := plantest.Walk{Workspace: c.Workspace, Type: syncType, Base: `realm = "corp"`, Samples: map[string][]string{"realm": {`"branch"`, `"corp"`}}}
	walk.Run(t)
	c.SweepWalk(t, walk, pvetest.Swept{})
	t.Run("untidy", walk.Untidy)
}

func TestSweepASecondRealmSync(t *testing.T) {
	t.Parallel()
	plantest.Sweep{
		Type: syncType, From: "realm = \"corp\"\nscope = \"users\"", To: syncBase, Calls: pvetest.EveryFault,
		Stage: func(t *testing.T) plantest.Stage {
			c := pvetest.Start(t, pvesim.Options{})
			c.Do("POST /access/domains", "realm", "corp", "type", "ldap", "server1", "ldap.example", "base_dn", "dc=example,dc=com", "user_attr", "uid")
			stage := c.Stage()
			stage.Census = func() string { return strings.Join(synced(t, c, "corp"), " ") }
			return stage
		},
	}.Run(t)
}

func TestRealmSyncRunsOnlyForAChange(t *testing.T) {
	c := withDirectory(t)
	sync := c.New(t, syncType)
	if outcome := sync.Apply(syncBase + "dry_run = true"); !outcome.Says("was a dry run", "adding user 'ann@corp'", "adding group 'staff-corp'") {
		t.Errorf("a dry run is %s", outcome)
	}
	expectSynced(t, c, "")
	sync.Apply(syncBase + "enable_new = false")
	expectSynced(t, c, "ann@corp bob@corp staff-corp")
	if ann := c.Object("/access/users/ann@corp"); ann["enable"] != "0" || ann["groups"] != `["staff-corp"]` {
		t.Errorf("ann is %v", ann)
	}

	c.ResetRequests()
	names := object.Both("realm_sync")
	sync = sync.MoveTo(names[0], names[1])
	sync.Apply(syncBase + "enable_new = false\ndry_run = false")
	// This state is written by hand, in the shape that bpg's source gives it.
	theirs := c.New(t, syncType).LoadJSON(`{"id":"corp","realm":"corp","scope":"both","remove_vanished":"entry;acl"}`)
	theirs.Expect(plantest.Nothing, syncBase+`remove_vanished = "ACL; entry"`)
	theirs.Destroy()
	if writes := c.Writes(); writes != nil {
		t.Errorf("without a change it wrote %v", writes)
	}
	c.Do("DELETE /access/domains/corp")
	sync.Expect(plantest.Create, syncBase)
}

func TestRealmSyncNamesWhatItRemoves(t *testing.T) {
	c := withDirectory(t)
	c.Do("POST /access/users", "userid", "old@corp")
	c.Do("POST /access/groups", "groupid", "old-corp")
	sync := c.New(t, syncType)
	if outcome := sync.Apply(syncBase + "full = true\npurge = true"); !outcome.Says("full has no effect") || outcome.Says("may remove") {
		t.Errorf("the older flags give %s", outcome)
	}
	expectSynced(t, c, "ann@corp bob@corp old-corp old@corp staff-corp")

	c.Do("PUT /access/domains/corp", "sync-defaults-options", "remove-vanished=entry")
	for _, instance := range []*plantest.Instance{sync, c.New(t, syncType)} {
		if outcome := instance.Plan(syncBase); !outcome.Says("may remove", "users and groups") {
			t.Errorf("with the realm's default the plan is %s", outcome)
		}
		if outcome := instance.Plan(syncBase + `remove_vanished = "none"`); outcome.Says("may remove") {
			t.Errorf("with none the plan is %s", outcome)
		}
	}
	if outcome := sync.Apply(syncBase + `remove_vanished = "entry;acl"`); !outcome.Says("may remove", "permissions") || !outcome.Says("has removed", "user 'old@corp'", "group 'old-corp'") {
		t.Errorf("removing is %s", outcome)
	}
	expectSynced(t, c, "ann@corp bob@corp staff-corp")
}

func TestAFailedRealmSyncIsPlannedAgain(t *testing.T) {
	c := withDirectory(t)
	if outcome := c.New(t, syncType).TryApply(`realm = "corp"`, nil); !outcome.Says("scope", "not defined in realm default") {
		t.Errorf("without a scope it is %s", outcome)
	}
	sync := c.New(t, syncType)
	sync.Apply(syncBase)
	c.Do("PUT /access/domains/corp", "server1", "127.0.0.1", "port", "1")
	if outcome := sync.TryApply(syncBase+"enable_new = true", nil); !outcome.Says("Connection refused") {
		t.Errorf("without its directory it is %s", outcome)
	}
	sync.Expect(plantest.Update, syncBase+"enable_new = true")
}
