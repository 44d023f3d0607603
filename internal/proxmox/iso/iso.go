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
	"strconv"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/storage"
	"fixpoint/internal/wait"
)

// The facts of an image.
const (
	// FactID is its volume id.
	FactID = "@id"
	// FactSize is its size in bytes.
	FactSize = "@size"
	// FactSHA256 is a cloud-init image's checksum when it was uploaded, which the server does not keep.
	FactSHA256 = "@sha256"
	// factChanged is its time in the listing. factAltered is set once that or its size is no longer what we left.
	factChanged = "@changed"
	factAltered = "@altered"
)

// defaultTime limits a creation for which neither the resource nor the provider names a timeout.
const defaultTime = 20 * time.Minute

type fields = map[string]*converge.Field

// newModel declares an image whose file name follows from the address "name".
func newModel(own fields, fileName func(name string) string) *converge.Model {
	own["node"] = &converge.Field{Kind: converge.Matching(`[a-zA-Z0-9][a-zA-Z0-9-]*`, "a node's name"), Change: converge.Fixed, Doc: "The node to upload through."}
	own["storage"] = &converge.Field{Kind: converge.Matching(`[a-zA-Z][\w.-]*`, "a storage's id"), Change: converge.Fixed, Doc: "A storage that takes ISO images."}
	return &converge.Model{
		Fields: own, Describe: func(s converge.Settings) string { return "ISO image " + s["name"] },
		Review: func(p *converge.Proposal) {
			switch {
			case p.Creating && p.Intent["storage"] != "" && p.Intent["name"] != "":
				// With the id in the plan, new content leaves the guests that have the image out of it.
				p.Foresee(FactID, fileOf(p.Intent, fileName).VolumeID())
			case p.Observed[factAltered] != "":
				renew(p, "It has been changed on the storage.")
			}
		},
	}
}

// uploads counts how often an image was written again. The step that raises it stands for the next upload.
const uploads = "@uploads"

// renew plans to write an image again although its configuration is the same.
func renew(p *converge.Proposal, reason string) {
	if !p.Steps.Has(uploads) {
		p.Warn(nil, "will be uploaded again", reason)
		planUpload(p)
	}
}

func planUpload(p *converge.Proposal) {
	if p.Steps.Has(uploads) {
		return
	}
	count, _ := strconv.Atoi(p.Observed[uploads])
	p.Steps = append(p.Steps, converge.Step{Address: uploads, From: p.Observed[uploads], To: strconv.Itoa(count + 1)})
	p.Unknown(FactSize, FactSHA256)
}

func fileOf(s converge.Settings, fileName func(name string) string) storage.File {
	return storage.File{Node: s["node"], Storage: s["storage"], Content: storage.ISO, Name: storage.StoredName(fileName(s["name"]))}
}

// parseID takes an image's volume id, which an import puts after the node and a slash. Its name is the file's.
func parseID(id string) (converge.Settings, error) {
	identity := converge.Settings{}
	if node, volume, _ := strings.Cut(id, "/"); !strings.Contains(node, ":") {
		identity["node"], id = node, volume
	}
	file, err := storage.ParseVolume("", id)
	if err == nil && file.Content != storage.ISO {
		err = errors.New("must name an ISO image")
	}
	identity["storage"], identity["name"] = file.Storage, file.Name
	return identity, err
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
	showsSum bool
	// produce writes the image, and may use the directory that it is in. It returns the checksum that the image must
	// have, if there is one.
	produce func(ctx context.Context, intent converge.Settings, image *os.File) (storage.Checksum, error)
}

func (d Driver) file(s converge.Settings) storage.File {
	return fileOf(s, d.fileName)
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
	now.Set(factChanged, string(volume.Changed))
	for _, fact := range []string{factAltered, factImported, uploads} {
		now.Set(fact, last[fact])
	}
	if d.showsSum {
		now.Set(FactSHA256, last[FactSHA256])
	}
	for _, fact := range []string{FactSize, factChanged} {
		if last[fact] != "" && last[fact] != now[fact] {
			now[factAltered] = "1"
		}
	}
	return now, err
}

// Create implements lifecycle.Driver.
func (d Driver) Create(ctx context.Context, change *lifecycle.Change) error {
	file := d.file(change.Intent)
	err := d.write(ctx, change, file)
	if err == nil {
		change.Created(converge.Settings{"node": file.Node, "storage": file.Storage, "name": change.Intent["name"]})
	}
	return err
}

// Update implements lifecycle.Driver. The old image stays until the new one is in hand.
func (d Driver) Update(ctx context.Context, change *lifecycle.Change) error {
	err := d.write(ctx, change, d.file(change.Observed))
	if err == nil {
		for _, fact := range []string{FactSize, factChanged, factAltered, factImported} {
			change.Remember(fact, "")
		}
		change.Remember(uploads, change.After(uploads))
	}
	return err
}

func (d Driver) write(ctx context.Context, change *lifecycle.Change, file storage.File) error {
	t, err := storage.TakeTurn(ctx, d.session, file)
	if err != nil {
		return err
	}
	defer t.Release()
	limit, _ := time.ParseDuration(change.Intent["timeout"])
	limit = cmp.Or(limit, d.session.TaskTime, defaultTime)
	ctx, cancel := wait.Within(ctx, limit)
	defer cancel()

	inputs := change.Intent.Clone()
	inputs.Remove("node")
	inputs.Remove("timeout")
	wanted := fmt.Sprintf("%q", inputs)
	stored, err := t.Has(wanted)
	if !stored && err == nil {
		err = d.upload(ctx, t, change)
	} else if stored {
		change.Remember(FactSHA256, "")
	}
	if err == nil {
		t.Claim(wanted)
	}
	return err
}

func (d Driver) upload(ctx context.Context, t storage.Turn, change *lifecycle.Change) error {
	if change.Creating {
		if err := vacant(ctx, t); err != nil {
			return err
		}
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
	if err != nil {
		return err
	}
	if change.Creating {
		err = vacant(ctx, t) // Fetching the image may have taken long.
	} else {
		err = storage.Delete(ctx, t.Client, t.File) // An upload writes into the old file, which a running VM may have open.
	}
	if err != nil {
		return err
	}
	err = t.Confirm(ctx, storage.Upload(ctx, t.Client, t.File, payload), storage.Volume{}, strconv.FormatInt(payload.Size, 10))
	if err == nil {
		change.Remember(FactSHA256, payload.Checksum.Value)
	}
	return err
}

// vacant fails if there is a file of the name, which an upload would overwrite without asking.
func vacant(ctx context.Context, t storage.Turn) error {
	found, err := t.Listed(ctx)
	if found != (storage.Volume{}) {
		return t.InTheWay("Choose another name, or delete that file")
	}
	return err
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

// Delete implements lifecycle.Driver.
func (d Driver) Delete(ctx context.Context, change *lifecycle.Change) error {
	t, err := storage.TakeTurn(ctx, d.session, d.file(change.Observed))
	if err != nil {
		return err
	}
	defer t.Release()
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(d.session.TaskTime, defaultTime))
	defer cancel()
	return t.Delete(ctx)
}
