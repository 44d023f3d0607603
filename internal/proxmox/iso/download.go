package iso

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/storage"
)

// DownloadModel declares an image that is fetched from a URL.
func DownloadModel(session *cluster.Session) *converge.Model {
	digest := converge.Matching(`[0-9a-fA-F]+`, "hexadecimal digits")
	digest.Same = func(want, have string, _ converge.Settings) bool { return strings.EqualFold(want, have) }
	model := newModel(fields{
		"name": {Kind: nameKind(asGiven, "one.iso", "two.img"), Change: converge.Fixed, Doc: "The name of the file, which must end in .iso or .img."},
		// A URL may hold a token.
		"url": {Kind: converge.Matching(`(?i)https?://[^\s/]\S*`, "an http or https URL"), Role: converge.Origin, Secret: true,
			Doc: "Where to fetch the image. It passes through the machine that runs the provider."},
		"checksum": {Kind: digest, Role: converge.Origin, Doc: "The checksum that the image must have."},
		"algorithm": {Kind: converge.OneOf("sha256", "sha512", "md5", "sha1", "sha224", "sha384"), Role: converge.Origin,
			Doc: "The algorithm of the checksum. The default is sha256."},
		"timeout": {Kind: duration, Role: converge.Steering, Doc: "The time allowed for fetching and uploading the image."},
	}, asGiven)
	review := model.Review
	model.Check, model.Review = checkChecksum, func(p *converge.Proposal) {
		if review(p); p.Observed[factImported] != "" && !p.Steps.Has(uploads) {
			reviewImported(p, storage.ProbesOf(session))
		}
		if p.Steps.Has(uploads) {
			p.Unknown(FactID) // The type has no other output by which the CLI could see a change.
		}
	}
	return model
}

// factImported marks an image whose state has no URL, so that an edit of that can only be seen by asking.
const factImported = "@imported"

func reviewImported(p *converge.Proposal, probes *storage.Probes) {
	size, _, err := storage.WebFile{URL: p.Intent["url"]}.Head(context.Background(), probes)
	if err != nil || size <= 0 {
		return
	}
	if offered := strconv.FormatInt(size, 10); offered != p.Observed[FactSize] {
		renew(p, fmt.Sprintf("Its url offers %s bytes, not %s.", offered, p.Observed[FactSize]))
	}
}

var duration = converge.Kind{Samples: []string{"5m", "1h"}, Parse: func(text string) (string, error) {
	limit, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || limit <= 0 {
		return "", errors.New("must be a time such as 20m")
	}
	return limit.String(), nil
}}

func asGiven(name string) string { return name }

func checksumOf(s converge.Settings) storage.Checksum {
	return storage.Checksum{Algorithm: cmp.Or(s["algorithm"], storage.SHA256), Value: strings.ToLower(s["checksum"])}
}

func checkChecksum(desired *converge.Desired) (problems diag.List) {
	checksum := checksumOf(desired.Settings())
	if err := checksum.Check(); err != nil && checksum.Value != "" && !desired.Wants["algorithm"].Unknown {
		problems.Fail(desired.Wants["checksum"].Path, "Invalid value for checksum", "checksum: "+err.Error()+".")
	}
	return problems
}

// ParseDownloadID takes the image's volume id, which an import puts after the node and a slash.
func ParseDownloadID(id string) (converge.Settings, error) {
	identity, err := parseID(id)
	if identity["node"] != "" {
		identity[factImported] = "1"
	}
	return identity, err
}

// NewDownloadDriver returns the driver for DownloadModel.
func NewDownloadDriver(session *cluster.Session) Driver {
	return Driver{session: session, fileName: asGiven, produce: download}
}

func download(ctx context.Context, intent converge.Settings, image *os.File) (storage.Checksum, error) {
	response, err := storage.WebFile{URL: intent["url"]}.Request(ctx, http.MethodGet)
	if err == nil {
		defer response.Body.Close()
		_, err = io.Copy(image, response.Body)
	}
	if err != nil {
		return storage.Checksum{}, fmt.Errorf("fetching its url: %w", err)
	}
	return checksumOf(intent), nil
}
