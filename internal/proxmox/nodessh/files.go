package nodessh

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/pkg/sftp"
)

const (
	// cleanupTime is how long a cancelled transfer has to remove its temporary file before the connection is cut.
	cleanupTime = 3 * time.Second
	// writesInFlight packets of 32 KiB keep a link with some latency busy.
	writesInFlight = 64
)

// ReadFile returns a file's content. The error for a missing file is fs.ErrNotExist.
func (c *Conn) ReadFile(ctx context.Context, name string) ([]byte, error) {
	var content bytes.Buffer
	err := c.transfer(ctx, "reading "+name, func(files *sftp.Client) error {
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = content.ReadFrom(cancellable{ctx, file})
		return err
	})
	if err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Mode returns a file's permission bits.
func (c *Conn) Mode(ctx context.Context, name string) (mode fs.FileMode, err error) {
	err = c.transfer(ctx, "looking at "+name, func(files *sftp.Client) error {
		info, err := files.Stat(name)
		if err == nil {
			mode = info.Mode().Perm()
		}
		return err
	})
	return mode, err
}

// WriteFile streams content to a temporary file beside name and renames it, so that a failure leaves the old file as
// it was. It creates missing directories. With mode 0 it sets no mode, which /etc/pve would refuse.
func (c *Conn) WriteFile(ctx context.Context, name string, content io.Reader, mode fs.FileMode) error {
	return c.transfer(ctx, "writing "+name, func(files *sftp.Client) error {
		if err := files.MkdirAll(path.Dir(name)); err != nil {
			return fmt.Errorf("creating its directory: %w", err)
		}
		prefix := temporaryPrefix(name)
		removeLeftovers(files, path.Dir(name), prefix)
		temporary := path.Join(path.Dir(name), prefix+rand.Text()+".tmp")
		file, err := files.Create(temporary)
		if err != nil {
			return err
		}
		if err = fill(file, cancellable{ctx, content}, mode); err == nil {
			err = files.PosixRename(temporary, name)
		}
		if err != nil {
			_ = files.Remove(temporary)
		}
		return err
	})
}

func temporaryPrefix(name string) string {
	return fmt.Sprintf(".fixpoint-%08x-", crc32.ChecksumIEEE([]byte(path.Base(name))))
}

// removeLeftovers removes what earlier writes of the same file have left when they were killed. That is only tidiness.
func removeLeftovers(files *sftp.Client, directory, prefix string) {
	entries, _ := files.ReadDir(directory)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = files.Remove(path.Join(directory, entry.Name()))
		}
	}
}

// fill sets the mode first, so that a private file is never readable by others.
func fill(file *sftp.File, content io.Reader, mode fs.FileMode) error {
	defer file.Close()
	if mode != 0 {
		if err := file.Chmod(mode); err != nil {
			return fmt.Errorf("setting its mode: %w", err)
		}
	}
	if _, err := file.ReadFromWithConcurrency(content, writesInFlight); err != nil {
		return err
	}
	return file.Close()
}

func (c *Conn) transfer(ctx context.Context, doing string, work func(*sftp.Client) error) error {
	if ctx.Err() != nil {
		return c.failure(ctx, doing, ctx.Err())
	}
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-done:
		case <-time.After(cleanupTime):
			_ = c.Close()
		}
	})()
	files, err := sftp.NewClient(c.client)
	if err != nil {
		return c.failure(ctx, "starting SFTP", err)
	}
	defer files.Close()
	return c.failure(ctx, doing, work(files))
}

type cancellable struct {
	ctx    context.Context
	source io.Reader
}

func (r cancellable) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.source.Read(buffer)
	// The SFTP client takes this very value for the end of the input, and would keep a download that was cut short.
	if err == io.ErrUnexpectedEOF { //nolint:errorlint // see above
		err = fmt.Errorf("the source ended early: %w", err)
	}
	return n, err
}
