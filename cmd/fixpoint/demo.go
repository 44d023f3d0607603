package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"fixpoint/internal/command/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Show true plans, with the real CLI against the simulators",
		Example: "  fixpoint demo",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			dir, err := providerDir()
			if err != nil {
				return err
			}
			return demo.Run(command.Context(), command.OutOrStdout(), dir)
		},
	}
}

// providerDir returns where the providers are: beside this program.
func providerDir() (string, error) {
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	return filepath.Dir(program), err
}
