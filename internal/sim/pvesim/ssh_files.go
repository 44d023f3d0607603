package pvesim

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/sftp"
)

const (
	clusterFileSystem = "/etc/pve/"
	containerFolder   = "/etc/pve/lxc"
)

// nodeTree is what SFTP shows of a node: its directory storages, its containers' config files and a few empty folders.
type nodeTree struct {
	*Server
	node *node
}

// nodeFile is a file or directory. Those that are neither a volume nor a config are kept in node.files.
type nodeFile struct {
	name    string
	content *fileContent
	mode    fs.FileMode
	changed time.Time
}

func (f nodeFile) Name() string       { return path.Base(f.name) }
func (f nodeFile) Size() int64        { return f.content.size }
func (f nodeFile) Mode() fs.FileMode  { return f.mode }
func (f nodeFile) ModTime() time.Time { return f.changed }
func (f nodeFile) IsDir() bool        { return f.mode.IsDir() }
func (f nodeFile) Sys() any           { return nil }

func (t nodeTree) directory(name string) nodeFile {
	return nodeFile{name, &fileContent{}, fs.ModeDir | 0o755, t.node.booted}
}

// resolve follows the link between the two names of the containers' folder.
func (t nodeTree) resolve(name string) string {
	if rest, ok := strings.CutPrefix(name, "/etc/pve/nodes/"+t.node.name+"/lxc"); ok {
		return containerFolder + rest
	}
	return name
}

func (t nodeTree) all() map[string]nodeFile {
	files := map[string]nodeFile{"/": t.directory("/")}
	add := func(f nodeFile) {
		files[f.name] = f
		for parent := path.Dir(f.name); files[parent].name == ""; parent = path.Dir(parent) {
			files[parent] = t.directory(parent)
		}
	}
	for _, name := range []string{"/home", "/mnt", "/opt", "/srv", "/tmp", containerFolder} {
		add(t.directory(name))
	}
	for _, f := range t.node.files {
		add(f)
	}
	for _, store := range t.storages {
		if !store.isDirectory() {
			continue
		}
		for content := range strings.FieldsSeq("images iso vztmpl backup snippets import") {
			if store.holds(content) {
				add(t.directory(store.folder(content)))
			}
		}
		for _, v := range store.on(t.node.name) {
			add(nodeFile{v.path(), cmp.Or(v.file, &fileContent{size: v.size}), cmp.Or(v.mode, 0o644), v.created})
		}
	}
	for id, g := range t.guests {
		if g.kind == lxc && g.node == t.node.name {
			text := []byte(g.conf.file)
			add(nodeFile{containerFolder + "/" + idText(id) + ".conf", &fileContent{size: int64(len(text)), start: text}, 0o640, t.now()})
		}
	}
	return files
}

func (t nodeTree) find(name string) (nodeFile, error) {
	if f, ok := t.all()[t.resolve(name)]; ok {
		return f, nil
	}
	return nodeFile{}, fs.ErrNotExist
}

// containerOf is the id in the name of a container's config file, or 0.
func containerOf(name string) int {
	id, _ := strconv.Atoi(strings.TrimSuffix(path.Base(name), ".conf"))
	return id * bit(name == containerFolder+"/"+idText(id)+".conf")
}

func (t nodeTree) checkWritable(name string) error {
	if strings.HasPrefix(name, clusterFileSystem) && t.noQuorum {
		return sftp.ErrSSHFxPermissionDenied
	}
	if parent, err := t.find(path.Dir(name)); err != nil || !parent.IsDir() {
		return fs.ErrNotExist
	}
	if id := containerOf(name); id != 0 && t.guestOn(lxc, t.node.name, id) == nil {
		return errors.New("the simulator does not make containers from config files")
	}
	return nil
}

// put makes a file a container's config or a volume if its name says so.
func (t nodeTree) put(f nodeFile) error {
	if err := t.checkWritable(f.name); err != nil {
		return err
	}
	if old, err := t.find(f.name); err == nil && old.IsDir() != f.IsDir() {
		return syscall.EISDIR
	}
	if id := containerOf(f.name); id != 0 {
		if !f.content.isWhole() {
			return syscall.EFBIG
		}
		t.guests[id].conf = parseContainerFile(string(f.content.start))
		return nil
	}
	for _, store := range t.storages {
		for content := range strings.FieldsSeq("iso vztmpl backup snippets import") {
			name := content + "/" + path.Base(f.name)
			if !f.IsDir() && store.isDirectory() && path.Dir(f.name) == store.folder(content) && otherFileName.MatchString(name) {
				store.putFile(t.node.name, name, f.content, f.changed).mode = f.mode
				return nil
			}
		}
	}
	t.node.files[f.name] = f
	return nil
}

