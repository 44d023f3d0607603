package telmate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/proxmox/guest"
)

// properties is a string that holds options of a key as the server writes them. main may go without its name.
func properties(name, key, main string, options ...string) *c.Attr {
	binding := c.Binding{
		Decode: func(value cty.Value) ([]string, error) {
			texts := make([]string, len(options))
			for part := range strings.SplitSeq(value.AsString(), ",") {
				option, text, named := strings.Cut(part, "=")
				if !named {
					option, text = main, part
				}
				i := slices.Index(options, strings.ToLower(strings.TrimSpace(option)))
				switch {
				case strings.TrimSpace(part) == "":
				case i < 0:
					return nil, fmt.Errorf("takes NAME=VALUE pairs joined by commas, with the names %s, and has %q", strings.Join(options, ", "), strings.TrimSpace(part))
				case texts[i] != "":
					return nil, fmt.Errorf("has %s twice", options[i])
				default:
					texts[i] = strings.TrimSpace(text)
				}
			}
			return texts, nil
		},
		Encode: func(values []string) cty.Value {
			var parts []string
			for i, value := range values {
				// The server takes a number for the order only with its name.
				if value != "" && options[i] == main && key != "startup" {
					parts = append(parts, value)
				} else if value != "" {
					parts = append(parts, options[i]+"="+value)
				}
			}
			return cty.StringVal(strings.Join(parts, ","))
		},
	}
	for _, option := range options {
		binding.Addresses = append(binding.Addresses, key+"."+option)
	}
	return c.Bound(name, cty.String, binding)
}

// unlessBlank makes an empty value say nothing.
func unlessBlank(a *c.Attr) *c.Attr {
	decode := a.Decode
	a.Decode = func(value cty.Value) ([]string, error) {
		if value.RawEquals(c.Zero(a.Type)) {
			return slices.Repeat([]string{c.Unstated}, len(a.Addresses)), nil
		}
		return decode(value)
	}
	return a
}

// only is one of several strings that share an address. It shows the values that it claims, and is otherwise empty.
func only(name, address string, claims func(string) bool) *c.Attr {
	a := c.String(name, address)
	a.Encode = func(values []string) cty.Value {
		if !claims(values[0]) {
			return cty.StringVal("")
		}
		return cty.StringVal(values[0])
	}
	return a
}

// method is a switch for one word of an address that other attributes give other values.
func method(name, address, word string) *c.Attr { return c.Either(name, address, word, "") }

// size is a volume's size. A number without a unit is in GiB.
func size(address string) *c.Attr {
	return c.Converted("size", cty.String, address, func(value cty.Value) (string, error) {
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

func holdsHostPath(slot string, s c.Settings) bool { return isHostPath(s[slot+".volume"]) }

func not(test func(string, c.Settings) bool) func(string, c.Settings) bool {
	return func(slot string, s c.Settings) bool { return !test(slot, s) }
}

// volume is the id of a key's volume, or a path on the host.
func volume(name, key string) *c.Attr {
	return unlessBlank(c.Bound(name, cty.String, c.Binding{
		Addresses: []string{key + ".volume", key + ".storage"},
		Decode: func(value cty.Value) ([]string, error) {
			storage, volume := guest.SplitVolumeID(strings.TrimSpace(value.AsString()))
			if storage == "" && !isHostPath(volume) {
				return nil, fmt.Errorf("must be an absolute path, or a volume's id such as local-lvm:vm-100-disk-1, not %q", volume)
			}
			return []string{volume, storage}, nil
		},
		Encode: func(values []string) cty.Value { return cty.StringVal(guest.VolumeID(values[1], values[0])) },
	})).Doc("The volume's id, or a path on the host. Giving one attaches what exists already.")
}

// hostPath is volume for an attribute that is empty unless there is a path.
func hostPath(name string) *c.Attr {
	a := volume(name, "%")
	a.Encode = only("", "", isHostPath).Encode
	return a.Doc("The path on the host. Only root@pam may set it.")
}

// storageOrPath is the storage of a key's volume. Telmate's examples repeat a path on the host there.
func storageOrPath(key string) *c.Attr {
	return c.Bound("storage", cty.String, c.Binding{
		Addresses: []string{key + ".storage", key + ".volume"},
		Decode: func(value cty.Value) ([]string, error) {
			if text := strings.TrimSpace(value.AsString()); isHostPath(text) {
				return []string{"", text}, nil
			}
			return []string{value.AsString(), c.Unstated}, nil
		},
		Encode: func(values []string) cty.Value { return cty.StringVal(values[0]) },
	})
}

// numbered is for blocks whose attribute has the number of their slot, with or without the family's name.
func numbered(attribute string, t cty.Type, family string, count int) *c.Slots {
	slots := c.Families{family: count}
	return c.KeyedBy(attribute, slots.Holds, func(value cty.Value) (string, error) {
		slot := family + strings.TrimPrefix(text(value), family)
		if !slots.Holds(slot) {
			return "", fmt.Errorf("%s is not a slot: the slots are %s", slot, slots)
		}
		return slot, nil
	}, func(slot string) cty.Value {
		if t == cty.String {
			return cty.StringVal(slot)
		}
		return c.NumberValue(strings.TrimPrefix(slot, family))
	}, family+"0")
}

// perSlot is a block for each slot of a family, named with the prefix.
func perSlot(prefix, family string, count int, members func(slot string) c.Members) c.Members {
	blocks := make(c.Members, count)
	for i := range blocks {
		slot := family + strconv.Itoa(i)
		blocks[i] = c.Group(prefix+strconv.Itoa(i), "The slot "+slot+".", members(slot))
	}
	return blocks
}

// at returns a block as the one for the device in a slot. It shares its members with the original.
func at(slot string, form *c.Block) *c.Block {
	block := *form
	block.Slots, block.Max = c.At(slot), 1
	return &block
}

func allAt(forms ...*c.Block) func(slot string) c.Members {
	return func(slot string) c.Members {
		members := make(c.Members, len(forms))
		for i, form := range forms {
			members[i] = at(slot, form)
		}
		return members
	}
}
