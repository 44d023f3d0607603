package adopt

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"fixpoint/internal/command/adopt/description"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/bpg"
	"fixpoint/internal/proxmox/cluster"
	pve "fixpoint/internal/proxmox/guest"
)

// Proxmox is adopted in bpg's names.
var Proxmox = Platform{
	Name: "proxmox", Title: "Proxmox VE", Sight: "VM.Audit on them, which a token with privilege separation must be given itself",
	Variables: "PROXMOX_VE_ENDPOINT, and PROXMOX_VE_API_TOKEN or PROXMOX_VE_USERNAME and PROXMOX_VE_PASSWORD (for a private certificate, PROXMOX_VE_CA_CERTIFICATE or PROXMOX_VE_FINGERPRINT)",
	isRefusal: api.ErrForbidden.Matches,
	open: func(resource *lifecycle.Resource) server {
		return &proxmoxServer{client: resource.Driver.(*pve.Driver).Session().Client(), configs: map[int]map[string]string{}}
	},
}

type proxmoxServer struct {
	client  *api.Client
	mu      sync.Mutex
	configs map[int]map[string]string
}

var (
	// runtimeKeys tell of what a guest is going through, and of snapshots, which a description does not have.
	runtimeKeys = strings.Fields("digest lock parent snaptime vmstate runningmachine runningcpu running-nets-host-mtu")
	// serversOwn matches the addresses that the server fills in, and nobody sets.
	serversOwn = regexp.MustCompile(`^(meta|vmgenid|lxc\.idmap|(efidisk|tpmstate)0\.(volume|size|format|ms-cert)|net\d+\.type|.*\.(explicit-format|media))$`)
)

func placeOf(g *object) cluster.Place {
	place := cluster.Place{ID: api.Scalar(strconv.Itoa(g.Found.ID)), Kind: cluster.Container, Node: g.observed.Get("node")}
	if g.kind.typeName == bpg.VMType {
		place.Kind = cluster.VM
	}
	return place
}

// inspect reads the config once more, since the provider drops the keys that it does not know.
func (s *proxmoxServer) inspect(ctx context.Context, g *object, names []string) ([]string, error) {
	var values map[string]api.Scalar
	if err := s.client.Get(ctx, placeOf(g).Path("config"), nil, &values); err != nil {
		return nil, err
	}
	config := configFile(values)
	s.mu.Lock()
	s.configs[g.Found.ID] = config
	s.mu.Unlock()

	known := map[model.Key]bool{}
	for address := range g.observed.Settings {
		known[address.Key()] = true
	}
	for key, value := range config {
		if !known[model.Key(key)] && strings.TrimSpace(value) != "" {
			names = append(names, key)
		}
	}
	slices.SortFunc(names, model.NaturalOrder)
	return slices.DeleteFunc(names, func(name string) bool {
		// The cloud-init drive has a second address, under which it is expressed.
		return serversOwn.MatchString(name) || slices.Contains(runtimeKeys, name) || name == g.observed.Get(pve.CloudInitDrive.At("slot"))
	}), nil
}

func configFile(values map[string]api.Scalar) map[string]string {
	config := map[string]string{}
	for key, value := range values {
		if key != "lxc" && !slices.Contains(runtimeKeys, key) {
			config[key] = string(value)
		}
	}
	var raw [][2]string
	_ = json.Unmarshal([]byte(values["lxc"]), &raw) // A VM has none.
	for _, line := range raw {
		config[line[0]] += line[1] + "\n"
	}
	return config
}

func withoutSecrets(config map[string]string) map[string]string {
	for key, value := range config {
		if key == "env" {
			variables := strings.Split(value, "\x00")
			for i, variable := range variables {
				if name, text, _ := strings.Cut(variable, "="); looksSecret(name, text) {
					variables[i] = name + "=" + model.Masked
				}
			}
			config[key] = strings.Join(variables, "\x00")
		} else if key == "cipassword" || strings.HasPrefix(key, "lxc.environment") || looksSecret("", value) {
			config[key] = model.Masked
		}
	}
	return config
}

