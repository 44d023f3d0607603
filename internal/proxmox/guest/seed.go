package guest

import (
	"cmp"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/keyed"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/api"
	"fixpoint/internal/proxmox/cluster"
	"fixpoint/internal/proxmox/nocloud"
	"fixpoint/internal/proxmox/storage"
)

// A seed is the image that takes the place of the server's cloud-init drive in a VM that has cloud-init texts. The API
// stores an ISO image for a token, but no snippet, and gives neither back. So the name of a seed says what it holds.

const (
	// factSeedOutdated says why a seed has to be made again although no setting may differ.
	factSeedOutdated model.Fact = "seed-outdated"
	// factSeedShared is 1 if every node that has the seed's storage reads the same, and 0 if not.
	factSeedShared model.Fact = "seed-shared"
	// factSeedPlaces lists as node/storage where seeds of the VM may lie.
	factSeedPlaces model.Fact = "seed-places"
)

const (
	seedMissing = "Its image is missing, and the VM cannot start without it."
	seedStale   = "Its image does not have the VM's present name, addresses or account."
)

// SeedText returns the address of a text. With "-version", it is that of the counter for its write-only form.
func SeedText(file nocloud.File) model.Address { return CloudInitDrive.At(string(file)) }

func seedFields() fields {
	var all fields
	for file, doc := range map[nocloud.File]string{
		nocloud.UserData:      "The user data, as text. It is laid over the other cloud-init settings.",
		nocloud.VendorData:    "The vendor data, as text.",
		nocloud.MetaData:      "The meta data, as text. An instance id, the host name and the SSH keys are added unless it has them.",
		nocloud.NetworkConfig: "The network configuration, as text. It takes the place of the addresses and the resolver.",
	} {
		all = append(all,
			// Not sensitive, since people review it in a plan. It may still hold what no message should.
			atRestart("%."+model.Address(file), seedText(file), "", doc).Where(func(f *model.Field) { f.Secret = true }),
			inRole("%."+model.Address(file)+"-version", model.StateOnly, amount, "Change it to send the write-only text again. Without it that text is compared with the image's digest of it."),
		)
	}
	return all
}

const longestSeedText = 1 << 20

func seedText(file nocloud.File) model.Kind {
	samples := map[nocloud.File][]string{
		nocloud.MetaData:      {"local-hostname: one\n", "local-hostname: two\n"},
		nocloud.NetworkConfig: {"version: 2\n", "config: disabled\n"},
	}[file]
	if samples == nil {
		samples = []string{"#cloud-config\ntimezone: UTC\n", "#!/bin/sh\ntrue\n"}
	}
	return model.Kind{
		Takes: "a text of up to 1 MiB", Samples: samples,
		Parse: func(text string) (string, error) {
			switch {
			case len(text) > longestSeedText:
				return "", errors.New("must have at most 1 MiB")
			case strings.HasPrefix(text, "H4sI"):
				return "", errors.New("must be plain text, not compressed and encoded. For cloudinit_config, set gzip and base64_encode to false")
			case strings.TrimSpace(text) == "":
				return "", nil
			case file == nocloud.MetaData && text != model.Masked && !observedText.MatchString(text):
				if err := nocloud.CheckMetaData(text); err != nil {
					return "", err
				}
			}
			// A script's first line would not name its interpreter otherwise.
			return strings.ReplaceAll(text, "\r\n", "\n"), nil
		},
		Same: func(want, have string, _ model.Object) bool {
			observed := observedText.FindStringSubmatch(have)
			return observed != nil && digestOf(want, observed[1]) == observed[2]
		},
	}
}

// observedText is what a read knows of a text: its owner and its digest.
var observedText = regexp.MustCompile(`^seed:([\d-]+):([0-9a-f]+)$`)

const noDigest = "0"

var digests keyed.Cache[string]

// digestOf is slow and salted, because whoever may see the VM sees it, and the text may be a known one around a password.
func digestOf(text, owner string) string {
	if text == "" {
		return noDigest
	}
	sum := sha256.Sum256([]byte(text))
	digest, _ := digests.Get(owner+string(sum[:]), func() (string, error) { // The length of the key is a valid one.
		key, err := pbkdf2.Key(sha256.New, string(sum[:]), []byte(seedPrefix+owner), 10_000, 8)
		return hex.EncodeToString(key), err
	})
	return digest
}

const seedPrefix = "fixpoint-cloudinit-"

// seedName is the file name of a seed, in its parts.
type seedName struct {
	// owner is the VM's id and the time of its creation, which sets it apart from those of other clusters on a storage.
	owner string
	// settings, password and texts are digests. That of a password begins with h if the server has only its hash.
	settings, password string
	texts              []string
}

var seedID = regexp.MustCompile(`^[^:]+:iso/` + seedPrefix + `(\d+-\d+)-([0-9a-f]+)-(h?[0-9a-f]+)((?:-[0-9a-f]+){4})\.iso$`)

