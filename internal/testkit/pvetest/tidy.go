package pvetest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"fixpoint/internal/proxmox/api"
)

// collection is a listing whose entries are deleted at its path with their key.
type collection struct {
	path, key string
	// inner is a collection below each entry, which has to be emptied first.
	inner *collection
	// params go with the delete.
	params url.Values
}

// collections are in an order in which they can be deleted.
var collections = []collection{
	{path: "/cluster/ha/rules", key: "rule"}, {path: "/cluster/ha/groups", key: "group"},
	{path: "/cluster/replication", key: "id", params: url.Values{"force": {"1"}}}, {path: "/cluster/backup", key: "id"},
	{path: "/cluster/mapping/pci", key: "id"}, {path: "/cluster/mapping/usb", key: "id"}, {path: "/cluster/mapping/dir", key: "id"},
	{path: "/cluster/metrics/server", key: "id"},
	{path: "/cluster/acme/account", key: "name"}, {path: "/cluster/acme/plugins", key: "plugin"},
	{path: "/cluster/firewall/groups", key: "group", inner: &collection{key: "pos"}},
	{path: "/cluster/firewall/ipset", key: "name", params: url.Values{"force": {"1"}}}, {path: "/cluster/firewall/aliases", key: "name"},
	{path: "/cluster/sdn/vnets", key: "vnet", inner: &collection{path: "/subnets", key: "subnet"}},
	{path: "/cluster/sdn/zones", key: "zone"}, {path: "/cluster/sdn/controllers", key: "controller"},
	{path: "/access/users", key: "userid"}, {path: "/access/groups", key: "groupid"}, {path: "/access/roles", key: "roleid"},
	{path: "/access/domains", key: "realm"}, {path: "/storage", key: "storage"}, {path: "/pools", key: "poolid"},
}

// keys lists a collection. One that this release lacks is empty.
func (r *realServer) keys(c collection) (keys []string) {
	var entries []map[string]json.RawMessage
	data, err := r.call(http.MethodGet, c.path, nil)
	if errors.Is(err, api.ErrNotImplemented) || errors.Is(err, api.ErrNoHAGroups) {
		return nil
	}
	// What a failed listing leaves out would be taken for ours later.
	check(r.t, cmp.Or(err, json.Unmarshal(data, &entries)))
	for _, entry := range entries {
		var key api.Scalar
		_ = json.Unmarshal(entry[c.key], &key)
		keys = append(keys, string(key))
	}
	return keys
}

func (r *realServer) tidyCall(method, path string, params url.Values) {
	if _, err := r.call(method, path, params); err != nil {
		r.t.Errorf("tidying up: %v", err)
	}
}

// remove deletes from the last entry to the first, since rules are known by their positions.
func (r *realServer) remove(c collection, doomed func(key string) bool) (removed bool) {
	for _, key := range slices.Backward(r.keys(c)) {
		if !doomed(key) {
			continue
		}
		if removed = true; c.inner != nil {
			r.remove(collection{path: c.path + "/" + key + c.inner.path, key: c.inner.key}, func(string) bool { return true })
		}
		if c.path == "/pools" {
			r.removePool(key)
		} else {
			r.tidyCall(http.MethodDelete, c.path+"/"+key, c.params)
		}
	}
	return removed
}

func (r *realServer) removePool(name string) {
	var pools []struct{ Members []struct{ Storage string } }
	_ = json.Unmarshal(r.must(http.MethodGet, "/pools", url.Values{"poolid": {name}}), &pools)
	for _, pool := range pools {
		for _, member := range pool.Members {
			// A storage is listed once for each node.
			_, _ = r.call(http.MethodPut, "/pools", url.Values{"poolid": {name}, "storage": {member.Storage}, "delete": {"1"}})
		}
	}
	r.tidyCall(http.MethodDelete, "/pools", url.Values{"poolid": {name}})
}

