package pvesim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"path"
	"strings"
)

const (
	storageConfigLock = "file-storage_cfg"
	storageTypes      = "btrfs cephfs cifs dir esxi iscsi iscsidirect lvm lvmthin nfs pbs rbd zfs zfspool"
	anyStorageKeys    = "content nodes disable "
	fileStorageKeys   = anyStorageKeys + "content-dirs prune-backups maxfiles max-protected-backups format mkdir create-base-path " +
		"create-subdirs bwlimit preallocation snapshot-as-volume-chain "
	fileContents = "images rootdir vztmpl iso backup snippets import"
	diskContents = "images rootdir"
)

type storagePlugin struct {
	sectionKind
	contents, usualContent string
}

var (
	contentType     = shaped(`images|rootdir|vztmpl|iso|backup|snippets|import|none`, "invalid content type '%s'")
	absolutePath    = shaped(`/[^;()]+`, "value does not look like a valid absolute path")
	bandwidthLimits = compound(each("clone default migration move restore", numberIn(0, unbounded)))
	retention       = compound(each("keep-last keep-hourly keep-daily keep-weekly keep-monthly keep-yearly", natural).with(schema{"keep-all": boolean})).
			verified(checkRetention)

	storagePlugins = map[string]storagePlugin{
		"dir": {sectionKind{"path", fileStorageKeys + "shared is_mountpoint", "path snapshot-as-volume-chain"}, fileContents + " none", diskContents},
		"nfs": {sectionKind{"path server export", fileStorageKeys + "options", "path server export snapshot-as-volume-chain"}, fileContents, "images"},
		"cifs": {sectionKind{"path server share", fileStorageKeys + "options subdir username password domain smbversion",
			"path server share snapshot-as-volume-chain"}, fileContents, "images"},
		"pbs": {sectionKind{"server datastore", anyStorageKeys + "namespace port username password encryption-key master-pubkey prune-backups " +
			"maxfiles max-protected-backups fingerprint", "server datastore"}, "backup none", "backup"},
		"lvm": {sectionKind{"vgname", anyStorageKeys + "shared saferemove saferemove-stepsize saferemove_throughput base tagged_only bwlimit " +
			"snapshot-as-volume-chain", "vgname base"}, diskContents, "images"},
		"iscsi":   {sectionKind{"portal target", anyStorageKeys + "bwlimit", "portal target"}, "images none", "images"},
		"lvmthin": {sectionKind{"thinpool vgname", anyStorageKeys + "bwlimit", "thinpool vgname"}, diskContents, diskContents},
		"rbd":     {sectionKind{"", anyStorageKeys + "pool data-pool monhost namespace username krbd bwlimit", ""}, diskContents, "images"},
		"zfspool": {sectionKind{"pool", anyStorageKeys + "blocksize sparse bwlimit mountpoint", "pool"}, diskContents, diskContents},
	}

	storageSettings = each("create-base-path create-subdirs disable krbd mkdir saferemove shared sparse tagged_only", boolean).with(
		each("data-pool datastore encryption-key is_mountpoint master-pubkey monhost namespace options pool portal saferemove_throughput share target username", text),
		each("export mountpoint path subdir", absolutePath), each("domain password", text.upTo(256)),
		each("thinpool vgname", shaped(`(?i)[a-z0-9_.+][a-z0-9_.+-]*`, "lvm name '%s' contains illegal characters")),
		schema{
			"base": volumeID, "blocksize": format(checkBlockSize), "bwlimit": bandwidthLimits, "content": contentType.list(), "nodes": nodeName.list(),
			"content-dirs": shaped(`[a-z]+=[^.]*(\.?[^.]+)*\.?`, "invalid override '%s'").list(), "prune-backups": retention,
			"fingerprint": matching(`([A-Fa-f0-9]{2}:){31}[A-Fa-f0-9]{2}`), "format": enum("raw qcow2 subvol vmdk"),
			"max-protected-backups": integerIn(-1, unbounded), "maxfiles": natural.only(8), "port": integerIn(1, 65535),
			"preallocation": enum("off metadata falloc full"), "saferemove-stepsize": field{kind: "integer", choices: strings.Fields("1 2 4 8 16 32"), maximum: 32}.only(9),
			"server":     accepting(func(v string) bool { return hostAddress.verify(v) == nil }, "value does not look like a valid server name or IP address"),
			"smbversion": enum("default 2.0 2.1 3 3.0 3.11"), "snapshot-as-volume-chain": boolean.only(9),
		})
)

