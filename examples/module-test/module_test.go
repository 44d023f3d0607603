package moduletest

import (
	"os"
	"strings"
	"testing"

	"fixpoint/internal/testkit/usertest"
)

func TestTheModulesTestsRunAgainstTheSimulator(t *testing.T) {
	usertest.Each(t, func(t *testing.T, u *usertest.User) {
		for _, file := range []string{"main.tf", "tests/web.tftest.hcl", "tests/template/main.tf"} {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			u.Write(file, string(text))
		}
		u.Fixpoint(0, "install")
		u.Do(0, "init")
		// A token that is left from a real cluster would win over the simulator's password.
		u = u.With("PROXMOX_VE_API_TOKEN=real@pve!token=fake")
		usertest.Want(t, u.Fixpoint(0, "sim", "proxmox", "--", u.CLI, "test", "-no-color"), "3 passed, 0 failed")

		// No mock would know that the image is missing.
		u.Write("tests/template/main.tf", strings.Replace(u.Read("tests/template/main.tf"), "tiny.qcow2", "absent.qcow2", 1))
		usertest.Want(t, u.Fixpoint(1, "sim", "proxmox", "--", u.CLI, "test", "-no-color"), "absent.qcow2", "0 passed, 1 failed")
	})
}
