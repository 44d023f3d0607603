package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/storage"
)

// doubtTime is how long after a write a snippet is read even though its listing is the same. The listing counts in
// seconds, so it does not show a second write of the same size that follows ours at once.
const doubtTime = time.Minute

type uploader struct{ *keeper }

// Read implements lifecycle.Driver.
func (u uploader) Read(ctx context.Context, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	client, now, err := u.observe(ctx, last)
	if err != nil {
		return nil, err
	}
	if saltSums(now); occasion != lifecycle.Refresh {
		return now, nil
	}
	size, _ := strconv.Atoi(now[factSize])
	written, _ := strconv.ParseInt(now[factWritten], 10, 64)
	doubtful := last[factChanged] == "" || now[factAltered] != "" || time.Since(time.Unix(written, 0)) < doubtTime
	if doubtful && now["content"] == storage.Snippets && size <= smallFile {
		u.inspect(ctx, client, now)
	}
	switch path := last["source.path"]; {
	case path == "" || last["source.sum"] != "":
	case isURL(path):
		u.probeURL(ctx, last, now)
	default:
		probeFile(ctx, path, now, func(size string) bool { return size == now[factSize] })
		// Of a file that another provider uploaded, only the size can be compared. Later changes count from here.
		if now[factAltered] == "" {
			now.Set(factSum, cmp.Or(now[factSum], now[factSourceSum]))
		}
	}
	return now, ctx.Err()
}

// Create implements lifecycle.Driver.
func (u uploader) Create(ctx context.Context, change *lifecycle.Change) error {
	return u.write(ctx, change, uploadTarget(change.Intent), func(ctx context.Context, t turn, content source) error {
		before, err := t.Listed(ctx)
		switch {
		case err != nil:
			return err
		case before == storage.Volume{}:
		case change.Intent["takeover"] != "1":
			return t.InTheWay("Set overwrite = true to replace it")
		default:
			change.Warn(nil, "takes the place of a file of that name", "Destroying this resource will delete it.")
		}
		return u.send(ctx, t, content, before)
	})
}

// Update implements lifecycle.Driver.
func (u uploader) Update(ctx context.Context, change *lifecycle.Change) error {
	have, file := change.Observed, fileOf(change.Observed)
	err := u.write(ctx, change, file, func(ctx context.Context, t turn, content source) error {
		overAPI := !takesSSH(file.Content)
		switch {
		case overAPI && have[factAltered] == "" && have[factSum] == salted(content.Checksum.Value, have[factSum]):
			return nil
		case overAPI && file.Name != storage.StoredName(file.Name):
			return fmt.Errorf("the API would store the new content as %s: give that as file_name", storage.StoredName(file.Name))
		case file.Content == storage.ISO:
			// An upload writes into the old file, which a running VM may have open.
			if err := storage.Delete(ctx, t.Client, file); err != nil {
				return err
			}
		}
		before, err := t.Listed(ctx)
		if err == nil {
			err = u.send(ctx, t, content, before)
		}
		if errors.As(err, new(storage.Unsure)) {
			// The listing does not show a write of the same size within the same second.
			change.Remember(factAltered, perhaps)
		}
		return err
	})
	if err == nil {
		change.Remember(uploads, change.After(uploads))
	}
	return err
}

// send writes the file, which was listed as before.
func (u uploader) send(ctx context.Context, t turn, content source, before storage.Volume) (err error) {
	if takesSSH(t.File.Content) {
		err = u.writeOverSSH(ctx, t, content.Payload)
	} else {
		err = storage.Upload(ctx, t.Client, t.File, content.Payload)
	}
	return t.Confirm(ctx, err, before, strconv.FormatInt(content.Size, 10))
}

// write makes the file what the configuration says. store runs once the source is in hand and verified, unless
// another resource has just stored the same.
func (u uploader) write(ctx context.Context, change *lifecycle.Change, file storage.File, store func(context.Context, turn, source) error) error {
	return u.takeTurn(ctx, change, file, func(ctx context.Context, t turn) error {
		content, err := openSource(ctx, change.Intent, u.session.TempDir)
		if err != nil {
			return err
		}
		defer content.close()
		wanted := content.Checksum.Value + change.Intent["mode"]
		stored, err := t.Has(wanted)
		if !stored && err == nil {
			err = store(ctx, t, content)
		}
		if err != nil {
			return err
		}
		t.Claim(wanted)
		for _, fact := range []string{factDate, factTag, factSourceSize, factSourceStamp, factSourceMoved, factMode} {
			change.Remember(fact, content.facts[fact])
		}
		sum := salted(content.Checksum.Value, "")
		change.Remember(factSum, sum)
		change.Remember(factSourceSum, sum)
		change.Remember(factWritten, strconv.FormatInt(time.Now().Unix(), 10))
		volume, err := t.own(ctx)
		if err == nil && string(volume.Size) != strconv.FormatInt(content.Size, 10) {
			return fmt.Errorf("%d bytes were sent, but the storage lists %s", content.Size, volume.Size)
		}
		return err
	})
}
