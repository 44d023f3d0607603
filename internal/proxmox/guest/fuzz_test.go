package guest

import (
	"strings"
	"testing"

	"fixpoint/internal/model"
)

// Whatever a server holds under a key, reading it and writing it back does not panic.
func FuzzConfig(f *testing.F) {
	for _, seed := range [][2]string{
		{"scsi0", "local:100/vm-100-disk-0.qcow2,size=1536M"}, {"ide2", "none,media=cdrom"}, {"smbios1", "base64=1,serial=!"}, {"sshkeys", "%zz"},
		{"lxc", `[["lxc.idmap","u 0 1"]]`}, {"env", "A=b\x00="}, {"mp0", "/srv,mp=/a"}, {"boot", "order=;"}, {"cpu", "flags=+;-"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		for _, kind := range []*Kind{VM, Container} {
			settings := kind.decode(map[model.Key]string{model.Key(key): value})
			for address, text := range settings.Settings {
				if !kind.Model.Same(address, text, text, settings) {
					t.Errorf("%s differs from itself", address)
				}
				kind.Model.Same(address, "", text, settings)
				kind.encode(settings, address.Key())
			}
			kind.encode(settings, model.Key(key))
		}
	})
}

// What a kind accepts it accepts again unchanged, and as an option it never adds another.
func FuzzKinds(f *testing.F) {
	for _, seed := range []string{"8G", "1.5 TiB", "a,b=c", "0-3;8", "2001:DB8::1/64", "bc-24-11-00-00-01", "15m", "1e309", "\r\n", "fe80::1%a,b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []*Kind{VM, Container} {
			for address, field := range kind.Model.Fields {
				if field.Kind.Parse == nil || text == "" {
					continue
				}
				parsed, err := field.Kind.Parse(text)
				if err != nil || parsed == "" {
					continue
				}
				if again, err := field.Kind.Parse(parsed); err != nil || !kind.Model.Same(address, again, parsed, model.Object{}) {
					t.Errorf("%s: %q became %q, and then %q (%v)", address, text, parsed, again, err)
				}
				key := model.Key(strings.Replace(string(address.Key()), "#", "0", 1))
				if _, isProperty := kind.formatOf(key); isProperty && key.Own() != address && strings.Contains(parsed, ",") {
					t.Errorf("%s takes %q, which would add an option", address, parsed)
				}
			}
		}
	})
}

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"0", "528K", "1536M", "0.5t", "8192T", "1."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if bytes, err := Size.Parse(text); err == nil && Size.Canonical(ShowSize(bytes)) != bytes {
			t.Errorf("%q is %s bytes, and is shown as %s", text, bytes, ShowSize(bytes))
		}
	})
}