func keepsSome(parts props) bool {
	for key := range parts {
		if key != "keep-all" && parts.int(key) > 0 {
			return true
		}
	}
	return false
}

func checkRetention(parts props, _ int) error {
	if parts.on("keep-all") && keepsSome(parts) {
		return errors.New("keep-all cannot be set together with other options.") //nolint:staticcheck // the server's words
	}
	return nil
}

func checkBlockSize(value string) error {
	if size := parseSize(strings.ToUpper(value)); size < 512 || size > 16*mib || bits.OnesCount64(uint64(size)) != 1 {
		//nolint:staticcheck // the server's words
		return fmt.Errorf("value '%s' is not a valid ZFS blocksize. Must be a power of 2 between 512B and 16MiB (e.g., 4k, 8k, 16k, 64k, 1m).", value)
	}
	return nil
}

func storageDefinitionRoutes() []route {
	admin := perm("/storage", "Datastore.Allocate")
	return []route{
		{at: "GET /storage", params: schema{"type": enum(storageTypes)}, handle: listStorageDefinitions},
		{at: "POST /storage", params: storageSettings.with(schema{"storage": storageID.required(), "type": enum(storageTypes).required()}),
			guard: admin, handle: createStorage},
		{at: "GET /storage/{storage}", params: oneStorage, guard: perm("/storage/{storage}", "Datastore.Allocate"),
			handle: func(c *call) any { return c.storageDefinition(c.storage(c.p["storage"])) }},
		{at: "PUT /storage/{storage}", params: oneStorage.with(storageSettings, revision).omit("base datastore export path portal share target thinpool vgname"),
			guard: admin, handle: updateStorage},
		{at: "DELETE /storage/{storage}", params: oneStorage, guard: admin, handle: action(deleteStorage)},
	}
}

func (s *Server) storageDigest() string {
	definitions := sectionFile{}
	for id, st := range s.storages {
		definitions[id] = st.settings
	}
	return definitions.digest()
}

func (s *Server) storageDefinition(st *storage) object {
	entry := storageSettings.object(st.settings)
	entry["storage"], entry["type"], entry["content"], entry["digest"] = st.id, st.plugin, st.contentWords(), s.storageDigest()
	if st.shared {
		entry["shared"] = 1
	}
	setText(entry, "nodes", shuffled(splitList(st.settings["nodes"])))
	if st.settings.has("content-dirs") {
		entry["content-dirs"] = st.contentFolders()
	}
	return entry
}

func (st *storage) contentFolders() props {
	return schema{}.parse(strings.Join(splitList(st.settings["content-dirs"]), ","))
}

func listStorageDefinitions(c *call) any {
	entries := []object{}
	for _, st := range c.visibleStorages() {
		if !c.p.has("type") || c.p["type"] == st.plugin {
			entries = append(entries, c.storageDefinition(st))
		}
	}
	return entries
}

// settleContent drops the content types that the plugin lacks.
func (p storagePlugin) settleContent(settings props) {
	if !settings.has("content") {
		return
	}
	var kept []string
	for _, content := range sortedSet(splitList(settings["content"])) {
		if oneOf(content, p.contents) {
			kept = append(kept, content)
		}
	}
	switch settings["content"] = strings.Join(kept, " "); {
	case len(kept) > 1 && oneOf("none", settings["content"]):
		die("unable to combine 'none' with other content types")
	case len(kept) == 0 && !oneOf("none", p.contents):
		die("storage does not support content type 'none'")
	case len(kept) == 0:
		settings["content"] = "none"
	}
}

