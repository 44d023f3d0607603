package guest

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/property"
)

// alwaysWritten returns the keys that are written even with their default. The incumbents misread their absence, and would
// restart a guest that they took back. The server also refuses to delete a container's memory.
func (k *Kind) alwaysWritten() []model.Key {
	if k.isVM() {
		return []model.Key{"memory", "ostype", "agent"}
	}
	return []model.Key{"memory", "console", "cmode"}
}

// encode returns the value that makes a key as the settings have it, or "" if the key must go.
func (k *Kind) encode(s model.Object, key model.Key) string {
	f, isProperty := k.formatOf(key)
	switch {
	case key == "sshkeys":
		return strings.ReplaceAll(url.QueryEscape(s.Get(key.Own())), "+", "%20")
	case key == "description":
		return withMark(s.Get(key.Own()), s.Facts[factMark])
	case key == "env":
		variables := s.Options(key)
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			pairs = append(pairs, name+"="+variables[name])
		}
		return strings.Join(pairs, "\x00")
	case !isProperty && slices.Contains(k.alwaysWritten(), key):
		return k.Model.Effective(key.Own(), s.Get(key.Own()), s)
	case !isProperty:
		return s.Get(key.Own())
	case f.class != "" && s.Devices[key] == "":
		return ""
	}
	options := s.Options(key)
	maps.DeleteFunc(options, func(name, _ string) bool { return strings.Contains(name, ":") }) // Their lists have them.
	switch {
	case holdsData(f.class):
		k.encodeVolume(s.Devices[key], options, f.main)
	case key == "smbios1":
		encodeSMBIOS(options)
	case key == "ivshmem" && options["size"] == "":
		return ""
	case key == "boot" && options["order"] != "":
		options = map[string]string{"order": bootable(options["order"], s)}
	case f.sparse:
		maps.DeleteFunc(options, func(name, value string) bool { return k.Model.Same(key.At(name), value, "", s) })
	}
	if f.needsMain && (len(options) > 0 || f.class != "" || slices.Contains(k.alwaysWritten(), key)) {
		options[f.main] = k.Model.Effective(key.At(f.main), options[f.main], s)
	}
	return property.Format(options, f.main)
}

// encodeVolume replaces our options with the server's. Without a volume's name, they ask for a new one.
func (k *Kind) encodeVolume(class model.Class, options map[string]string, main string) {
	storage, volume := options["storage"], options["volume"]
	id := VolumeID(storage, volume)
	switch {
	case class == CDROM, class == CloudInit && options["iso"] != "":
		id, options["media"] = cmp.Or(options["iso"], "none"), "cdrom"
	case volume != "":
		if options["size"] != "" {
			options["size"] = ShowSize(options["size"])
		}
		if options[formatIsExplicit] == "" {
			delete(options, "format")
		}
	case class == CloudInit:
		id = storage + ":cloudinit"
		delete(options, "media") // The server adds it, and refuses it beside a format.
	case options["import-from"] != "":
		id = storage + ":0"
	case class == EFIDisk || class == TPMState:
		id = storage + ":1" // The server ignores the size.
	default:
		id = storage + ":" + strconv.FormatFloat(float64(Bytes(options["size"]))/GiB, 'f', -1, 64)
	}
	if volume == "" {
		delete(options, "size")
	}
	for _, ours := range []string{"storage", "volume", "iso", "import", "image", formatIsExplicit} {
		delete(options, ours)
	}
	options[main] = id
}

func encodeSMBIOS(options map[string]string) {
	for _, name := range slices.Collect(maps.Keys(options)) {
		if isSMBIOSText(name) {
			options[name], options["base64"] = base64.StdEncoding.EncodeToString([]byte(options[name])), "1"
		}
	}
	// The server makes a UUID only for a VM that is created without any of these options.
	if options["uuid"] == "" && len(options) > 0 {
		var b [16]byte
		_, _ = rand.Read(b[:]) // It never fails.
		b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
		options["uuid"] = fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	}
}

// parameters returns the write that makes some keys as the settings have them.
func (k *Kind) parameters(s model.Object, keys ...model.Key) url.Values {
	params := url.Values{}
	var removed []model.Key
	for _, key := range keys {
		if value := k.encode(s, key); value != "" {
			params.Set(string(key), value)
		} else {
			removed = append(removed, key)
		}
	}
	if removed != nil {
		params.Set("delete", model.Join(removed, ","))
	}
	return params
}
