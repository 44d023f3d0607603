package files

import (
	"context"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/preflight"
	"fixpoint/internal/proxmox/needs"
	"fixpoint/internal/proxmox/storage"
)

func fileThings(file model.Object) []preflight.Thing {
	return needs.Stored(file.Get("node"), file.Facts[factVolume])
}

var downloadForesight = lifecycle.Foresight{Is: fileThings, Needs: func(_ context.Context, o *lifecycle.Outlook) []preflight.Need {
	if !o.Creating {
		return nil
	}
	// A file that has the checksum is used as it is.
	all, remote := needs.NewFile(downloadTarget(o.Intent), o.MayHave("unmanaged", "1") || o.Steps.Has("checksum")), remoteOf(o.Intent)
	if step, _ := o.Steps.Find("url"); all != nil && remote.URL != "" {
		all = append(all, needs.URL(o.Intent.Get("node"), storage.HostOf(remote.URL), remote.URL, remote.Insecure).At(step.Path).When(preflight.Advisory))
	}
	return all
}}

var uploadForesight = lifecycle.Foresight{Is: fileThings, Needs: func(_ context.Context, o *lifecycle.Outlook) []preflight.Need {
	if !o.Creating {
		return nil
	}
	all := needs.NewFile(uploadTarget(o.Intent), o.MayHave("takeover", "1"))
	if path := o.Intent.Get("source.path"); path != "" && !isURL(path) {
		all = append(all, needs.LocalFile(path).When(preflight.Late))
	}
	return all
}}
