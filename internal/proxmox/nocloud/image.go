// Package nocloud makes the images from which cloud-init's NoCloud source reads its data.
package nocloud

import (
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

// File is the name of one on an image.
type File string

const (
	UserData      File = "user-data"
	VendorData    File = "vendor-data"
	MetaData      File = "meta-data"
	NetworkConfig File = "network-config"
)

// Files are those that cloud-init reads.
var Files = []File{UserData, VendorData, MetaData, NetworkConfig}

// Texts are the contents of an image.
type Texts map[File]string

// Write makes an image in a file, and uses the directory that this is in.
func (t Texts) Write(image *os.File) error {
	content, err := os.MkdirTemp(filepath.Dir(image.Name()), "content")
	if err != nil {
		return err
	}
	for _, name := range Files {
		if required := name == UserData || name == MetaData; t[name] != "" || required {
			if err := os.WriteFile(filepath.Join(content, string(name)), []byte(t[name]), 0o600); err != nil {
				return err
			}
		}
	}
	system, err := iso9660.Create(file.New(image, false), 0, 0, 0, content)
	if err != nil {
		return err
	}
	// Plain ISO 9660 has no hyphens in names. Linux reads Rock Ridge, and Windows reads Joliet.
	return system.Finalize(iso9660.FinalizeOptions{RockRidge: true, Joliet: true, VolumeIdentifier: "cidata"})
}
