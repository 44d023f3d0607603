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
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(simProxmoxCommand())
	command.AddCommand(simOpenNebulaCommand())
	return command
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
	close     func()
}

type variable struct{ name, value string }

// simulatorCommand completes command: it calls start, prints how to connect, and serves until signalled.
func simulatorCommand(command *cobra.Command, defaultListen string, start func(simFlags) (runningSim, error)) *cobra.Command {
	var flags simFlags
	command.Flags().StringVar(&flags.listen, "listen", defaultListen, "loopback `address` to serve on; port 0 picks a free one")
	command.Flags().DurationVar(&flags.latency, "latency", 0, "delay added to every request, such as 20ms")
	command.Flags().BoolVar(&flags.json, "json", false, "print the login as one line of JSON")
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		if flags.latency < 0 {
			return errors.New("--latency cannot be negative")
		}
		running, err := start(flags)
		if err != nil {
			return err
		}
		defer running.close()
		if flags.json {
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
	for _, v := range r.variables {
		fmt.Fprintf(&text, "export %s='%s'\n", v.name, strings.ReplaceAll(v.value, "'", `'\''`))
	}
	return text.String()
}
