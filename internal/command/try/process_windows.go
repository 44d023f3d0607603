package try

import (
	"os/exec"
	"syscall"
)

// shield keeps the console's Ctrl-C from the CLI. A cancellation kills it.
func shield(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
