//go:build unix

package try

import (
	"os/exec"
	"syscall"
)

// shield keeps the terminal's Ctrl-C from the CLI, and has a cancellation kill it with its providers.
func shield(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
