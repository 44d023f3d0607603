package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"fixpoint/internal/command/cli"
	"fixpoint/internal/command/install"
)

func installCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "install",
		Short: "Put the providers where OpenTofu and Terraform find them",
		Long: `Copy both providers into your user's provider directory, so that an ordinary init finds them without a
registry, and print how to switch a project. No project and no CLI configuration is changed.

With --as, a provider is also installed under the address of the one it replaces, for modules that hard-code that
address. That holds for all your projects, until fixpoint uninstall.`,
		Example: `  fixpoint install
  fixpoint install --as bpg/proxmox@0.111.0
  fixpoint install --as Telmate/proxmox@3.0.2-rc09 --as OpenNebula/opennebula@1.5.0`,
		Args:              addressesNeedAs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	as := incumbentFlag(command, "@", "also install as `ADDRESS@VERSION`, with a version that the modules allow")
	command.RunE = func(command *cobra.Command, _ []string) error {
		standIns, err := parseEach(*as, install.ParseStandIn)
		if err != nil {
			return err
		}
		dir, err := providerDir()
		if err != nil {
			return err
		}
		return install.Install(command.OutOrStdout(), dir, standIns)
	}
	return command
}

func uninstallCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove what fixpoint install put there",
		Example: `  fixpoint uninstall
  fixpoint uninstall --as bpg/proxmox`,
		Args:              addressesNeedAs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	as := incumbentFlag(command, "", "remove only what was installed as `ADDRESS`, or as ADDRESS@VERSION")
	command.RunE = func(command *cobra.Command, _ []string) error {
		only, err := parseEach(*as, install.ParseSelection)
		if err != nil {
			return err
		}
		return install.Uninstall(command.OutOrStdout(), only)
	}
	return command
}

// incumbentFlag adds --as, which completes to an incumbent's address and the suffix.
func incumbentFlag(command *cobra.Command, suffix, usage string) *[]string {
	values := command.Flags().StringArray("as", nil, usage)
	var choices []string
	for _, incumbent := range cli.Incumbents {
		choices = append(choices, incumbent.String()+suffix)
	}
	cobra.CheckErr(command.RegisterFlagCompletionFunc("as", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp)))
	return values
}

func parseEach(texts []string, parse func(string) (install.Package, error)) (packages []install.Package, err error) {
	for _, text := range texts {
		for part := range strings.SplitSeq(strings.Trim(text, ", \t\r\n"), ",") {
			parsed, err := parse(part)
			if err != nil {
				return nil, err
			}
			packages = append(packages, parsed)
		}
	}
	return packages, nil
}

func addressesNeedAs(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q belongs to no flag: an address goes after --as, and %s --help has examples", args[0], command.CommandPath())
	}
	return nil
}
