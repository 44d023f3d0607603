package onesim

import (
	"errors"
	"testing"
)

// FuzzTemplate checks that any template is refused as the daemon would refuse it, or gives a VM that can be read.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		"CPU=1\nMEMORY=8\nA=\"b \\\"c\\\"\"\nCONTEXT=[A=\"$NAME $NIC[IP, NETWORK=\\\"n\\\"]\",B=$]", "CPU=1 MEMORY=8 # comment\nDISK=[TYPE=fs,SIZE=8]\nOS=[BOOT=disk0]",
		"<T><CPU>1</CPU><MEMORY><![CDATA[8]]></MEMORY><V><a>1</a></V></T>", "A=[", "A=\"\\", "A=\"]]>\"", "<T>", "=",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c := newCloud(Login{Username: "oneadmin"}, Options{Version: latestVersion}, release74)
		made, err := c.call("one.vm.allocate", c.users.items[0], []any{text})
		if _, refused := errors.AsType[*Error](err); refused {
			return
		}
		c.clock.finish()
		if info, err := c.call("one.vm.info", c.users.items[0], []any{made.ID}); err != nil && asError(err).Code != FaultInternal || err == nil && info.Body == "" {
			t.Errorf("%q gave a VM that cannot be read: %v", text, err)
		}
	})
}

// FuzzCall checks that a request is decoded or gets a fault.
func FuzzCall(f *testing.F) {
	for _, seed := range []string{
		"<methodCall><methodName>one.vm.info</methodName><params><param><value>a:b</value></param><param><value><i4>1</i4></value></param></params></methodCall>",
		"<methodCall><methodName>m</methodName><params><param><value><array><data><value><boolean>2</boolean></value></data></array></value></param></params></methodCall>",
		"<methodCall><params><param/></params></methodCall>", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if _, _, err := decodeCall(body); err != nil && asError(err).Code >= 0 {
			t.Errorf("%q gave %v, which is no fault", body, err)
		}
	})
}
