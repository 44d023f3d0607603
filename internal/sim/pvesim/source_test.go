package pvesim

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

// These tests hold what no recording shows, and only the server's source backs.

func TestTicketInTheAuthorizationHeader(t *testing.T) {
	tc := newTestCluster(t, Options{})
	login, ticket := tc.logIn(tc.Login().Password)
	for _, test := range []struct {
		method string
		header http.Header
		want   int
	}{
		{http.MethodGet, http.Header{"Authorization": {"PVEAuthCookie=" + ticket}}, http.StatusOK},
		{http.MethodGet, http.Header{"Authorization": {"PVEAuthCookie " + url.PathEscape(ticket)}}, http.StatusOK},
		{http.MethodGet, http.Header{"Authorization": {"PVEAuthCookie=wrong"}}, http.StatusUnauthorized},
		{http.MethodGet, http.Header{"Authorization": {"PVEAuthCookie=" + ticket}, "Cookie": {"PVEAuthCookie=wrong"}}, http.StatusUnauthorized},
		{http.MethodPost, http.Header{"Authorization": {"PVEAuthCookie=" + ticket}}, http.StatusUnauthorized},
		{http.MethodPost, http.Header{"Authorization": {"PVEAuthCookie=" + ticket}, "Csrfpreventiontoken": login["Csrfpreventiontoken"]}, http.StatusOK},
	} {
		path := map[string]string{http.MethodGet: "/version", http.MethodPost: "/pools?poolid=a"}[test.method]
		if got := tc.send(test.method, path, test.header, nil).Status; got != test.want {
			t.Errorf("%s with %v gives %d, want %d", test.method, test.header, got, test.want)
		}
	}
}

func TestTokenCannotGetPastALock(t *testing.T) {
	tc := newTestCluster(t, Options{})
	tc.FailNextWorker()
	tc.refuses("start worker failed", "POST /nodes/px01/qemu", "vmid", "100")
	for call, want := range map[string]string{
		"DELETE ?skiplock=1": "Only root", "PUT /config?delete=lock&skiplock=1": "Only root", "PUT /config?delete=lock": "only root",
	} {
		method, tail, _ := strings.Cut(call, " ")
		if got := fmt.Sprint(tc.send(method, "/nodes/px01/qemu/100"+tail, tc.rootToken(), nil)); !strings.Contains(got, want) {
			t.Errorf("%s gives %s", call, got)
		}
	}
	tc.must("DELETE /nodes/px01/qemu/100", "skiplock", "1")
}

func TestHADropsACommandInTransition(t *testing.T) {
	const lag = 10 * time.Second
	tc := newTestCluster(t, Options{StatusLag: lag})
	tc.must("POST /nodes/px01/qemu", "vmid", "100", "start", "1", "ha-managed", "1")
	tc.advance(lag)
	tc.must("POST /nodes/px01/qemu/100/status/shutdown")
	tc.advance(lag / 2)
	tc.shows("/nodes/px01/qemu/100/status/current", "status", "stopped", "ha", "map[managed:1 state:request_stop]")
	for _, node := range []string{"px01", "px02"} {
		tc.must("POST /nodes/px01/qemu/100/migrate", "target", "px02")
		tc.advance(5 * lag)
		tc.shows("/nodes/"+node+"/qemu/100/status/current", "ha", "map[managed:1 state:stopped]")
	}
}

func TestMigrationNeedsACommonStream(t *testing.T) {
	tc := newTestCluster(t, Options{})
	tc.must("POST /storage", "storage", "tank", "type", "zfspool", "pool", "tank")
	tc.must("POST /nodes/px01/qemu", "vmid", "100", "scsi0", "tank:1", "scsi1", "local-lvm:1")
	for _, storages := range []string{"tank:local-lvm", "tank:local-vm", "local-lvm:tank"} {
		tc.refuses("migration aborted", "POST /nodes/px01/qemu/100/migrate", "target", "px02", "targetstorage", storages)
	}
	tc.must("POST /nodes/px01/qemu/100/migrate", "target", "px02", "targetstorage", "local-lvm:local-vm")
}

func TestMemoryIsPluggedInModules(t *testing.T) {
	tc := newTestCluster(t, Options{})
	const vm = "/nodes/px01/qemu/100"
	tc.must("POST /nodes/px01/qemu", "vmid", "100", "numa", "1", "hotplug", "memory", "memory", "2000")
	tc.refuses("must be aligned to 512", "POST "+vm+"/status/start")
	tc.must("PUT "+vm+"/config", "memory", "2048")
	tc.must("POST " + vm + "/status/start")
	for _, step := range [][2]string{{"3000", "3072"}, {"3000", "2560"}, {"17409", "18432"}} {
		tc.must("PUT "+vm+"/config", "memory", step[0])
		tc.shows(vm+"/config", "memory", step[1])
	}
	tc.refuses("596", "PUT "+vm+"/config", "memory", "1024")
}

func TestEmptyPageHasNoTotal(t *testing.T) {
	tc := newTestCluster(t, Options{})
	hasTotal := func() bool {
		return tc.send(http.MethodGet, "/nodes/px01/tasks?source=all", tc.rootToken(), nil).Body.(object)["total"] != nil
	}
	before := hasTotal()
	tc.must("POST /nodes/px01/qemu", "vmid", "100")
	if after := hasTotal(); before || !after {
		t.Errorf("a total without tasks: %v, and with one: %v", before, after)
	}
}

func TestSeedDecidesHowLongTasksTake(t *testing.T) {
	polls := func(seed uint64) (counts []int) {
		tc := newTestCluster(t, Options{Seed: seed})
		for id := 100; id < 130; id++ {
			upid := tc.send(http.MethodPost, fmt.Sprint("/nodes/px01/qemu?vmid=", id), tc.rootToken(), nil).data()
			count := 0
			for tc.must(fmt.Sprint("GET /nodes/px01/tasks/", upid, "/status")).(object)["status"] == "running" {
				count++
			}
			counts = append(counts, count)
		}
		return counts
	}
	if first := polls(1); !slices.Equal(first, polls(1)) || slices.Equal(first, polls(2)) || slices.Max(first) == 0 {
		t.Errorf("seed 1 gives %v and %v, and seed 2 %v", first, polls(1), polls(2))
	}
}
