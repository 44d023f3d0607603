package pvesim

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

const storagePath = " /nodes/{node}/storage/{storage}"

var oneStorage = schema{"storage": storageID}

func storageRoutes() []route {
	oneVolume := oneStorage.with(schema{"volume": text})
	reader := perm("/storage/{storage}", "Datastore.Audit", "Datastore.AllocateSpace")
	return []route{
		{at: "GET /nodes/{node}/storage", handle: listNodeStorages,
			params: oneStorage.with(schema{"content": contentType.list(), "enabled": boolean, "format": boolean, "target": nodeName})},
		{at: "GET" + storagePath + "/status", params: oneStorage, guard: reader,
			handle: func(c *call) any { return c.storageStatus(c.storage(c.p["storage"])) }},
		{at: "GET" + storagePath + "/content", params: oneStorage.with(schema{"content": contentType, "vmid": guestID}), guard: reader, handle: listContent},
		{at: "POST" + storagePath + "/content", guard: perm("/storage/{storage}", "Datastore.AllocateSpace"), handle: allocateVolume,
			params: oneStorage.with(schema{
				"filename": text.required(), "vmid": guestID.required(), "size": matching(`\d+[MG]?`).required(), "format": enum("raw qcow2 subvol vmdk"),
			})},
		{at: "GET" + storagePath + "/content/{volume...}", params: oneVolume, handle: readVolume},
		{at: "DELETE" + storagePath + "/content/{volume...}", params: oneVolume.with(schema{"delay": integerIn(1, 30)}), handle: deleteVolume},
	}
}

func (c *call) visibleStorages() []*storage {
	var visible []*storage
	for _, id := range sortedKeys(c.storages) {
		if c.can("/storage/"+id, "Datastore.Audit", "Datastore.AllocateSpace") {
			visible = append(visible, c.storages[id])
		}
	}
	return visible
}

func (c *call) storageStatus(st *storage) object {
	usable := bit(st.unusableOn(c.node) == "")
	total, used := int64(usable)*storageCapacity, int64(usable)*st.used(c.node)
	return object{
		"type": st.plugin, "content": st.contentWords(), "shared": bit(st.shared), "active": usable, "enabled": usable,
		"total": total, "used": used, "avail": total - used,
	}
}

