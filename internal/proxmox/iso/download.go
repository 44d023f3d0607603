package iso

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/storage"
)

// DownloadModel declares an image that is fetched from a URL.
func DownloadModel(session *cluster.Session) *converge.Model {
	digest := model.Matching(`[0-9a-fA-F]+`, "hexadecimal digits").SameIf(strings.EqualFold)
	schema := schemaWith(
		dialect.Field("name", nameKind(asGiven, "one.iso", "two.img"), "The name of the file, which must end in .iso or .img.").ForceNew(),
		// A URL may hold a token.
		dialect.Field("url", model.Matching(`(?i)https?://[^\s/]\S*`, "an http or https URL"),
			"Where to fetch the image. It passes through the machine that runs the provider.").Role(model.CreateOnly).Secret(),
		dialect.Field("checksum", digest, "The checksum that the image must have.").Role(model.CreateOnly),
		dialect.Field("algorithm", model.OneOf("sha256", "sha512", "md5", "sha1", "sha224", "sha384"),
			"The algorithm of the checksum. The default is sha256.").Role(model.CreateOnly),
		dialect.Field("timeout", model.Duration, "The time allowed for fetching and uploading the image.").Role(model.ApplyOption),
	)
	return &converge.Model{Schema: schema, Describe: describe, Check: checkChecksum, Review: func(p *converge.Plan) {
		if review(p, asGiven); p.Observed.Facts[factImported] != "" && !p.Steps.HasWork(upload) {
			reviewImported(p, storage.ProbesOf(session))
		}
		if p.Steps.HasWork(upload) {
			p.UnknownFact(FactID) // The type has no other output by which the CLI could see a change.
		}
	}}
}

// factImported marks an image whose state has no URL, so that an edit of that can only be seen by asking.
const factImported model.Fact = "imported"

func reviewImported(p *converge.Plan, probes *storage.Probes) {
	size, _, err := storage.WebFile{URL: p.Intent.Get("url")}.Head(context.Background(), probes)
	if err != nil || size <= 0 {
		return
	}
	if offered := strconv.FormatInt(size, 10); offered != p.Observed.Facts[FactSize] {
		uploadAgain(p, fmt.Sprintf("Its url offers %s bytes, not %s.", offered, p.Observed.Facts[FactSize]))
	}
}

func asGiven(name string) string { return name }

func checksumOf(s model.Object) storage.Checksum {
	return storage.Checksum{Algorithm: cmp.Or(s.Get("algorithm"), storage.SHA256), Value: strings.ToLower(s.Get("checksum"))}
}

func checkChecksum(desired *converge.Desired) (problems diag.List) {
	checksum := checksumOf(desired.Object())
	if err := checksum.Check(); err != nil && checksum.Value != "" && !desired.Wants["algorithm"].Unknown {
		problems.Fail(desired.Wants["checksum"].Path, "Invalid value for checksum", "checksum: "+err.Error()+".")
	}
	return problems
}

// NewDownloadDriver returns the driver for DownloadModel.
func NewDownloadDriver(session *cluster.Session) Driver {
	return Driver{session: session, fileName: asGiven, fetches: true, produce: download}
}

func download(ctx context.Context, intent model.Object, image *os.File) (storage.Checksum, error) {
	response, err := storage.WebFile{URL: intent.Get("url")}.Request(ctx, http.MethodGet)
	if err == nil {
		defer response.Body.Close()
		_, err = io.Copy(image, response.Body)
	}
	if err != nil {
		return storage.Checksum{}, fmt.Errorf("fetching its url: %w", err)
	}
	return checksumOf(intent), nil
}
