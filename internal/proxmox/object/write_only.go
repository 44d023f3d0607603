package object

import (
	"net/url"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/lifecycle"
)

const (
	writeOnlySuffix = "_wo"
	versionSuffix   = "_wo_version"
	// factWriteOnly, followed by a key, says that its value came from the write-only attribute.
	factWriteOnly = "@wo."
)

// OrWriteOnly declares a secret together with NAME_wo, which never reaches state, and NAME_wo_version.
func OrWriteOnly(field *Field) Members {
	name, key := field.Attr.Name, field.address()
	field.writeOnly = true
	// The server may reveal a value that came from the twin, and that is not this attribute's to show or remove.
	field.Loose().Verbatim().Attr.Alias()
	twin := String(name+writeOnlySuffix, key+writeOnlySuffix, converge.Text,
		"Like "+name+", but never stored. It is sent at creation, and whenever "+name+versionSuffix+" changes.").Secret().Role(converge.Steering)
	twin.Attr.IsWriteOnly = true
	return Members{field, twin, Number(name+versionSuffix, key+versionSuffix, Amount, "Change this to send "+name+writeOnlySuffix+" again.").Local()}
}

func (f *Field) checkWriteOnly(desired *converge.Desired) diag.List {
	switch name, key := f.Attr.Name, f.address(); {
	case !f.writeOnly:
	case desired.Gives(key) && desired.Gives(key+writeOnlySuffix) && !desired.Wants[key].Unknown && !desired.Wants[key+writeOnlySuffix].Unknown:
		return Invalid(name+writeOnlySuffix, "Give "+name+" or "+name+writeOnlySuffix+", not both.")
	case desired.Settings()[key+versionSuffix] != "" && !desired.Gives(key+writeOnlySuffix):
		return Invalid(name+versionSuffix, "It counts the changes of "+name+writeOnlySuffix+", which is not given.")
	}
	return nil
}

func (f *Field) rememberWriteOnly(change *lifecycle.Change, params url.Values) {
	key := f.address()
	if !f.writeOnly || !params.Has(key) && !change.Steps.Has(key, key+versionSuffix) {
		return
	}
	change.Remember(key+versionSuffix, change.After(key+versionSuffix))
	if change.Remember(factWriteOnly+key, ""); change.Intent[key+writeOnlySuffix] != "" {
		change.Remember(factWriteOnly+key, "1")
	}
}

func (f *Field) recallWriteOnly(last, now converge.Settings) {
	key := f.address()
	if !f.writeOnly {
		return
	}
	now.Set(key+versionSuffix, last[key+versionSuffix])
	if now.Set(factWriteOnly+key, last[factWriteOnly+key]); now[factWriteOnly+key] != "" {
		delete(now, key)
	}
}
