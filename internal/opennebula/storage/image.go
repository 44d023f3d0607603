// Package storage declares images and datastores.
package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

// imageTypes is in the order of the server's numbers.
var imageTypes = []string{"OS", "CDROM", "DATABLOCK", "KERNEL", "RAMDISK", "CONTEXT"}

const (
	imageFailed = 5
	// probeTime is how long a datastore may take to report its capacity. One whose driver fails never does.
	probeTime = 2 * time.Minute
)

// Image is opennebula_image.
func Image() object.Type {
	f := object.NewFields()
	persistent := f.Flag("persistent", "persistent", "Whether one VM at a time uses the image itself, and its changes stay.").Default("NO")
	f.Field(persistent).Insists = true
	return object.Type{
		Pool: object.Images, Doc: "A disk image or a file.", Fields: f, HoldsData: true, Verbatim: []string{"size", "datastore"},
		Body: converge.Members{
			f.Identity(), f.Ownership(), f.Lock(), f.Description(), f.Tags(), f.Sections(), f.Timeouts("create", "delete"), f.Minutes(), persistent,
			f.Number("datastore_id", "datastore", object.ID.Sampled("1"), "The datastore that holds it.").Required(),
			f.Of(converge.String("clone_from_image", "original"), converge.Field{Role: converge.Origin, Source: true, Doc: "The id or name of an image to copy."}),
			f.Of(converge.String("path", "path"), converge.Field{Role: converge.Origin, Doc: "A URL, or a path on the front-end, to fetch it from."}).Computed(),
			f.Chosen(f.String("type", "type", converge.OneOf(imageTypes...).Sampled("DATABLOCK", "OS"), "What it is used as.")).Computed(),
			f.Chosen(f.Number("size", "size", object.Count.Sampled("64", "128"), "The size in MiB of an empty image.")).Unset(0).Computed(),
			f.Chosen(f.String("format", "format", object.Word.Sampled("qcow2", "raw"), "The format of an empty image, such as raw or qcow2.")).Computed(),
			f.Chosen(f.String("dev_prefix", "tags.dev_prefix", object.Text.Sampled("vd", "sd"), "The prefix of its device name in a guest.")).Computed(),
			f.String("driver", "tags.driver", object.Word.Sampled("qcow2", "raw"), "The format that older servers tell the hypervisor.").Computed().Loose(),
			object.Unchosen(f.String("target", "tags.target", object.Text.Sampled("vdx", "vdy"), "Its device name in a guest.")),
		},
		Check:  func(d *converge.Desired) diag.List { return object.Exclusive(d, "original", "path", "size") },
		Review: reviewImage, Observe: observeImage, Allocate: createImage, Update: updateImage,
		Delete: func(j *object.Job) error {
			return object.InTurn(func() error { return j.Do("delete") }, func() error { return j.UntilGone(imageFailed) })
		},
	}
}

func observeImage(r *object.Reading) error {
	for address, key := range map[string]string{"datastore": "DATASTORE_ID", "size": "SIZE", "format": "FORMAT"} {
		r.Out.Set(address, r.Body.Get(key))
	}
	r.Out["persistent"] = object.YesNo.Canonical(r.Body.Get("PERSISTENT"))
	if number := r.Body.Int("TYPE"); number >= 0 && number < len(imageTypes) {
		r.Out["type"] = imageTypes[number]
	}
	if r.Body.Get("PATH") != "" {
		r.Out["@copied"] = "1"
	}
	return nil
}

func reviewImage(p *converge.Proposal) {
	if p.Creating {
		// A datastore that has a driver gives it to an empty image.
		p.Unknown("tags.driver")
		if step, ok := p.Steps.Find("size"); ok && p.Steps.Has("path") {
			p.Warn(step.Path, "takes its size from its file", "The server ignores size for an image that has a path.")
		}
	}
	for _, step := range p.Steps {
		switch {
		case p.Creating:
		case (step.Address == "size" || step.Address == "format") && p.Observed["@copied"] != "" && !object.Edited(p, step):
			p.Drop(step.Address)
		case (step.Address == "size" || step.Address == "format") && p.Observed["@copied"] != "":
			object.Keep(p, step, "The server takes it from the file that the image was made of.")
		case step.Address == "format":
			object.Keep(p, step, "The server cannot convert an image. Write the server's value to accept it, or use -replace to start again.")
		}
	}
	object.ReplaceIfEdited(p, "size", "datastore")
}

func createImage(j *object.Job) error {
	err := allocateImage(j)
	if api.LacksSpace(err) {
		// A new datastore has no space until its driver has reported some.
		if unknown := awaitCapacity(j); unknown != nil {
			return fmt.Errorf("%w: %w", err, unknown)
		}
		err = allocateImage(j)
	}
	if err != nil {
		return err
	}
	return j.Until(func(body *api.Node) (string, error) {
		const initial, locked, lockedInUse, lockedPersistent = 0, 4, 9, 10
		switch state := body.Int("STATE"); {
		case state == imageFailed:
			return "", object.Failure(body, "the datastore could not make it")
		case slices.Contains([]int{initial, locked, lockedInUse, lockedPersistent}, state):
			return "the datastore to make the image", nil
		}
		return "", nil
	})
}

func awaitCapacity(j *object.Job) error {
	ctx, cancel := context.WithTimeoutCause(j.Context, probeTime, errors.New("it has not. Look for its driver's error in oned.log"))
	defer cancel()
	return api.Await(ctx, func() (string, error) {
		datastore, err := j.Info(ctx, object.Datastores, api.Number(j.Intent["datastore"]))
		if err != nil || datastore.Int("TOTAL_MB") > 0 {
			return "", err
		}
		return "the datastore to report its capacity", nil
	})
}

func allocateImage(j *object.Job) error {
	datastore := api.Number(j.Intent["datastore"])
	if original := j.Intent["original"]; original != "" {
		id := api.Number(original)
		if id < 0 {
			var err error
			if id, err = j.Named(j.Context, object.Images, original); err != nil {
				return err
			}
		}
		j.Recognise(func(image *api.Node) bool { return image.Int("DATASTORE_ID") == datastore && image.Get("PATH") != "" })
		return j.MakeWith("image.clone", id, j.Intent["name"], datastore)
	}
	template := j.Draft()
	for key, address := range map[string]string{"TYPE": "type", "SIZE": "size", "FORMAT": "format", "PATH": "path", "PERSISTENT": "persistent"} {
		if value := j.Intent[address]; value != "" {
			template.Set(key, value)
		}
	}
	return j.AllocateTemplate(template, datastore)
}

func updateImage(j *object.Job) error {
	if step, ok := j.Steps.Find("type"); ok {
		if err := j.Do("chtype", step.To); err != nil {
			return err
		}
	}
	if j.Steps.Has("persistent") {
		return j.Do("persistent", j.After("persistent") == "YES")
	}
	return nil
}