func parseSeedID(id string) (name seedName, ok bool) {
	parts := seedID.FindStringSubmatch(id)
	if parts == nil {
		return name, false
	}
	return seedName{parts[1], parts[2], parts[3], strings.Split(parts[4][1:], "-")}, true
}

func (n seedName) String() string {
	return seedPrefix + strings.Join(append([]string{n.owner, n.settings, n.password}, n.texts...), "-") + ".iso"
}

func seedOwner(vm model.Object) string {
	return vm.Get("vmid") + "-" + cmp.Or(vm.Facts[factCreated], "0")
}

// nameSeed takes the password as the server has it.
func nameSeed(vm model.Object, password string, texts nocloud.Texts) seedName {
	name := seedName{owner: seedOwner(vm), settings: settingsDigest(vm)}
	if name.password = digestOf(password, name.owner); cryptHash.MatchString(password) {
		name.password = "h" + name.password
	}
	for _, file := range nocloud.Files {
		name.texts = append(name.texts, digestOf(texts[file], name.owner))
	}
	return name
}

// seededSettings reach the guest through a seed, as do its password and its interfaces.
var seededSettings = []model.Address{"name", "ciuser", "sshkeys", "ciupgrade", "nameserver", "searchdomain"}

// settingsDigest must stay as it is: another would give every VM a new instance id.
func settingsDigest(vm model.Object) string {
	var values []string
	for _, address := range seededSettings {
		values = append(values, vm.Get(address))
	}
	for _, i := range seededInterfaces(vm) {
		values = append(values, i.Name, strings.ToLower(i.MAC), i.IP, i.Gateway, i.IP6, i.Gateway6)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", values))
	return hex.EncodeToString(sum[:6])
}

func seededInterfaces(vm model.Object) (interfaces []nocloud.Interface) {
	for _, slot := range vm.Devices.Of(NIC) {
		if options := vm.Options("ipconfig" + model.Key(slot.Suffix())); len(options) > 0 {
			interfaces = append(interfaces, nocloud.Interface{
				Name: "eth" + slot.Suffix(), MAC: vm.Get(slot.At("macaddr")),
				IP: options["ip"], Gateway: options["gw"], IP6: options["ip6"], Gateway6: options["gw6"],
			})
		}
	}
	return interfaces
}

// recognizeSeed makes a cloud-init drive of the CD drive that holds the VM's own seed, unless it has another.
func recognizeSeed(vm model.Object) {
	for _, slot := range vm.Devices.Of(CDROM) {
		id := vm.Get(slot.At("iso"))
		name, ok := parseSeedID(id)
		if !ok || !strings.HasPrefix(name.owner, vm.Get("vmid")+"-") || vm.Devices[CloudInitDrive] != "" {
			continue
		}
		vm.Devices[slot] = CloudInit
		vm.Settings[slot.At("storage")], _ = SplitVolumeID(id)
		nameCloudInitDrive(vm)
		for i, file := range nocloud.Files {
			if name.texts[i] != noDigest {
				vm.Settings[SeedText(file)] = "seed:" + name.owner + ":" + name.texts[i]
			}
		}
	}
}

// seedOf returns the volume id of a VM's seed, or "".
func seedOf(vm model.Object) string {
	if slot := cloudInitSlot(vm); slot != "" {
		return vm.Get(slot.At("iso"))
	}
	return ""
}

func noteSeedPlace(vm model.Object, node, store string) {
	places := append(model.Words(vm.Facts[factSeedPlaces]), node+"/"+store)
	slices.Sort(places)
	vm.Facts[factSeedPlaces] = strings.Join(slices.Compact(places), ",")
}

// readSeed comes after the password has been read.
func (r *reader) readSeed(ctx context.Context) {
	r.now.Facts.Set(factSeedPlaces, r.last.Facts[factSeedPlaces])
	id := seedOf(r.now)
	name, ok := parseSeedID(id)
	if !ok {
		return
	}
	store, _ := SplitVolumeID(id)
	noteSeedPlace(r.now, r.place.Node, store)
	password := r.now.Get("cipassword")
	comparable := password == "" || name.password == noDigest || strings.HasPrefix(name.password, "h") && password != model.Masked
	if fresh := nameSeed(r.now, password, nil); fresh.settings != name.settings || comparable && fresh.owner == name.owner && fresh.password != name.password {
		r.now.Facts[factSeedOutdated] = seedStale
	}
	if storages, _ := r.index.AllStoragesOn(ctx, r.place.Node); storages[store].ID != "" { // What is not listed is not known.
		r.now.Facts[factSeedShared] = map[bool]string{false: "0", true: "1"}[storages[store].Shared.True()]
	}
	if r.occasion == lifecycle.AfterWrite {
		return
	}
	images, err := cluster.Listing(ctx, r.index, api.Path("nodes", r.place.Node, "storage", store, "content"), single("content", storage.ISO),
		func(v storage.Volume) string { return v.ID })
	if _, listed := images[id]; err == nil && !listed { // A storage that cannot be listed proves nothing.
		r.now.Facts[factSeedOutdated] = seedMissing
	}
}
