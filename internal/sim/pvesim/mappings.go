package pvesim

import (
	"fmt"
	"strings"
)

// mappingKind is one of the three files of hardware mappings.
type mappingKind struct {
	name, label string
	settings    schema
}

var (
	vendorAndDevice = matching(`[0-9A-Fa-f]{4}:[0-9A-Fa-f]{4}`)
	mappedDevice    = schema{"node": nodeName.required(), "id": vendorAndDevice.required(), "description": text.upTo(4096)}
	mappingKinds    = []mappingKind{
		{"pci", "hardware", each("mdev live-migration-capable", boolean).with(schema{"map": compound(mappedDevice.with(schema{
			"path":       matching(`([a-f0-9]{4,}:[a-f0-9]{2}:[a-f0-9]{2}(\.[a-f0-9])?;)*[a-f0-9]{4,}:[a-f0-9]{2}:[a-f0-9]{2}(\.[a-f0-9])?`).required(),
			"iommugroup": integer, "subsystem-id": vendorAndDevice,
		})).array()})},
		{"usb", "hardware", schema{"map": compound(mappedDevice.with(schema{"path": matching(`\d+-\d+(\.\d+)*`)})).array().required()}},
		{"dir", "directory", schema{"map": compound(schema{
			"node": nodeName.required(),
			"path": shaped(`/[^;,=()]+`, "Value does not look like a valid absolute path. These symbols are currently not allowed in path: ;,=()").required(),
		}).array()}},
	}
	mappingPrivileges = []string{"Mapping.Modify", "Mapping.Use", "Mapping.Audit"}
)

func mappingRoutes() (all []route) {
	for _, k := range mappingKinds {
		k.settings = k.settings.with(schema{"description": text.upTo(4096)})
		at, acl, one := " /cluster/mapping/"+k.name, "/mapping/"+k.name, schema{"id": configID.required()}
		all = append(all,
			route{at: "GET" + at, params: schema{"check-node": nodeName}, handle: k.list},
			route{at: "POST" + at, params: one.with(k.settings, schema{"map": k.settings["map"].required()}), guard: perm(acl, "Mapping.Modify"), handle: action(k.create)},
			route{at: "GET" + at + "/{id}", params: one, guard: perm(acl+"/{id}", mappingPrivileges...), handle: k.read},
			route{at: "PUT" + at + "/{id}", params: one.with(k.settings, revision), guard: perm(acl+"/{id}", "Mapping.Modify"), handle: action(k.update)},
			route{at: "DELETE" + at + "/{id}", params: one, guard: perm(acl, "Mapping.Modify"), handle: action(func(c *call) {
				k.edit(c, "delete", func(file sectionFile) { delete(file, c.p["id"]) })
			})})
	}
	return all
}

func (k mappingKind) describe(file sectionFile, id string) object {
	answer := k.settings.object(file[id])
	answer["type"], answer["digest"] = k.name, file.digest()
	return answer
}

func (k mappingKind) read(c *call) any {
	if c.mappings[k.name][c.p["id"]] == nil {
		die("mapping '%s' not found", c.p["id"])
	}
	return k.describe(c.mappings[k.name], c.p["id"])
}

func (k mappingKind) list(c *call) any {
	entries, file := []object{}, c.mappings[k.name]
	if c.p.has("check-node") && c.p["check-node"] != "localhost" {
		c.node = c.reach(c.p["check-node"])
	}
	for _, id := range sortedKeys(file) {
		if !c.can("/mapping/"+k.name+"/"+id, mappingPrivileges...) {
			continue
		}
		entry := k.describe(file, id)
		if entry["id"] = id; c.p.has("check-node") {
			entry[map[bool]string{true: "errors", false: "checks"}[k.name == "usb"]] = k.checks(c, file[id])
		}
		entries = append(entries, entry)
	}
	return entries
}

func (k mappingKind) targetsOn(node string, mapping props) (targets []props) {
	for _, line := range arrayItems(mapping["map"]) {
		if target := k.settings["map"].parts.parse(line); target["node"] == node {
			targets = append(targets, target)
		}
	}
	return targets
}

// checks never find a device: the nodes have none to pass through.
func (k mappingKind) checks(c *call, mapping props) []props {
	findings, targets := []props{}, k.targetsOn(c.node, mapping)
	if len(targets) == 0 {
		findings = append(findings, props{"severity": "warning", "message": "No mapping for node " + c.node + "."})
	}
	for _, target := range targets {
		first, _, _ := strings.Cut(target["path"], ";")
		fault := map[string]string{"pci": "pci device '" + first + "' not found", "usb": "usb device '" + target["id"] + "' not found"}[k.name]
		if k.name == "dir" {
			fault = c.directoryFault(target["path"])
		}
		if fault != "" {
			findings = append(findings, props{"severity": "error", "message": "Invalid configuration: " + fault + "\n"})
		}
	}
	return findings
}

func (c *call) directoryFault(name string) string {
	switch found, err := (nodeTree{c.Server, c.here()}).find(normalPath(name)); {
	case err != nil:
		return fmt.Sprintf("Path %s does not exist", name)
	case !found.IsDir():
		return fmt.Sprintf("Path %s exists, but is not a directory", name)
	}
	return ""
}

func (k mappingKind) edit(c *call, verb string, change func(sectionFile)) {
	c.underClusterLock("file-mapping_"+k.name+"_cfg", verb+" "+k.label+" mapping failed", func() {
		file := c.mappings[k.name].clone()
		change(file)
		c.mappings[k.name] = file
	})
}

func (k mappingKind) create(c *call) {
	k.edit(c, "create", func(file sectionFile) {
		if file[c.p["id"]] != nil {
			die("%s ID '%s' already defined", k.name, c.p["id"])
		}
		k.store(c, file)
	})
}

func (k mappingKind) update(c *call) {
	k.edit(c, "update", func(file sectionFile) {
		checkDigest(c.p["digest"], file.digest())
		if file[c.p["id"]] == nil {
			die("%s ID '%s' does not exist", k.name, c.p["id"])
		}
		k.store(c, file)
	})
}

func (k mappingKind) store(c *call, file sectionFile) {
	keys, settings := sectionKind{required: "map", optional: strings.Join(sortedKeys(k.settings), " ")}, c.settings(k.settings)
	keys.checkNew(settings)
	if k.name == "dir" {
		for _, line := range arrayItems(settings["map"]) {
			target := k.settings["map"].parts.parse(line)
			if count := len(k.targetsOn(target["node"], settings)); count > 1 {
				die("Node '%s' is specified %d times.", target["node"], count)
			}
			if fault := c.directoryFault(target["path"]); fault != "" && target["node"] == c.node {
				die("%s", fault)
			}
		}
	}
	file[c.p["id"]] = k.settings.reread(keys.changed(file[c.p["id"]], settings, c.p["delete"]))
}
