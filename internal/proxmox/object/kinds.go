package object

import (
	"errors"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
)

// Kinds that many objects share.
var (
	// Name is the id of an entry in a configuration file.
	Name = converge.Matching(`[a-zA-Z][\w-]+`, "a letter followed by letters, digits, hyphens and underscores", "one", "two")
	// Node is a node's name.
	Node = converge.Matching(`[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`, "a node's name", "px01", "px02")
	// Storage is a storage's id.
	Storage = converge.Matching(`[a-zA-Z][\w.-]*[a-zA-Z0-9]`, "a storage's id", "shared", "local")
	// GuestID is the id of a VM or a container.
	GuestID = converge.Whole(100, 999999999)
	// Amount is a whole number that is not negative.
	Amount = converge.Whole(0, converge.Unbounded)
	// Port is a TCP or UDP port.
	Port = converge.Whole(1, 65535)
	// Host is a DNS name or an IP address.
	Host = converge.Matching(`[\w.:\[\]-]+`, "a host's name or address, without a scheme or a path", "one.example", "192.0.2.2")
	// Word is an option's value. A property string has no way to quote a comma.
	Word = converge.Matching(`[^,\x00-\x1f]+`, "text without a comma or a line break", "one", "two")
	// Line is one line of text whose outer blanks mean nothing.
	Line = converge.Trimmed
	// Password keeps its blanks, and loses the line breaks that a file has around it.
	Password = converge.Kind{Samples: converge.Text.Samples, Parse: func(text string) (string, error) {
		return strings.Trim(text, "\r\n"), nil
	}}
	// Comment is text whose outer white space and kind of line break mean nothing. The server takes "0" for none.
	Comment = converge.Kind{
		Parse: func(text string) (string, error) {
			if strings.ContainsRune(text, 0) {
				return "", errors.New("must not hold a NUL character")
			}
			return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")), nil
		},
		Same:    func(want, have string, _ converge.Settings) bool { return want+have == "0" },
		Samples: []string{"one, 100% = é", "two"},
	}
)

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

// ExactlyOne is a Check that one of the addresses has a value. names lists their attributes.
func ExactlyOne(desired *converge.Desired, names string, addresses ...string) diag.List {
	stated, surely, maybe := desired.Settings(), 0, false
	for _, address := range addresses {
		if maybe = maybe || desired.Gives(address); stated[address] != "" {
			surely++
		}
	}
	if surely > 1 || !maybe {
		return Invalid("", "Give exactly one of "+names+".")
	}
	return nil
}

// Synonyms returns a kind in which two values mean the same.
func Synonyms(kind converge.Kind, one, other string) converge.Kind {
	kind.Same = func(want, have string, _ converge.Settings) bool {
		return want == one && have == other || want == other && have == one
	}
	return kind
}
