package files_test

import (
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"fixpoint/internal/testkit/plantest"
)

func importID(i *plantest.Instance) string {
	return strings.Trim(i.Get("node_name"), `"`) + "/" + strings.Trim(i.Get("id"), `"`)
}

func quoted(values ...string) []string {
	for i, value := range values {
		values[i] = strconv.Quote(value)
	}
	return values
}

func TestWalkRawFile(t *testing.T) {
	plantest.Walk{
		Workspace: start(t).Workspace, Type: fileType, ImportID: importID,
		Base:    raw("a.iso", "text") + `content_type = "snippets"`,
		Samples: map[string][]string{"source_raw.file_name": quoted("b.yaml")}, // Another name is another file.
		Skip:    map[string]string{"source_file": "It excludes source_raw."},
	}.Run(t)
}

func TestWalkSourceFile(t *testing.T) {
	path := localFile(t, "a.iso", "one")
	skip := map[string]string{"source_raw": "It excludes source_file."}
	for _, name := range []string{"file_modification_date", "file_tag"} {
		skip[name] = "It describes the source, which an import does not have."
	}
	plantest.Walk{
		Workspace: start(t).Workspace, Type: fileType, ImportID: importID, Skip: skip,
		Base: from(path),
		Samples: map[string][]string{
			"content_type":          quoted("iso", "snippets"),
			"source_file.path":      quoted(path, startWeb(t, httptest.NewServer).put("/a.iso", "two")),
			"source_file.file_name": quoted("b c.img"),
			"source_file.checksum":  quoted(sum("one"), sum("two")),
		},
	}.Run(t)
}

func TestWalkDownload(t *testing.T) {
	site, content := startWeb(t, httptest.NewServer), gzipped("one")
	url := site.put("/a.iso", content)
	plantest.Walk{
		Workspace: start(t).Workspace, Type: downloadType, ImportID: importID,
		Base: download(url),
		With: map[string]string{"checksum": pinned(content), "checksum_algorithm": pinned(content)},
		Samples: map[string][]string{
			"content_type":       quoted("iso", "vztmpl"),
			"url":                quoted(url, site.put("/other/a.iso", content)),
			"checksum":           quoted(sum(content), sum("two")),
			"checksum_algorithm": quoted("sha256"),
		},
	}.Run(t)
}
