package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"fixpoint/internal/command/cli"
)

// run runs a program that is connected to the simulator and to no other server.
func (r runningSim) run(command *cobra.Command, args []string) error {
	// Ctrl-C reaches the program by itself, and a second signal would make a CLI stop without cleaning up.
	terminated, stop := signal.NotifyContext(context.WithoutCancel(command.Context()), syscall.SIGTERM)
	defer stop()
	program := exec.CommandContext(terminated, args[0], args[1:]...)
	program.Cancel = func() error { return program.Process.Signal(syscall.SIGTERM) }
	program.Stdin, program.Stdout, program.Stderr, program.Env = command.InOrStdin(), command.OutOrStdout(), command.ErrOrStderr(), cli.Disconnected()
	for _, v := range r.variables {
		program.Env = append(program.Env, v.name+"="+v.value)
	}
	err := program.Run()
	if exit, ended := errors.AsType[*exec.ExitError](err); ended && exit.Exited() {
		command.SilenceErrors = true
		return exitCode(exit.ExitCode())
	} else if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("there is no program %q: install it, or give its path and its arguments as separate words", args[0])
	}
	return err
}
