package apt

import (
	"context"
	"fmt"
	"strings"

	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
)

// sourcesNoun lets a repository that is disabled wait for the resource that adds it.
const sourcesNoun lifecycle.Noun = "APT file"

func nodeOf(repository model.Object) string { return repository.Get("node") }

// A new node has Debian's repositories and the enterprise ones, all enabled. What differs from that is adopted.

func disabledRepositories(ctx context.Context, d object.Driver, place model.Object) (entries []lifecycle.Entry, err error) {
	all, err := readSources(ctx, d, place.Get("node"), lifecycle.Refresh)
	for _, f := range all.Files {
		for i, e := range f.Repositories {
			if !e.Enabled.True() {
				entries = append(entries, lifecycle.Entry{ImportID: fmt.Sprintf("%s,%s,%d", place.Get("node"), f.Path, i)})
			}
		}
	}
	return entries, err
}

func addedRepositories(ctx context.Context, d object.Driver, place model.Object) (entries []lifecycle.Entry, err error) {
	all, err := readSources(ctx, d, place.Get("node"), lifecycle.Refresh)
	for _, offered := range all.Standard {
		if offered.Status != "" && !strings.HasSuffix(offered.Handle, "enterprise") {
			entries = append(entries, lifecycle.Entry{ImportID: place.Get("node") + "," + offered.Handle})
		}
	}
	return entries, err
}