func (t nodeTree) remove(f nodeFile) error {
	if v := t.volumeAt(t.node.name, f.name); v != nil {
		delete(v.store.on(t.node.name), v.name)
		return nil
	}
	if _, ok := t.node.files[f.name]; !ok || f.IsDir() && len(t.children(f.name)) > 0 {
		return sftp.ErrSSHFxPermissionDenied
	}
	delete(t.node.files, f.name)
	return nil
}

func (t nodeTree) children(name string) (found listing) {
	files := t.all()
	for _, child := range sortedKeys(files) {
		if path.Dir(child) == name && child != "/" {
			found = append(found, files[child])
		}
	}
	return found
}

type listing []fs.FileInfo

func (l listing) ListAt(page []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(l)) {
		return 0, io.EOF
	}
	return copy(page, l[offset:]), nil
}

func (t nodeTree) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	defer t.enter()()
	f, err := t.find(r.Filepath)
	switch {
	case err != nil:
		return nil, err
	case r.Method == "List":
		return t.children(f.name), nil
	case r.Method == "Readlink":
		return nil, sftp.ErrSSHFxOpUnsupported
	}
	return listing{f}, nil
}

func (t nodeTree) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	defer t.enter()()
	f, err := t.find(r.Filepath)
	switch {
	case err != nil:
		return nil, err
	case f.IsDir():
		return nil, syscall.EISDIR
	case !f.content.isWhole():
		return nil, errors.New("the simulator has not kept the content of this file")
	}
	return bytes.NewReader(f.content.start), nil
}

func (t nodeTree) PosixRename(r *sftp.Request) error { return t.Filecmd(r) }

func (t nodeTree) Filecmd(r *sftp.Request) error {
	defer t.enter()()
	f, err := t.find(r.Filepath)
	switch {
	case r.Method == "Mkdir" && err == nil:
		return syscall.EEXIST
	case r.Method == "Mkdir":
		return t.put(t.directory(t.resolve(r.Filepath)))
	case err != nil:
		return err
	case r.Method == "Remove", r.Method == "Rmdir":
		return t.remove(f)
	case f.IsDir(), containerOf(f.name) != 0 && r.Method != "Setstat":
		return sftp.ErrSSHFxOpUnsupported
	case r.Method == "Setstat" && r.AttrFlags().Permissions && !r.AttrFlags().Size:
		if strings.HasPrefix(f.name, clusterFileSystem) {
			return sftp.ErrSSHFxPermissionDenied
		}
		f.mode = r.Attributes().FileMode().Perm()
		return t.put(f)
	case r.Method == "Rename", r.Method == "PosixRename":
		moved := f
		moved.name = t.resolve(r.Target)
		if _, err := t.find(moved.name); err == nil && r.Method == "Rename" {
			return syscall.EEXIST
		}
		if err := t.put(moved); err != nil || moved.name == f.name {
			return err
		}
		return t.remove(f)
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (t nodeTree) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	defer t.enter()()
	f, err := t.find(r.Filepath)
	switch flags := r.Pflags(); {
	case err == nil && flags.Excl:
		return nil, syscall.EEXIST
	case err == nil && !flags.Trunc:
		return nil, errors.New("the simulator writes whole files only")
	case err != nil && !flags.Creat:
		return nil, err
	}
	f = nodeFile{t.resolve(r.Filepath), contentOf(nil), cmp.Or(f.mode, 0o644), t.now()}
	return &fileWriter{tree: t, name: f.name, content: contentOf(nil), early: map[int64][]byte{}}, t.put(f)
}

// fileWriter puts back in order the packets that the SFTP server handles in parallel, so that a file can be hashed
// without being kept.
type fileWriter struct {
	tree    nodeTree
	name    string
	content *fileContent
	early   map[int64][]byte
}

func (w *fileWriter) WriteAt(data []byte, offset int64) (int, error) {
	defer w.tree.enter()()
	if offset < w.content.size {
		return 0, errors.New("the simulator writes each byte once only")
	}
	w.early[offset] = bytes.Clone(data)
	for next, ok := w.early[w.content.size]; ok; next, ok = w.early[w.content.size] {
		delete(w.early, w.content.size)
		_, _ = w.content.Write(next)
	}
	return len(data), nil
}

func (w *fileWriter) Close() error {
	defer w.tree.enter()()
	f, err := w.tree.find(w.name)
	if err != nil {
		return err
	}
	if len(w.early) > 0 {
		return errors.New("the simulator does not write files with holes")
	}
	f.content = w.content
	return w.tree.put(f)
}
