package release_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/testkit/usertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withoutRoot has an account with no rights and no name run the user's programs, if the tests run as root.
func withoutRoot(t *testing.T, u *usertest.User) {
	const id = 54321
	if os.Getuid() != 0 {
		return
	}
	must(t, filepath.WalkDir(u.Root, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, id, id) }))
	u.Process = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
}

func TestTheProgramsOfMakeInstallWorkAnywhereWithoutRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("it drives the real CLI")
	}
	programs := cli.Installed()
	if programs == nil {
		t.Fatal(cli.ErrMissing)
	}
	u := usertest.New(t, "")
	// The CLI may be where only root can go.
	u.CLI = filepath.Join(u.Root, "path", filepath.Base(programs[0]))
	u.Write(u.CLI, u.Read(programs[0]))

	prefix := filepath.Join(u.Root, "a prefix")
	install := exec.CommandContext(t.Context(), "make", "-C", "../..", "install", "PREFIX="+prefix)
	install.Env = append(os.Environ(), "XDG_DATA_HOME="+filepath.Join(u.Home, ".local", "share"))
	output, err := install.CombinedOutput()
	usertest.Want(t, string(output), "Installed in "+u.Home)
	must(t, err)

	// That directory is all that an archive has too. People move it, and link to the one program.
	unpacked := filepath.Join(u.Root, "unpacked")
	must(t, os.Rename(filepath.Join(prefix, "bin"), unpacked))
	u.Bin = filepath.Join(u.Root, "path")
	must(t, os.Symlink(filepath.Join(unpacked, "fixpoint"), filepath.Join(u.Bin, "fixpoint")))
	u.Write("main.tf", usertest.Requiring(cli.Ours[0].String())+usertest.Pool)
	withoutRoot(t, u)

	usertest.Want(t, u.Fixpoint(0, "uninstall"), "Removed "+cli.Ours[0].String())
	u.Fixpoint(0, "install")
	u.Do(0, "init")
	usertest.Want(t, u.Fixpoint(2, "sim", "proxmox", "--", "fixpoint", "try"), "proxmox_virtual_environment_pool.a: create")
	usertest.Want(t, u.Fixpoint(0, "sim", "proxmox", "--", u.CLI, "apply", "-auto-approve", "-no-color"), "1 added")
}
