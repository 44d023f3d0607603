package property

import (
	"maps"
	"strings"
	"testing"
)

func FuzzPropertyString(f *testing.F) {
	for _, seed := range []string{"local:vm-1-disk-0,size=8G,ssd=1", "virtio=BC:24:11:00:00:01,bridge=vmbr0", "file=a=b,,=,x", " "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		options := Parse(text, "file")
		maps.DeleteFunc(options, func(name, value string) bool {
			return value == "" || strings.TrimSpace(name+"="+value) != name+"="+value
		})
		if value := options["file"]; value != strings.TrimSpace(value) {
			delete(options, "file")
		}
		if again := Parse(Format(options, "file"), "file"); !maps.Equal(options, again) {
			t.Errorf("%q became %q", options, again)
		}
	})
}
