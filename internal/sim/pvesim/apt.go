package pvesim

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

const (
	aptMainFile  = "/etc/apt/sources.list"
	aptDirectory = "/etc/apt/sources.list.d/"
)

// aptRepository is one entry of a file. The simulator keeps entries, not the files' text.
type aptRepository struct {
	Types, URIs, Suites []string
	Components          []string `json:",omitempty"`
	Comment             string   `json:",omitempty"`
	FileType            string
	Enabled             int
}

// aptSources is a node's files by path. A file that cannot be parsed has its error in broken.
type aptSources struct {
	files  map[string][]aptRepository
	broken props
}

// standardRepository is one that Proxmox offers by a handle.
type standardRepository struct{ handle, name, uri, component, path string }

func (s *Server) debianSuite() string {
	if s.version() < 9 {
		return "bookworm"
	}
	return "trixie"
}

func (s *Server) standardRepositories() (all []standardRepository) {
	extension, mainFile, products := ".sources", aptDirectory+"proxmox.sources", "pve Squid Tentacle"
	if s.version() < 9 {
		extension, mainFile, products = ".list", aptMainFile, "pve Quincy Reef Squid"
	}
	for product := range strings.FieldsSeq(products) {
		for name := range strings.FieldsSeq("Enterprise No-Subscription Test") {
			channel, site, path := strings.ToLower(name), "http://download.proxmox.com/debian/", mainFile
			if channel == "enterprise" {
				site, path = "https://enterprise.proxmox.com/debian/", aptDirectory+"pve-enterprise"+extension
			}
			r := standardRepository{channel, name, site + "pve", "pve-" + channel, path}
			if ceph := "ceph-" + strings.ToLower(product); product != "pve" {
				r = standardRepository{ceph + "-" + channel, "Ceph " + product + " " + name, site + ceph, channel, aptDirectory + "ceph" + extension}
			} else if channel == "test" && s.version() < 9 {
				r.component = "pvetest"
			}
			all = append(all, r)
		}
	}
	return all
}

func (r standardRepository) is(entry aptRepository, suite string) bool {
	return slices.Contains(entry.Types, "deb") && slices.Contains(entry.Suites, suite) && slices.Contains(entry.Components, r.component) &&
		slices.ContainsFunc(entry.URIs, func(uri string) bool { return strings.TrimRight(uri, "/") == r.uri })
}

func (a *aptSources) add(path, uri, suites, components, comment string) {
	a.files[path] = append(a.files[path], aptRepository{
		Types: []string{"deb"}, URIs: []string{uri}, Suites: strings.Fields(suites), Components: strings.Fields(components),
		Comment: comment, FileType: path[strings.LastIndex(path, ".")+1:], Enabled: 1,
	})
}

// sourcesOf starts a node with Debian's repositories and the enterprise ones.
func (s *Server) sourcesOf(n *node) *aptSources {
	if n.apt != nil {
		return n.apt
	}
	const debian, security = "http://deb.debian.org/debian", "http://security.debian.org/debian-security"
	if n.apt = (&aptSources{map[string][]aptRepository{}, props{}}); s.version() < 9 {
		n.apt.add(aptMainFile, debian, "bookworm", "main contrib", "")
		n.apt.add(aptMainFile, debian, "bookworm-updates", "main contrib", "")
		n.apt.add(aptMainFile, security, "bookworm-security", "main contrib", " security updates\n")
	} else {
		n.apt.add(aptDirectory+"debian.sources", debian, "trixie trixie-updates", "main contrib non-free-firmware", "")
		n.apt.add(aptDirectory+"debian.sources", security, "trixie-security", "main contrib non-free-firmware", "")
	}
	for _, r := range s.standardRepositories() {
		if oneOf(r.handle, "enterprise ceph-squid-enterprise") {
			n.apt.add(r.path, r.uri, s.debianSuite(), r.component, "")
		}
	}
	return n.apt
}

