package main

import "github.com/spf13/cobra"

func simCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sim",
		Short: "Run a simulated server on loopback",
	}
	return command
}
