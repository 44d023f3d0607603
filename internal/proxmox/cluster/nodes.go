package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
)

// Node is an entry of the cluster's listing. Its figures are zero without Sys.Audit.
type Node struct {
	Name                string `json:"node"`
	Status              string
	Mem, MaxMem, MaxCPU float64
}

func (n Node) Online() bool { return n.Status == "online" }

// Offline is not the opposite of Online: a node whose status daemon lags is neither.
func (n Node) Offline() bool { return n.Status == "offline" }

func (x *Index) Nodes(ctx context.Context) (map[string]Node, error) {
	return Listing(ctx, x, "/nodes", nil, func(n Node) string { return n.Name })
}

// Storage is an entry of a listing of storages. Those lack the ones that the caller has no privilege on.
type Storage struct {
	ID      string     `json:"storage"`
	Type    string     `json:"type"`
	Content string     `json:"content"`
	Shared  api.Scalar `json:"shared"`

	// These are only in the cluster's listing.
	KRBD, Sparse api.Scalar
	Nodes        string

	// These are only in a node's. Format has the formats as keys, and then the default.
	Enabled, Active, Avail api.Scalar
	Format                 []json.RawMessage
}

func (s Storage) Holds(content string) bool { return slices.Contains(model.Words(s.Content), content) }

func (s Storage) IsLocal() bool { return s.ID != "" && !s.Shared.True() }

// IsDirectory holds for the types whose volumes are plain files, so that a linked clone has to be a qcow2 file.
func (s Storage) IsDirectory() bool { return s.Type == "dir" || s.Type == "nfs" || s.Type == "cifs" }

// Formats returns those that a new volume may have, or nothing if the listing does not say.
func (s Storage) Formats() []string {
	var formats map[string]api.Scalar
	if len(s.Format) > 0 {
		_ = json.Unmarshal(s.Format[0], &formats) // Any other shape says nothing.
	}
	maps.DeleteFunc(formats, func(_ string, supported api.Scalar) bool { return !supported.True() })
	return slices.Sorted(maps.Keys(formats))
}

func (x *Index) Storages(ctx context.Context) (map[string]Storage, error) {
	return Listing(ctx, x, "/storage", nil, func(s Storage) string { return s.ID })
}

// AllStoragesOn returns the storages as a node sees them, by id, with those that it cannot use.
func (x *Index) AllStoragesOn(ctx context.Context, node string) (map[string]Storage, error) {
	return Listing(ctx, x, api.Path("nodes", node, "storage"), url.Values{"format": {"1"}}, func(s Storage) string { return s.ID })
}

// StoragesOn returns the storages that a node can use, by id.
func (x *Index) StoragesOn(ctx context.Context, node string) (map[string]Storage, error) {
	all, err := x.AllStoragesOn(ctx, node)
	usable := maps.Clone(all)
	maps.DeleteFunc(usable, func(_ string, s Storage) bool { return !s.Enabled.True() })
	return usable, err
}

// ThroughAnyNode does work that may be repeated on a storage. If its node is down and the storage is shared, it tries
// the others.
func ThroughAnyNode(ctx context.Context, client *api.Client, node, storage string, work func(node string) error) error {
	failure := work(node)
	if !api.NodeIsDown(failure) {
		return failure
	}
	// Without these listings, the first failure stands.
	index := NewIndex(client)
	storages, _ := index.Storages(ctx)
	if !storages[storage].Shared.True() {
		return failure
	}
	nodes, _ := index.Nodes(ctx)
	allowed := model.Words(storages[storage].Nodes)
	for _, other := range slices.Sorted(maps.Keys(nodes)) {
		if other == node || nodes[other].Offline() || len(allowed) > 0 && !slices.Contains(allowed, other) {
			continue
		}
		if err := work(other); !api.NodeIsDown(err) {
			return err
		}
	}
	return failure
}
