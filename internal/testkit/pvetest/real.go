package pvetest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/nodessh"
	"fixpoint/internal/sim/pvesim"
	"fixpoint/internal/testkit/acceptance"
	"fixpoint/internal/wait"
)

// realServer is one test's part of a real cluster.
type realServer struct {
	*relay
	t      testing.TB
	login  pvesim.Login
	admin  *api.Client
	mirror *mirror
	// release is the major one.
	release int
	// addresses has each node's SSH address.
	addresses  map[string]string
	knownHosts string
}

// openReal waits for the test's turn, and has all that it makes removed when it ends.
func openReal(t testing.TB, named *acceptance.Server, alone bool) *realServer {
	t.Helper()
	seat := 0
	if alone {
		named.Alone(t)
	} else {
		seat = named.Share(t, seats)
	}
	s, err := newSite(seat)
	check(t, err)
	r := &realServer{t: t, addresses: map[string]string{}, knownHosts: filepath.Join(t.TempDir(), "known_hosts")}
	r.mirror = &mirror{real: r, record: newRecorder(t)}
	r.relay = startRelay(named.Endpoint, s, r.mirror.observe, r.removeStub)
	t.Cleanup(r.Close)
	r.login = pvesim.Login{Endpoint: r.URL + "/", Username: named.Username, Password: named.Password}
	r.admin, err = api.New(api.Config{
		Endpoint: r.URL, Insecure: true, Username: named.Username, Password: named.Password, Header: http.Header{behindHeader: {"1"}},
	})
	check(t, err)

	var version struct{ Release string }
	r.get("/version", &version)
	_, _ = fmt.Sscanf(version.Release, "%d.", &r.release)
	var members []struct{ Name, IP string }
	r.get("/cluster/status", &members)
	for _, member := range members {
		r.addresses[member.Name] = net.JoinHostPort(member.IP, cmp.Or(acceptance.Proxmox.Setting("SSH_PORT"), "22"))
	}
	for _, node := range r.nodes() {
		if r.addresses[node] == "" {
			t.Fatalf("the cluster has no node %s: name two of its nodes in FIXPOINT_PROXMOX_NODES", node)
		}
	}
	r.keepTidy(alone)
	r.must(http.MethodPost, "/storage", url.Values{
		"storage": {s.name()}, "type": {"dir"}, "path": {"/var/tmp/" + s.name()}, "content": {"iso,vztmpl,backup,import,snippets"},
	})
	return r
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *realServer) nodes() []string { return []string{r.site.names["px01"], r.site.names["px02"]} }

func (r *realServer) Login() pvesim.Login { return r.login }

func (r *realServer) SSHAddress(node string) string { return r.addresses[r.site.localize(node)] }

// Call takes the simulator's names.
func (r *realServer) Call(method, path string, params url.Values) (json.RawMessage, error) {
	localized := url.Values{}
	for name, given := range params {
		for _, value := range given {
			localized.Add(name, r.site.localize(value))
		}
	}
	data, err := r.call(method, r.site.localize(path), localized)
	return withSortedKeys(data), err
}

// withSortedKeys lets tests compare replies as text. The server's objects come in no fixed order.
func withSortedKeys(data json.RawMessage) json.RawMessage {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return data
	}
	return json.RawMessage(asText(value))
}

// call waits for the task that it starts. It outlasts the test's context, which ends before the tidying.
func (r *realServer) call(method, path string, params url.Values) (data json.RawMessage, err error) {
	ctx := context.Background()
	if err = r.admin.Do(ctx, method, api.Path(strings.Split(path[1:], "/")...), params, &data); err != nil || method == http.MethodGet {
		return data, err
	}
	var id string
	if json.Unmarshal(data, &id) == nil && strings.HasPrefix(id, "UPID:") {
		return data, r.admin.TaskOf(id, method+" "+path).Wait(ctx)
	} else if strings.HasSuffix(path, "/template") {
		// The conversion of a container is a task whose id the server keeps to itself.
		r.awaitTasks()
	}
	return data, nil
}

func (r *realServer) must(method, path string, params url.Values) json.RawMessage {
	r.t.Helper()
	data, err := r.call(method, path, params)
	check(r.t, err)
	return data
}

