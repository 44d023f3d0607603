// Command fixpoint runs the simulators and the tools around the providers.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:          "fixpoint",
		Short:        "Tools for the Fixpoint providers",
		SilenceUsage: true,
	}
	root.AddCommand(demoCommand(), simCommand())
	return root
}