// keepTidy removes what a run that was killed left under the test's ids. When the test ends, it removes what was not
// there before and was named in one of its writes. For a test that is alone, it puts the cluster's settings back too.
func (r *realServer) keepTidy(alone bool) {
	hasOwnName := r.site.hasNamed
	r.removeGuests(func(string) bool { return true })
	r.removeVolumes(func(v volume) bool { return r.site.owns(string(v.VMID)) || v.VMID == "" && hasOwnName(v.VolID) })
	before := map[string][]string{}
	for _, c := range collections {
		r.remove(c, hasOwnName)
		before[c.path] = r.keys(c)
	}
	volumes, restore := r.content(), func() {}
	if alone {
		restore = r.saveSettings()
	}
	r.t.Cleanup(func() {
		r.mirror.stop()
		r.removeGuests(func(string) bool { return true })
		r.removeVolumes(func(v volume) bool {
			return !slices.Contains(volumes, v) && (r.isOwn(v) || hasOwnName(v.VolID) || r.wasNamed(v.VolID) || r.wasNamed(path.Base(v.VolID)) || alone && v.Content == "snippets")
		})
		restore()
		for _, c := range collections {
			r.remove(c, func(key string) bool { return !slices.Contains(before[c.path], key) && r.wasNamed(key) })
		}
		if alone && r.wasNamed("sdn") {
			r.tidyCall(http.MethodPut, "/cluster/sdn", nil)
		}
	})
}

type listedGuest struct {
	VMID       api.Scalar
	Node, Type string
}

func (g listedGuest) path(tail string) string {
	return "/nodes/" + g.Node + "/" + g.Type + "/" + string(g.VMID) + tail
}

func (r *realServer) guests() (own []listedGuest) {
	check(r.t, json.Unmarshal(r.must(http.MethodGet, "/cluster/resources", url.Values{"type": {"vm"}}), &own))
	return slices.DeleteFunc(own, func(g listedGuest) bool { return !r.site.owns(string(g.VMID)) })
}

// removeGuests tries more than once, since a template goes after its linked clones, and HA may still be moving a guest.
func (r *realServer) removeGuests(doomed func(id string) bool) {
	const rounds = 5
	r.remove(collection{path: "/cluster/ha/resources", key: "sid"}, func(sid string) bool { id := sid[strings.Index(sid, ":")+1:]; return r.site.owns(id) && doomed(id) })
	for round := range rounds {
		r.awaitTasks()
		var failures []error
		for _, g := range r.guests() {
			if !doomed(string(g.VMID)) {
				continue
			}
			_, _ = r.call(http.MethodPost, g.path("/status/stop"), nil)
			_, _ = r.call(http.MethodPut, g.path("/config"), url.Values{"delete": {"protection"}})
			if _, err := r.call(http.MethodDelete, g.path(""), url.Values{"purge": {"1"}}); err != nil {
				if failures = append(failures, err); errors.Is(err, api.ErrLocked) {
					failures = append(failures, r.unlock(g))
				}
			}
		}
		if failures == nil {
			return
		} else if round == rounds-1 {
			r.t.Errorf("tidying up: %v", failures)
		}
		time.Sleep(time.Duration(round) * time.Second)
	}
}

func (r *realServer) unlock(g listedGuest) error {
	conn, err := r.dial(g.Node)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Run(context.Background(), map[string]string{"qemu": "/usr/sbin/qm", "lxc": "/usr/sbin/pct"}[g.Type], "unlock", string(g.VMID))
	return err
}

// removeStub removes the locked guest that a request to create or clone one has left.
func (r *realServer) removeStub(q request) {
	made := q.params().Get("newid")
	if last := path.Base(q.path()); last == "qemu" || last == "lxc" {
		made = q.params().Get("vmid")
	}
	if at := strings.Split(q.path(), "/"); path.Base(q.path()) == "clone" && at[3] == "lxc" {
		_ = r.unlock(listedGuest{Node: at[2], Type: at[3], VMID: api.Scalar(at[4])}) // The source is locked before the task begins.
	}
	if made != "" {
		r.mirror.disturb()
		r.removeGuests(func(id string) bool { return id == made })
	}
}

func (r *realServer) removeVolumes(doomed func(volume) bool) {
	for _, v := range slices.Backward(r.content()) {
		if storage, _, _ := strings.Cut(v.VolID, ":"); doomed(v) {
			r.tidyCall(http.MethodDelete, "/nodes/"+v.node+"/storage/"+storage+"/content/"+v.VolID, nil)
		}
	}
}

