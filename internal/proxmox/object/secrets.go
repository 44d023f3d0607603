package object

import (
	"net/url"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/lifecycle"
	"fixpoint/internal/model"
)

const (
	writeOnlySuffix = "_wo"
	versionSuffix   = "_wo_version"
)

// factWriteOnly says that a secret's value came from the write-only attribute.
func factWriteOnly(secret model.Address) model.Fact { return model.Fact("wo." + secret) }

// OrWriteOnly declares a secret together with NAME_wo, which never reaches state, and NAME_wo_version.
func OrWriteOnly(field *dialect.Attr) dialect.Members {
	name, address := field.Name, field.Address()
	field.Field.Traits |= hasWriteOnly
	// The server may reveal a value that came from the twin, and that is not this attribute's to show or remove.
	field.IfOmitted(model.WhateverIsThere).With(StatedInState).Alias()
	twin := dialect.String(name+writeOnlySuffix, address+writeOnlySuffix).Of(model.Text,
		"Like "+name+", but never stored. It is sent at creation, and whenever "+name+versionSuffix+" changes.").Secret().Role(model.ApplyOption)
	twin.IsWriteOnly = true
	return dialect.Members{field, twin, dialect.Number(name+versionSuffix, address+versionSuffix).Of(Amount, "Change this to send "+name+writeOnlySuffix+" again.").With(Local)}
}

func checkWriteOnly(f *dialect.Attr, desired *converge.Desired) diag.List {
	switch name, address := f.Name, f.Address(); {
	case !f.Field.Has(hasWriteOnly):
	case desired.Gives(address) && desired.Gives(address+writeOnlySuffix) && !desired.Wants[address].Unknown && !desired.Wants[address+writeOnlySuffix].Unknown:
		return Invalid(name+writeOnlySuffix, "Give "+name+" or "+name+writeOnlySuffix+", not both.")
	case desired.Object().Get(address+versionSuffix) != "" && !desired.Gives(address+writeOnlySuffix):
		return Invalid(name+versionSuffix, "It counts the changes of "+name+writeOnlySuffix+", which is not given.")
	}
	return nil
}

func rememberWriteOnly(f *dialect.Attr, change *lifecycle.Change, params url.Values) {
	address := f.Address()
	if !f.Field.Has(hasWriteOnly) || !params.Has(string(address)) && !change.Steps.Has(address, address+versionSuffix) {
		return
	}
	change.Next.Set(address+versionSuffix, change.After(address+versionSuffix))
	if change.Next.Facts.Set(factWriteOnly(address), ""); change.Intent.Get(address+writeOnlySuffix) != "" {
		change.Next.Facts.Set(factWriteOnly(address), "1")
	}
}

func recallWriteOnly(f *dialect.Attr, last, now model.Object) {
	address := f.Address()
	if !f.Field.Has(hasWriteOnly) {
		return
	}
	now.Set(address+versionSuffix, last.Get(address+versionSuffix))
	if now.Facts.Set(factWriteOnly(address), last.Facts[factWriteOnly(address)]); now.Facts[factWriteOnly(address)] != "" {
		delete(now.Settings, address)
	}
}

// FactShownOnce holds a type's ShownOnce on its way to state.
const FactShownOnce model.Fact = "shown-once"

// ShownOnce is a sensitive output that only the reply to a write has. State keeps it.
type ShownOnce struct {
	Name, Doc string
	// If, unless it is nil, reports whether a write asks for the value. Another reply may repeat one that we sent.
	If func(*converge.Plan) bool
	// From finds the value in a reply about an object, or returns "".
	From func(reply Reply, intent model.Object) string
}

func (s ShownOnce) isAskedBy(p *converge.Plan) bool { return s.Name != "" && (s.If == nil || s.If(p)) }

// attr has no name, and so adds nothing to a block, if the type has no such output.
func (s ShownOnce) attr() *dialect.Attr {
	return dialect.DerivedFact(s.Name, cty.String, FactShownOnce, func(value string) cty.Value {
		if value == "" {
			return cty.NilVal
		}
		return cty.StringVal(value)
	}).Sensitive().Doc(s.Doc)
}
