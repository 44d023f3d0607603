package pvesim

import (
	"path"
	"slices"
	"strings"
)

const (
	imageNamePattern  = `[a-z\d]+(([._]|__|-*)[a-z\d]+)*`
	repositoryPattern = `(` + dnsLabelPattern + `(\.` + dnsLabelPattern + `)*(:\d+)?/)?` + imageNamePattern + `(/` + imageNamePattern + `)*`
)

// imageTags are those of every repository, since the simulator contacts no registry. An image holds its own reference.
var imageTags = []string{"1", "2", "latest"}

func ociRoutes() []route {
	network := perm("/nodes/{node}", "Sys.AccessNetwork")
	return []route{
		{at: "GET /nodes/{node}/query-oci-repo-tags", since: 9, params: schema{"reference": matching(repositoryPattern).required()},
			guard: network, handle: func(*call) any { return imageTags }},
		{at: "POST" + storagePath + "/oci-registry-pull", since: 9, handle: pullImage,
			params: oneStorage.with(schema{"reference": matching(repositoryPattern + `:\w[\w.-]{0,127}`).required(), "filename": text.atLeast(1).upTo(255)}),
			guard:  func(c *call) { perm("/storage/{storage}", "Datastore.AllocateTemplate")(c); network(c) }},
	}
}

func pullImage(c *call) any {
	st, reference := c.storage(c.p["storage"]), c.p["reference"]
	st.checkUsable(c.node)
	name := reference
	if c.p.has("filename") {
		name = c.p["filename"]
	}
	name = unsafeInFileName.ReplaceAllString(path.Base(strings.ReplaceAll(name, `\`, "/")), "_") + ".tar"
	switch {
	case !st.isDirectory():
		die("can't upload to storage type '%s', not a file based storage!", st.plugin)
	case !st.holds("vztmpl"):
		die("storage '%s' is not configured for content-type 'vztmpl'", st.id)
	case st.on(c.node)["vztmpl/"+name] != nil:
		die("refusing to override existing file '%s'", name)
	}
	return c.fork("ociregistrypull", name, func(t *task) {
		t.work(func() {
			if !slices.Contains(imageTags, reference[strings.LastIndex(reference, ":")+1:]) {
				die("command 'skopeo copy docker://%s oci-archive:%s.tmp.%d' failed: exit code 2", reference, st.parseName("vztmpl/"+name).path(), t.pid)
			}
			st.putFile(c.node, "vztmpl/"+name, contentOf([]byte(reference)), c.now())
		})
	})
}
