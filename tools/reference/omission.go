package main

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
)

// The answers to what omitting an argument means, of which the notes of a page explain those that it uses.
const (
	notSet         = "Not set"
	leftAlone      = "Left as it is"
	serverChooses  = "The server chooses"
	atCreation     = " at creation, then kept"
	unlessImported = ", unless imported"
	evenCloned     = ", even on a clone"
	inherited      = "As the source has it"
	noDevice       = "None"
	seeArguments   = "See its arguments"
)

// aboutOmitting finds the sentence in which a description says what leaving the attribute out means, and its opening words.
var aboutOmitting = regexp.MustCompile(`(?:^| )(Without (?:it|one|any block|any),? |The default is |By default (?:it is )?|(?:If o|O)mitted, |When omitted )(.*?)\.(?: |$)`)

// ifOmitted says what leaving an argument out means. What its description says of that moves to the answer.
func (a argument) ifOmitted(doc string) (rest, answer string) {
	answer = a.declaredOmission()
	found := aboutOmitting.FindStringSubmatch(doc)
	if found != nil && !strings.HasPrefix(found[2], "or ") {
		doc = strings.Replace(doc, found[0], " ", 1)
		switch said := found[2]; {
		case strings.Contains(found[1], "default") && strings.HasPrefix(answer, "`"):
		case a.Type == cty.String && !strings.Contains(said, " "):
			answer = code(cty.StringVal(said))
		case a.Type == cty.Number && !strings.Contains(said, " "):
			answer = "`" + said + "`"
		default:
			answer = strings.ToUpper(said[:1]) + said[1:]
		}
	}
	return doc, cmp.Or(omissions.forArgument(a), answer)
}

func (a argument) declaredOmission() string {
	if isSwitch, on := a.Switch(); isSwitch {
		return code(cty.BoolVal(on))
	} else if entries := a.Entries(); entries != nil && entries.IfOmitted == model.WhateverIsThere {
		return leftAlone
	}
	setting, field := a.Setting(), a.field()
	if other := a.otherName(); other != "" {
		return "See `" + other + "`"
	} else if setting == nil {
		return notSet
	}
	omission, value := setting.Omission(field), a.byDefault()
	switch {
	case !field.OnServer(), field.Change == model.ForceNew && omission != model.ServerChoice, field.CloneSource:
		return cmp.Or(value, notSet)
	case omission == model.AlwaysTheDefault && a.in.hasClones():
		return cmp.Or(value, notSet) + evenCloned
	case a.in.dialect.OnlyStated && a.in.class != "" && setting.DefaultAt(0) != "":
		return inherited + ", or " + value + " on a new device"
	case a.in.dialect.OnlyStated:
		return inherited
	case omission == model.DefaultUnlessAdopted:
		return cmp.Or(value, notSet) + unlessImported
	case omission != model.WhateverIsThere && !omission.Keeps():
		return cmp.Or(value, notSet)
	case omission == model.ServerChoice && setting.DefaultAt(0) != "", omission == model.AsItWasMade:
		return value + atCreation
	case omission == model.ServerChoice:
		return serverChooses
	case value != "":
		return leftAlone + ". It starts as " + value
	}
	return leftAlone
}

// otherName returns the argument that an alias is a second name of, if there is one.
func (a argument) otherName() (path string) {
	if a.Setting() == nil || !a.Setting().IsAlias || a.StandsFor() != "" || a.IsWriteOnly {
		return ""
	}
	top := declaration{dialect: a.in.dialect, block: a.in.dialect.Root}
	top.walk(func(other argument) {
		if other.Setting() != nil && !other.Setting().IsAlias && other.address() == a.address() && (path == "" || other.in.block == a.in.block) {
			path = strings.TrimPrefix(other.path(), a.in.path)
		}
	}, func(*declaration) {})
	return path
}

// byDefault returns the dialect's default as code, or else the server's, or "" if there is neither.
func (a argument) byDefault() string {
	setting := a.Setting()
	values := make([]string, len(setting.Addresses))
	copy(values, setting.Defaults)
	if values[0] = cmp.Or(values[0], a.field().Default); values[0] == "" && a.Type != cty.Bool {
		return ""
	}
	value := setting.Spell(values)
	if (value == cty.NilVal || value.IsNull()) && (a.Type.IsPrimitiveType() || values[0] != "") {
		// State shows this default as null.
		value = dialect.Plain(a.Type, ",").Encode(values)
	}
	if value.RawEquals(cty.StringVal("")) || value.Type().IsCollectionType() && value.LengthInt() == 0 {
		return ""
	}
	return code(value)
}

func code(value cty.Value) string { return "`" + string(hclwrite.TokensForValue(value).Bytes()) + "`" }

// hasClones reports whether the type has an argument that makes the object as a copy of another.
func (d *declaration) hasClones() (found bool) {
	top := declaration{dialect: d.dialect, block: d.dialect.Root}
	top.walk(func(a argument) { found = found || a.field().CloneSource }, func(*declaration) {})
	return found
}

// ifOmitted says what it means that a configuration lacks the block.
func (d *declaration) ifOmitted() string {
	switch text := omissions.forBlock(d); {
	case text != "":
		return text
	case d.block.Class == "":
		return seeArguments
	case d.dialect.OnlyStated:
		return inherited
	case d.block.IfOmitted == model.ServerChoice, d.block.IfOmitted == model.WhateverIsThere:
		return leftAlone
	}
	return noDevice + unlessImported
}
