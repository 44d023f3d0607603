package adopt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

type file struct {
	path    string
	content []byte
}

func errExists(path string) error {
	return fmt.Errorf("%s exists, and adopt overwrites nothing: choose another place, or move it away", path)
}

// checkFree finds out before the server is read what writeNew would find after.
func checkFree(dir, save string) error {
	if save == "" {
		return nil
	}
	save = filepath.Clean(save)
	switch _, err := os.Lstat(save); {
	case err == nil:
		return errExists(save)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case save == filepath.Clean(dir), filepath.Dir(save) == filepath.Clean(dir) && filepath.Ext(save) == ".tf":
		return fmt.Errorf("%s is part of the configuration: give --save another name", save)
	}
	return nil
}

// writeNew writes all the files or none.
func writeNew(files []file) error {
	for i, f := range files {
		if err := create(f.path, f.content); err != nil {
			for _, written := range files[:i] {
				err = errors.Join(err, os.Remove(written.path))
			}
			return err
		}
	}
	return nil
}

func create(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return errExists(path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
