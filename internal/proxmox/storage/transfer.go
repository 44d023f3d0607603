package storage

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"time"

	"fixpoint/internal/proxmox/api"
)

// Payload is the bytes of a file, such as an *os.File or a *bytes.Reader. They are never held in memory as a whole.
type Payload struct {
	Data io.ReaderAt
	Size int64
	// Checksum is computed if it is zero, which reads Data once more.
	Checksum Checksum
}

// Reader reads the payload from its start.
func (p Payload) Reader() io.Reader { return io.NewSectionReader(p.Data, 0, p.Size) }

// Upload stores an ISO image, a container template or an image to import, and has the server verify its checksum.
// It replaces a file of the same name without asking. The file gets the name StoredName(file.Name).
func Upload(ctx context.Context, client *api.Client, file File, payload Payload) (err error) {
	if payload.Checksum == (Checksum{}) {
		if payload.Checksum, err = Digest(ctx, payload.Reader()); err != nil {
			return err
		}
	}
	// The server looks for the fields in this order, and needs the length beforehand. A buffer takes every write.
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	_ = form.WriteField("content", file.Content)
	_ = form.WriteField("checksum-algorithm", payload.Checksum.Algorithm)
	_ = form.WriteField("checksum", payload.Checksum.Value)
	_, _ = form.CreateFormFile("filename", StoredName(file.Name))
	headLength := frame.Len()
	_ = form.Close()
	head, tail := frame.Bytes()[:headLength], frame.Bytes()[headLength:]

	body := api.Stream{
		ContentType: form.FormDataContentType(),
		Length:      int64(frame.Len()) + payload.Size,
		Open: func() (io.ReadCloser, error) {
			return io.NopCloser(untilDone{ctx, io.MultiReader(bytes.NewReader(head), payload.Reader(), bytes.NewReader(tail))}), nil
		},
	}
	return transfer{client: client, kind: "imgcopy", call: "uploading " + file.VolumeID()}.run(ctx, func(upid *string) error {
		// Ctrl-C ends the body at once. If all of it has gone out, only the reply can say which task stores it.
		patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(replyTime, cancel) })()
		return client.Send(patient, file.path("upload"), body, upid)
	})
}

// replyTime is how long an upload that has been given up waits for its reply.
const replyTime = 5 * time.Second

type untilDone struct {
	ctx    context.Context
	source io.Reader
}

func (r untilDone) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	if n > 0 && r.ctx.Err() != nil {
		return 0, r.ctx.Err()
	}
	return n, err
}

// Remote is a file that a node fetches by itself.
type Remote struct {
	URL string
	// Insecure accepts any certificate.
	Insecure bool
	// Checksum is that of the file as it is sent, before Compression is undone. Both may be zero.
	Checksum    Checksum
	Compression string
}

func (r Remote) params() url.Values {
	params := url.Values{"url": {r.URL}}
	if r.Insecure {
		params.Set("verify-certificates", "0")
	}
	return params
}

// DownloadURL has the node fetch a file, which gets the name StoredName(file.Name). The server never replaces a
// file: the task fails if there is one, unless that has the checksum.
func DownloadURL(ctx context.Context, client *api.Client, file File, remote Remote) error {
	params := remote.params()
	params.Set("content", file.Content)
	params.Set("filename", StoredName(file.Name))
	if remote.Checksum.Value != "" {
		params.Set("checksum", remote.Checksum.Value)
		params.Set("checksum-algorithm", remote.Checksum.Algorithm)
	}
	if remote.Compression != "" {
		params.Set("compression", remote.Compression)
	}
	task := transfer{client: client, kind: "download", node: file.Node, id: StoredName(file.Name), call: "downloading " + file.VolumeID()}
	return task.run(ctx, func(upid *string) error {
		return client.Do(ctx, http.MethodPost, file.path("download-url"), params, upid)
	})
}

// Metadata is what a web server says of a file. Size is empty if it does not say.
type Metadata struct {
	Name string     `json:"filename"`
	Size api.Scalar `json:"size"`
}

// QueryURL is a probe in which a node asks about a file without fetching it.
func QueryURL(ctx context.Context, client *api.Client, probes *Probes, node string, remote Remote) (Metadata, error) {
	var metadata Metadata
	err := probes.Ask(ctx, HostOf(remote.URL), func(ctx context.Context) error {
		return client.GetRelayed(ctx, api.Path("nodes", node, "query-url-metadata"), remote.params(), &metadata)
	})
	return metadata, err
}