// saveSettings returns what puts back the settings that exist without a resource, and the nodes' rules and interfaces.
func (r *realServer) saveSettings() (restore func()) {
	var restores []func()
	keepEmpty := func(path string) {
		if rules := (collection{path: path + "/firewall/rules", key: "pos"}); r.keys(rules) == nil {
			restores = append(restores, func() { r.remove(rules, func(string) bool { return true }) })
		}
	}
	keepEmpty("/cluster")
	restores = append(restores, r.saveOptions("/cluster/firewall/options"), r.saveOptions("/cluster/options"))
	for _, node := range r.nodes() {
		at := "/nodes/" + node
		keepEmpty(at)
		restores = append(restores, r.saveOptions(at+"/config"), r.saveOptions(at+"/firewall/options"), r.saveInterfaces(at+"/network"),
			r.saveWhole(http.MethodPut, at+"/dns"), r.saveWhole(http.MethodPost, at+"/hosts"), r.saveWhole(http.MethodPut, at+"/time"))
	}
	return func() {
		for _, restore := range restores {
			restore()
		}
	}
}

// settings reads an object as the parameters that would write it.
func (r *realServer) settings(path string) url.Values {
	var read map[string]json.RawMessage
	r.get(path, &read)
	params := url.Values{}
	for key, raw := range read {
		if !slices.Contains([]string{"digest", "time", "localtime", "allowed-tags"}, key) {
			params.Set(key, asParameter(raw))
		}
	}
	return params
}

func asParameter(raw json.RawMessage) string {
	var list []string
	var properties map[string]json.RawMessage
	var scalar api.Scalar
	switch {
	case json.Unmarshal(raw, &list) == nil:
		return strings.Join(list, ";")
	case json.Unmarshal(raw, &properties) == nil:
		list = nil
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			list = append(list, fmt.Sprint(name, "=", asParameter(properties[name])))
		}
		return strings.Join(list, ",")
	}
	_ = json.Unmarshal(raw, &scalar)
	return string(scalar)
}

func (r *realServer) saveWhole(method, path string) (restore func()) {
	before := r.settings(path)
	return func() {
		if r.settings(path).Encode() != before.Encode() {
			r.tidyCall(method, path, before)
		}
	}
}

func (r *realServer) saveOptions(path string) (restore func()) {
	before := r.settings(path)
	return func() {
		now, params := r.settings(path), url.Values{}
		var added []string
		for key := range now {
			if before.Get(key) == "" && now.Get(key) != "" {
				added = append(added, key)
			}
		}
		for key := range before {
			if before.Get(key) != now.Get(key) && before.Get(key) != "" {
				params[key] = before[key]
			}
		}
		if added != nil {
			params.Set("delete", strings.Join(added, ","))
		}
		if len(params) > 0 {
			r.tidyCall(http.MethodPut, path, params)
		}
	}
}

func (r *realServer) saveInterfaces(path string) (restore func()) {
	interfaces := collection{path: path, key: "iface"}
	before := r.keys(interfaces)
	manualCards := func() (names []string) {
		var all []struct {
			Iface, Type string
			Autostart   api.Scalar
		}
		r.get(path, &all)
		for _, each := range all {
			if each.Type == "eth" && !each.Autostart.True() {
				names = append(names, each.Iface)
			}
		}
		return names
	}
	wereManual := manualCards()
	return func() {
		if !r.wasNamed("network") {
			return
		}
		r.tidyCall(http.MethodDelete, path, nil)
		staged := r.remove(interfaces, func(name string) bool { return !slices.Contains(before, name) && r.wasNamed(name) })
		// A bond makes its cards start at boot, and they stay so without it.
		stillManual := manualCards()
		for _, card := range wereManual {
			if !slices.Contains(stillManual, card) {
				staged = true
				r.tidyCall(http.MethodPut, path+"/"+card, url.Values{"type": {"eth"}, "autostart": {"0"}})
			}
		}
		if staged {
			r.tidyCall(http.MethodPut, path, nil)
		}
	}
}