// hideSecrets leaves what the definition shows of the secrets just sent, and returns the answer to the write.
func (c *call) hideSecrets(plugin string, settings props) object {
	answer, echo := object{"storage": c.p["storage"], "type": plugin}, props{}
	if plugin == "pbs" {
		answer["config"] = echo
	}
	delete(settings, "password")
	if c.p.has("master-pubkey") {
		settings["master-pubkey"] = "1"
	}
	if sent, ok := c.p["encryption-key"]; ok {
		var key struct {
			Data        []byte `json:"data"`
			Fingerprint string `json:"fingerprint"`
		}
		if sent == "autogen" {
			key.Data, key.Fingerprint = randomBytes(32), strings.ReplaceAll(fmt.Sprintf("% x", randomBytes(32)), " ", ":")
			sent = string(encode(key))
		}
		if json.Unmarshal([]byte(sent), &key) != nil || key.Data == nil {
			die("Value does not seems like a valid, JSON formatted encryption key!")
		}
		if echo["encryption-key"], settings["encryption-key"] = sent, key.Fingerprint; key.Fingerprint == "" {
			settings["encryption-key"] = "1"
		}
	}
	return answer
}

var directoryPath = anchored(`/[-/\w.@]+`)

func createStorage(c *call) (answer any) {
	id, kind, settings := c.p["storage"], c.p["type"], c.settings(storageSettings)
	plugin, known := storagePlugins[kind]
	if !known {
		dieUnsimulated("storage of the type " + kind)
	}
	if oneOf(kind, "nfs cifs") && !settings.on("path") {
		settings["path"] = "/mnt/pve/" + id
	}
	plugin.checkNew(settings)
	plugin.settleContent(settings)
	if kind == "dir" {
		if !directoryPath.MatchString(settings["path"]) {
			die("illegal path for directory storage: %s", settings["path"])
		}
		settings["path"] = path.Clean(settings["path"])
	}
	c.underClusterLock(storageConfigLock, "create storage failed", func() {
		if c.storages[id] != nil {
			die("storage ID '%s' already defined", id)
		}
		answer = c.hideSecrets(kind, settings)
		st := newStorage(id, kind, storageSettings.reread(settings))
		if st.unusableOn(c.node) == "" {
			st.activate()
		}
		if earlier := c.removedStorages[st.medium()]; earlier != nil {
			delete(c.removedStorages, st.medium())
			earlier.id = id
			earlier.define(st.settings)
			st = earlier
		}
		c.storages[id] = st
	})
	return answer
}

func (st *storage) activate() {
	refusal := refusedConnection(st.settings["server"], st.settings.intOr("port", 8007))
	switch {
	case refusal != "" && st.plugin == "pbs":
		die("%s: error fetching datastores - %s", st.id, refusal)
	case refusal != "":
		die("storage '%s' is not online", st.id)
	case oneOf(strings.ToLower(st.settings["is_mountpoint"]), "1 on yes true"):
		die("unable to activate storage '%s' - directory is expected to be a mount point but is not mounted: '%s'", st.id, st.path)
	}
}

// medium says where the data is, which outlives the definition.
func (st *storage) medium() string {
	return fmt.Sprint(st.plugin, st.settings.pick(storagePlugins[st.plugin].required+" pool"))
}

func updateStorage(c *call) (answer any) {
	c.underClusterLock(storageConfigLock, "update storage failed", func() {
		checkDigest(c.p["digest"], c.storageDigest())
		st, settings := c.storage(c.p["storage"]), c.settings(storageSettings)
		plugin := storagePlugins[st.plugin]
		plugin.settleContent(settings)
		settings = plugin.changed(st.settings, settings, c.p["delete"])
		answer = c.hideSecrets(st.plugin, settings)
		seen, wasShared := st.on(c.node), st.shared
		st.define(storageSettings.reread(settings))
		if st.shared != wasShared {
			// The flag moves no data: this node goes on seeing what it saw.
			maps.Copy(st.on(c.node), seen)
			clear(seen)
		}
	})
	return answer
}

func deleteStorage(c *call) {
	c.underClusterLock(storageConfigLock, "delete storage failed", func() {
		st := c.storage(c.p["storage"])
		c.access.dropACL(func(e aclEntry) bool { return e.Path == st.aclPath() })
		for _, p := range c.pools {
			p.members = without(p.members, st.aclPath())
		}
		if st.id == "local" {
			// The server puts it back whenever it reads the file.
			st.define(props{"path": st.path, "prune-backups": "keep-all=1", "content": "backup images iso rootdir snippets vztmpl"})
			return
		}
		delete(c.storages, st.id)
		c.removedStorages[st.medium()] = st
	})
}
