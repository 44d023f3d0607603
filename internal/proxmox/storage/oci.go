package storage

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fixpoint/internal/proxmox/api"
)

// ImageEnding is what the server adds to the name of an OCI image.
const ImageEnding = ".tar"

// PullImage has a node fetch an OCI image as a container template. It fails if the file exists.
func PullImage(ctx context.Context, client *api.Client, file File, reference string) error {
	params := url.Values{"reference": {reference}, "filename": {strings.TrimSuffix(file.Name, ImageEnding)}}
	task := transfer{client: client, kind: "ociregistrypull", node: file.Node, id: file.Name, call: "pulling " + reference}
	return task.run(ctx, func(upid *string) error {
		return client.Do(ctx, http.MethodPost, file.path("oci-registry-pull"), params, upid)
	})
}

// CheckImage fails unless a node finds an image's tag in its registry.
func CheckImage(ctx context.Context, client *api.Client, node, reference string) error {
	colon := strings.LastIndex(reference, ":")
	repository, tag := reference[:colon], reference[colon+1:]
	var tags []string
	err := client.GetRelayed(ctx, api.Path("nodes", node, "query-oci-repo-tags"), url.Values{"reference": {repository}}, &tags)
	if err == nil && !slices.Contains(tags, tag) {
		return fmt.Errorf("%s has no tag %s", repository, tag)
	}
	return err
}
