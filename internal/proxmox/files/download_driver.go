package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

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
	if offered, err := storage.QueryURL(ctx, client, d.probes(), now["node"], remoteOf(last)); err != nil {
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
	offered, unreachable := storage.QueryURL(ctx, client, d.probes(), file.Node, remote)
	if file.Name == "" {
		if file.Name = storage.StoredName(usableName(change.Intent, offered.Name)); file.Name == "" {
			return cmp.Or(unreachable, fmt.Errorf("set file_name: %w", storage.CheckName(file.Content, storage.StoredName(offered.Name))))
		}
	}
	return d.takeTurn(ctx, change, file, func(ctx context.Context, t turn) error {
		if err := t.fetch(ctx, remote, offered, unreachable); err != nil {
			return err
		}
		for _, address := range downloadOrigin {
			change.Remember(address, change.Intent[address])
		}
		if remote.Compression != "" {
			change.Remember(factSent, string(offered.Size))
		}
		_, err := t.own(ctx)
		return err
	})
}

// fetch downloads a file, or borrows somebody else's that has the right checksum.
func (t turn) fetch(ctx context.Context, remote storage.Remote, offered storage.Metadata, unreachable error) error {
	wanted := cmp.Or(remote.Checksum.Value, remote.URL) + remote.Compression
	if done, err := t.Has(wanted); done || err != nil {
		return err
	}
	before, err := t.Listed(ctx)
	if err != nil {
		return err
	}
	existed, mayReplace := before != storage.Volume{}, t.change.Intent["unmanaged"] == "1"
	download := func() error { return storage.DownloadURL(ctx, t.Client, t.File, remote) }
	if existed {
		switch err := download(); {
		case err == nil && mayReplace:
			t.Claim(wanted)
			return nil
		case err == nil:
			t.Spare()
			t.change.Remember(factBorrowed, "1")
			t.change.Warn(nil, "was there already", "It has the checksum, so it is used as it is, and destroying this resource will leave it. "+
				"With overwrite_unmanaged = true it would be deleted then.")
			return nil
		case !saysInTheWay(err) && !api.Says(err, "checksum mismatch"):
			return err
		case !mayReplace:
			return t.InTheWay(mayReplaceDownload)
		case unreachable != nil:
			return fmt.Errorf("the file of that name was left alone, because the URL does not answer: %w", unreachable)
		}
		if err := storage.Delete(ctx, t.Client, t.File); err != nil {
			return err
		}
	}
	size := string(offered.Size)
	if remote.Compression != "" || size == "0" {
		size = ""
	}
	switch err := t.Confirm(ctx, download(), storage.Volume{}, size); {
	case saysInTheWay(err):
		return t.InTheWay(mayReplaceDownload)
	case err != nil:
		return explainDownload(err, unreachable)
	}
	t.Claim(wanted)
	return nil
}

const mayReplaceDownload = "Set overwrite_unmanaged = true to replace it"

func saysInTheWay(err error) bool { return api.Says(err, "refusing to override existing file") }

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

// offeredSize returns the size that a URL offers, or "" if that is not known.
func (k *keeper) offeredSize(node string, remote storage.Remote) string {
	client, err := k.session.Client()
	if err != nil {
		return ""
	}
	offered, _ := storage.QueryURL(context.Background(), client, k.probes(), node, remote)
	return strings.TrimPrefix(string(offered.Size), "0")
}
