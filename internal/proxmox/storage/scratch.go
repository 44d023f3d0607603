package storage

import (
	"io"
	"os"
	"path/filepath"
)

// WithImage has an image written in a directory of its own under tempDir, and removes both once it has been used.
func WithImage(tempDir string, write func(image *os.File) error, use func(Payload) error) error {
	directory, err := os.MkdirTemp(tempDir, "fixpoint-iso-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	image, err := os.Create(filepath.Join(directory, "image.iso"))
	if err != nil {
		return err
	}
	defer image.Close()
	if err := write(image); err != nil {
		return err
	}
	size, err := image.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	return use(Payload{Data: image, Size: size})
}
