package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"fixpoint/internal/command/adopt"
	"fixpoint/internal/lifecycle"
)

func adoptCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "adopt",
		Short: "Write a configuration for the guests that a cluster already has",
		Example: `  fixpoint adopt proxmox --out infra
  fixpoint adopt opennebula --out infra`,
	}
	return byPlatform(command, adoptFromCommand(adopt.Proxmox), adoptFromCommand(adopt.OpenNebula))
}

func adoptFromCommand(platform adopt.Platform) *cobra.Command {
	options := adopt.Options{Platform: platform, Selection: adopt.Selection{}, Progress: io.Discard}
	command := &cobra.Command{
		Use:   platform.Name + " --out DIR",
		Short: "Write a configuration for the guests on " + platform.Title,
		Long: "Write a configuration with import blocks for the guests on " + platform.Title + `. Its plan imports them and changes
nothing. This only reads from the server, writes no secret and overwrites no file.

A filter takes a list, and may be repeated. A guest must match one value of every filter that is given.

The connection comes from the environment: ` + platform.Variables + ".",
		Example: strings.ReplaceAll(`  fixpoint adopt PLATFORM --out infra
  fixpoint adopt PLATFORM --out web --tag web --id 100-199,250
  fixpoint adopt PLATFORM --out infra --save cluster.json   # for fixpoint sim PLATFORM --load`, "PLATFORM", platform.Name),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := command.Flags()
	flags.StringVar(&options.Dir, "out", "", "the `directory` to write providers.tf, guests.tf and imports.tf to")
	flags.StringVar(&options.Save, "save", "", "also save a description of the cluster in this `file`, for the simulator")
	cobra.CheckErr(command.MarkFlagDirname("out"))
	filters := map[string]*[]string{lifecycle.IDFacet: flags.StringArray(lifecycle.IDFacet, nil, "filter by `ids`: the guest's id, or a range such as 100-199")}
	for facet, doc := range platform.Facets() {
		filters[facet] = flags.StringArray(facet, nil, "filter by `"+facet+"s`: "+strings.ToLower(doc[:1])+strings.TrimSuffix(doc[1:], "."))
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if strings.TrimSpace(options.Dir) == "" {
			return errors.New("say where to write the configuration, as in: --out infra")
		} else if len(args) > 0 {
			return fmt.Errorf("%q belongs to no flag: join the values of a filter with commas, as in: --id 100,101", args[0])
		}
		options.Dir, options.Save = fromHome(options.Dir), fromHome(options.Save)
		for facet, values := range filters {
			options.Selection[facet] = *values
		}
		if options.Out = command.OutOrStdout(); isatty.IsTerminal(os.Stderr.Fd()) {
			options.Progress = os.Stderr
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(400) // Planning each guest makes much garbage and keeps little.
		}
		return adopt.Run(command.Context(), options)
	}
	return command
}
