package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

func TestAServerIsUsedOnlyIfItIsDisposable(t *testing.T) {
	for _, test := range []struct{ endpoint, password, disposable, want string }{
		{"", "", "", "<nil> <nil>"},
		{"", "", "yes", "<nil> <nil>"},
		{"https://pve.invalid", "", "yes", "needs both"},
		{"https://pve.invalid", "fake", "", "set FIXPOINT_DISPOSABLE=yes"},
		{"https://pve.invalid", "fake", "no", "set FIXPOINT_DISPOSABLE=yes"},
		{" https://pve.invalid ", "fake", "Yes\r", "&{https://pve.invalid root@pam fake} <nil>"},
	} {
		t.Setenv("FIXPOINT_PROXMOX_ENDPOINT", test.endpoint)
		t.Setenv("FIXPOINT_PROXMOX_USERNAME", "")
		t.Setenv("FIXPOINT_PROXMOX_PASSWORD", test.password)
		t.Setenv(disposableVariable, test.disposable)
		if got := fmt.Sprint(Proxmox.Named()); !strings.Contains(got, test.want) {
			t.Errorf("%+v gives %s", test, got)
		}
		t.Setenv(LoginVariable, "")
		if Proxmox.Target(t) != nil {
			t.Errorf("with %+v, a plain go test reaches the server", test)
		}
	}
}
