package files_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"fixpoint/internal/testkit/plantest"
	"fixpoint/internal/testkit/pvetest"
)

const (
	fileType     = "proxmox_virtual_environment_file"
	downloadType = "proxmox_download_file"
	longDownload = "proxmox_virtual_environment_download_file"
	onLocal      = "node_name = \"px01\"\ndatastore_id = \"local\"\n"
)

// start returns a cluster whose workspace has SSH.
func start(t *testing.T) *pvetest.Cluster {
	c := pvetest.Open(t)
	c.Block += c.SSHBlock()
	return c
}

func raw(name, data string) string {
	return onLocal + fmt.Sprintf("source_raw {\nfile_name = %q\ndata = %q\n}\n", name, data)
}

func from(path string, more ...string) string {
	return onLocal + fmt.Sprintf("source_file {\npath = %q\n%s\n}\n", path, strings.Join(more, "\n"))
}

func download(url string, more ...string) string {
	return onLocal + fmt.Sprintf("content_type = \"iso\"\nurl = %q\n%s\n", url, strings.Join(more, "\n"))
}

func sum(data string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(data))) }

func pinned(data string) string {
	return fmt.Sprintf("checksum = %q\nchecksum_algorithm = \"sha256\"", sum(data))
}

func gzipped(data string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(data))
	_ = writer.Close()
	return packed.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func localFile(t *testing.T, name, data string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(data), 0o600))
	return path
}

const nothing = "(no file)"

func holds(t *testing.T, c *pvetest.Cluster, volume, want string) {
	t.Helper()
	data, found := c.File("px01", volume)
	if !found {
		data = []byte(nothing)
	}
	if string(data) != want {
		t.Fatalf("%s holds %q, want %q", volume, data, want)
	}
}

func says(t *testing.T, outcome plantest.Outcome, phrases ...string) {
	t.Helper()
	if !outcome.Says(phrases...) {
		t.Fatalf("want %q in: %s", phrases, outcome)
	}
}

func fails(t *testing.T, outcome plantest.Outcome, phrases ...string) {
	t.Helper()
	outcome.Diagnostics = outcome.Diagnostics.Errors()
	says(t, outcome, phrases...)
}

func plannedID(t *testing.T, outcome plantest.Outcome, want string) {
	t.Helper()
	if id := outcome.Get(t, "id"); id != strconv.Quote(want) {
		t.Fatalf("the planned id is %s, want %s", id, want)
	}
}

// web is a web server on loopback. Each version of a page has a later date.
type web struct {
	*httptest.Server
	pages sync.Map
	edits int64
}

type page struct {
	data string
	date time.Time
}

func startWeb(t *testing.T, listen func(http.Handler) *httptest.Server) *web {
	w := &web{}
	w.Server = listen(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		found, ok := w.pages.Load(request.URL.Path)
		if !ok {
			http.NotFound(reply, request)
			return
		}
		if name := request.URL.Query().Get("as"); name != "" {
			reply.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
		}
		http.ServeContent(reply, request, "", found.(page).date, strings.NewReader(found.(page).data))
	}))
	t.Cleanup(w.Close)
	return w
}

func (w *web) put(path, data string) string {
	w.edits++
	w.pages.Store(path, page{data, time.Unix(1700000000+w.edits, 0)})
	return w.URL + path
}
