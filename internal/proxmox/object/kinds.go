package object

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

var (
	// Name is the id of an entry in a configuration file.
	Name = model.Matching(`[a-zA-Z][\w-]+`, "a letter followed by letters, digits, hyphens and underscores", "one", "two")
	// Node is a node's name.
	Node = model.Matching(`[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`, "a node's name", "px01", "px02")
	// Storage is a storage's id.
	Storage = model.Matching(`[a-zA-Z][\w.-]*[a-zA-Z0-9]`, "a storage's id", "shared", "local")
	// GuestID is the id of a VM or a container.
	GuestID = model.Whole(100, 999999999)
	// Amount is a whole number that is not negative.
	Amount = model.Whole(0, model.Unbounded)
	// Port is a TCP or UDP port.
	Port = model.Whole(1, 65535)
	// Host is a DNS name or an IP address.
	Host = model.Matching(`[\w.:\[\]-]+`, "a host's name or address, without a scheme or a path", "one.example", "192.0.2.2")
	// Word is an option's value. A property string has no way to quote a comma.
	Word = model.Matching(`[^,\x00-\x1f]+`, "text without a comma or a line break", "one", "two")
	// Line is one line of text whose outer blanks mean nothing.
	Line = model.Trimmed
	// Password keeps its blanks, and loses the line breaks that a file has around it.
	Password = model.Text.After(func(text string) string { return strings.Trim(text, "\r\n") })
	// Comment is text whose outer white space and kind of line break mean nothing. The server takes "0" for none.
	Comment = Synonyms(model.Text, "", "0").Sampled("one, 100% = é", "two").After(strings.NewReplacer("\r\n", "\n").Replace).After(strings.TrimSpace).
		Refusing(func(text string) bool { return strings.ContainsRune(text, 0) }, "must not hold a NUL character")
)

// CleanPath writes a path as the server stores it: one slash in front, none doubled, none behind.
func CleanPath(path string) string {
	return "/" + strings.Join(strings.FieldsFunc(path, func(r rune) bool { return r == '/' }), "/")
}

// Invalid is the result of a Check that finds fault with an attribute, or with all of them if name is empty.
func Invalid(name, detail string) diag.List {
	var problems diag.List
	if name == "" {
		problems.Fail(nil, "Invalid combination of attributes", detail)
	} else {
		problems.Fail(cty.GetAttrPath(name), "Invalid value for "+name, detail)
	}
	return problems
}

// ExactlyOne returns a Check that one of the addresses has a value. names lists their attributes.
func ExactlyOne(names string, addresses ...model.Address) func(*converge.Desired) diag.List {
	return func(desired *converge.Desired) diag.List {
		known := slices.DeleteFunc(slices.Clone(addresses), func(address model.Address) bool { return desired.Get(address) == "" })
		if len(known) > 1 || !slices.ContainsFunc(addresses, desired.Gives) {
			return Invalid("", "Give exactly one of "+names+".")
		}
		return nil
	}
}

// Synonyms returns a kind in which two values mean the same.
func Synonyms(kind model.Kind, one, other string) model.Kind {
	return kind.SameIf(func(a, b string) bool { return a == one && b == other || a == other && b == one })
}