func (a *aptSources) digest() string { return fmt.Sprintf("%x", sha256.Sum256(encode(a.files))) }

func aptRoutes() []route {
	const at = " /nodes/{node}/apt/repositories"
	writer, guarded := perm("/nodes/{node}", "Sys.Modify"), schema{"digest": text.upTo(80)}
	return []route{
		{at: "GET" + at, guard: perm("/nodes/{node}", "Sys.Audit"), handle: listRepositories},
		{at: "PUT" + at, params: guarded.with(schema{"handle": text.required()}), guard: writer, handle: action(addRepository)},
		{at: "POST" + at, params: guarded.with(schema{"path": text.required(), "index": integer.required(), "enabled": boolean}),
			guard: writer, handle: action(changeRepository)},
	}
}

func listRepositories(c *call) any {
	sources := c.sourcesOf(c.here())
	files, failures, standard := []object{}, []object{}, []object{}
	for _, path := range sortedKeys(sources.files) {
		entries := sources.files[path]
		files = append(files, object{"path": path, "file-type": entries[0].FileType, "repositories": entries, "digest": sha256.Sum256(encode(entries))})
	}
	for path, failure := range sources.broken {
		failures = append(failures, object{"path": path, "error": failure})
	}
	for _, r := range c.standardRepositories() {
		entry := object{"handle": r.handle, "name": r.name, "description": "Proxmox's " + r.name + " repository."}
		for _, entries := range sources.files {
			for _, candidate := range entries {
				if r.is(candidate, c.debianSuite()) && entry["status"] != 1 {
					entry["status"] = candidate.Enabled
				}
			}
		}
		standard = append(standard, entry)
	}
	return object{"files": files, "errors": failures, "digest": sources.digest(), "infos": []object{}, "standard-repos": standard}
}

func addRepository(c *call) {
	sources, offered := c.sourcesOf(c.here()), c.standardRepositories()
	checkDigest(c.p["digest"], sources.digest())
	i := slices.IndexFunc(offered, func(r standardRepository) bool { return r.handle == c.p["handle"] })
	if i < 0 {
		die("no standard repository for handle '%s' on host product 'pve' and suite '%s'", c.p["handle"], c.debianSuite())
	}
	r := offered[i]
	for _, path := range sortedKeys(sources.files) {
		if index := slices.IndexFunc(sources.files[path], func(entry aptRepository) bool { return r.is(entry, c.debianSuite()) }); index >= 0 {
			sources.files[path][index].Enabled = 1
			return
		}
	}
	if sources.broken.has(r.path) {
		die("unable to parse existing file %s - %s", r.path, sources.broken[r.path])
	}
	sources.add(r.path, r.uri, c.debianSuite(), r.component, "")
}

func changeRepository(c *call) {
	sources, path, index := c.sourcesOf(c.here()), c.p["path"], c.p.int("index")
	switch checkDigest(c.p["digest"], sources.digest()); {
	case sources.broken.has(path):
		die("unable to parse file %s - %s", path, sources.broken[path])
	case sources.files[path] == nil:
		die("invalid path - %s", path)
	case index < 0 || index >= len(sources.files[path]):
		die("invalid index - %d", index)
	case c.p.has("enabled"):
		sources.files[path][index].Enabled = c.p.int("enabled")
	}
}

// EditSources rewrites one of a node's APT files as an editor would. Each entry is "URI SUITE COMPONENT...". Without
// entries the file is removed, and one with fewer words makes it unreadable.
func (s *Server) EditSources(node, path string, entries ...string) {
	defer s.enter()()
	sources := s.sourcesOf(s.findNode(node))
	delete(sources.files, path)
	delete(sources.broken, path)
	for i, entry := range entries {
		words := strings.SplitN(entry, " ", 3)
		if len(words) < 3 {
			delete(sources.files, path)
			sources.broken[path] = fmt.Sprintf("check for repository %d - missing component(s)", i+1)
			return
		}
		sources.add(path, words[0], words[1], words[2], "")
	}
}
