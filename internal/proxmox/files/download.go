package files

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/storage"
)

const (
	// factSent is the size that the web server gave when the file was fetched, and factOffered the one it gives now.
	factSent    = "@sent"
	factOffered = "@offered"
	// factBorrowed marks a file that was there before, with the right checksum. It stays somebody else's.
	factBorrowed = "@borrowed"
)

var webAddress = c.Kind{
	Parse: func(text string) (string, error) {
		text = strings.TrimSpace(text)
		parsed, err := url.Parse(text)
		if err != nil || !isURL(text) || parsed.Host == "" {
			return "", errors.New("must be an http or https URL")
		}
		return parsed.Scheme + text[len(parsed.Scheme):], nil
	},
}

var hexadecimal = c.Kind{Parse: func(text string) (string, error) { return strings.ToLower(strings.TrimSpace(text)), nil }}

var fileName = c.Kind{
	Parse: c.Trimmed.Parse,
	Same:  func(want, have string, _ c.Settings) bool { return storage.StoredName(want) == have },
}

func (k *keeper) downloadDialect() *c.Dialect {
	// A refresh needs these, so an edit has to reach state.
	const kept = c.DestroyTimeout
	model := &c.Model{Describe: describe, Check: checkDownload, Review: k.reviewDownload, Fields: placeFields(map[string]*c.Field{
		"content": {Kind: c.OneOf(storage.ISO, storage.Import, storage.Template), Change: c.Fixed,
			Doc: "What the file is: iso, import for a disk image, or vztmpl for a container template."},
		"name": {Kind: fileName, Change: c.Fixed, Chosen: true, Samples: []string{"one (1).iso", "two.iso"},
			Doc: "The file's name, by default the last part of the URL's path. Proxmox turns unusual characters into underscores."},
		"url":      {Kind: webAddress, Role: c.Origin, Doc: "The http or https URL that the node downloads."},
		"checksum": {Kind: hexadecimal, Role: c.Origin, Doc: "The checksum that the download must have, before it is decompressed."},
		"algorithm": {Kind: c.OneOf("md5", "sha1", "sha224", "sha256", "sha384", "sha512"), Role: c.Origin,
			Doc: "The algorithm of checksum."},
		"compression": {Kind: c.OneOf("gz", "zst", "bz2", "lzo"), Role: c.Origin,
			Doc: "The compression to undo, which Proxmox can only for the content type iso. zst also reads xz."},
		"verify": {Kind: c.Flag, Role: kept, Default: "1", Doc: "Whether the node checks the web server's certificate."},
		"overwrite": {Kind: c.Flag, Role: kept, Default: "1",
			Doc: "Whether to download the file again when it has changed on the storage, or when the URL offers another size."},
		"unmanaged": {Kind: c.Flag, Role: c.Steering, Default: "0", Doc: "Whether to delete a file that has the name already."},
		"timeout":   {Kind: seconds, Role: c.Steering, Default: "600", Doc: "How long to wait for the download, in seconds."},
	})}
	return &c.Dialect{
		Model: model, ParseID: parseID, ImportIDs: importIDs, Doc: "An image or a container template that a node downloads from a URL.",
		Root: c.Body(
			c.String("id", factVolume).Output().Doc(idDoc),
			placeMembers(),
			c.String("content_type", "content").Required(),
			c.String("file_name", "name").Computed(),
			c.String("url", "url").Required(),
			c.String("checksum", "checksum"),
			c.String("checksum_algorithm", "algorithm"),
			c.String("decompression_algorithm", "compression"),
			c.Bool("verify", "verify").Computed().Default("1"),
			c.Bool("overwrite", "overwrite").Computed().Default("1"),
			c.Bool("overwrite_unmanaged", "unmanaged").Computed().Default("0"),
			c.Number("upload_timeout", "timeout").Computed().Default("600"),
			c.Number("size", factSize).Output().Doc("The size of the stored file in bytes."),
		),
	}
}

func checkDownload(d *c.Desired) diag.List {
	given := d.Settings()
	switch checksum := remoteOf(given).Checksum; {
	case d.Gives("checksum") != d.Gives("algorithm") && !d.Wants["checksum"].Unknown && !d.Wants["algorithm"].Unknown:
		return object.Invalid("", "Give checksum and checksum_algorithm together.")
	case checksum.Value != "" && checksum.Algorithm != "" && checksum.Check() != nil:
		return object.Invalid("checksum", fmt.Sprintf("checksum: %s.", checksum.Check()))
	case given["compression"] != "" && differ(given["content"], storage.ISO):
		return object.Invalid("decompression_algorithm", "Proxmox decompresses only files with the content type iso. A disk's file_id can name such a file.")
	}
	return nil
}

func remoteOf(s c.Settings) storage.Remote {
	return storage.Remote{
		URL: s["url"], Insecure: s["verify"] == "0", Compression: s["compression"],
		Checksum: storage.Checksum{Algorithm: s["algorithm"], Value: s["checksum"]},
	}
}

// downloadTarget returns the file that a configuration asks for. It has no name if only the web server can tell.
func downloadTarget(intent c.Settings) storage.File {
	file := fileOf(intent)
	if file.Name == "" {
		file.Name = usableName(intent, nameIn(intent["url"]))
	}
	file.Name = storage.StoredName(file.Name)
	return file
}

// usableName returns what to call a file that is offered under a name, or "" if the storage would refuse it.
func usableName(intent c.Settings, offered string) string {
	if intent["compression"] != "" && storage.CheckName(intent["content"], offered) != nil {
		offered = strings.TrimSuffix(offered, path.Ext(offered))
	}
	if storage.CheckName(intent["content"], storage.StoredName(offered)) != nil {
		return ""
	}
	return offered
}

func (k *keeper) reviewDownload(p *c.Proposal) {
	have, want := p.Observed, p.Intent
	if p.Creating {
		file := downloadTarget(want)
		if file.Name != "" && !undecided(p, "content", "name") && (want["name"] != "" || !undecided(p, "url", "compression")) {
			foreseeIdentity(p, file)
		}
		return
	}
	again := func(attribute, reason string) {
		p.Warn(nil, "will be downloaded again", reason)
		replaceAt(p, attribute)
	}
	// Two resources that each took the other's download for a change would replace the file in turn, without end.
	shared := want["unmanaged"] == "1" || have[factBorrowed] != ""
	const unless = " With overwrite = false it would be left as it is."
	recorded, offered := have["url"] != "", have[factOffered]
	// An imported file has no recorded URL, so its refresh had none to ask about.
	if !recorded && want["url"] != "" && want["overwrite"] == "1" && want["compression"] == "" && !undecided(p, "compression") {
		offered = k.offeredSize(have["node"], remoteOf(want))
	}
	switch {
	case recorded && want["compression"] != have["compression"]:
		replaceAt(p, "decompression_algorithm")
	case recorded && want["checksum"] != "" && have["checksum"] == "":
		again("size", "It was not downloaded with this checksum, and Proxmox reports none.")
	case want["overwrite"] != "1":
	case have[factAltered] == surely, have[factAltered] == perhaps && !shared:
		again("size", "It has been changed on the storage."+unless)
	case want["checksum"] != "" && recorded:
		// Whatever else the URL offers now would be refused.
	case differ(offered, cmp.Or(have[factSent], have[factSize])):
		again("size", fmt.Sprintf("The URL now offers %s bytes, not %s.%s", offered, cmp.Or(have[factSent], have[factSize]), unless))
	default:
		warnOfUnreachableSource(p)
	}
}
