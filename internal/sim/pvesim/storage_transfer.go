package pvesim

import (
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"mime"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// keptBytes is how much of a file the simulator keeps. Of a larger one it knows the size, the start and some checksums.
const keptBytes = 1 << 20

var checksumAlgorithms = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

type fileContent struct {
	size   int64
	start  []byte
	hashes map[string]hash.Hash
}

// newFileContent is a sink that computes SHA-256 and the checksum that the sender named.
func newFileContent(algorithm string) *fileContent {
	f := &fileContent{hashes: map[string]hash.Hash{"sha256": sha256.New()}}
	if create := checksumAlgorithms[algorithm]; create != nil {
		f.hashes[algorithm] = create()
	}
	return f
}

func contentOf(data []byte) *fileContent {
	f := newFileContent("")
	_, _ = f.Write(data)
	return f
}

func (f *fileContent) Write(data []byte) (int, error) {
	f.size += int64(len(data))
	f.start = append(f.start, data[:min(len(data), keptBytes-len(f.start))]...)
	for _, h := range f.hashes {
		h.Write(data)
	}
	return len(data), nil
}

func (f *fileContent) isWhole() bool { return int64(len(f.start)) == f.size }

func (f *fileContent) checksum(algorithm string) string {
	h := f.hashes[algorithm]
	if h == nil {
		if !f.isWhole() {
			dieUnsimulated("a new kind of checksum of a large file")
		}
		h = checksumAlgorithms[algorithm]()
		h.Write(f.start)
	}
	return hex.EncodeToString(h.Sum(nil))
}

func (f *fileContent) qcow2Size() (int64, bool) {
	if len(f.start) < 32 || !bytes.HasPrefix(f.start, []byte("QFI\xfb")) {
		return 0, false
	}
	return int64(binary.BigEndian.Uint64(f.start[24:])), true
}

func transferRoutes() []route {
	file := oneStorage.with(schema{
		"content": enum("iso vztmpl import").required(), "filename": text.upTo(255).required(),
		"checksum": text.needs("checksum-algorithm"), "checksum-algorithm": enum("md5 sha1 sha224 sha256 sha384 sha512").needs("checksum"),
	})
	source := schema{"url": matching(`https?://.*`).required(), "verify-certificates": boolean}
	uploader := perm("/storage/{storage}", "Datastore.AllocateTemplate")
	return []route{
		{at: "POST" + storagePath + "/upload", params: file, guard: uploader, handle: uploadFile},
		{at: "POST" + storagePath + "/download-url", params: file.with(source, schema{"compression": text}),
			guard: func(c *call) { uploader(c); mayUseNetwork(c) }, handle: downloadFile},
		{at: "GET /nodes/{node}/query-url-metadata", params: source, guard: mayUseNetwork, handle: queryURL},
	}
}

func mayUseNetwork(c *call) {
	if (!c.can("/", "Sys.Audit") || !c.can("/", "Sys.Modify")) && !c.can("/nodes/"+c.p["node"], "Sys.AccessNetwork") {
		dieForbidden("")
	}
}

// receiveUpload streams a multipart body. As on the server, fields after the file are not read.
func (c *call) receiveUpload(r *http.Request, given arguments) error {
	parts, err := r.MultipartReader()
	if err != nil {
		return err
	}
	for {
		part, err := parts.NextPart()
		if err != nil {
			return errors.New("upload failed: the request has no file")
		}
		if part.FileName() == "" {
			value, err := io.ReadAll(io.LimitReader(part, 4096))
			if err != nil {
				return err
			}
			given.add(part.FormName(), string(value))
			continue
		}
		if part.FormName() != "filename" {
			return errors.New("wrong field name for file upload, expected 'filename'")
		}
		given["filename"] = argument{values: []string{part.FileName()}}
		c.upload = newFileContent(given.values().Get("checksum-algorithm"))
		_, err = io.Copy(c.upload, part)
		return err
	}
}

var unsafeInFileName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// transferTarget is the file that an upload or download will write.
func (c *call) transferTarget(unsupported string) volumeName {
	st, content := c.storage(c.p["storage"]), c.p["content"]
	st.checkUsable(c.node)
	if !st.isDirectory() {
		die("can't upload to storage type '%s'", st.plugin)
	}
	name := content + "/" + unsafeInFileName.ReplaceAllString(path.Base(strings.ReplaceAll(c.p["filename"], `\`, "/")), "_")
	switch valid := otherFileName.MatchString(name); {
	case content == "import" && (!valid || path.Ext(name) == ".ovf"):
		dieParam("filename", "invalid filename or wrong extension")
	case !valid:
		dieParam("filename", "wrong file extension")
	case !st.holds(content):
		die(unsupported, st.id, content)
	}
	return st.parseName(name)
}

func (c *call) verifyChecksum(file *fileContent, suffix string) {
	if !c.p.has("checksum") {
		return
	}
	if got := file.checksum(c.p["checksum-algorithm"]); !strings.EqualFold(got, c.p["checksum"]) {
		die("checksum mismatch: got '%s' != expect '%s'%s", got, c.p["checksum"], suffix)
	}
}

func (c *call) storeFile(node string, target volumeName, file *fileContent, temporaryPath string) {
	if _, isQCOW2 := file.qcow2Size(); target.format == "qcow2" && !isQCOW2 {
		die("qemu-img: Could not open '%s': Image is not in qcow2 format", temporaryPath)
	}
	target.store.putFile(node, target.name, file, c.now())
}

func uploadFile(c *call) any {
	target, node := c.transferTarget("storage '%s' does not support '%s' content"), c.node
	if c.upload == nil {
		die("missing temporary file name")
	}
	// The node that received the bytes runs the task and copies them over.
	c.node = c.entryNode().name
	return c.fork("imgcopy", "", func(t *task) {
		t.work(func() {
			c.verifyChecksum(c.upload, "")
			c.storeFile(node, target, c.upload, fmt.Sprintf("/var/tmp/pveupload-%x", randomBytes(16)))
			t.print("finished file import successfully")
		})
	})
}

func downloadFile(c *call) any {
	target := c.transferTarget("storage '%s' is not configured for content-type '%s'")
	if c.p.has("compression") && !oneOf(c.p["compression"], "gz bz2 zst") {
		dieUnsimulated("the compression " + c.p["compression"])
	}
	return c.fork("download", path.Base(target.name), func(t *task) {
		if c.p.has("compression") && target.content != "iso" {
			die("decompression not supported for %s", target.content)
		}
		if existing := target.store.on(c.node)[target.name]; existing != nil {
			if !c.p.has("checksum") {
				die("refusing to override existing file '%s'", target.path())
			}
			c.verifyChecksum(existing.file, ", aborting")
			return
		}
		t.print("downloading %s to %s", c.p["url"], target.path())
		ctx, cancel := context.WithCancel(c.lifetime)
		t.atEnd(cancel)
		t.continues = true
		go func() {
			var sent, stored *fileContent
			failure := try(func() { sent, stored = download(ctx, c.p) })
			defer c.enter()()
			t.run(func() {
				if failure != nil {
					panic(failure)
				}
				c.verifyChecksum(sent, "")
				c.storeFile(c.node, target, stored, target.path()+".tmp")
			})
		}()
	})
}

func fetch(ctx context.Context, method string, p props) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, p["url"], nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: p["verify-certificates"] == "0"},
	}}
	return client.Do(request)
}

// download returns the file as it was sent and as it is stored, after decompression. The exit codes are wget's.
func download(ctx context.Context, p props) (sent, stored *fileContent) {
	response, err := fetch(ctx, http.MethodGet, p)
	if err != nil {
		die("download failed: exit code 4")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		die("download failed: exit code 8")
	}
	sent = newFileContent(p["checksum-algorithm"])
	if !p.has("compression") {
		if _, err := io.Copy(sent, response.Body); err != nil {
			die("download failed: exit code 4")
		}
		return sent, sent
	}
	stored = newFileContent(p["checksum-algorithm"])
	packed := io.TeeReader(response.Body, sent)
	unpacked := bzip2.NewReader(packed)
	switch p["compression"] {
	case "gz":
		unpacked, err = gzip.NewReader(packed)
	case "zst":
		// With a concurrency of one it starts nothing that would need closing.
		unpacked, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1))
	}
	if err == nil {
		_, err = io.Copy(stored, unpacked)
	}
	if err != nil {
		die("decompression failed: %s", err)
	}
	return sent, stored
}

func queryURL(c *call) any {
	c.mu.Unlock()
	response, err := fetch(c.ctx, http.MethodHead, c.p)
	c.mu.Lock()
	if err != nil {
		die("invalid server response: '500 %s'", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		die("invalid server response: '%s'", response.Status)
	}
	answer := object{"filename": path.Base(response.Request.URL.Path)}
	if _, disposition, err := mime.ParseMediaType(response.Header.Get("Content-Disposition")); err == nil {
		setText(answer, "filename", disposition["filename"])
	}
	mimeType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	setText(answer, "mimetype", mimeType)
	if response.ContentLength >= 0 {
		answer["size"] = response.ContentLength
	}
	return answer
}