func listNodeStorages(c *call) any {
	entries := []object{}
	for _, st := range c.visibleStorages() {
		if c.p.has("storage") && c.p["storage"] != st.id ||
			c.p.has("content") && !slices.ContainsFunc(splitList(c.p["content"]), st.holds) ||
			c.p.has("target") && c.p["target"] != c.node && (!st.shared || st.unusableOn(c.p["target"]) != "") ||
			c.p.on("enabled") && st.unusableOn(c.node) != "" {
			continue
		}
		entry := c.storageStatus(st)
		if entry["storage"] = st.id; st.unusableOn(c.node) == "" {
			entry["used_fraction"] = float64(st.used(c.node)) / float64(storageCapacity)
		}
		if c.p.on("format") {
			formats := object{}
			for _, format := range []string{"raw", "qcow2", "vmdk", "subvol"} {
				if st.supports(format) {
					formats[format] = 1
				}
			}
			if entry["format"] = []any{formats, st.defaultFormat()}; c.version() >= 9 {
				entry["formats"] = object{"supported": slices.Sorted(maps.Keys(formats)), "default": st.defaultFormat()}
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

func listContent(c *call) any {
	st := c.storage(c.p["storage"])
	st.checkUsable(c.node)
	entries := []object{}
	for _, name := range sortedKeys(st.on(c.node)) {
		v := st.on(c.node)[name]
		content := v.content
		if g := c.guests[v.owner]; g != nil && g.kind == lxc {
			content = "rootdir"
		}
		// The guest filter passes the kinds of file that the server lists without looking at an owner.
		otherGuest := c.p.has("vmid") && v.owner != c.vmid() && !oneOf(content, "import snippets")
		if !st.holds(content) || otherGuest || c.p.has("content") && c.p["content"] != content ||
			try(func() { c.needVolume(0, v.id()) }) != nil {
			continue
		}
		entry := v.listEntry()
		entry["content"] = content
		if v.isUnreadable(c.node) {
			// The logical volume has room for the image's tables too: 10 bytes for each cluster, and five clusters.
			delete(entry, "size")
			entry["approximate-size"] = st.rounded(v.size + v.size/(64*kib)*10 + 320*kib)
		}
		entries = append(entries, entry)
	}
	return entries
}

func (v *volume) listEntry() object {
	entry := object{"volid": v.id(), "format": v.format, "size": v.size, "ctime": v.created.Unix()}
	switch v.content {
	case "images":
		if v.owner != 0 {
			entry["vmid"] = v.owner
		}
	case "iso":
		entry["format"] = "iso"
	case "snippets":
		entry["format"] = "snippet"
	case "vztmpl":
		if extension := path.Ext(v.name)[1:]; extension == "tar" {
			entry["format"] = "tar"
		} else {
			entry["format"] = "t" + extension
		}
	}
	switch {
	case v.file != nil:
		entry["size"] = v.file.size
	case !v.store.isDirectory():
		// LVM's answer is passed on as text.
		entry["ctime"] = fmt.Sprint(v.created.Unix())
	case v.parent != "":
		entry["used"], entry["parent"] = 0, "../"+v.parent
	default:
		entry["used"], entry["parent"] = 0, nil
	}
	return entry
}

func allocateVolume(c *call) any {
	st, name := c.storage(c.p["storage"]), c.p["filename"]
	size := parseSize(c.p["size"])
	if !strings.ContainsAny(c.p["size"], "MG") {
		size *= kib
	}
	format := strings.TrimPrefix(path.Ext(name), ".")
	switch {
	case !oneOf(format, "raw qcow2 vmdk subvol") && st.isDirectory():
		die("unable to parse volume filename '%s'", name)
	case !st.isDirectory() && !strings.HasPrefix(name, fmt.Sprintf("vm-%d-", c.vmid())):
		die("illegal name '%s' - should be 'vm-%d-*'", name, c.vmid())
	case c.p["format"] == "vmdk" && c.release.before(8, 4):
		dieParam("format", "value 'vmdk' does not have a value in the enumeration 'raw, qcow2, subvol'")
	case !st.isDirectory() && !oneOf(format, "raw qcow2 vmdk"):
		format = c.p["format"]
	case c.p.has("format") && c.p["format"] != format:
		dieParam("format", "different storage formats (%s != %s)", c.p["format"], format)
	}
	stem := strings.TrimSuffix(name, "."+format)
	return c.allocate(allocation{store: st, node: c.node, owner: c.vmid(), stem: stem, format: format, size: size}).id()
}

// namedVolume is the volume in the path, which may be given with or without its storage.
func (c *call) namedVolume() string {
	id := c.p["volume"]
	if !isVolumeID(id) {
		return c.p["storage"] + ":" + id
	}
	if store, _, _ := strings.Cut(id, ":"); store != c.p["storage"] {
		dieParam("volume", "storage ID mismatch (%s != %s)", store, c.p["storage"])
	}
	return id
}

func readVolume(c *call) any {
	id := c.namedVolume()
	c.needVolume(0, id)
	v := c.findVolume(c.node, id)
	if v == nil || v.isUnreadable(c.node) {
		die("volume_size_info on '%s' failed - no format", id)
	}
	answer := object{"path": v.path(), "format": v.format, "size": v.size, "used": 0}
	if v.file != nil {
		answer["used"] = v.file.size
	}
	return answer
}

func deleteVolume(c *call) any {
	id := c.namedVolume()
	name := c.parseVolume(id)
	c.need(name.store.aclPath(), "Datastore.Allocate")
	subject := name.store.id
	if name.owner != 0 {
		subject = fmt.Sprint(name.owner, "@", subject)
	}
	upid := c.fork("imgdel", subject, func(t *task) {
		t.work(func() {
			c.free(c.node, id)
			t.print("Removed volume '%s'", id)
		})
	})
	return c.awaitTask(upid, c.p.int("delay"), "")
}
