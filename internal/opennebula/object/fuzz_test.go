package object

import (
	"testing"
	"unicode/utf8"
)

// FuzzReferences checks that a text with references is recognised in what the server makes of it, and no other is.
func FuzzReferences(f *testing.F) {
	for _, seed := range []string{"$NAME.example.com", `$NIC[IP, NETWORK="a"] (x)`, `\$NAME`, "$6$salt$hash", "$A\n\n.", "$", "$A["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sent string) {
		if !utf8.ValidString(sent) {
			return
		}
		references, stored, from := References(sent), "", 0
		for _, match := range references {
			stored, from = stored+sent[from:match[0]]+"value", match[1]
		}
		if stored += sent[from:]; CouldExpand(sent, stored, nil) != (len(references) > 0) {
			t.Errorf("%q is misjudged as %q", sent, stored)
		}
	})
}
