package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	c "fixpoint/internal/converge"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/storage"
)

// downloadOrigin is what a file was downloaded with. The server forgets it, so each read passes it on.
var downloadOrigin = []string{"url", "checksum", "algorithm", "compression"}

type downloader struct{ *keeper }

// Read implements lifecycle.Driver.
func (d downloader) Read(ctx context.Context, last c.Settings, occasion lifecycle.Occasion) (c.Settings, error) {
	client, now, err := d.observe(ctx, last)
	if err != nil {
		return nil, err
	}
	for _, address := range downloadOrigin {
		now.Set(address, last[address])
	}
	if delete(now, factOffered); occasion != lifecycle.Refresh || now["url"] == "" || last["overwrite"] == "0" {
		return now, nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	if offered, err := storage.QueryURL(ctx, client, now["node"], remoteOf(last)); err != nil {
		now[factUnreachable] = err.Error()
	} else if offered.Size != "0" {
		now.Set(factOffered, string(offered.Size))
	}
	// The size of a decompressed file says nothing about what was sent.
	if now["compression"] != "" {
		now.Set(factSent, cmp.Or(now[factSent], now[factOffered]))
	}
	return now, nil
}

// Create implements lifecycle.Driver.
func (d downloader) Create(ctx context.Context, change *lifecycle.Change) error {
	client, err := d.session.Client()
	if err != nil {
		return err
	}
	file, remote := downloadTarget(change.Intent), remoteOf(change.Intent)
	// Some web servers answer only GET, so this counts only where nothing else will do.
	offered, unreachable := storage.QueryURL(ctx, client, file.Node, remote)
	if file.Name == "" {
		if file.Name = storage.StoredName(usableName(change.Intent, offered.Name)); file.Name == "" {
			return cmp.Or(unreachable, fmt.Errorf("set file_name: %w", storage.CheckName(file.Content, storage.StoredName(offered.Name))))
		}
	}
	return d.takeTurn(ctx, change, file, func(ctx context.Context, t turn) error {
		wanted := fmt.Sprint(remote)
		if t.claimed != wanted {
			if borrowed, err := t.fetch(ctx, remote, unreachable); err != nil {
				return err
			} else if borrowed {
				change.Remember(factBorrowed, "1")
				wanted = factBorrowed // The next resource has to find that out too.
			}
		}
		for _, address := range downloadOrigin {
			change.Remember(address, change.Intent[address])
		}
		if remote.Compression != "" {
			change.Remember(factSent, string(offered.Size))
		}
		_, err := d.own(ctx, t, wanted)
		return err
	})
}

// fetch downloads a file, and reports whether it found somebody else's with the right checksum instead.
func (t turn) fetch(ctx context.Context, remote storage.Remote, unreachable error) (borrowed bool, err error) {
	client, file, mayReplace := t.client, t.file, t.change.Intent["unmanaged"] == "1"
	existed, err := t.exists(ctx)
	if err != nil {
		return false, err
	}
	err = storage.DownloadURL(ctx, client, file, remote)
	switch inTheWay := api.Says(err, "refusing to override existing file") || existed && api.Says(err, "checksum mismatch"); {
	case err == nil:
		return existed && !mayReplace, nil
	case !inTheWay:
		return false, explainDownload(err, unreachable)
	case !mayReplace:
		return false, t.errExists("overwrite_unmanaged")
	case unreachable != nil:
		return false, fmt.Errorf("the file of that name was left alone, because the URL does not answer: %w", unreachable)
	}
	if err := storage.Delete(ctx, client, file); err != nil {
		return false, err
	}
	return false, storage.DownloadURL(ctx, client, file, remote)
}

// explainDownload adds the web server's answer to a failure that has only wget's exit code.
func explainDownload(err, unreachable error) error {
	if api.Says(err, "download failed") {
		return errors.Join(err, unreachable)
	}
	return err
}

// Update implements lifecycle.Driver. Every change that needs the server is a replacement.
func (d downloader) Update(context.Context, *lifecycle.Change) error {
	return errors.New("a downloaded file cannot be changed in place")
}

// Delete implements lifecycle.Driver.
func (d downloader) Delete(ctx context.Context, change *lifecycle.Change) error {
	if change.Observed[factBorrowed] != "" && change.Intent["unmanaged"] != "1" {
		change.Warn(nil, "stays on the storage", "It was there before this resource, which only checked its checksum.")
		return nil
	}
	return d.keeper.Delete(ctx, change)
}
