package files_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"fixpoint/internal/testkit/plantest"
)

func TestADownloadsName(t *testing.T) {
	c, site := start(t), startWeb(t, httptest.NewServer)
	for body, id := range map[string]string{
		download(site.put("/a.img", "x") + "?v=1/2"):                                    "local:iso/a.img",
		download(site.put("/a.qcow2", "x"), `file_name = "My a.img"`):                   "local:iso/My_a.img",
		download(site.put("/b.img.gz", gzipped("x")), `decompression_algorithm = "gz"`): "local:iso/b.img",
		strings.Replace(download(site.put("/t.tar.zst", "x")), `"iso"`, `"vztmpl"`, 1):  "local:vztmpl/t.tar.zst",
	} {
		file := c.New(t, downloadType)
		plannedID(t, file.Apply(body), id)
		holds(t, c, id, "x")
		file.Destroy()
		holds(t, c, id, nothing)
	}
	c.New(t, downloadType).Apply(download(site.put("/get", "x") + "?as=named.iso"))
	holds(t, c, "local:iso/named.iso", "x")
	fails(t, c.New(t, downloadType).TryApply(download(site.URL+"/a.qcow2"), nil), "set file_name", ".iso or .img")
	late := strings.Replace(download("?", `file_name = "late.iso"`), `"?"`, "unknown", 1)
	plannedID(t, c.New(t, downloadType).ApplyLate(late, download(site.URL+"/get", `file_name = "late.iso"`)), "local:iso/late.iso")
}

func TestABadDownloadLeavesNothing(t *testing.T) {
	c, site := start(t), startWeb(t, httptest.NewServer)
	url := site.put("/a.iso", "one")
	for body, cause := range map[string]string{
		download(url, pinned("two")):                                                             "checksum mismatch",
		download(site.URL + "/missing/a.iso"):                                                    "404",
		download(url, `checksum = "`+sum("one")+`"`):                                             "together",
		download("ftp://example.invalid/a.iso"):                                                  "http or https",
		download(url, "checksum = \"abc\"\nchecksum_algorithm = \"md5\""):                        "32 hexadecimal digits",
		strings.Replace(download(url, `decompression_algorithm = "gz"`), `"iso"`, `"import"`, 1): "only files with the content type iso",
	} {
		file := c.New(t, downloadType)
		if fails(t, file.TryApply(body, nil), cause); !file.Value.IsNull() {
			t.Errorf("state has a file after %s", cause)
		}
		holds(t, c, "local:iso/a.iso", nothing)
	}
}

func TestADownloadFollowsItsURL(t *testing.T) {
	c, site := start(t), startWeb(t, httptest.NewServer)
	for compression, pack := range map[string]func(string) string{"": strings.Clone, `decompression_algorithm = "gz"`: gzipped} {
		body := download(site.put("/a.iso", pack("one")), compression)
		file := c.New(t, downloadType)
		file.Apply(body)
		site.put("/a.iso", pack("longer"))
		outcome := file.Expect(plantest.Replace, body)
		says(t, outcome, "The URL now offers")
		plannedID(t, outcome, "local:iso/a.iso")
		file.Apply(body + "overwrite = false")
		holds(t, c, "local:iso/a.iso", "one")
		file.TryApply(body, nil)
		file.Apply(body)
		holds(t, c, "local:iso/a.iso", "longer")

		must(t, c.PutFile("px01", "local:iso/a.iso", []byte("damaged"), false))
		must(t, file.Refresh().Err())
		says(t, file.Apply(body), "changed on the storage")
		holds(t, c, "local:iso/a.iso", "longer")
		site.pages.Clear()
		says(t, file.Expect(plantest.Nothing, body), "could not be compared", "404")
		file.Destroy()
	}
}

func TestAChecksumPinsADownload(t *testing.T) {
	c, site := start(t), startWeb(t, httptest.NewServer)
	url := site.put("/a.iso", "one")
	file := c.New(t, downloadType)
	file.Apply(download(url))
	file.Expect(plantest.Replace, download(url, `decompression_algorithm = "gz"`))
	says(t, file.Apply(download(url, pinned("one"))), "not downloaded with this checksum")
	site.put("/a.iso", "longer")
	file.Expect(plantest.Nothing, download(url, pinned("one")))
	file.Apply(download(url, pinned("longer")))
	holds(t, c, "local:iso/a.iso", "longer")
}

func TestAnUnmanagedFileIsDeletedOnlyIfAllowed(t *testing.T) {
	c, site := start(t), startWeb(t, httptest.NewServer)
	url := site.put("/a.iso", "ours")
	must(t, c.PutFile("px01", "local:iso/a.iso", []byte("theirs"), false))
	file := c.New(t, downloadType)
	fails(t, file.TryApply(download(url), nil), "exists already", "overwrite_unmanaged")
	fails(t, file.TryApply(download(url, pinned("ours")), nil), "exists already")
	fails(t, file.TryApply(download(site.URL+"/typo/a.iso", "overwrite_unmanaged = true"), nil), "left alone", "404")

	says(t, file.Apply(download(url, pinned("theirs"))), "was there already")
	if problems := file.TryDestroy(); problems.Failed() || !plantest.Says(problems, "stays on the storage") {
		t.Errorf("destroying said %v", problems)
	}
	holds(t, c, "local:iso/a.iso", "theirs")

	file.Apply(download(url, "overwrite_unmanaged = true"))
	holds(t, c, "local:iso/a.iso", "ours")
}

func TestAPredecessorLeavesTheFileThatItsSuccessorUses(t *testing.T) {
	c, site := start(t), startWeb(t, httptest.NewServer)
	first := c.New(t, downloadType)
	first.Apply(download(site.put("/a.iso", "one"), pinned("one")))
	run := c.OneRun()
	run.New(t, downloadType).Apply(download(site.put("/mirror/a.iso", "one"), pinned("one")))
	predecessor := run.New(t, downloadType)
	predecessor.State = first.State
	predecessor.Destroy()
	holds(t, c, "local:iso/a.iso", "one")
}
