package pvesim

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

type commandResult struct {
	stdout, stderr string
	status         uint32
}

const literalPiece = `'[^']*'|\\.|[\w@%+=:,./-]+`

var (
	shellPiece  = regexp.MustCompile(literalPiece)
	shellWord   = regexp.MustCompile(`(?:` + literalPiece + `)+`)
	literalLine = anchored(`(?:` + literalPiece + `| )*`)
)

// shellWords splits a command that is nothing but literal words. Any other shell syntax gives nil.
func shellWords(line string) (words []string) {
	if !literalLine.MatchString(line) {
		return nil
	}
	for _, word := range shellWord.FindAllString(line, -1) {
		words = append(words, shellPiece.ReplaceAllStringFunc(word, func(piece string) string {
			if piece[0] == '\'' {
				return piece[1 : len(piece)-1]
			}
			return strings.TrimPrefix(piece, `\`)
		}))
	}
	return words
}

// execute knows the commands that do what the API refuses: import a disk from any file, and lift a lock.
func (s *Server) execute(node, line string) commandResult {
	words := shellWords(strings.TrimSpace(line))
	for name, run := range map[string]func(*call, []string) string{
		"pvesm path": printVolumePath, "qm set": setVMOptions, "qm disk import": importDisk, "qm importdisk": importDisk,
		"qm unlock": qemu.unlock, "pct unlock": lxc.unlock,
	} {
		length := len(strings.Fields(name))
		if len(words) < length || strings.TrimPrefix(strings.Join(words[:length], " "), "/usr/sbin/") != name {
			continue
		}
		defer s.enter()()
		var result commandResult
		c := &call{Server: s, ctx: s.lifetime, user: rootUser, node: node}
		if failure := try(func() { result.stdout = run(c, words[length:]) }); failure != nil {
			result.stderr, result.status = failure.text()+"\n", 255
		}
		return result
	}
	return commandResult{stderr: "command not found: the simulator runs only pvesm path, qm set, qm disk import, qm unlock and pct unlock\n", status: 127}
}

// commandArguments names the leading words, and reads the rest as --key value, -key value or --key=value.
func commandArguments(words []string, positional ...string) arguments {
	given := arguments{}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		key, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch isOption := strings.HasPrefix(word, "-"); {
		case !isOption && len(positional) == 0:
			die("400 too many arguments")
		case !isOption:
			key, value, positional = positional[0], word, positional[1:]
		case !joined && len(words) == 0:
			die("400 unable to parse option")
		case !joined:
			value, words = words[0], words[1:]
		}
		given.add(key, value)
	}
	if len(positional) > 0 {
		die("400 not enough arguments")
	}
	return given
}

func (c *call) acceptArguments(declared schema, given arguments) {
	dieParams(declared.checkArguments(given, c.version()))
	c.p, c.given = given.joined(), given
}

func printVolumePath(c *call, words []string) string {
	c.acceptArguments(schema{"volume": volumeID}, commandArguments(words, "volume"))
	return c.parseVolume(c.p["volume"]).path() + "\n"
}

func setVMOptions(c *call, words []string) string {
	given := commandArguments(words, "vmid")
	id := given.joined()["vmid"]
	if _, failure := c.dispatch(http.MethodPut, "/nodes/"+c.node+"/qemu/"+id+"/config", given); failure != nil {
		panic(failure)
	}
	return "update VM " + id + ": " + strings.Join(slices.Delete(words, 0, 1), " ") + "\n"
}

func (k kind) unlock(c *call, words []string) string {
	c.acceptArguments(schema{"vmid": guestID}, commandArguments(words, "vmid"))
	c.awaitGuestLock(k, c.vmid())
	g := c.guest(k)
	if k == lxc && !g.conf.values.has("lock") {
		die("no lock found trying to remove any lock")
	}
	c.edit(g, func(conf *config) { delete(conf.values, "lock") })
	return ""
}

func importDisk(c *call, words []string) string {
	c.acceptArguments(schema{"vmid": guestID, "source": text, "storage": storageID, "format": enum("raw qcow2 vmdk"), "target-disk": enum(driveNames)},
		commandArguments(words, "vmid", "source", "storage"))
	c.awaitGuestLock(qemu, c.vmid())
	g, store, key := c.guest(qemu), c.storage(c.p["storage"]), c.p["target-disk"]
	g.conf.checkLock()
	source := c.volumeAt(c.node, c.p["source"])
	switch {
	case source == nil:
		die("%s: non-existent or non-regular file", c.p["source"])
	case !store.holds("images"):
		die("storage %s does not support vm images", store.id)
	case g.conf.values.has(key):
		die("cowardly refusing to overwrite existing entry: %s", key)
	}
	v := c.allocate(allocation{store: store, node: c.node, owner: g.id, format: store.copyFormat(c.p["format"], ""), size: source.detectedSize()})
	if key != "" {
		if g.conf.isTemplate() {
			v.makeBase(c.node)
		}
		updateVMNow(&call{Server: c.Server, ctx: c.ctx, user: c.user, node: c.node, p: props{"vmid": c.p["vmid"], key: v.id()}})
	} else {
		c.edit(g, func(conf *config) { conf.addUnused(v.id()) })
		unused := g.conf.values.slots("unused")
		key = unused[slices.IndexFunc(unused, func(slot string) bool { return g.conf.values[slot] == v.id() })]
	}
	return fmt.Sprintf("importing disk '%s' to VM %d ...\n%s: successfully imported disk '%s'\n", c.p["source"], g.id, key, g.conf.values[key])
}
