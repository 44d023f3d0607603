package guest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/property"
)

// formatIsExplicit marks a drive whose line names its format. Otherwise the format follows from the volume's name.
const formatIsExplicit = "explicit-format"

// decode turns a guest's config into settings. Options that the model lacks are kept, so that a write keeps them too.
func (k *Kind) decode(config map[model.Key]string) model.Object {
	s := model.NewObject(nil)
	for key, value := range config {
		// A key that was set to nothing reads as one space.
		if strings.TrimSpace(value) == "" {
			continue
		}
		f, isProperty := k.formatOf(key)
		switch {
		case key == "startup":
			k.decodeOptions(s, key, f, property.Parse(value, "order"))
		case isProperty:
			k.decodeOptions(s, key, f, property.Parse(value, f.main))
		case key == "memory":
			s.Set(key.Own(), property.Parse(value, "current")["current"])
		case key == "meta":
			s.Facts.Set(factCreated, property.Parse(value, "")["ctime"])
		case key == "sshkeys":
			keys, err := url.PathUnescape(value)
			if s.Set("sshkeys", keys); err != nil {
				s.Set("sshkeys", value)
			}
		case key == "env":
			for variable := range strings.SplitSeq(value, "\x00") {
				name, text, _ := strings.Cut(variable, "=")
				s.Set(key.At(name), text)
			}
		case key == "description":
			text, mark := cutMark(value)
			s.Set(key.Own(), text)
			s.Facts.Set(factMark, mark)
		case key == "parent":
			s.Facts[factSnapshot] = value
		case key == "lxc":
			decodeIDMap(s, value)
		case key == "digest" || key == "lock" || key == "vmgenid" || key.Family() == "unused" || k.Model.Declares(key.Own()):
			s.Set(key.Own(), value)
		}
	}
	spellOutWords(s)
	nameCloudInitDrive(s)
	k.noteVolumes(s, config)
	return s
}

// nameCloudInitDrive gives the cloud-init drive its second address.
func nameCloudInitDrive(s model.Object) {
	if slots := slices.DeleteFunc(s.Devices.Of(CloudInit), func(key model.Key) bool { return !DriveSlots.Holds(key) }); len(slots) > 0 {
		s.Devices[CloudInitDrive] = CloudInit
		s.Set(CloudInitDrive.At("slot"), string(slots[0]))
		s.Set(CloudInitDrive.At("storage"), s.Get(slots[0].At("storage")))
		s.Set(CloudInitDrive.At("format"), s.Get(slots[0].At("format")))
	}
}

func cloudInitSlot(vm model.Object) model.Key { return model.Key(vm.Get(CloudInitDrive.At("slot"))) }

func (k *Kind) decodeOptions(s model.Object, key model.Key, f format, options map[string]string) {
	class := f.class
	switch {
	case holdsData(class):
		class = k.decodeVolume(class, options)
	case class == NIC && k.isVM():
		if i := slices.IndexFunc(nicModels, func(model string) bool { return options[model] != "" }); i >= 0 {
			options["model"], options["macaddr"] = nicModels[i], options[nicModels[i]]
			delete(options, nicModels[i])
		}
	case key == "smbios1":
		for name, value := range options {
			if text, err := base64.StdEncoding.DecodeString(value); err == nil && isSMBIOSText(name) && flag.Canonical(options["base64"]) == "1" {
				options[name] = string(text)
			}
		}
		delete(options, "base64")
	}
	s.Devices.Set(key, class)
	for name, value := range options {
		s.Set(key.At(name), value)
	}
}

func isSMBIOSText(option string) bool { return option != "uuid" && option != "base64" }

var cloudInitVolume = regexp.MustCompile(`[:/](vm-\d+-)?cloudinit(\.\w+)?$`)

// decodeVolume splits a volume's id and returns the class of the device, which only its options tell.
func (k *Kind) decodeVolume(class model.Class, options map[string]string) model.Class {
	id := cmp.Or(options["file"], options["volume"])
	delete(options, "file")
	delete(options, "volume")
	switch {
	case class == Disk && cloudInitVolume.MatchString(id):
		class = CloudInit
	case options["media"] == "cdrom":
		options["iso"] = id
		delete(options, "size")
		return CDROM
	}
	options["storage"], options["volume"] = SplitVolumeID(id)
	options["size"] = Size.Canonical(options["size"])
	if k.isVM() {
		if options["format"] != "" {
			options[formatIsExplicit] = "1"
		} else if extension := path.Ext(id); extension == ".qcow2" || extension == ".vmdk" {
			options["format"] = extension[1:]
		} else {
			options["format"] = "raw"
		}
	}
	return class
}

// SplitVolumeID returns a volume's storage and its name there. A path on the host has no storage.
func SplitVolumeID(id string) (storage, volume string) {
	if storage, volume, ok := strings.Cut(id, ":"); ok && !isHostPath(id) {
		return storage, volume
	}
	return "", id
}

// VolumeID is the inverse of SplitVolumeID.
func VolumeID(storage, volume string) string {
	if storage == "" || volume == "" || isHostPath(volume) {
		return volume
	}
	return storage + ":" + volume
}

func volumeIn(s model.Object, slot model.Key) string {
	return VolumeID(s.Get(slot.At("storage")), s.Get(slot.At("volume")))
}

func isHostPath(volume string) bool { return strings.HasPrefix(volume, "/") }

var volumeOwner = regexp.MustCompile(`^(?:(\d+)/[^/]+|(?:.*/)?(?:vm|base|subvol|basevol)-(\d+)-[^/]*)$`)

// isForeign reports whether the volume in a slot belongs to another guest.
func isForeign(s model.Object, slot model.Key) bool {
	owner := volumeOwner.FindStringSubmatch(s.Get(slot.At("volume")))
	return owner != nil && owner[1]+owner[2] != s.Get("vmid")
}

// lunName is how the two iSCSI storage types name their volumes, which have no owner.
var lunName = regexp.MustCompile(`^(\d+\.\d+\.\d+\.[^/\s]+|lun\d+)$`)

// isNotOurs reports whether the volume in a slot is a path on the host, a LUN, or another guest's.
func isNotOurs(s model.Object, slot model.Key) bool {
	return isHostPath(s.Get(slot.At("volume"))) || lunName.MatchString(s.Get(slot.At("volume"))) || isForeign(s, slot)
}

// decodeIDMap reads the raw LXC lines of a container, which arrive as JSON pairs.
func decodeIDMap(s model.Object, pairs string) {
	var lines [][2]string
	_ = json.Unmarshal([]byte(pairs), &lines) // Anything else has no mappings.
	number := 0
	for _, line := range lines {
		if words := strings.Fields(line[1]); line[0] == "lxc.idmap" && len(words) == 4 {
			slot := model.Family("idmap").Nth(number)
			s.Devices[slot], s.Settings[slot.At("type")] = IDMapping, words[0]+"id"
			s.Settings[slot.At("container")], s.Settings[slot.At("host")], s.Settings[slot.At("count")] = words[1], words[2], words[3]
			number++
		}
	}
}
