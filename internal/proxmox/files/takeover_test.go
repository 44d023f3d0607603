package files_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"testing"

	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

// takeOver loads a state in the shape that bpg's schema and code give, and checks that it plans nothing.
func takeOver(t *testing.T, c *pvetest.Cluster, typeName, state, body string) *plantest.Instance {
	t.Helper()
	instance := c.New(t, typeName).LoadJSON(`{"node_name": "px01", "datastore_id": "local", ` + state + `}`)
	instance.Private = []byte(`{"original_state_size": "Mw=="}`)
	for _, instance.NoRefresh = range []bool{true, false} {
		if outcome := instance.Expect(plantest.Nothing, body); len(outcome.Diagnostics) > 0 {
			t.Fatal(outcome)
		}
	}
	return instance
}

func TestTakeoverOfASnippet(t *testing.T) {
	c := start(t)
	must(t, c.PutFile("px01", "local:snippets/a.yaml", []byte("one"), false))
	file := takeOver(t, c, fileType, `"id": "local:snippets/a.yaml", "content_type": "snippets", "file_name": "a.yaml", "file_mode": null,
		"file_modification_date": null, "file_size": null, "file_tag": null, "overwrite": true, "timeout_upload": 1800,
		"source_file": [], "source_raw": [{"data": "one", "file_name": "a.yaml", "resize": 0}]`, raw("a.yaml", "one"))
	must(t, c.PutFile("px01", "local:snippets/a.yaml", []byte("two"), false))
	file.Expect(plantest.Update, raw("a.yaml", "one"))
	file.NoRefresh = true
	file.Apply(raw("a.yaml", "new"))
	holds(t, c, "local:snippets/a.yaml", "new")
}

func TestTakeoverOfAnUpload(t *testing.T) {
	c := start(t)
	const state = `"id": "local:iso/a.iso", "content_type": "iso", "file_name": "a.iso", "file_modification_date": "2020-01-01T00:00:00Z",
		"file_size": 3, "file_tag": "5e0be100-3", "overwrite": true, "timeout_upload": 1800, "upload_mode": "stream", "source_raw": [],
		"source_file": [{"path": %q, "changed": false, "checksum": "", "file_name": "", "insecure": false, "min_tls": ""}]`
	must(t, c.PutFile("px01", "local:iso/a.iso", []byte("one"), false))
	url, path := startWeb(t, httptest.NewServer).put("/a.iso", "one"), localFile(t, "a.iso", "one")
	takeOver(t, c, fileType, fmt.Sprintf(state, url), from(url))
	file := takeOver(t, c, fileType, fmt.Sprintf(state, path), from(path))
	must(t, file.Refresh().Err())
	must(t, os.WriteFile(path, []byte("two"), 0o600))
	file.Apply(from(path))
	holds(t, c, "local:iso/a.iso", "two")
}

func TestTakeoverOfADownload(t *testing.T) {
	c := start(t)
	must(t, c.PutFile("px01", "local:iso/a.img", []byte("one"), false))
	url := startWeb(t, httptest.NewServer).put("/a.gz", gzipped("one"))
	body := download(url, `file_name = "a.img"`, `decompression_algorithm = "gz"`)
	file := takeOver(t, c, longDownload, `"id": "local:iso/a.img", "content_type": "iso", "file_name": "a.img", "size": 3, "url": "`+url+`",
		"checksum": null, "checksum_algorithm": null, "decompression_algorithm": "gz", "overwrite": true, "overwrite_unmanaged": false,
		"upload_timeout": 600, "verify": true`, body)
	must(t, c.PutFile("px01", "local:iso/a.img", []byte("damaged"), false))
	file.Apply(body)
	holds(t, c, "local:iso/a.img", "one")
}
