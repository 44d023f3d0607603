package converge

import (
	"cmp"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/model"
)

// Desired is a configuration, or a state, in the model's terms.
type Desired struct {
	Wants   map[model.Address]Want
	Devices map[model.Key]DeviceWant
	// Facts has the outputs of a state, and the order of a configuration's blocks.
	Facts model.Facts
	// Partial is set while unknown values hide which devices or entries are meant. Undecided has the classes concerned.
	Partial   bool
	Undecided []model.Class
}

// Want is what a configuration asks of one setting.
type Want struct {
	// Value is the stated value, or else the dialect's default.
	Value           string
	Stated, Unknown bool
	Path            cty.Path
	OmissionRules
	// NoBlock is set when the configuration lacks the block around the attribute.
	NoBlock bool
	// Within names a device whose block would hold this setting. If the device is left alone, so is the setting.
	Within model.Key
	// WatchOnly is for what neither the configuration nor its state speaks of. It never gets a step.
	WatchOnly bool
}

// OmissionRules is what a dialect says about a setting, whatever its value.
type OmissionRules struct {
	// IfOmitted holds unless the field has a rule of its own.
	IfOmitted model.Omission
	// AlsoDefault has the other values that meet an omission.
	AlsoDefault []string
	// Version is the address of the counter that a write-only secret goes by.
	Version model.Address
}

// Omission returns the rule in force for a field.
func (t OmissionRules) Omission(field *model.Field) model.Omission {
	return cmp.Or(field.IfOmitted, t.IfOmitted)
}

// DeviceWant is what a configuration asks of one slot. An empty Class asks for no device.
type DeviceWant struct {
	Class     model.Class
	Stated    bool
	Path      cty.Path
	IfOmitted model.Omission
	// WatchOnly is for a device that state does not show.
	WatchOnly bool
}

// Stated returns the known, stated value of an address.
func (d *Desired) Stated(address model.Address) (string, bool) {
	want := d.Wants[address]
	if !want.Stated || want.Unknown {
		return "", false
	}
	return want.Value, true
}

// Get is Stated where an empty value is as good as none.
func (d *Desired) Get(address model.Address) string {
	value, _ := d.Stated(address)
	return value
}

// Gives reports whether an address is stated with a value that is unknown or not empty.
func (d *Desired) Gives(address model.Address) bool {
	want := d.Wants[address]
	return want.Unknown || want.Stated && want.Value != ""
}

// Object returns what is known and stated.
func (d *Desired) Object() model.Object {
	object := model.Object{Facts: d.Facts}.Clone()
	for address := range d.Wants {
		object.Set(address, d.Get(address))
	}
	for slot, want := range d.Devices {
		object.Devices.Set(slot, want.Class)
	}
	return object
}

// Intent returns a configuration's known, stated values, also the empty ones, and the defaults of what only state holds.
func (m *Model) Intent(desired *Desired) model.Object {
	intent := model.Object{Facts: desired.Facts}.Clone()
	for address, want := range desired.Wants {
		if !want.Unknown && (want.Stated || want.Value != "" && !m.Field(address).OnServer()) {
			intent.Settings[address] = want.Value
		}
	}
	for slot, want := range desired.Devices {
		if want.Stated {
			intent.Devices[slot] = want.Class
		}
	}
	return intent
}

// NamesSource reports whether the object is described as a clone of another.
func (m *Model) NamesSource(d *Desired) bool {
	for address, field := range m.Fields {
		if field.CloneSource && d.Gives(address) {
			return true
		}
	}
	return false
}
