package api

import (
	"reflect"
	"strings"
	"testing"
)

// FuzzDocument checks that what was read and can be sent reads the same again, as a replacing update needs.
func FuzzDocument(f *testing.F) {
	for _, seed := range []string{
		`<TEMPLATE><A><![CDATA[a "b" \]]></A><DISK><SIZE>8</SIZE><B/></DISK></TEMPLATE>`, "<?xml version=\"1.0\"?>\n<T>\n <A>&lt;&amp;</A>\n</T>",
		"", "</a>", "<a><b></a></b>", "<a><b>", "<a>&x;</a>", strings.Repeat("<a>", 200),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		read, err := Parse(document)
		// Only a character reference can hold a CR, and the daemon writes none.
		if err != nil || strings.Contains(document, "&#") || strings.Contains(document, ":") {
			return
		}
		text, err := read.Encode()
		if err != nil {
			return
		}
		if again, err := Parse(text); err != nil || !reflect.DeepEqual(again.Children, read.Children) {
			t.Errorf("%q became %q: %v", document, text, err)
		}
	})
}

// FuzzReply checks that only a refusal with that code can count as proof that an object is gone.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		result(1, "7", 0), result(0, "gone", 1024), result(0, "Error parsing: x", 8192), "<methodResponse><fault/></methodResponse>",
		"<methodResponse><fault><value><struct><member><name>faultCode</name></member></struct></value></fault></methodResponse>", "<html>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		body, err := decodeReply("vm.info", reply)
		if err != nil && (body != "" || !strings.HasPrefix(err.Error(), "one.vm.info: ")) {
			t.Errorf("%q gave %q and %v", reply, body, err)
		}
		if IsMissing(err) && !strings.Contains(reply, "&") && !strings.Contains(reply, "1024") && !strings.Contains(reply, "<!") {
			t.Errorf("%q counts as proof", reply)
		}
	})
}

// FuzzValue checks that a value is refused, or arrives as it is and adds no key.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{`a "b" \`, "]]><B>1</B>", "]]", "<![CDATA[", "a\r\nb", "\x00", "😀", "\xff", "\uFFFE", "&amp;"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		call, err := encodeCall("one.vm.update", []any{Template(&Node{Name: "A", Text: value})})
		if (err == nil) != (CheckText(value) == nil) {
			t.Fatalf("%q gave %v", value, err)
		} else if err != nil {
			return
		}
		sent, err := Parse(string(call))
		if err != nil {
			t.Fatal(err)
		}
		template, err := Parse(sent.Get("params", "param", "value", "string"))
		if err != nil || len(template.Children) != 1 || template.Get("A") != strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(value) {
			t.Errorf("%q arrived as %q: %v", value, template.Get("A"), err)
		}
	})
}
