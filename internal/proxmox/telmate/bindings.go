package telmate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	d "fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/guest"
)

// only is one of several strings that share an address. It shows the values that it claims, and is otherwise empty.
func only(name string, address model.Address, claims func(string) bool) *d.Attr {
	a := d.String(name, address)
	a.Codec().Encode = func(values []string) cty.Value {
		if !claims(values[0]) {
			return cty.StringVal("")
		}
		return cty.StringVal(values[0])
	}
	return a
}

// method is a switch for one word of an address that other attributes give other values.
func method(name string, address model.Address, word string) *d.Attr {
	return d.Either(name, address, word, "")
}

// size is a volume's size. A number without a unit is in GiB.
func size(address model.Address) *d.Attr {
	return d.Converted("size", cty.String, address, func(value cty.Value) (string, error) {
		text := strings.TrimSpace(value.AsString())
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "G"
		}
		return text, nil
	}, showSize).Doc("The size, such as 8G or 512M. A number without a unit is in GiB. It can grow, but not shrink.")
}

func showSize(bytes string) cty.Value {
	if bytes == "" {
		return cty.StringVal("")
	}
	return cty.StringVal(guest.ShowSize(bytes))
}

func isHostPath(volume string) bool { return strings.HasPrefix(volume, "/") }

func holdsHostPath(slot model.Key, s model.Object) bool { return isHostPath(s.Get(slot.At("volume"))) }

func not(test func(model.Key, model.Object) bool) func(model.Key, model.Object) bool {
	return func(slot model.Key, s model.Object) bool { return !test(slot, s) }
}

// volume is the id of a key's volume, or a path on the host.
func volume(name string, key model.Key) *d.Attr {
	return d.Bound(name, cty.String, d.Codec{
		Decode: func(value cty.Value) ([]string, error) {
			storage, volume := guest.SplitVolumeID(strings.TrimSpace(value.AsString()))
			if storage == "" && !isHostPath(volume) {
				return nil, fmt.Errorf("must be an absolute path, or a volume's id such as local-lvm:vm-100-disk-1, not %q", volume)
			}
			return []string{volume, storage}, nil
		},
		Encode: func(values []string) cty.Value { return cty.StringVal(guest.VolumeID(values[1], values[0])) },
	}, key.At("volume"), key.At("storage")).UnlessZero().Doc("The volume's id, or a path on the host. Giving one attaches what exists already.")
}

// hostPath is volume for an attribute that is empty unless there is a path.
func hostPath(name string) *d.Attr {
	a := volume(name, "%")
	a.Codec().Encode = only("", "", isHostPath).Codec().Encode
	return a.Doc("The path on the host. Only root@pam may set it.")
}

// storageOrPath is the storage of a key's volume. Telmate's examples repeat a path on the host there.
func storageOrPath(key model.Key) *d.Attr {
	return d.Bound("storage", cty.String, d.Codec{
		Decode: func(value cty.Value) ([]string, error) {
			if text := strings.TrimSpace(value.AsString()); isHostPath(text) {
				return []string{"", text}, nil
			}
			return []string{value.AsString(), d.Unstated}, nil
		},
		Encode: func(values []string) cty.Value { return cty.StringVal(values[0]) },
	}, key.At("storage"), key.At("volume"))
}

// numbered is for blocks whose attribute has the number of their slot, with or without the family's name.
func numbered(attribute string, t cty.Type, family model.Family, count int) *d.Slots {
	slots := model.Families{family: count}
	return d.KeyedBy(attribute, slots.Holds, func(value cty.Value) (model.Key, error) {
		slot := model.Key(string(family) + strings.TrimPrefix(text(value), string(family)))
		if !slots.Holds(slot) {
			return "", fmt.Errorf("%s is not a slot: the slots are %s", slot, slots)
		}
		return slot, nil
	}, func(slot model.Key) cty.Value {
		if t == cty.String {
			return d.SpellSlot(slot)
		}
		return d.NumberValue(slot.Suffix())
	}, family.Nth(0))
}

// perSlot is a block for each slot of a family, named with the prefix.
func perSlot(prefix string, family model.Family, count int, members func(slot model.Key) d.Members) d.Members {
	blocks := make(d.Members, count)
	for i := range blocks {
		slot := family.Nth(i)
		blocks[i] = d.Group(prefix+strconv.Itoa(i), "The slot "+string(slot)+".", members(slot))
	}
	return blocks
}

// at returns a block as the one for the device in a slot. It shares its members with the original.
func at(slot model.Key, form *d.Block) *d.Block {
	block := *form
	block.Slots, block.Max = d.At(slot), 1
	return &block
}

func allAt(forms ...*d.Block) func(slot model.Key) d.Members {
	return func(slot model.Key) d.Members {
		members := make(d.Members, len(forms))
		for i, form := range forms {
			members[i] = at(slot, form)
		}
		return members
	}
}
