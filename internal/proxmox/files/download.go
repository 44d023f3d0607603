package files

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/storage"
)

const (
	// factSent is the size that the web server gave when the file was fetched, and factOffered the one it gives now.
	factSent    model.Fact = "sent"
	factOffered model.Fact = "offered"
	// factBorrowed marks a file that was there before, with the right checksum. It stays somebody else's.
	factBorrowed model.Fact = "borrowed"
)

var (
	webAddress = model.Parsing("an http or https URL", func(text string) (string, bool) {
		parsed, err := url.Parse(text)
		if err != nil {
			return "", false
		}
		return parsed.Scheme + text[len(parsed.Scheme):], isURL(text) && parsed.Host != ""
	})
	hexadecimal = model.Kind{}.After(strings.TrimSpace).After(strings.ToLower)
	fileName    = model.Trimmed.Sampled().SameIf(func(want, have string) bool { return storage.StoredName(want) == have })
)

func (b *baseDriver) downloadDialect() *dialect.Dialect {
	// A refresh needs these, so an edit has to reach state.
	const kept = model.DestroyTimeout
	return newDialect("An image or a container template that a node downloads from a URL.", dialect.Body(
		idAttr(), placeMembers(),
		dialect.String("content_type", "content").Of(model.OneOf(storage.ISO, storage.Import, storage.Template),
			"What the file is: iso, import for a disk image, or vztmpl for a container template.").Required().ForceNew(),
		dialect.String("file_name", "name").Of(fileName.Sampled("one (1).iso", "two.iso"),
			"The file's name, by default the last part of the URL's path. Proxmox turns unusual characters into underscores.").Computed().ForceNew().ServerChosen(),
		dialect.String("url", "url").Of(webAddress, "The http or https URL that the node downloads.").Required().Role(model.CreateOnly),
		dialect.String("checksum", "checksum").Of(hexadecimal, "The checksum that the download must have, before it is decompressed.").Role(model.CreateOnly),
		dialect.String("checksum_algorithm", "algorithm").Of(model.OneOf("md5", "sha1", "sha224", "sha256", "sha384", "sha512"),
			"The algorithm of checksum.").Role(model.CreateOnly),
		dialect.String("decompression_algorithm", "compression").Of(model.OneOf("gz", "zst", "bz2", "lzo"),
			"The compression to undo, which Proxmox can only for the content type iso. zst also reads xz.").Role(model.CreateOnly),
		option(dialect.Bool("verify", "verify").Of(model.Flag, "Whether the node checks the web server's certificate."), kept, "1").Computed(),
		option(dialect.Bool("overwrite", "overwrite").Of(model.Flag,
			"Whether to download the file again when it has changed on the storage, or when the URL offers another size."), kept, "1").Computed(),
		option(dialect.Bool("overwrite_unmanaged", "unmanaged").Of(model.Flag, "Whether to delete a file that has the name already."), model.ApplyOption, "0").Computed(),
		option(dialect.Number("upload_timeout", "timeout").Of(seconds, "How long to wait for the download, in seconds."), model.ApplyOption, "600").Computed(),
		dialect.Fact("size", cty.Number, factSize).Doc("The size of the stored file in bytes."),
	), checkDownload, b.reviewDownload)
}

func checkDownload(d *converge.Desired) diag.List {
	given := d.Object()
	switch checksum := remoteOf(given).Checksum; {
	case d.Gives("checksum") != d.Gives("algorithm") && !d.Wants["checksum"].Unknown && !d.Wants["algorithm"].Unknown:
		return object.Invalid("", "Give checksum and checksum_algorithm together.")
	case checksum.Value != "" && checksum.Algorithm != "" && checksum.Check() != nil:
		return object.Invalid("checksum", fmt.Sprintf("checksum: %s.", checksum.Check()))
	case given.Get("compression") != "" && differ(given.Get("content"), storage.ISO):
		return object.Invalid("decompression_algorithm", "Proxmox decompresses only files with the content type iso. A disk's file_id can name such a file.")
	}
	return nil
}

func remoteOf(s model.Object) storage.Remote {
	return storage.Remote{
		URL: s.Get("url"), Insecure: s.Get("verify") == "0", Compression: s.Get("compression"),
		Checksum: storage.Checksum{Algorithm: s.Get("algorithm"), Value: s.Get("checksum")},
	}
}

// downloadTarget returns the file that a configuration asks for. It has no name if only the web server can tell.
func downloadTarget(intent model.Object) storage.File {
	file := fileOf(intent)
	if file.Name == "" {
		file.Name = usableName(intent, nameIn(intent.Get("url")))
	}
	file.Name = storage.StoredName(file.Name)
	return file
}

// usableName returns what to call a file that is offered under a name, or "" if the storage would refuse it.
func usableName(intent model.Object, offered string) string {
	if intent.Get("compression") != "" && storage.CheckName(intent.Get("content"), offered) != nil {
		offered = strings.TrimSuffix(offered, path.Ext(offered))
	}
	if storage.CheckName(intent.Get("content"), storage.StoredName(offered)) != nil {
		return ""
	}
	return offered
}

func (b *baseDriver) reviewDownload(p *converge.Plan) {
	have, want := p.Observed, p.Intent
	if p.Creating {
		file := downloadTarget(want)
		if file.Name != "" && !anyUnknown(p, "content", "name") && (want.Get("name") != "" || !anyUnknown(p, "url", "compression")) {
			planNameAndID(p, file)
		}
		return
	}
	again := func(attribute, reason string) {
		p.Warn(nil, "will be downloaded again", reason)
		replaceAt(p, attribute)
	}
	// Two resources that each took the other's download for a change would replace the file in turn, without end.
	shared := want.Get("unmanaged") == "1" || have.Facts[factBorrowed] != ""
	const unless = " With overwrite = false it would be left as it is."
	recorded, offered := have.Get("url") != "", have.Facts[factOffered]
	// An imported file has no recorded URL, so its refresh had none to ask about.
	if !recorded && want.Get("url") != "" && want.Get("overwrite") == "1" && want.Get("compression") == "" && !anyUnknown(p, "compression") {
		offered = b.offeredSize(have.Get("node"), remoteOf(want))
	}
	switch {
	case recorded && want.Get("compression") != have.Get("compression"):
		replaceAt(p, "decompression_algorithm")
	case recorded && want.Get("checksum") != "" && have.Get("checksum") == "":
		again("size", "It was not downloaded with this checksum, and Proxmox reports none.")
	case want.Get("overwrite") != "1":
	case have.Facts[factAltered] == surely, have.Facts[factAltered] == perhaps && !shared:
		again("size", "It has been changed on the storage."+unless)
	case want.Get("checksum") != "" && recorded:
		// Whatever else the URL offers now would be refused.
	case differ(offered, cmp.Or(have.Facts[factSent], have.Facts[factSize])):
		again("size", fmt.Sprintf("The URL now offers %s bytes, not %s.%s", offered, cmp.Or(have.Facts[factSent], have.Facts[factSize]), unless))
	default:
		warnOfUnreachableSource(p)
	}
}
