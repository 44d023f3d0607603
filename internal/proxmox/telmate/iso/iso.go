// Package iso is the models and the driver of ISO images that the provider makes or fetches, and then uploads.
package iso

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/storage"
)

// The facts of an image.
const (
	// FactID is its volume id.
	FactID = "@id"
	// FactSize is its size in bytes.
	FactSize = "@size"
	// FactSHA256 is its checksum when it was uploaded. The server does not keep it.
	FactSHA256 = "@sha256"
)

// defaultTime limits a creation for which neither the resource nor the provider names a timeout.
const defaultTime = 20 * time.Minute

type fields = map[string]*converge.Field

// newModel declares an image whose file name follows from the address "name".
func newModel(own fields) *converge.Model {
	own["node"] = &converge.Field{Kind: converge.Matching(`[a-zA-Z0-9][a-zA-Z0-9-]*`, "a node's name"), Change: converge.Fixed, Doc: "The node to upload through."}
	own["storage"] = &converge.Field{Kind: converge.Matching(`[a-zA-Z][\w.-]*`, "a storage's id"), Change: converge.Fixed, Doc: "A storage that takes ISO images."}
	return &converge.Model{Fields: own, Describe: func(s converge.Settings) string { return "ISO image " + s["name"] }}
}

// nameKind takes what becomes a valid file name, and is met by the name that the server makes of it.
func nameKind(fileName func(string) string, samples ...string) converge.Kind {
	return converge.Kind{
		Parse: func(name string) (string, error) {
			name = strings.TrimSpace(name)
			return name, storage.CheckName(storage.ISO, fileName(name))
		},
		Same: func(want, have string, _ converge.Settings) bool {
			return storage.StoredName(want) == storage.StoredName(have)
		},
		Samples: samples,
	}
}

// Driver implements lifecycle.Driver for one kind of image.
type Driver struct {
	session  *cluster.Session
	fileName func(name string) string
	// produce writes the image, and may use the directory that it is in. It returns the checksum that the image must
	// have, if there is one.
	produce func(ctx context.Context, intent converge.Settings, image *os.File) (storage.Checksum, error)
}

func (d Driver) file(s converge.Settings) storage.File {
	return storage.File{Node: s["node"], Storage: s["storage"], Content: storage.ISO, Name: storage.StoredName(d.fileName(s["name"]))}
}

// Read implements lifecycle.Driver.
func (d Driver) Read(ctx context.Context, last converge.Settings, _ lifecycle.Occasion) (converge.Settings, error) {
	client, err := d.session.Client()
	if err != nil {
		return nil, err
	}
	if last["node"] == "" {
		return nil, errors.New("its id names no node")
	}
	volume, err := storage.Find(ctx, client, d.file(last))
	now := converge.Settings{"node": last["node"], "storage": last["storage"], "name": last["name"], FactID: volume.ID, FactSize: string(volume.Size)}
	now.Set(FactSHA256, last[FactSHA256])
	return now, err
}

// Create implements lifecycle.Driver.
func (d Driver) Create(ctx context.Context, change *lifecycle.Change) error {
	client, err := d.session.Client()
	if err != nil {
		return err
	}
	limit, _ := time.ParseDuration(change.Intent["timeout"])
	limit = cmp.Or(limit, d.session.TaskTime, defaultTime)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the timeout of %s has passed", limit))
	defer cancel()

	// An upload would overwrite it without asking.
	file := d.file(change.Intent)
	listed, err := storage.List(ctx, client, file.Node, file.Storage, file.Content)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(listed, func(v storage.Volume) bool { return v.ID == file.VolumeID() }) {
		return fmt.Errorf("%s exists already, and was left alone. Choose another name, or delete that file", file.VolumeID())
	}

	directory, err := os.MkdirTemp(d.session.TempDir, "fixpoint-iso-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	image, err := os.Create(filepath.Join(directory, "image.iso"))
	if err != nil {
		return err
	}
	defer image.Close()
	payload, err := d.payload(ctx, change.Intent, image)
	if err == nil {
		err = storage.Upload(ctx, client, file, payload)
	}
	if err != nil {
		return err
	}
	change.Created(converge.Settings{"node": file.Node, "storage": file.Storage, "name": change.Intent["name"]})
	if payload.Checksum.Algorithm == storage.SHA256 {
		change.Remember(FactSHA256, payload.Checksum.Value)
	}
	return nil
}

func (d Driver) payload(ctx context.Context, intent converge.Settings, image *os.File) (payload storage.Payload, err error) {
	if payload.Checksum, err = d.produce(ctx, intent, image); err != nil {
		return payload, err
	}
	payload.Data = image
	if payload.Size, err = image.Seek(0, io.SeekEnd); err == nil && payload.Checksum.Value == "" {
		payload.Checksum, err = storage.Digest(ctx, payload.Reader())
	}
	return payload, err
}

// Update implements lifecycle.Driver. Every change replaces an image, so no plan leads here.
func (Driver) Update(context.Context, *lifecycle.Change) error {
	return errors.New("an image cannot be changed in place")
}

// Delete implements lifecycle.Driver.
func (d Driver) Delete(ctx context.Context, change *lifecycle.Change) error {
	client, err := d.session.Client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(d.session.TaskTime, defaultTime))
	defer cancel()
	return storage.Delete(ctx, client, d.file(change.Observed))
}
