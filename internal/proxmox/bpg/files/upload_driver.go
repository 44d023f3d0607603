package files

import (
	"cmp"
	"context"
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
	if err != nil || occasion != lifecycle.Refresh {
		return now, err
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
		probeURL(ctx, last, now)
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
	return u.write(ctx, change, uploadTarget(change.Intent), func(ctx context.Context, t turn, _ source) (bool, error) {
		existed, err := t.exists(ctx)
		if existed && change.Intent["overwrite"] != "1" {
			return false, t.errExists("overwrite")
		} else if existed {
			change.Warn(nil, "takes the place of a file of that name", "Destroying this resource will delete it. With overwrite = false it would have been left alone.")
		}
		return true, err
	})
}

// Update implements lifecycle.Driver.
func (u uploader) Update(ctx context.Context, change *lifecycle.Change) error {
	have, file := change.Observed, fileOf(change.Observed)
	err := u.write(ctx, change, file, func(ctx context.Context, t turn, content source) (bool, error) {
		switch {
		case takesSSH(file.Content):
			return true, nil
		case have[factAltered] == "" && have[factSum] == content.Checksum.Value && have[factSize] == strconv.FormatInt(content.Size, 10):
			return false, nil
		case file.Name != storage.StoredName(file.Name):
			return false, fmt.Errorf("the API would store the new content as %s: give that as file_name", storage.StoredName(file.Name))
		case file.Content == storage.ISO:
			// An upload writes into the old file, which a running VM may have open.
			return true, storage.Delete(ctx, t.client, file)
		}
		return true, nil
	})
	if err == nil {
		change.Remember(uploads, change.After(uploads))
	}
	return err
}

// write makes the file what the configuration says. Once the source is in hand and verified, prepare says whether
// it has to be sent.
func (u uploader) write(ctx context.Context, change *lifecycle.Change, file storage.File, prepare func(context.Context, turn, source) (bool, error)) error {
	return u.takeTurn(ctx, change, file, func(ctx context.Context, t turn) error {
		content, err := openSource(ctx, change.Intent, u.session.TempDir)
		if err != nil {
			return err
		}
		defer content.close()
		wanted := content.Checksum.Value + change.Intent["mode"]
		needed := t.claimed != wanted
		if needed {
			needed, err = prepare(ctx, t, content)
		}
		if needed && err == nil {
			if takesSSH(file.Content) {
				err = u.writeOverSSH(ctx, t, content.Payload)
			} else {
				err = storage.Upload(ctx, t.client, file, content.Payload)
			}
		}
		if err != nil {
			return err
		}
		for _, fact := range []string{factDate, factTag, factSourceSize, factSourceSum, factSourceStamp, factSourceMoved, factMode} {
			change.Remember(fact, content.facts[fact])
		}
		change.Remember(factSum, content.Checksum.Value)
		change.Remember(factWritten, strconv.FormatInt(time.Now().Unix(), 10))
		volume, err := u.own(ctx, t, wanted)
		if err == nil && string(volume.Size) != strconv.FormatInt(content.Size, 10) {
			return fmt.Errorf("%d bytes were sent, but the storage lists %s", content.Size, volume.Size)
		}
		return err
	})
}
