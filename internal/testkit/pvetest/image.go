package pvetest

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

// Image returns the label and the files of an ISO image on a node.
func (c *Cluster) Image(node, volumeID string) (label string, files map[string]string) {
	c.t.Helper()
	image, found := c.File(node, volumeID)
	if !found {
		c.t.Fatalf("there is no %s on %s", volumeID, node)
	}
	path := filepath.Join(c.t.TempDir(), "image.iso")
	check(c.t, os.WriteFile(path, image, 0o600))
	backend, err := file.OpenFromPath(path, true)
	check(c.t, err)
	defer backend.Close()
	system, err := iso9660.Read(backend, 0, 0, 0)
	check(c.t, err)
	entries, err := system.ReadDir(".")
	check(c.t, err)
	files = map[string]string{}
	for _, entry := range entries {
		text, err := fs.ReadFile(system, entry.Name())
		check(c.t, err)
		files[entry.Name()] = string(text)
	}
	return system.Label(), files
}
