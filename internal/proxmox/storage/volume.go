// Package storage puts files on a node's storages, finds them and removes them.
package storage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
)

// The kinds of content that are files.
const (
	ISO      = "iso"
	Template = "vztmpl"
	Import   = "import"
	Snippets = "snippets"
	Backup   = "backup"
)

// File says where a file is. Name is as the server has it; see StoredName.
type File struct{ Node, Storage, Content, Name string }

// ParseVolume takes apart an id such as local:iso/debian.iso.
func ParseVolume(node, id string) (File, error) {
	storage, rest, _ := strings.Cut(id, ":")
	content, name, _ := strings.Cut(rest, "/")
	if storage == "" || content == "" || name == "" || strings.Contains(storage, "/") {
		return File{}, errors.New("must name a file as in local:iso/debian.iso")
	}
	return File{node, storage, content, name}, nil
}

// VolumeID is how a guest's configuration names the file.
func (f File) VolumeID() string { return f.Storage + ":" + f.Content + "/" + f.Name }

func (f File) path(segments ...string) string {
	return api.Path(append([]string{"nodes", f.Node, "storage", f.Storage}, segments...)...)
}

// Volume is an entry of a storage's listing. Size is in bytes, and Changed in seconds since 1970.
type Volume struct {
	ID      string     `json:"volid"`
	Content string     `json:"content"`
	Format  string     `json:"format"`
	Size    api.Scalar `json:"size"`
	Changed api.Scalar `json:"ctime"`
	VMID    api.Scalar `json:"vmid"`
}

// List returns the volumes that the caller may see, ordered by id. content may be empty.
func List(ctx context.Context, client *api.Client, node, storage, content string) ([]Volume, error) {
	params := url.Values{}
	if content != "" {
		params.Set("content", content)
	}
	var volumes []Volume
	err := client.Get(ctx, File{Node: node, Storage: storage}.path("content"), params, &volumes)
	slices.SortFunc(volumes, func(a, b Volume) int { return strings.Compare(a.ID, b.ID) })
	return volumes, err
}

// Find returns a file's entry in the listing, or lifecycle.ErrGone if there is proof that it does not exist.
func Find(ctx context.Context, client *api.Client, file File) (Volume, error) {
	volumes, err := List(ctx, client, file.Node, file.Storage, file.Content)
	if api.Says(err, fmt.Sprintf("storage '%s' does not exist", file.Storage)) {
		return Volume{}, lifecycle.ErrGone
	} else if err != nil {
		return Volume{}, err
	}
	if i := slices.IndexFunc(volumes, func(v Volume) bool { return v.ID == file.VolumeID() }); i >= 0 {
		return volumes[i], nil
	}
	// The listing silently leaves out what the caller may not see, and the kinds that the storage no longer holds.
	switch err := client.Get(ctx, file.path("content", file.VolumeID()), nil, nil); {
	case err == nil || api.Says(err, "failed - no size", "has size zero"):
		return Volume{}, fmt.Errorf("%s exists but is not listed: storage %s must have %s among its content types", file.VolumeID(), file.Storage, file.Content)
	case api.Says(err, "volume_size_info on", "unable to parse directory volume name"):
		return Volume{}, lifecycle.ErrGone
	case api.Says(err, "missing privileges") || api.HasStatus(err, http.StatusForbidden):
		return Volume{}, fmt.Errorf("cannot tell whether %s exists without the privilege Datastore.Allocate on /storage/%s: %w", file.VolumeID(), file.Storage, err)
	default:
		return Volume{}, err
	}
}

// Delete removes a file. The server does so even while a guest uses it, and also succeeds if there is none.
func Delete(ctx context.Context, client *api.Client, file File) error {
	return client.Run(ctx, http.MethodDelete, file.path("content", file.VolumeID()), nil)
}