func (r *realServer) get(path string, result any) {
	r.t.Helper()
	check(r.t, json.Unmarshal(r.must(http.MethodGet, path, nil), result))
}

// awaitTasks returns when none of the test's guests has a task.
func (r *realServer) awaitTasks() {
	for _, node := range r.nodes() {
		check(r.t, wait.Poll(context.Background(), func() (bool, error) {
			var tasks []struct{ ID string }
			err := r.admin.Get(context.Background(), api.Path("nodes", node, "tasks"), url.Values{"source": {"active"}}, &tasks)
			return !slices.ContainsFunc(tasks, func(task struct{ ID string }) bool { return r.site.owns(task.ID) }), err
		}))
	}
}

// volume is an entry of a storage's content.
type volume struct {
	VolID, Content string
	VMID           api.Scalar
	node           string
}

// content lists what the test's storages hold, on each node where they differ.
func (r *realServer) content() (all []volume) {
	for i, node := range r.nodes() {
		for _, storage := range []string{"local", "local-vm", "shared"}[:3-i] {
			var listed []volume
			// The test's own storage is missing at first.
			if data, err := r.call(http.MethodGet, "/nodes/"+node+"/storage/"+r.site.names[storage]+"/content", nil); storage != "local" || err == nil {
				check(r.t, cmp.Or(err, json.Unmarshal(data, &listed)))
			}
			for _, v := range listed {
				all = append(all, volume{v.VolID, v.Content, v.VMID, node})
			}
		}
	}
	return all
}

// isOwn holds for the disks of the test's guests, and for data disks, whose owner is no guest.
func (r *realServer) isOwn(v volume) bool {
	return r.site.owns(string(v.VMID)) || v.VMID != "" && (r.wasNamed(v.VolID) || r.wasNamed(path.Base(v.VolID)))
}

func (r *realServer) Volumes() (ids []string) {
	for _, v := range r.content() {
		if r.isOwn(v) {
			ids = append(ids, v.VolID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (r *realServer) dial(node string) (*nodessh.Conn, error) {
	config := nodessh.Config{Username: "root", Password: r.login.Password, KnownHosts: r.knownHosts}
	return nodessh.Dial(context.Background(), config, r.SSHAddress(node))
}

// overSSH runs work with the path that a volume has on a node.
func (r *realServer) overSSH(node, volumeID string, work func(conn *nodessh.Conn, file string) error) error {
	storage, name, _ := strings.Cut(r.site.localize(volumeID), ":")
	var definition struct {
		Path string
		Dirs map[string]string `json:"content-dirs"`
	}
	r.get("/storage/"+storage, &definition)
	// The node makes a storage's directories when it first uses it.
	r.must(http.MethodGet, "/nodes/"+r.site.localize(node)+"/storage/"+storage+"/content", nil)
	conn, err := r.dial(node)
	if err != nil {
		return err
	}
	defer conn.Close()
	content, file, _ := strings.Cut(name, "/")
	directories := map[string]string{"iso": "template/iso", "vztmpl": "template/cache", "backup": "dump"}
	maps.Copy(directories, definition.Dirs)
	return work(conn, path.Join(definition.Path, cmp.Or(directories[content], content), file))
}

func (r *realServer) PutFile(node, volumeID string, data []byte, executable bool) error {
	local := r.site.localize(volumeID)
	r.noteNames(local)
	r.mirror.prepare(func(s *pvesim.Server) error { return s.PutFile(node, local, data, executable) })
	return r.overSSH(node, volumeID, func(conn *nodessh.Conn, file string) error {
		return conn.WriteFile(r.t.Context(), file, bytes.NewReader(data), map[bool]fs.FileMode{true: 0o755, false: 0o644}[executable])
	})
}

func (r *realServer) File(node, volumeID string) (data []byte, found bool) {
	check(r.t, r.overSSH(node, volumeID, func(conn *nodessh.Conn, file string) (err error) {
		data, err = conn.ReadFile(r.t.Context(), file)
		found = err == nil
		return nil
	}))
	return data, found
}
