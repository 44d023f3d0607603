package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"time"

	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/wait"
)

// Payload is the bytes of a file, such as an *os.File or a *bytes.Reader. They are never held in memory as a whole.
type Payload struct {
	Data io.ReaderAt
	Size int64
	// Checksum is computed if it is zero, which reads Data once more.
	Checksum Checksum
}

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

// startAttempts is for a busy server, which now and then fails to start a task.
const startAttempts = 4

// MaybeStored is the failure of a write that may have stored the file all the same.
type MaybeStored struct{ Cause error }

func (e MaybeStored) Error() string { return e.Cause.Error() }
func (e MaybeStored) Unwrap() error { return e.Cause }

// transfer is a task that stores a file. A download has a node, and the file's name as its id. An upload has
// neither: it runs on whichever node took the bytes.
type transfer struct {
	client               *api.Client
	kind, node, id, call string
}

// run starts the task and waits for it. It stops one that it gives up on, which would otherwise store a file that no
// state knows.
func (t transfer) run(ctx context.Context, start func(upid *string) error) error {
	var upid string
	err := wait.Retry(ctx, wait.UpTo(startAttempts, 0, api.ErrNoWorker.Matches), func(error) error { return start(&upid) })
	switch {
	case api.Unanswered(err):
		t.awaitUnanswered(ctx)
		return MaybeStored{err}
	case err != nil:
		return err
	}
	return t.await(ctx, upid)
}

func (t transfer) await(ctx context.Context, upid string) error {
	task := t.client.TaskOf(upid, t.call)
	err := task.Wait(ctx)
	if err == nil || errors.As(err, new(*api.TaskError)) {
		return err
	}
	reason := cmp.Or(ctx.Err(), err)
	ctx, cancel := wait.Afterwards(ctx)
	defer cancel()
	if t.client.Do(ctx, http.MethodDelete, api.Path("nodes", strings.Split(upid, ":")[1], "tasks", upid), nil, nil) != nil {
		return MaybeStored{err}
	}
	switch verdict := task.Wait(ctx); {
	case verdict == nil:
		return nil
	case errors.As(verdict, new(*api.TaskError)):
		err = fmt.Errorf("%s: the task was stopped: %w", t.call, reason)
	}
	return MaybeStored{err}
}

// awaitUnanswered waits for the task of a call that got no reply. Our uploads cannot be told apart, so none is stopped.
func (t transfer) awaitUnanswered(ctx context.Context) {
	looking, cancel := wait.Afterwards(ctx)
	defer cancel()
	var tasks []struct {
		UPID, Type, ID string
		EndTime        api.Scalar
	}
	// The verdict is the listing's, whatever becomes of the tasks.
	_ = t.client.Get(looking, "/cluster/tasks", nil, &tasks)
	for _, task := range tasks {
		switch {
		case task.EndTime != "" || task.Type != t.kind || task.ID != t.id || !strings.HasSuffix(task.UPID, ":"+t.client.User()+":"):
		case t.node != "" && strings.HasPrefix(task.UPID, "UPID:"+t.node+":"):
			_ = t.await(ctx, task.UPID)
		case t.node != "":
		case ctx.Err() == nil:
			_ = t.client.TaskOf(task.UPID, t.call).Wait(ctx)
		default:
			_ = t.client.TaskOf(task.UPID, t.call).Wait(looking)
		}
	}
}
