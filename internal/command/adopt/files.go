package adopt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The files of a configuration.
const (
	providersFile = "providers.tf"
	guestsFile    = "guests.tf"
	importsFile   = "imports.tf"
)

// targets returns the paths to write, the description's last.
func (o Options) targets() []string {
	paths := []string{filepath.Join(o.Dir, providersFile), filepath.Join(o.Dir, guestsFile), filepath.Join(o.Dir, importsFile)}
	if o.Save != "" {
		paths = append(paths, filepath.Clean(o.Save))
	}
	return paths
}

func errExists(path string) error {
	return fmt.Errorf("%s exists, and adopt overwrites nothing: choose another place, or move it away", path)
}

// checkFree finds out before the server is read what writeNew would find after.
func checkFree(paths []string) error {
	for i, path := range paths {
		switch _, err := os.Lstat(path); {
		case err == nil:
			return errExists(path)
		case !errors.Is(err, fs.ErrNotExist):
			return err
		case slices.Contains(paths[:i], path), path == filepath.Dir(paths[0]):
			return fmt.Errorf("%s is part of the configuration: give --save another name", path)
		}
	}
	return nil
}

// checkNoProject keeps the files out of a project, where they would clash with its provider block, and could import
// guests that it manages already.
func checkNoProject(dir string) error {
	entries, _ := os.ReadDir(dir) // checkFree has reported what is wrong with the path.
	for _, entry := range entries {
		if extension := filepath.Ext(strings.TrimSuffix(entry.Name(), ".json")); slices.Contains([]string{".tf", ".tofu", ".tfstate"}, extension) {
			return fmt.Errorf("%s exists, so this is a project already: adopt into a new directory, and move what you want from there", filepath.Join(dir, entry.Name()))
		}
	}
	return nil
}

// writeNew writes all the files or none.
func writeNew(paths []string, contents [][]byte) error {
	for i, path := range paths {
		if err := create(path, contents[i]); err != nil {
			for _, written := range paths[:i] {
				err = errors.Join(err, os.Remove(written))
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