func (s *proxmoxServer) describe(ctx context.Context, guests []*object) (_ description.Cluster, unread []error, err error) {
	var version struct{ Release api.Scalar }
	var nodes []struct{ Node string }
	var pools []struct{ PoolID api.Scalar }
	var storages []struct {
		Storage, Type, Content, Nodes string
		Shared, Disable               api.Scalar
	}
	for _, read := range []struct {
		path   string
		result any
	}{{"/version", &version}, {"/nodes", &nodes}, {"/pools", &pools}, {"/storage", &storages}} {
		if err := s.client.Get(ctx, read.path, nil, read.result); err != nil {
			return description.Cluster{}, nil, err
		}
	}
	c := &description.Proxmox{}
	major, _, _ := strings.Cut(string(version.Release), ".")
	c.Release, _ = strconv.Atoi(major)
	if c.TagStyle, err = s.tagStyle(ctx); err != nil {
		return description.Cluster{}, nil, err
	}
	for _, pool := range pools {
		c.Pools = append(c.Pools, string(pool.PoolID))
	}
	sorted := func(list string) string { return strings.Join(slices.Sorted(slices.Values(model.Words(list))), ",") }
	for _, st := range storages {
		if !st.Disable.True() {
			c.Storages = append(c.Storages, description.Storage{ID: st.Storage, Type: st.Type, Content: sorted(st.Content), Nodes: sorted(st.Nodes), Shared: st.Shared.True()})
		}
	}
	if c.Storages == nil {
		unread = append(unread, fmt.Errorf("the storages, without which no guest with a disk can be loaded: %s needs Datastore.Audit on /storage", s.client.User()))
	}
	for _, g := range guests {
		place := placeOf(g)
		c.Guests = append(c.Guests, description.Guest{
			Kind: place.Kind, ID: g.Found.ID, Node: place.Node, Pool: g.observed.Get("pool"), Running: g.observed.Get("power") == pve.Running,
			HAState: g.observed.Get("ha.state"), Config: withoutSecrets(s.configs[g.Found.ID]),
		})
	}
	for _, listed := range nodes {
		node, errs := s.describeNode(ctx, listed.Node, c.Storages, guests)
		c.Nodes, unread = append(c.Nodes, node), append(unread, errs...)
	}
	slices.Sort(c.Pools)
	slices.SortFunc(c.Storages, func(a, b description.Storage) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(c.Nodes, func(a, b description.Node) int { return strings.Compare(a.Name, b.Name) })
	return description.Cluster{Proxmox: c}, unread, nil
}

func (s *proxmoxServer) tagStyle(ctx context.Context) (string, error) {
	style, err := cluster.NewIndex(s.client).TagStyle(ctx)
	var options []string
	if style.CaseSensitive.True() {
		options = append(options, "case-sensitive=1")
	}
	if style.Ordering != "" {
		options = append(options, "ordering="+style.Ordering)
	}
	return strings.Join(options, ","), err
}

var fileContents = []string{"iso", "vztmpl", "import", "snippets"}

func (s *proxmoxServer) describeNode(ctx context.Context, name string, storages []description.Storage, guests []*object) (_ description.Node, unread []error) {
	node := description.Node{Name: name, Bridges: map[string]int{}, Files: map[string]int64{}}
	// A user may see a guest and not its bridge.
	for _, g := range guests {
		for _, slot := range g.observed.Devices.Of(pve.NIC) {
			if g.observed.Get("node") == name {
				node.Bridges[g.observed.Get(slot.At("bridge"))] = 0
			}
		}
	}
	delete(node.Bridges, "")
	var bridges []struct{ Iface, MTU api.Scalar }
	if err := s.client.Get(ctx, api.Path("nodes", name, "network"), url.Values{"type": {"any_bridge"}}, &bridges); err != nil {
		return node, []error{fmt.Errorf("the bridges and files of %s: %w", name, err)}
	}
	for _, bridge := range bridges {
		node.Bridges[string(bridge.Iface)], _ = strconv.Atoi(string(bridge.MTU))
	}
	for _, storage := range storages {
		for _, content := range model.Words(storage.Content) {
			if !slices.Contains(fileContents, content) || storage.Nodes != "" && !slices.Contains(model.Words(storage.Nodes), name) {
				continue
			}
			var files []struct{ VolID, Size api.Scalar }
			if err := s.client.Get(ctx, api.Path("nodes", name, "storage", storage.ID, "content"), url.Values{"content": {content}}, &files); err != nil {
				unread = append(unread, fmt.Errorf("the files of %s on %s: %w", storage.ID, name, err))
				break
			}
			for _, file := range files {
				node.Files[string(file.VolID)], _ = strconv.ParseInt(string(file.Size), 10, 64)
			}
		}
	}
	return node, unread
}
