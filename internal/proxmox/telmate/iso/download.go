package iso

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/storage"
)

// DownloadModel declares an image that is fetched from a URL.
var DownloadModel = func() *converge.Model {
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
	})
	model.Check = checkChecksum
	return model
}()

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
	identity := converge.Settings{}
	if node, volume, _ := strings.Cut(id, "/"); !strings.Contains(node, ":") {
		identity["node"], id = node, volume
	}
	file, err := storage.ParseVolume("", id)
	if err == nil && file.Content != storage.ISO {
		err = errors.New("must name an ISO image")
	}
	identity["storage"], identity["name"] = file.Storage, file.Name
	return identity, err
}

// NewDownloadDriver returns the driver for DownloadModel.
func NewDownloadDriver(session *cluster.Session) Driver { return Driver{session, asGiven, download} }

func download(ctx context.Context, intent converge.Settings, image *os.File) (storage.Checksum, error) {
	err := fetch(ctx, intent["url"], image)
	if withURL := (*url.Error)(nil); errors.As(err, &withURL) {
		err = withURL.Err
	}
	if err != nil {
		return storage.Checksum{}, fmt.Errorf("fetching its url: %w", err)
	}
	return checksumOf(intent), nil
}

func fetch(ctx context.Context, address string, image io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New("the answer is " + response.Status)
	}
	_, err = io.Copy(image, response.Body)
	return err
}
