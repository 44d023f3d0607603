package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func simCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sim",
		Short: "Run a simulated server on loopback",
		Example: `  fixpoint sim proxmox                 # until Ctrl-C
  fixpoint sim proxmox -- tofu test    # for one command`,
	}
	return byPlatform(command, simProxmoxCommand(), simOpenNebulaCommand())
}

// simFlags are the flags that every simulator takes.
type simFlags struct {
	listen  string
	latency time.Duration
	json    bool
}

// runningSim is a started simulator and what a client needs to reach it.
type runningSim struct {
	title     string
	login     any // printed by --json
	variables []variable
	// rivals are the variables that would win over those, if a shell still had them for a real server.
	rivals []string
	close  func()
}

type variable struct{ name, value string }

const simCommandHelp = `

With a command after --, it serves on a free port while that runs, and ends with its exit code. The command gets the
simulator's variables, and none of your own PROXMOX_VE_*, PM_* or OPENNEBULA_*. An endpoint that is written in a
provider block still leads where it says.`

// simulatorCommand completes command: it calls start, and then runs the user's command against the simulator, or else
// prints how to connect and serves until signalled.
func simulatorCommand(command *cobra.Command, defaultListen string, start func(simFlags) (runningSim, error)) *cobra.Command {
	var flags simFlags
	command.Flags().StringVar(&flags.listen, "listen", defaultListen, "loopback `address` to serve on; port 0 picks a free one")
	command.Flags().DurationVar(&flags.latency, "latency", 0, "delay added to every request, such as 20ms")
	command.Flags().BoolVar(&flags.json, "json", false, "print the login as one line of JSON")
	command.Use, command.Long = command.Use+" [flags] [-- COMMAND]", command.Long+simCommandHelp
	command.RunE = func(command *cobra.Command, args []string) error {
		switch dashes := command.ArgsLenAtDash(); {
		case flags.latency < 0:
			return errors.New("--latency cannot be negative")
		case len(args) > 0 && dashes != 0, len(args) == 0 && dashes == 0:
			return fmt.Errorf("a command goes after --, as in: %s -- tofu test", command.CommandPath())
		case len(args) > 0 && flags.json:
			return errors.New("--json prints the login, and a command gets it in its environment: give one of the two")
		case len(args) > 0 && !command.Flags().Changed("listen"):
			flags.listen = "127.0.0.1:0"
		}
		running, err := start(flags)
		if err != nil {
			return err
		}
		defer running.close()
		if len(args) > 0 {
			return running.run(command, args)
		} else if flags.json {
			err = json.NewEncoder(command.OutOrStdout()).Encode(running.login)
		} else {
			_, err = fmt.Fprint(command.OutOrStdout(), running.exports())
		}
		if err != nil {
			return err
		}
		<-command.Context().Done()
		return nil
	}
	return command
}

// exports is text for a POSIX shell.
func (r runningSim) exports() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s. Stop it with Ctrl-C. In another shell:\n", r.title)
	if r.rivals != nil {
		fmt.Fprintf(&text, "unset %s\n", strings.Join(r.rivals, " "))
	}
	for _, v := range r.variables {
		fmt.Fprintf(&text, "export %s='%s'\n", v.name, strings.ReplaceAll(v.value, "'", `'\''`))
	}
	return text.String()
}
